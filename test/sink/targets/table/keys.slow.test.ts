import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { cellsOf, scanTable } from '../../../../src/cli/rows/scan.js';
import { currentSchema } from '../../../../src/formats/iceberg/metadata.js';
import { withoutRetry } from '../../../../src/sink/commit/access.js';
import { historyOf } from '../../../../src/sink/commit/history.js';
import { MiB } from '../../../../src/base/units.js';
import { countRepeatedKeys } from '../../../../src/cli/verify/repeated-keys.js';
import { Compactor } from '../../../../src/sink/targets/table/keys/compactor.js';
import { TableKeys } from '../../../../src/sink/targets/table/keys/table-keys.js';
import { Random } from '../../../chaos/random.js';
import { collect } from '../../../support/collect.js';
import { memoryDesk } from '../../../support/memory-desk.js';
import { rewriteInMemory, schemaOf } from '../../../support/table-files.js';
import { Lake } from './lake.js';

const keyed = (table: object = {}, sink: object = {}) => ({
  sink: { ...sink, table: { key: ['id'], ...table } },
});

/** Each row as its values in these columns. */
async function valuesIn(lake: Lake, ...columns: string[]) {
  const rows = await lake.rows();
  return rows.map((row) => columns.map((name) => String(row[name])).join(' ')).sort();
}

t.test('a keyed table keeps the last row of each key', async (t) => {
  const lake = new Lake(t);
  const { write } = await lake.daemon(keyed());
  await write([{ id: 1, v: 'a' }, { id: 2, v: 'b' }, { id: 1, v: 'c' }, { v: 'no key' }]);
  t.strictSame(await valuesIn(lake, 'id', 'v'), ['1 c', '2 b']);
  await write([{ id: 2, v: 'd' }, { id: null }, { id: 3, v: 'e', _source_position: 9 }], 1);
  t.strictSame(await valuesIn(lake, 'id', 'v'), ['1 c', '2 d', '3 e']);
  t.equal(lake.deadLetters().length, 2);

  const table = await lake.table();
  const schema = currentSchema(table.metadata);
  t.match(schema.fields[0], { name: 'id', required: true, id: schema['identifier-field-ids']![0] });
  t.notOk(schema.fields.some(({ name }) => name === '_source_position'));
  t.equal(table.metadata.snapshots.at(-1)!.summary.operation, 'overwrite');
  const scanned = [];
  for await (const { rows } of scanTable(table)) scanned.push(...cellsOf(rows, 'v'));
  t.strictSame(scanned.sort(), ['c', 'd', 'e'], 'as cat reads it');
  const log = historyOf(withoutRetry(lake.store), { topic: 'events', partition: 0 });
  t.strictSame((await collect(log))[0]!.entry.requires, ['tables', 'keys']);
});

t.test('a key may have several columns, whose values do not run together', async (t) => {
  const lake = new Lake(t);
  const { write } = await lake.daemon(keyed({ key: ['a', 'b'] }));
  await write([
    { a: 'x', b: 'yz', v: 1 },
    { a: 'xy', b: 'z', v: 2 },
    { a: '', b: '', v: 3 },
  ]);
  await write([
    { a: 'xy', b: 'z', v: 4 },
    { a: '', b: '', v: 5 },
  ]);
  t.strictSame(await valuesIn(lake, 'a', 'b', 'v'), ['  5', 'x yz 1', 'xy z 4']);
});

t.test("a key that is not the table's, or that Iceberg does not allow, is refused", async (t) => {
  const lake = new Lake(t);
  const schema = { id: 'double' };
  await t.rejects(lake.daemon(keyed({}, { schema })), {
    message: /id cannot be of the type double/,
  });
  await t.rejects((await lake.daemon(keyed())).write([{ id: [1] }]), { code: 'table.bad-key' });
  await lake.create(schemaOf({ id: 'long' }));
  await t.rejects(lake.daemon(keyed()), { code: 'table.bad-key', message: /has no key/ });
});

t.test('keys still match after their column is promoted, and another is widened', async (t) => {
  const lake = new Lake(t);
  const first = await lake.daemon(keyed({}, { schema: { id: 'int' }, undeclared: 'infer' }));
  await first.write([1, 2, 2, 3].map((id) => ({ id, v: id })));
  const second = await lake.daemon(keyed({}, { schema: { id: 'long' }, undeclared: 'infer' }));
  await second.write([{ id: 1, v: 0.5 }]);
  await first.write([{ id: 3, v: 7 }]);
  t.strictSame(await valuesIn(lake, 'id', 'v'), ['1 0.5', '2 2', '3 7']);
});

t.test('indexes that vanish from scratch are made again', async (t) => {
  const lake = new Lake(t);
  const { write, scratchDir } = await lake.daemon(keyed());
  await write([{ id: 1, v: 'a' }]);
  for (const name of readdirSync(scratchDir)) rmSync(join(scratchDir, name), { recursive: true });
  await t.rejects(write([{ id: 1, v: 'b' }]), { code: 'system.scratch', retryable: true });
  await write();
  t.strictSame(await valuesIn(lake, 'id', 'v'), ['1 b']);
});

t.test('files whose keys lie apart from the new ones are not fetched', async (t) => {
  const long = 'a name of more than sixteen characters, ';
  const kinds = {
    long: [-300, -2, 1, 256],
    'decimal(20,2)': [-300, -0.02, 1.27, 1.28],
    string: ['', `${long}1`, `${long}2`, 'é'],
  };
  for (const [id, keys] of Object.entries(kinds)) {
    const lake = new Lake(t);
    const settings = keyed({ upkeep: false }, { schema: { id, v: 'int' } });
    for (const v of [1, 2]) {
      const { write } = await lake.daemon(settings);
      for (const key of keys) await write([{ id: key, v }]);
    }
    t.strictSame(await valuesIn(lake, 'v'), ['2', '2', '2', '2'], id);
    for (const { path, content } of await lake.files())
      if (content === 'data') rmSync(path.slice(7));
    const { write } = await lake.daemon(settings);
    await t.resolves(write([{ id: id === 'string' ? 'z' : 0, v: 3 }]));
  }
});

t.test('deletes that come during a merge follow their rows into the new file', async (t) => {
  const lake = new Lake(t);
  const { write } = await lake.daemon(keyed({ upkeep: false }));
  const rows = (v: string, ...ids: number[]) => ids.map((id) => ({ id, v }));
  for (const id of [0, 2, 4, 6]) await write(rows('old', id, id, id + 1));
  const table = await lake.table();
  const keys = new TableKeys(
    table,
    memoryDesk(async () => {}),
  );
  const compactor = new Compactor(keys, MiB, rewriteInMemory);
  const round = await compactor.plan();
  await write(rows('new', 1, 4, 7));
  await compactor.run(round, {}, new AbortController().signal);

  const expected = [0, 1, 2, 3, 4, 5, 6, 7].map((id) => `${id} ${id % 3 === 1 ? 'new' : 'old'}`);
  t.strictSame(await valuesIn(lake, 'id', 'v'), expected);
  const files = (await lake.files()).map(({ content, records }) => `${content} ${records}`);
  t.strictSame(files.sort(), ['data 3', 'data 8', 'position-deletes 3']);

  t.equal(await countRepeatedKeys(table), 0);
  await (await lake.daemon({ sink: { table: { upkeep: false } } })).write(rows('appended', 2, 9));
  t.equal(await countRepeatedKeys(await lake.table()), 1, 'verify finds a key that is there twice');
});

t.test('under random rows, a table equals a map, and upkeep keeps its files few', async (t) => {
  const lake = new Lake(t);
  const dice = new Random(7);
  const { write } = await lake.daemon(keyed({ partitionBy: ['p'] }));
  const map = new Map<number, string>();
  let count = 0;
  for (let round = 0; round < 30; round++) {
    const rows = Array.from({ length: dice.between(1, 60) }, () => ({
      id: dice.between(0, 200),
      p: dice.pick(['x', 'y']),
      v: count++,
    }));
    for (const { id, p, v } of rows) map.set(id, `${id} ${p} ${v}`);
    await write(rows, dice.between(0, 2));
    t.strictSame(await valuesIn(lake, 'id', 'p', 'v'), [...map.values()].sort());
  }
  const files = await lake.files();
  const stored = files.reduce((all, one) => all + (one.content === 'data' ? one.records : 0), 0);
  t.ok(files.length <= 12, `${files.length} files`);
  t.ok(stored < 2 * map.size, `${stored} rows stored for ${map.size}`);
  t.strictSame(lake.troubles, []);
});
