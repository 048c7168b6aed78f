// Real Debezium on a real PostgreSQL, into keyed tables that three engines must read as the
// database's own. Daemons and Debezium are killed, and Spark compacts. See docs/testing.md.
import { mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import t from 'tap';
import { Random } from '../chaos/random.js';
import { until, writeConfig } from '../support/daemon.js';
import { startDebezium } from '../support/debezium/debezium.js';
import { startKafka } from '../support/kafka.js';
import { startPostgres } from '../support/postgres.js';
import { FakeRegistry } from '../support/schema-registry.js';
import { Daemons, deadLettersIn, PATIENCE_MS, ROUNDS, SEED } from './daemons.js';
import {
  ALTERATIONS,
  changeAtRandom,
  changingTables,
  CREATE,
  TABLES,
  untilSent,
} from './database.js';
import { Lake } from './lake.js';

t.setTimeout(0);
t.test('the tables equal the database', { timeout: 0 }, async (t) => {
  const random = new Random(SEED);
  const directory = mkdtempSync(join(tmpdir(), 'penstock-changes-'));
  t.comment(`The tables and logs are kept in ${directory}`);
  const [kafka, postgres, registry, lake] = await Promise.all([
    startKafka(),
    startPostgres(t),
    FakeRegistry.start(),
    Lake.start(t, directory),
  ]);
  t.teardown(() => Promise.all([kafka.stop(), registry.stop()]));

  const topics = [...TABLES, 'transaction'].map((name) => `pg.${name}`);
  topics.push('__debezium-heartbeat.pg');
  const catalog = { uri: lake.catalog.uri };
  const pipeline = (name: string, own: string[], table: object, more = {}, sink = {}) => ({
    source: {
      kafka: {
        brokers: kafka.brokers,
        topics: own.map((topic) => `${name}.${topic}`),
        group: name,
        properties: { 'session.timeout.ms': 10_000 },
      },
    },
    decode: 'debezium',
    checkpoint: '3s',
    ...more,
    sink: {
      url: `file://${directory}/${name}`,
      format: 'iceberg',
      table: { catalog, ...table },
      ...sink,
    },
  });
  const pipelines = {
    json: pipeline('json', topics, {}),
    avro: pipeline(
      'avro',
      topics,
      // An update moves a row from one partition to another.
      { name: 'avro.{source:table}', partitionBy: ['is_open', 'bucket(2, sku)'] },
      { avro: { registry: registry.url } },
    ),
    bare: pipeline(
      'bare',
      ['pg.public.items'],
      { name: 'bare.items' },
      { debezium: { decimals: 'precise' } },
      { schema: { price: 'decimal(10,2)', made: 'date' }, undeclared: 'infer' },
    ),
  };
  const sources = {
    'postgres.customers': 'public.customers',
    'postgres.items': 'public.items',
    'postgres_sales.notes': 'sales.notes',
    'avro.customers': 'public.customers',
    'avro.items': 'public.items',
    'avro.notes': 'sales.notes',
    'bare.items': 'public.items',
  };
  const config = writeConfig(t, { pipelines });
  for (const name of Object.keys(pipelines)) {
    await Promise.all(topics.map((topic) => kafka.createTopic(`${name}.${topic}`, 3)));
  }

  const change = (round: number) =>
    changeAtRandom(postgres, random, () => changingTables(random, round));
  const total = async (topic: string) => (await kafka.endOffsets(topic)).reduce((a, b) => a + b);
  const site = { directory, brokers: kafka.brokers, postgresPort: postgres.port, registry };
  postgres.sql(CREATE);
  await change(0);
  let debezium = await startDebezium(site);
  t.teardown(() => debezium.end('SIGKILL'));
  const daemons = new Daemons(t, random, directory, config);

  const nudge =
    'UPDATE sales.notes SET title = title WHERE code = (SELECT min(code) FROM sales.notes)';
  const caughtUp = () => untilSent(postgres, 'Debezium', nudge);

  // The snapshot is taken while rows change.
  do await change(0);
  while ((await total('json.pg.transaction')) === 0);
  await caughtUp();

  for (let round = 0; round < ROUNDS; round++) {
    const alteration = ALTERATIONS[round];
    if (alteration) postgres.sql(alteration);
    const made = Math.min(round + 1, ALTERATIONS.length);
    await Promise.all([change(made), daemons.killOne(), lake.compact(Object.keys(sources))]);
    if (round % 3 === 2) {
      await debezium.end('SIGKILL');
      debezium = await startDebezium(site);
    }
    await Promise.all([change(made), delay(15_000)]);
    t.comment(
      `round ${round + 1}: ${await total('json.pg.public.customers')} changes to customers`,
    );
  }

  await caughtUp();
  let records = 0;
  for (const [group, { source }] of Object.entries(pipelines)) {
    for (const topic of source.kafka.topics.filter((name) => !name.includes('heartbeat'))) {
      const isDone = async () => (await kafka.lag(group, topic)) === 0;
      await until(`${topic} to be stored`, isDone, PATIENCE_MS);
      records += await total(topic);
    }
    t.same(deadLettersIn(join(directory, group)), [], `${group}: no dead letter`);
  }
  await lake.compare(postgres, sources);
  t.comment(`${records} records, ${daemons.kills} kills, ${lake.compactions} compactions`);
  daemons.check();
});
