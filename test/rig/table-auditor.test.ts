import { DuckDBInstance } from '@duckdb/node-api';
import t, { type Test } from 'tap';
import { TableAuditor } from '../chaos/table-auditor.js';
import { numberedLine } from '../support/kafka/numbered-line.js';

const loaded = { seed: 1, partitions: 1, records: 3 };

/** A table of DuckDB's own, with the first two records. */
async function audited(t: Test) {
  const duck = await (await DuckDBInstance.create(':memory:', { threads: '1' })).connect();
  t.teardown(() => duck.closeSync());
  const sql = async (text: string) => (await duck.runAndReadAll(text)).getRowObjects();
  await sql(`CREATE TABLE events
    (part text, name text, action int, sequence long, noise text, _topic_partition int, _offset long)`);
  const add = (sequence: number) => {
    const fields = numberedLine(1, 0, sequence).replaceAll(',', "', '");
    return sql(`INSERT INTO events VALUES ('${fields}', 0, ${sequence})`);
  };
  await add(1);
  await add(0);
  const offsets = { 0: 2 };
  const kafka = { committed: async () => ({ events: offsets }) };
  const names = { table: 'events', topic: 'events', group: 'g' };
  const auditor = new TableAuditor({ kafka, sql, ...names, seed: 1, directory: t.testdir() });
  const faults = async () => (await auditor.finish(loaded)).faults;
  return { sql, add, offsets, auditor, faults };
}

t.test('an exact table has no faults, in whatever order its rows lie', async (t) => {
  const { add, faults } = await audited(t);
  await add(2);
  t.strictSame(await faults(), []);
});

t.test('catches a lost, an altered and a repeated record', async (t) => {
  const { sql, add, faults } = await audited(t);
  t.strictSame(await faults(), ['partition 0 lost 1, from 2 on']);
  await add(2);
  await sql(`UPDATE events SET name = 'Who' WHERE sequence = 2`);
  t.match(await faults(), [/has the line "000,Who/]);
  await add(1);
  t.match(await faults(), ['the table repeats record 1 of partition 0']);
});

t.test('catches an early offset and a repeat that a later snapshot mends', async (t) => {
  const { sql, add, offsets, auditor, faults } = await audited(t);
  offsets[0] = 3;
  await add(1);
  await auditor.sample();
  await sql('DELETE FROM events WHERE sequence = 1');
  await add(1);
  await add(2);
  t.strictSame(await faults(), [
    'partition 0 was committed to 3, visible to 2',
    "a snapshot had 3 rows for 2 of partition 0's first 2 records",
  ]);
});
