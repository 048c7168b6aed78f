import { appendFileSync, cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { penstock, temporaryDirectory } from '../support/daemon.js';
import { startMockKafka } from '../support/mock-kafka.js';
import { startEmulator } from '../support/stores.js';
import { Job, jsonLines, numbered } from './job.js';

const kafka = await startMockKafka(t);
await kafka.createTopic('events');
const sound = new Job(t, kafka.brokers, 'events');

// Three checkpoints with a file each, in every partition.
const daemon = sound.start();
for (let to = 10; to <= 30; to += 10) {
  const values = numbered(to - 10, to);
  const partitions = [0, 1, 2, 3];
  await kafka.produce(
    'events',
    partitions.flatMap((partition) => values.map((value) => ({ value, partition }))),
  );
  for (const partition of partitions) await daemon.logged('committed', { partition, to });
}
await daemon.end();

function copy() {
  const job = sound.with({}, temporaryDirectory(t));
  cpSync(sound.directory, job.directory, { recursive: true, preserveTimestamps: true });
  return job;
}

const dataEntries = (job: Job, partition: number) =>
  job.entries(partition).filter(({ kind }) => kind === 'data');
const firstFile = (job: Job, partition: number) =>
  join(job.directory, dataEntries(job, partition)[0]!.files[0]!.key);

async function findings(job: Job) {
  const { exit, stdout } = await job.run('verify --json');
  const found = jsonLines(stdout).filter(({ kind }) => kind !== 'summary');
  return { exit, found: found.map(({ partition, kind }) => `${partition} ${kind}`).sort() };
}

t.test('a sound sink passes, given the four flags', async (t) => {
  writeFileSync(join(sound.directory, 'data', 'part-0-17'), "Flink's\n");
  const flags = `--kafkaBrokers ${kafka.brokers} --inputTopic events --inputTopicGroup events`;
  const cli = await penstock(t, ['verify', '--outputOssDir', sound.url, ...flags.split(' ')]);
  t.equal(cli.exit, 0, cli.stderr);
  t.match(cli.stdout, /^events: 4 partitions, \d+ entries, \d+ files, no faults\n$/);
});

t.test('missing, altered and unexplained files are faults', async (t) => {
  const job = copy();
  rmSync(firstFile(job, 0));
  appendFileSync(firstFile(job, 1), 'more\n');
  writeFileSync(firstFile(job, 2), readFileSync(firstFile(job, 2), 'utf8').toUpperCase());
  cpSync(firstFile(job, 3), firstFile(job, 3).replace('/data/', '/zz-copy/'));
  cpSync(firstFile(job, 3), firstFile(job, 3).replace(/\d+$/, '99'));
  t.same(await findings(job), {
    exit: 1,
    found: [
      '0 missing-file',
      '1 altered-file',
      '2 altered-file',
      '3 unexplained-file',
      '3 unexplained-file',
    ],
  });
  const one = await job.run('verify --partition 2');
  t.match(
    one.stdout,
    /^FAULT altered-file events\/2: file:.* has the CRC-64 \d+, not \d+\nevents: 1 partition/,
  );
  t.equal(one.stderr, 'penstock: found 1 fault\n');
});

t.test('gaps, overlaps, holes and damage in the log are faults', async (t) => {
  const job = copy();
  job.writeEntry({ ...dataEntries(job, 0).at(-1)!, from: dataEntries(job, 0).at(-1)!.from + 1 }, 0);
  job.writeEntry({ ...dataEntries(job, 1).at(-1)!, from: 5 }, 1);
  const hole = dataEntries(job, 2)[1]!;
  rmSync(job.entryPath(hole.seq, 2));
  for (const { key } of hole.files) rmSync(join(job.directory, key));
  writeFileSync(job.entryPath(1, 3), '{"version":1');
  t.same(await findings(job), { exit: 1, found: ['0 gap', '1 overlap', '2 gap', '3 damaged-log'] });
});

t.test('a log that Kafka or the group disagrees with is a fault', async (t) => {
  const job = copy();
  for (const { seq, to } of job.entries(0)) if (to > 20) rmSync(job.entryPath(seq, 0));
  for (const { files } of dataEntries(sound, 0).filter(({ to }) => to > 20)) {
    rmSync(join(job.directory, files[0]!.key));
  }
  job.writeEntry({ ...job.entries(1).at(-1)!, to: 31 }, 1);
  job.writeEntry({ ...job.entries(2).at(-1)!, group: 'theirs' }, 2);
  t.same(await findings(job), {
    exit: 1,
    found: ['0 group-ahead', '1 out-of-range', '2 other-group'],
  });
});

t.test('pruned entries, and one that was never in force, are no fault', async (t) => {
  const job = copy();
  for (const partition of [0, 1]) {
    const pruned = dataEntries(job, partition)[1]!;
    for (let seq = 0; seq <= pruned.seq; seq++) rmSync(job.entryPath(seq, partition));
    const files = pruned.files.map((file) => ({ ...file, key: 'data/never-published' }));
    if (partition === 1) job.writeEntry({ ...pruned, nonce: 'a sleeper', files }, partition);
  }
  t.same(await findings(job), { exit: 0, found: ['1 void-entry'] });
});

t.test('a busy daemon that prunes, or has yet to publish, raises no alarm', async (t) => {
  const oss = await startEmulator(t);
  await kafka.createTopic('busy');
  const settings = { sink: oss.settings('sink'), checkpoint: '100ms', retention: '1s' };
  const job = new Job(t, kafka.brokers, 'busy', settings, oss.env);
  const daemon = job.start();
  const feed = setInterval(() => void kafka.produce('busy', ['tick']), 20);
  t.teardown(() => clearInterval(feed));
  await daemon.until('pruning', () =>
    oss.requests.some(
      ({ operation, key }) => operation === 'DeleteObject' && key.includes('/log/'),
    ),
  );
  t.match(await job.run('verify'), { exit: 0, stdout: /no faults/ });

  await oss
    .inject({ type: 'stall', when: 'before' }, { operation: 'CompleteMultipartUpload' })
    .reached();
  await daemon.end('SIGKILL');
  const writes = () =>
    oss.requests.filter(({ operation }) => !/^(Get|Head|List)/.test(operation)).at(-1);
  const lastWrite = writes();
  t.same(await findings(job), { exit: 0, found: ['0 unpublished'] });
  t.equal(writes(), lastWrite, 'it only reads');

  oss.inject({ type: 'fail', status: 503, code: 'ServiceUnavailable' }, { times: 2 });
  t.equal((await job.run('files --since 1h')).exit, 0, 'a short outage is retried');
  oss.inject({ type: 'fail', status: 503, code: 'ServiceUnavailable' });
  t.match(await job.run('verify'), { exit: 1, stderr: /^penstock: .*ServiceUnavailable.*\n$/ });
});

t.test('a URL with no log is not taken for a sound one', async (t) => {
  const cli = await sound.with({}, temporaryDirectory(t)).run('verify');
  t.match(cli, { exit: 1, stderr: /has no log of topic events\n$/ });
});
