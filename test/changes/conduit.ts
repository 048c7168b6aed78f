// The example job on a real Conduit and a real PostgreSQL, into keyed tables that three engines must
// read as the database's own. Daemons and Conduit are killed, and Spark compacts. See docs/testing.md.
import assert from 'node:assert/strict';
import { mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import t from 'tap';
import { Random } from '../chaos/random.js';
import { HAS_CONDUIT, startConduit } from '../job/conduit/real.js';
import { example } from '../job/support.js';
import { until } from '../support/daemon.js';
import { startKafka } from '../support/kafka.js';
import { startPostgres } from '../support/postgres.js';
import { Daemons, deadLettersIn, PATIENCE_MS, ROUNDS, SEED } from './daemons.js';
import { changeAtRandom, type Changing, KEYS, untilSent, valuesOf } from './database.js';
import { Lake } from './lake.js';

const APP = 'employees-to-table';
/** By table, its least key. Conduit's snapshot reads only keys above 0. */
const TABLES = { employees: 1n, contractors: 2n ** 60n, alumni: 1n };
const NAMES = Object.keys(TABLES);

const create = (name: string) => `
  CREATE TABLE ${name} (
    id bigint PRIMARY KEY, name text, full_time bool, pay numeric(12,2), bio text NOT NULL,
    visits int, hired timestamptz, score float8, token uuid, spare text);
  ALTER TABLE ${name} ALTER bio SET STORAGE EXTERNAL, REPLICA IDENTITY FULL;`;

/** Conduit sends no truncate. */
const ALTERATIONS = ['ADD level int', 'ALTER visits TYPE bigint', 'ADD tags text[]', 'DROP spare'];

function changingTables(random: Random, round: number): Changing[] {
  const { n, maybe, word, long, money, moment } = valuesOf(random);
  return Object.entries(TABLES).map(([name, least]) => ({
    name,
    key: () => ({ id: least + BigInt(n(KEYS)) }),
    columns: {
      name: maybe(word()),
      full_time: maybe(`${n(2) === 0}`),
      pay: maybe(money()),
      bio: long(),
      visits: maybe(round > 1 ? `${2 ** 40 + n(100)}` : `${n(100)}`),
      hired: maybe(moment()),
      score: maybe(`${random.next()}`),
      token: maybe(`md5('${n(1e6)}')::uuid`),
      ...(round > 0 && { level: maybe(`${n(9)}`) }),
      ...(round > 2 && { tags: maybe(`ARRAY[${word()}, ${maybe(word())}]`) }),
      ...(round < 4 && { spare: word() }),
    },
  }));
}

/** The example, with more tables and partitions, a catalog, and shorter waits. */
function jobText(catalog: string) {
  const edits = {
    "tables: 'employees'": `tables: '${NAMES.join()}'`,
    "brokers: env('BROKERS'),": "$& partitions: 3, checkpoint: '3s',",
    "format: 'iceberg',": `$& table: { catalog: { uri: '${catalog}' } },`,
    // Conduit gives an empty string for a null uuid.
    '...row,': '$& token: row.token || null,',
    "pay: 'decimal(12,2)'": "$&, hired: 'timestamp'",
  };
  let text = readFileSync(example('postgres-to-table'), 'utf8');
  for (const [old, edited] of Object.entries(edits)) {
    assert(text.includes(old), old);
    text = text.replace(old, edited);
  }
  return text;
}

t.setTimeout(0);
t.test('the tables equal the database', { timeout: 0 }, async (t) => {
  assert(HAS_CONDUIT, 'This needs `conduit` on the path.');
  const random = new Random(SEED);
  const directory = mkdtempSync(join(tmpdir(), 'penstock-changes-'));
  t.comment(`The tables and logs are kept in ${directory}`);
  const [kafka, postgres, conduit, lake] = await Promise.all([
    startKafka(),
    startPostgres(t),
    startConduit(t),
    Lake.start(t, directory),
  ]);
  t.teardown(() => kafka.stop());
  const sources = Object.fromEntries(NAMES.map((name) => [`default.${name}`, `public.${name}`]));
  const change = (round: number, sessions?: number) =>
    changeAtRandom(postgres, random, () => changingTables(random, round), sessions);

  postgres.sql(NAMES.map(create).join(''));
  await change(0);
  const job = join(directory, 'job.ts');
  writeFileSync(job, jobText(lake.catalog.uri));
  const daemons = new Daemons(t, random, directory, job, {
    BROKERS: kafka.brokers,
    CONDUIT_URL: conduit.url,
    DATABASE_URL: postgres.url,
    SINK_URL: `file://${directory}/job`,
  });

  const nudge = 'UPDATE alumni SET name = name WHERE id = (SELECT min(id) FROM alumni)';
  const caughtUp = () => untilSent(postgres, 'Conduit', nudge);

  // The snapshot is taken while rows change.
  const isStreaming = "SELECT count(*) FROM pg_stat_replication WHERE state <> 'startup'";
  do await change(0);
  while (postgres.sql(isStreaming) === '0');
  await caughtUp();

  for (let round = 0; round < ROUNDS; round++) {
    const alteration = ALTERATIONS[round];
    if (alteration)
      postgres.sql(NAMES.map((name) => `ALTER TABLE ${name} ${alteration};`).join(''));
    const made = Math.min(round + 1, ALTERATIONS.length);
    await Promise.all([change(made), daemons.killOne(), lake.compact(Object.keys(sources))]);
    if (round % 3 === 2) {
      await caughtUp();
      await Promise.all([change(made, 1), delay(3000).then(conduit.restart)]);
    }
    await Promise.all([change(made), delay(15_000)]);
    daemons.check();
    t.comment(`round ${round + 1}`);
  }

  await caughtUp();
  const records = (await kafka.endOffsets(`${APP}-source`)).reduce((a, b) => a + b);
  for (const [group, topic] of [
    ['map', 'source'],
    ['sink', 'sink'],
  ]) {
    const isDone = async () => (await kafka.lag(`${APP}-${group}`, `${APP}-${topic}`)) === 0;
    await until(`the ${topic} topic to be read`, isDone, PATIENCE_MS);
  }
  t.same(deadLettersIn(join(directory, 'job')), [], 'no dead letter');
  await lake.compare(postgres, sources);
  t.comment(`${records} records, ${daemons.kills} kills, ${lake.compactions} compactions`);
  daemons.check();
});
