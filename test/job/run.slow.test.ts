import { spawnSync } from 'node:child_process';
import { appendFileSync, existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import t from 'tap';
import { StandIn } from './conduit/stand-in.js';
import { penstock, startDaemon } from '../support/daemon.js';
import { startMockKafka } from '../support/mock-kafka.js';
import { example, recordsIn, recordsOf, runJob, testDemo, writeJob } from './support.js';

const LINES = "job('app').source('file', { path: 'in.txt' })";
const TO_FILE = ".sink('file', { path: 'out.jsonl' })";

t.test('the original demo, with no broker', async (t) => void (await testDemo(t)));

t.test('closures capture, import and wait, in order and off the main thread', async (t) => {
  const { file, out } = writeJob(
    t,
    `import { isMainThread } from 'node:worker_threads';
    import { setImmediate } from 'node:timers/promises';
    import { copies } from './copies.js';
    const skipped = new Set([2]);
    export default ${LINES}
      .map((r) => ({ ...r, payload: { before: null, after: parseJson(r.payload.after) } }))
      .filter(async (r) => (await setImmediate(), !skipped.has(r.payload.after.n)))
      .flatMap((r) => copies.map((copy) => ({ ...r, key: copy, metadata: { copy } })))
      .map((r) => (r.metadata.copy === 'a' ? Promise.resolve(r) : r))
      .map((r) => ((r.metadata.isMainThread = String(isMainThread)), r))
      ${TO_FILE};`,
    {
      'copies.ts': "export const copies = ['a', 'b'];",
      'in.txt': '{"n":9007199254740993}\n{"n":2}\n{"n":3}\n',
    },
  );
  // As PowerShell saves it.
  writeFileSync(file, `\uFEFF${readFileSync(file, 'utf8').replaceAll('\n', '\r\n')}`, 'utf16le');
  const dry = await runJob(t, [file, '--drain', '--dry-run']);
  t.equal(dry.stdout.match(/"operation"/g)?.length, 4, 'a dry run prints');
  t.notOk(existsSync(out), 'and writes nothing');

  t.equal((await runJob(t, [file, '--drain'])).exit, 0);
  t.strictSame(
    recordsIn(out).map(({ position, key, metadata, payload }) => [
      atob(position!),
      atob(String(key)),
      metadata.isMainThread,
      payload.after!.n,
    ]),
    [
      ['23', 'a', 'false', 9007199254740993n],
      ['23', 'b', 'false', 9007199254740993n],
      ['39', 'a', 'false', 3],
      ['39', 'b', 'false', 3],
    ],
  );
});

t.test(
  'a failing closure makes a dead letter, with no secret in the store or the log',
  async (t) => {
    const { directory, file } = writeJob(
      t,
      `const { TOKEN } = process.env;
    export default ${LINES}
      .map((r) => {
        const line = String(r.payload.after);
        if (line === 'throws') throw new Error('refused ' + TOKEN + ' and ' + env('OT' + 'HER') + ' in ' + process.env.TABLE);
        if (line === 'breaks') r.metadata.count = 1;
        return line === 'forgets' ? undefined : r;
      })
      .sink({ url: 'file://' + import.meta.dirname + '/store', path: 'data' });`,
      { 'in.txt': 'throws\nbreaks\nforgets\nfine\n' },
    );
    const daemon = await runJob(t, [file, '--drain'], {
      env: { TOKEN: 'hunter2', OTHER: 'sesame', TABLE: 'orders' },
    });
    t.equal(daemon.exit, 0, 'exit', { log: daemon.stderr });
    const textUnder = (folder: string) =>
      readdirSync(join(directory, folder), { recursive: true, withFileTypes: true })
        .filter((entry) => entry.isFile())
        .map(({ parentPath, name }) => readFileSync(join(parentPath, name), 'utf8'))
        .join('');
    t.match(recordsOf(textUnder('store/data')), [{ metadata: { 'file.path': /in.txt$/ } }]);
    t.match(recordsOf(textUnder('store/_dead-letter')), [
      { reason: /^job.ts:6:\d+: Error: refused \$\{TOKEN\} and \$\{OTHER\} in orders$/ },
      { reason: /metadata\["count"\] is a number/ },
      { reason: /map returned no record/ },
    ]);
    t.notMatch(textUnder('store') + daemon.stderr, /hunter2|sesame/);
  },
);

t.test('closures change only what they touch, and each has its own record', async (t) => {
  // Out of order, spaced, and with an escape in its base64.
  const input = (operation: string, after = '{"n": 1.50}') =>
    `{"payload":{"after":${after},"before":"Pz8\\/"},"key":"YWI=","metadata":{},"operation":"${operation}","position":null}`;
  const { file, out } = writeJob(
    t,
    `export default job('app').source('file', { path: 'in.txt' }, { wrap: false })
      .flatMap((r) => (r.operation === 'update' ? ['x', 'y'].map((key) => ({ ...r, key })) : [r]))
      .map((r) => {
        if (r.operation === 'update') r.metadata.key = r.key;
        if (r.operation === 'delete') r.key[0] = 0x62;
        if (r.operation === 'delete') r.payload = { before: r.payload.after };
        if (r.payload.after?.stray) r.payload.stray = 1;
        return r;
      })${TO_FILE};`,
    {
      'in.txt': [
        ...['create', 'update', 'delete'].map((one) => input(one)),
        input('create', '{"stray":1}'),
        '',
      ].join('\n'),
    },
  );
  t.equal((await runJob(t, [file, '--drain'])).exit, 0);
  t.strictSame(readFileSync(out, 'utf8').split('\n'), [
    input('create'),
    input('update').replace('YWI=', btoa('x')).replace('{}', '{"key":"x"}'),
    input('update').replace('YWI=', btoa('y')).replace('{}', '{"key":"y"}'),
    input('delete', 'null').replace('YWI=', btoa('bb')).replace('"Pz8\\/"', '{"n": 1.50}'),
    '',
  ]);
  t.match(recordsIn(`${out}.dead-letter.jsonl`), [
    { reason: /payload.stray is none of its fields/ },
  ]);
});

t.test("a job reads a database's changes", async (t) => {
  const change = { database: 'shop', table: 'birds', type: 'INSERT', pkNames: ['id'] };
  const rows = { mysqlType: { id: 'int' }, data: [{ id: '1' }, { id: '2' }] };
  const { file, out } = writeJob(
    t,
    `export default job('app').source('file', { path: 'in.txt' }, { decode: 'canal' })
      .filter((r) => r.key.id > 1)${TO_FILE};`,
    { 'in.txt': `${JSON.stringify({ ...change, ...rows })}\n` },
  );
  t.equal((await runJob(t, [file, '--drain'])).exit, 0);
  t.hasStrict(recordsIn(out), [{ operation: 'create', payload: { after: { id: 2 } } }]);
});

t.test('a file that is no job is refused', async (t) => {
  const cases: [string, RegExp][] = [
    [`export default ${LINES};`, /job.ts: the job has no .sink/],
    ['export default () => {};', /the default export is no job/],
    ["export default env('ABSENT');", /job.ts:2:\d+: .*the variable ABSENT is not set/],
    ['throw new Error(process.env.TOKEN); export default 1;', /Error: \$\{TOKEN\}, while loading/],
    ['process.exit(0); export default 1;', /job.ts: it exits/],
    ["import 'node-rdkafka'; export default 1;", /node-rdkafka cannot be loaded/],
  ];
  for (const [code, stderr] of cases) {
    t.match(await runJob(t, [writeJob(t, code).file], { env: { TOKEN: 'hunter2' } }), {
      exit: 2,
      stderr,
    });
  }
});

t.test('a reload reads the job again, and keeps the old one if the new is bad', async (t) => {
  const version = (v: string) =>
    `export default ${LINES}.map((r) => ({ ...r, metadata: { v: '${v}' } }))${TO_FILE};`;
  const { directory, file, out, rewrite } = writeJob(t, version('1'), { 'in.txt': '' });
  const daemon = startDaemon(t, [file]);
  async function send() {
    const count = recordsIn(out).length;
    appendFileSync(join(directory, 'in.txt'), 'line\n');
    await daemon.until('the line', () => recordsIn(out).length > count);
  }
  await send();
  for (const [code, outcome] of [
    ['export default 1;', 'reload failed'],
    [version('2'), 'reloaded'],
  ]) {
    rewrite(code!);
    daemon.signal('SIGHUP');
    await daemon.logged(outcome!);
    await send();
  }
  t.strictSame(
    recordsIn(out).map(({ metadata }) => metadata.v),
    ['1', '1', '2'],
  );
  t.equal(await daemon.end(), 0);
});

t.test('PostgreSQL to Snowflake, on the stand-in for Conduit', async (t) => {
  const [kafka, conduit] = await Promise.all([startMockKafka(t), StandIn.start(t)]);
  const row = { id: 'ID', pay: '2469/2' };
  const change = JSON.stringify({ operation: 'create', payload: { after: row } });
  await kafka.produce('employees-to-snowflake-source', [
    change.replace('"ID"', '9007199254740993'),
  ]);
  await kafka.produce('employees-to-snowflake-sink', ['']);
  const file = example('postgres-to-snowflake');
  const env = {
    BROKERS: kafka.brokers,
    CONDUIT_URL: conduit.url,
    CONDUIT_BROKERS: 'kafka:29092',
    DATABASE_URL: 'postgres://app:sesame@db/hr',
    SNOWFLAKE_HOST: 'snowflake.invalid',
    SNOWFLAKE_USER: 'loader',
    SNOWFLAKE_PASSWORD: 'hunter2',
  };
  const dry = await runJob(t, [file, '--drain', '--dry-run'], { env });
  t.match(dry.stdout, '"after":{"id":"9007199254740993","pay":"1234.50"}', 'output', {
    log: dry.stderr,
  });
  t.equal(conduit.pipelines.size, 0, 'a dry run leaves Conduit alone');

  const daemon = startDaemon(t, [file], { env });
  await daemon.logged('started');
  t.match(
    [...conduit.connectors.values()].map(({ plugin, config }) => [plugin, config.settings]),
    [
      ['postgres', { url: env.DATABASE_URL }],
      ['builtin:kafka', { servers: 'kafka:29092', topic: 'employees-to-snowflake-source' }],
      ['snowflake', { 'snowflake.password': 'hunter2' }],
      ['builtin:kafka', { servers: 'kafka:29092', topics: 'employees-to-snowflake-sink' }],
    ],
  );
  conduit.degrade('penstock-employees-to-snowflake-destination', 'hunter2 has expired');
  t.equal(await daemon.exited, 1);
  t.match(daemon.stderr, /-destination is degraded: .*: \$\{SNOWFLAKE_PASSWORD\} has expired\n$/);

  t.equal((await penstock(t, ['conduit', 'remove', file], { env, input: 'n\n' })).exit, 1);
  t.equal(conduit.pipelines.size, 2);
  t.equal((await penstock(t, ['conduit', 'remove', file, '--yes'], { env })).exit, 0);
  t.equal(conduit.pipelines.size + conduit.connectors.size + conduit.processors.size, 0);
});

t.test('settings that fail on Conduit end a start, and undo a reload', async (t) => {
  const [kafka, conduit] = await Promise.all([startMockKafka(t), StandIn.start(t)]);
  for (const topic of ['app-source', 'app-sink']) await kafka.produce(topic, [{ value: null }]);
  const version = (tables: string, closure = '(r) => r') =>
    `import { workerData } from 'node:worker_threads';
    export default job('app', { brokers: '${kafka.brokers}', conduit: '${conduit.url}' })
      .source('postgres', { url: 'postgres://db', tables: '${tables}' })
      .map(${closure})
      .sink('conduit:log');`;
  const { file, rewrite } = writeJob(t, version('absent'));
  conduit.fatalValue = 'absent';
  t.match(await runJob(t, [file]), { exit: 1, stderr: /-source is degraded: .* no absent/ });

  rewrite(version('birds'));
  const daemon = startDaemon(t, [file]);
  await daemon.logged('started');
  rewrite(version('absent'));
  daemon.signal('SIGHUP');
  t.match(await daemon.logged('reload failed'), { reason: /no absent/ });
  t.match([...conduit.connectors.values()][0], { config: { settings: { tables: 'birds' } } });
  t.match([...conduit.pipelines.values()][0], { state: { status: 'STATUS_RUNNING' } });

  // It can be described, and then fails in the workers.
  rewrite(version('fish', "workerData?.baseDir ? (r) => r : 'no closure'"));
  daemon.signal('SIGHUP');
  const failure = await daemon.until('the refusal', () => daemon.logs('reload failed')[1]);
  t.match(failure, { reason: /map takes a function/ });
  t.match([...conduit.connectors.values()][0], { config: { settings: { tables: 'birds' } } });
});

t.test('the examples type-check, and mistakes do not', async (t) => {
  const tsc = createRequire(import.meta.url).resolve('typescript/bin/tsc');
  const files = [
    'generator-to-file',
    'postgres-to-oss',
    'postgres-to-table',
    'postgres-to-snowflake',
  ].map(example);
  const mistakes = fileURLToPath(new URL('mistakes.ts', import.meta.url));
  const flags = ['--noEmit', '--strict', '--skipLibCheck', '--module', 'nodenext'];
  const { status, stdout } = spawnSync(process.execPath, [tsc, ...flags, ...files, mistakes], {
    encoding: 'utf8',
    env: {},
  });
  t.strictSame({ status, stdout }, { status: 0, stdout: '' });
});
