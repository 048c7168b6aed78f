import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import t from 'tap';
import { HAS_CONDUIT, startConduit } from '../job/conduit/real.js';
import { StandIn } from '../job/conduit/stand-in.js';
import { testBridge } from '../job/conduit/suite.js';
import { example, recordsIn, runJob, testDemo, writeJob } from '../job/support.js';
import { Lake } from '../sink/targets/table/lake.js';
import { linesOf, penstock, startDaemon, until } from '../support/daemon.js';
import { HAS_POSTGRES, startPostgres } from '../support/postgres.js';
import { exitsWith, Stage } from './stage.js';

const { kafka, oss } = await Stage.start(t);
const BROKERS = kafka.brokers;

t.test('the original demo, through the broker', async (t) => {
  const daemon = await testDemo(t, { BROKERS });
  const finished = daemon.logs('finished').map(({ pipeline }) => pipeline);
  t.strictSame(finished, ['demo-source', 'demo-map', 'demo-sink']);
  for (const topic of ['demo-source', 'demo-sink']) t.ok((await kafka.endOffsets(topic))[0], topic);
});

t.test('--drain takes each record through all three pipelines, once', async (t) => {
  const lines = Array.from({ length: 2000 }, (_, index) => `line-${index}`);
  const { directory, file, out } = writeJob(
    t,
    `export default job('drained', { brokers: env('BROKERS'), partitions: 3, checkpoint: '1h' })
      .source('file', { path: 'in.txt' })
      .map((r) => ({ ...r, metadata: { line: String(r.payload.after) } }))
      .sink('file', { path: 'out.jsonl' });`,
  );
  for (const half of [lines.slice(0, 1000), lines.slice(1000)]) {
    appendFileSync(join(directory, 'in.txt'), `${half.join('\n')}\n`);
    await exitsWith(t, await runJob(t, [file, '--drain'], { env: { BROKERS } }), 0);
  }
  t.strictSame(
    recordsIn(out)
      .map(({ metadata }) => metadata.line)
      .sort(),
    lines.sort(),
  );
  t.equal((await kafka.endOffsets('drained-sink')).filter((end) => end > 0).length, 3);
});

t.test('a Kafka source is wrapped, and can be proven before the first run', async (t) => {
  await kafka.createTopic('orders');
  await kafka.produce('orders', [{ key: 'k', value: '{"id":9007199254740993}' }]);
  const { file, out } = writeJob(
    t,
    `const servers = env('BROKERS');
    export default job('orders', { brokers: servers })
      .source('kafka', { servers, topics: 'orders', readFromBeginning: 'true' }, { parseRaw: true })
      .sink('file', { path: 'out.jsonl' });`,
  );
  const env = { BROKERS };
  const proof = await penstock(t, ['validate', file, '--connect'], { env });
  t.match(proof, { exit: 0, stdout: /topics will be created.*orders can be read/s });
  await exitsWith(t, await runJob(t, [file, '--drain'], { env }), 0);
  t.hasStrict(recordsIn(out), [
    {
      position: btoa('{"GroupID":"orders","Topic":"orders","Partition":0,"Offset":0}'),
      key: btoa('k'),
      payload: { after: { id: 9007199254740993n } },
    },
  ]);
});

t.test('PostgreSQL to a table, on the stand-in for Conduit', async (t) => {
  const conduit = await StandIn.start(t);
  const row = (id: number, pay: string | null) => ({ id, name: 'otter', full_time: true, pay });
  const changes = [
    ['snapshot', 1, null, row(1, '2469/2')],
    ['create', 2, null, row(2, null)],
    ['create', 3, null, row(3, '1/1')],
    ['update', 4, row(2, null), row(4, '1/10')],
    ['delete', 3, row(3, '1/1'), null],
  ] as const;
  const values = changes.map(([operation, id, before, after], lsn) =>
    JSON.stringify({
      position: btoa(lsn === 0 ? '{"type":1}' : `{"type":2,"last_lsn":"0/${lsn}"}`),
      operation,
      metadata: { 'opencdc.collection': 'employees' },
      key: { id },
      payload: { before, after },
    }),
  );
  await kafka.createTopic('employees-to-table-source');
  await kafka.produce('employees-to-table-source', values);
  const lake = new Lake(t);
  const env = {
    BROKERS,
    CONDUIT_URL: conduit.url,
    DATABASE_URL: 'postgres://db/staff',
    SINK_URL: lake.store.url,
  };
  await exitsWith(t, await runJob(t, [example('postgres-to-table'), '--drain'], { env }), 0);
  const rows = await lake.rows('default.employees');
  t.same(rows.map(({ id, pay }) => `${id} ${pay}`).sort(), ['1 1234.5', '4 0.1']);
  t.match(await lake.columns('default.employees'), ['pay: decimal(12,2)']);
});

t.test('with a real Conduit', { skip: !HAS_CONDUIT && 'no conduit on PATH' }, async (t) => {
  const { url: CONDUIT_URL } = await startConduit(t);
  await testBridge(t, {
    url: CONDUIT_URL,
    servers: BROKERS,
    createTopic: (topic) => kafka.createTopic(topic),
    poison: (topic) => kafka.produce(topic, ['not JSON']),
  });
  const options = "{ brokers: env('BROKERS'), conduit: env('CONDUIT_URL') }";
  const toFile = ".sink('conduit:file', { path: import.meta.dirname + '/out.jsonl' })";

  await t.test('a job that ends waits until Conduit has delivered', async (t) => {
    const { file, out } = writeJob(
      t,
      `export default job('ends', ${options})
        .source('generator', { recordCount: 50, 'format.type': 'raw', 'format.options.id': 'int' })
        ${toFile};`,
    );
    await exitsWith(t, await runJob(t, [file], { env: { BROKERS, CONDUIT_URL } }), 0);
    const payloads = recordsIn(out).map(({ payload }) => atob(String(payload.after)));
    t.equal(payloads.filter((payload) => /^\{"id":\d+\}$/.test(payload)).length, 50);
  });

  await t.test("records with Conduit's schema metadata come back to it", async (t) => {
    const { file, out } = writeJob(
      t,
      `export default job('schemas', ${options})
        .source('conduit:generator', { recordCount: 1, 'format.type': 'structured', 'format.options.id': 'int' })
        .map((r) => ({ ...r, metadata: { ...r.metadata, id: String(r.payload.after.id) } }))
        ${toFile};`,
    );
    const daemon = startDaemon(t, [file], { env: { BROKERS, CONDUIT_URL } });
    const record = await daemon.until('the record', () => recordsIn(out)[0]);
    t.equal(String(record!.payload.after!.id), record!.metadata.id);
    t.equal(await daemon.end(), 0);
  });

  await t.test('from PostgreSQL', { skip: !HAS_POSTGRES && 'no PostgreSQL' }, async (t) => {
    const { url: DATABASE_URL, sql } = await startPostgres(t);
    sql(`create table employees (id bigint primary key, name text, pay numeric(12,2), hired timestamptz);
      alter table employees replica identity full;
      insert into employees values (1, 'otter', 1234.50, now())`);
    const { file, out } = writeJob(
      t,
      `export default job('employees', ${options})
        .source('builtin:postgres', { url: env('DATABASE_URL'), tables: 'employees' })
        .map((r) => ((r.metadata['processed-by'] = 'penstock'), r))
        ${toFile};`,
    );
    const { url: SINK_URL, region: OSS_REGION, endpoint: OSS_ENDPOINT } = oss.settings('lake');
    const env = {
      ...oss.env,
      BROKERS,
      CONDUIT_URL,
      DATABASE_URL,
      SINK_URL,
      OSS_REGION,
      OSS_ENDPOINT,
    };
    const toOss = example('postgres-to-oss');
    const hasCome = (topic: string) => async () => (await kafka.endOffsets(topic))[0];

    await exitsWith(t, await runJob(t, [toOss, '--drain'], { env }), 0);
    const first = startDaemon(t, [file], { env });
    await first.until('the snapshot', () => recordsIn(out).length === 1);
    await first.until('the other snapshot', hasCome('employees-to-oss-source'));
    t.equal(await first.end(), 0);
    sql("insert into employees values (9007199254740993, 'heron', 0.10, null)");
    sql("update employees set name = 'egret' where id > 1");
    sql('delete from employees where id > 1');

    const second = startDaemon(t, [file], { env });
    await second.until('the changes, after a restart', () => recordsIn(out).length >= 4);
    t.equal(await second.end(), 0);
    const key = { id: '9007199254740993' };
    const metadata = { 'processed-by': 'penstock', 'opencdc.collection': 'employees' };
    t.equal(recordsIn(out).length, 4);
    t.hasStrict(recordsIn(out), [
      { operation: 'snapshot', metadata, key: { id: 1 }, payload: { after: { name: 'otter' } } },
      { operation: 'create', metadata, key, payload: { after: { ...key, hired: null } } },
      {
        operation: 'update',
        key,
        payload: { before: { name: 'heron' }, after: { name: 'egret' } },
      },
      { operation: 'delete', key, payload: { before: key, after: null } },
    ]);

    await until(
      'them in the topic',
      async () => (await hasCome('employees-to-oss-source')()) === 4,
    );
    await exitsWith(t, await runJob(t, [toOss, '--drain'], { env }), 0);
    const objects = oss
      .objects('lake/employees/dt=')
      .filter(({ key }) => key.endsWith('.jsonl.gz'));
    t.match(linesOf(objects.map(({ key }) => gunzipSync(oss.bytes(key)))), [
      /"snapshot".*"pay":1234.50\}/,
      /"create".*"key":\{"id":9007199254740993\}.*"pay":0.10\}/,
      /"update"/,
      /"delete"/,
    ]);

    for (const job of [file, toOss])
      await penstock(t, ['conduit', 'remove', job, '--yes'], { env });
    t.equal(sql('select count(*) from pg_replication_slots'), '0', 'removal drops the slots');
  });
});
