import { once } from 'node:events';
import {
  appendFileSync,
  existsSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import t from 'tap';
import {
  Cli,
  drain,
  linesOf,
  penstock,
  temporaryDirectory,
  visibleFiles,
  writeConfig,
} from '../support/daemon.js';
import { startMockKafka } from '../support/mock-kafka.js';
import { startEmulator } from '../support/stores.js';
import { Job, jsonLines, linesIn, numbered } from './job.js';

const kafka = await startMockKafka(t);
const orders = (from: number, until: number) =>
  Array.from({ length: until - from }, (_, n) => JSON.stringify({ id: from + n, total: 5 }));

// Most wait for the mock broker to form a group.
t.jobs = 6;

t.test('files and replay undo a bad deploy', async (t) => {
  const good = new Job(t, kafka.brokers, 'shop', { decode: 'json' });
  // It spoils some records and drops others.
  const bad = good.with({ transforms: [{ filter: 'id < 18' }, { remove: 'total' }] });
  await kafka.produce('shop', orders(0, 10));
  await good.drain();
  await kafka.produce('shop', orders(10, 20));
  await bad.drain();
  const hash = good.entries().at(-1)!.config;
  const liveLog = good.entries();

  const offline = good.with({ kafka: { brokers: 'unused.invalid:9092' } });
  const all = await offline.run('files --since 1h');
  t.match(all.stdout, /^COMMITTED +PARTITION +OFFSETS +RECORDS +BYTES +ROLLED +CONFIG +FILE\n/);
  t.match(all.stdout, new RegExp(`shop/0 +10-17 +8 +80 +(close|checkpoint) +${hash} +file:`));
  t.match(all.stdout, /2 files, 18 records/);
  const range = new RegExp(`^${hash}  (.*)$`, 'm').exec(all.stdout)![1];
  t.equal(range, '--topic shop --partition 0 --from 10 --to 20');
  const spoiled = jsonLines((await offline.run(`files --since 1h --config ${hash} --json`)).stdout);
  t.match(spoiled, [{ firstOffset: 10, records: 8, config: hash }]);
  const before = await offline.run(`files --since 1h --until ${spoiled[0].committedAt} --json`);
  t.same(
    jsonLines(before.stdout).map(({ lastOffset }) => lastOffset),
    [9],
  );

  const into = temporaryDirectory(t);
  const replay = `replay ${range} --into file://${into}`;
  t.match(await good.run(replay), { exit: 0, stdout: /This run wrote 10 records/ });
  for (const { url } of spoiled) rmSync(fileURLToPath(url));
  t.same([...good.lines(), ...linesIn(into)].sort(), orders(0, 20).sort());
  t.same(good.entries(), liveLog);

  t.match(
    await good.run(replay),
    { exit: 0, stdout: /^Nothing of that range is left/ },
    'a repeat',
  );
  t.match(await bad.run(replay), { exit: 2, stderr: /already holds shop\/0 from config/ });
  const wider = await good.run(`replay --from earliest --to latest --into file://${into}`);
  t.match(wider, {
    exit: 2,
    stderr: /already holds shop\/0 from "replay of records from 10 to 20"/,
  });
  t.same(linesIn(into), orders(10, 20).sort());
});

t.test('a killed replay resumes, and leaves the group and the live sink alone', async (t) => {
  const oss = await startEmulator(t);
  await kafka.produce(
    'long',
    numbered(0, 50).map((value) => ({ value, timestamp: 1e12 })),
  );
  const job = new Job(
    t,
    kafka.brokers,
    'long',
    { sink: { ...oss.settings('live'), path: '{time:yyyy}' } },
    oss.env,
  );
  const replay = 'replay --from earliest --to latest --into oss://penstock/again';
  const outage = oss.inject({ type: 'drop-request' }, { operation: 'CompleteMultipartUpload' });
  const killed = new Cli(t, [...replay.split(' '), job.config], { env: oss.env });
  await killed.until('its commit point', () => outage.hits > 0);
  await killed.end('SIGKILL');
  outage.clear();

  await kafka.produce(
    'long',
    numbered(50, 60).map((value) => ({ value, timestamp: 1e12 })),
  );
  t.equal((await job.run(replay)).exit, 0);
  const keys = oss
    .objects()
    .map(({ key }) => key)
    .filter((key) => !key.startsWith('again/_penstock/'));
  t.same(
    keys.filter((key) => !key.startsWith('again/2001/part-')),
    [],
    'no _SUCCESS, nothing live',
  );
  t.same(
    keys.flatMap((key) => oss.bytes(key).toString().trim().split('\n')),
    numbered(0, 60),
  );
  const fresh = await job.run('run --dry-run --drain');
  t.match(fresh.stdout, /line 0000/, 'the group still has no offset');
});

t.test('dead letters are replayed from the sink alone, each once', async (t) => {
  const binary = Buffer.from([0xff, 0xfe]);
  await kafka.produce('mixed', [
    '{}',
    { value: 'a\u2028b', key: 'k', headers: { h: 'v' }, timestamp: 1e12 },
    '{}',
    { value: binary, timestamp: 2e12 },
    { value: 'other', partition: 2, timestamp: 1e12 },
  ]);
  const job = new Job(t, kafka.brokers, 'mixed', { decode: 'json', sink: { format: 'jsonl' } });
  const daemon = job.start();
  await daemon.logged('committed', { partition: 0, to: 4 });
  await job.run('seek --partition 0 --to 2 --yes');
  await daemon.logged('committed', { partition: 0, from: 2, to: 4 });
  await daemon.end();
  t.equal(readdirSync(join(job.directory, '_dead-letter')).length, 3);

  const mended = job.with({
    decode: 'raw',
    sink: { format: 'envelope' },
    kafka: { brokers: 'unused.invalid:9092' },
  });
  const replayed = async (range: string) => {
    const into = temporaryDirectory(t);
    const cli = await mended.run(`replay --dead-letters ${range} --into file://${into}`);
    t.equal(cli.exit, 0, cli.stderr);
    return jsonLines(Buffer.concat([...visibleFiles(into).values()]).toString());
  };
  const record = { topic: 'mixed', partition: 0, key: null, headers: [], timestamp: 1e12 };
  const expected = [
    { ...record, offset: 1, key: 'k', headers: [{ name: 'h', value: 'v' }], value: 'a\u2028b' },
    { ...record, offset: 3, timestamp: 2e12, valueBase64: binary.toString('base64') },
    { ...record, offset: 0, partition: 2, value: 'other' },
  ];
  t.same(await replayed('--from earliest --to latest'), expected);
  t.same(await replayed('--from 2020-01-01T00:00:00Z --to latest'), [expected[1]]);
  t.same(await replayed('--partition 0 --from 1 --to 3'), [expected[0]]);
});

t.test('masked dead letters are replayed from Kafka', async (t) => {
  const values = [
    '{"pan":"41111","n":"x"}',
    '{"n":1}',
    '{"n":"y"}',
    '{"pan":"42222",',
    '{"pan":"43333","n":"z"}',
  ];
  await kafka.produce('cards', values);
  const transforms = [{ cast: { n: 'integer' } }, { mask: 'pan' }];
  const job = new Job(t, kafka.brokers, 'cards', { decode: 'json', transforms });
  const lettersOf = ({ directory }: Job) =>
    readdirSync(join(directory, '_dead-letter')).flatMap((name) =>
      jsonLines(readFileSync(join(directory, '_dead-letter', name), 'utf8')),
    );
  await job.drain();
  t.same(
    lettersOf(job).map(({ holds, value }) => [holds, value]),
    [
      ['masked', '{"pan":"****","n":"x"}'],
      [undefined, '{"n":"y"}'],
      ['position', undefined],
      ['masked', '{"pan":"****","n":"z"}'],
    ],
  );

  const mended = job.with({ decode: 'raw', transforms: [] });
  const replay = async (from: string) => {
    const into = temporaryDirectory(t);
    const cli = await mended.run(
      `replay --dead-letters --partition 0 --from ${from} --to latest --into file://${into}`,
    );
    return { ...cli, lines: linesOf(visibleFiles(into).values()) };
  };
  t.same((await replay('0')).lines, values.toSpliced(1, 1));

  const [name] = readdirSync(join(job.directory, '_dead-letter'));
  const file = join(job.directory, '_dead-letter', name!);
  writeFileSync(file, readFileSync(file, 'utf8').replace(/"timestamp":\d+/, '"timestamp":5'));
  t.match(
    await replay('0'),
    { exit: 1, stderr: /1 dead letter of cards\/0, from offset 0, .* Kafka no longer has/ },
    'another record at that offset is not taken for it',
  );
  t.match(await replay('earliest'), {
    exit: 0,
    stdout: /Leaving out 1 dead letter/,
    lines: values.slice(2),
  });

  const keeping = job.with(
    { errors: { keepOriginals: true }, kafka: { group: 'keeping' } },
    temporaryDirectory(t),
  );
  await keeping.drain();
  t.same(
    lettersOf(keeping).map(({ value }) => value),
    values.toSpliced(1, 1),
  );
});

t.test('bad requests write nothing', async (t) => {
  await kafka.produce('few', numbered(0, 3));
  const job = new Job(t, kafka.brokers, 'few');
  const into = join(temporaryDirectory(t), 'new');
  const refusals = {
    [`--from earliest --to latest --into ${job.url}/`]: /would see records twice/,
    [`--from earliest --to latest --into ${job.url}/inside`]: /would see records twice/,
    [`--from 2 --to 2 --into file://${into}`]: /--from must come before --to/,
    [`--partition 0 --from 0 --to 4 --into file://${into}`]: /few\/0 ends at offset 3/,
    [`--from earliest --to latest --into ${into}`]: /--into: not a supported URL/,
  };
  for (const [flags, stderr] of Object.entries(refusals)) {
    t.match(await job.run(`replay ${flags}`), { exit: 2, stderr }, flags);
  }
  t.same([readdirSync(job.directory), existsSync(into)], [[], false]);
});

t.test("a file's masked dead letters are replayed only from the file that was read", async (t) => {
  const directory = temporaryDirectory(t);
  const path = join(directory, 'cards.jsonl');
  const [first, other] = ['{"pan":"41111","n":"x"}', '{"pan":"49999","n":"y"}'];
  const job = { source: { file: { path } }, sink: { url: `file://${directory}/live` } };
  const transforms = [{ cast: { n: 'integer' } }, { mask: 'pan' }];
  const configOf = (job: object) => writeConfig(t, { workers: 1, pipelines: { job } });
  const [masking, mended] = [configOf({ ...job, decode: 'json', transforms }), configOf(job)];
  const replay = async (from: string) => {
    const into = temporaryDirectory(t);
    const flags = ['--dead-letters', '--from', from, '--to', 'latest', '--into', `file://${into}`];
    return { ...(await penstock(t, ['replay', mended, ...flags])), lines: linesIn(into) };
  };
  const gone = {
    exit: 1,
    stderr: /1 dead letter of .* the file no longer has; replay what is left [^.]*$/,
    lines: { length: 0 },
  };

  writeFileSync(path, `${first}\n`);
  await drain(t, [masking]);
  appendFileSync(path, '{"n":1}\n');
  t.same((await replay('0')).lines, [first], 'it may have grown');
  writeFileSync(path, `${other}\n`);
  t.match(await replay('0'), gone, 'another line at that offset is not taken for it');

  writeFileSync(path, `{"pan":"49999","n":"1"}\n${other}\n`);
  await penstock(t, ['seek', masking, '--to', 'earliest', '--yes']);
  await drain(t, [masking]);
  const left = await replay('earliest');
  t.match(
    left,
    { exit: 0, stdout: /Leaving out 1 dead letter/ },
    'nor after a seek to the new file',
  );
  t.same(left.lines, [other]);
});

t.test('a stop that a seek would cure says that a replay has another cure', async (t) => {
  const directory = temporaryDirectory(t);
  const path = join(directory, 'lines.txt');
  const job = { source: { file: { path } }, sink: { url: `file://${directory}/live` } };
  const config = writeConfig(t, { workers: 1, pipelines: { job } });
  const flags = ['--from', 'earliest', '--to', 'latest', '--into', `file://${directory}/again`];
  writeFileSync(path, 'one\n');
  t.match(await penstock(t, ['replay', config, ...flags]), { exit: 0 });
  writeFileSync(path, 'two\nthree\n');
  t.match(await penstock(t, ['replay', config, ...flags]), {
    exit: 1,
    stderr: /`penstock seek .*`\. That cure is for the live sink only: replay into a new prefix/,
  });
});

t.test("the store's flags place an s3:// target", async (t) => {
  const refusingServer = async () => {
    const paths: string[] = [];
    const server = createServer((request, response) => {
      paths.push(request.url!);
      response.writeHead(403).end('<Error><Code>AccessDenied</Code></Error>');
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    t.teardown(() => void server.close());
    return { paths, endpoint: `http://127.0.0.1:${(server.address() as AddressInfo).port}` };
  };
  const [live, other] = [await refusingServer(), await refusingServer()];
  await kafka.produce('placed', orders(0, 1));
  const sink = { url: 's3://live/a', endpoint: live.endpoint, addressing: 'cname' };
  const env = { AWS_ACCESS_KEY_ID: 'test-key-id', AWS_SECRET_ACCESS_KEY: 'test-secret-key' };
  const job = new Job(t, kafka.brokers, 'placed', { sink }, env);
  const replay = 'replay --from earliest --to latest --into s3://again/b';

  await job.run(`${replay} --oss-endpoint ${other.endpoint}`);
  t.match(other.paths[0], /^\/again\//);
  t.same(live.paths.splice(0), []);
  await job.run(`${replay} --oss-addressing path`);
  t.match(live.paths[0], /^\/again\//);
});
