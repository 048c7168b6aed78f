import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import t, { type Test } from 'tap';
import type { FileRecord } from '../../src/sink/commit/entry.js';
import type { OssEmulator } from '../support/oss-emulator/index.js';
import { stretchesOf } from '../../src/cli/repair/stretches.js';
import { type Cli, temporaryDirectory } from '../support/daemon.js';
import { startMockKafka } from '../support/mock-kafka.js';
import { openEmulated, publish, startEmulator } from '../support/stores.js';
import { Job, type Settings } from './job.js';

const kafka = await startMockKafka(t);
const COUNTRIES = ['cn', 'de', 'us'];
const orders = (from: number, until: number) =>
  Array.from({ length: until - from }, (_, n) =>
    JSON.stringify({ id: from + n, country: COUNTRIES[n % 3] }),
  );

/** Starts a job whose uploads of `doomed` files vanish just after they are decided. */
async function loseFiles(
  t: Test,
  topic: string,
  records: string[],
  doomed: RegExp,
  given: Settings,
  earlier: string[] = [],
) {
  const oss = await startEmulator(t);
  await kafka.produce(topic, earlier.length > 0 ? earlier : records);
  const settings = {
    decode: 'json',
    time: 'processing',
    ...given,
    sink: { ...oss.settings('sink'), format: 'jsonl', ...given.sink },
  };
  const job = new Job(t, kafka.brokers, topic, settings, oss.env);
  const daemon = job.start();
  if (earlier.length > 0) await storedUpTo(daemon, earlier.length);
  const lifecycleRule = oss.inject(
    ({ key }) => {
      for (const upload of oss.uploads(key)) oss.removeUpload(upload.uploadId);
      return undefined;
    },
    { operation: 'CompleteMultipartUpload', key: doomed },
  );
  if (earlier.length > 0) await kafka.produce(topic, records);
  await daemon.logged('partition stopped', { code: 'log.files-lost' });
  lifecycleRule.clear();
  return { oss, job, daemon };
}

const keysIn = (oss: OssEmulator, folder: string) =>
  oss
    .objects(`sink/${folder}`)
    .map(({ key }) => key)
    .filter((key) => key.includes('/part-'));
const storedUpTo = (daemon: Cli, to: number) => daemon.logged('committed', { partition: 0, to });

// Each waits for the store to give its files up.
t.jobs = 4;

t.test('it writes only the lost files, and the daemon goes on', async (t) => {
  const records = [...orders(0, 30), 'not JSON'];
  const sink = { path: 'c={value.country}/{time:yyyy-MM-dd-HH-mm}', compression: 'gzip' };
  const { oss, job, daemon } = await loseFiles(t, 'mend', records, /c=de|_dead-letter/, { sink });
  const kept = keysIn(oss, '');
  const entries = oss.objects('sink/_penstock/log/mend/0/');
  const head = JSON.parse(oss.bytes(entries[0]!.key).toString());
  const lostKey: string = head.files.find(({ key }) => key.startsWith('c=de')).key;

  const [otherConfig, declined] = await Promise.all([
    job.with({ transforms: [{ remove: 'id' }] }).run('repair --yes'),
    job.run('repair', { input: 'n\n' }),
  ]);
  t.match(otherConfig, {
    exit: 1,
    stdout: /cannot be repaired: config \w+ wrote its files, and this is/,
  });
  t.match(declined, { exit: 1, stdout: /c=de.* \(10 records, offsets 1 to 28\)/ });

  await publish(await openEmulated(t, oss), lostKey, 'something else');
  t.match(await job.run('repair --yes'), { exit: 1, stdout: /is there but altered/ });
  oss.removeObject(`sink/${lostKey}`);
  t.same(keysIn(oss, ''), kept, 'nothing was written so far');

  t.match(await job.run('repair', { input: 'yes\n' }), { exit: 0, stdout: /mend\/0 is repaired/ });
  t.equal(keysIn(oss, '').length, kept.length + 2);
  t.equal(keysIn(oss, lostKey.slice(0, lostKey.lastIndexOf('/'))).length, 1, 'in the same folder');
  await kafka.produce('mend', orders(30, 33));
  await storedUpTo(daemon, 34);
  const lines = keysIn(oss, 'c=').flatMap((key) =>
    gunzipSync(oss.bytes(key)).toString().trim().split('\n'),
  );
  t.same(lines.sort(), orders(0, 33).sort());
  t.match(
    keysIn(oss, '_dead-letter').map((key) => JSON.parse(oss.bytes(key).toString())),
    [{ value: 'not JSON' }],
  );
  t.match(await job.run('verify'), { exit: 0, stdout: /note {2}repaired/ });
  t.match(await job.run('repair'), { exit: 0, stdout: /Nothing to repair/ });
  t.same(oss.uploads(), []);
});

t.test('it refuses when the records differ, and a seek accepts the loss', async (t) => {
  const module = join(temporaryDirectory(t), 'moody.ts');
  writeFileSync(module, 'export default (r) => (process.env.DROP && r.offset === 3 ? null : r);');
  const settings = { transforms: [{ module }], sink: { compression: 'zstd' } };
  const { oss, job, daemon } = await loseFiles(t, 'give-up', orders(0, 6), /part-/, settings);

  const refused = await job.run('repair --yes', { env: { ...oss.env, DROP: 'yes' } });
  t.match(refused, { exit: 1, stdout: /held 6 records, but offsets 0 to 5 now give 5/ });
  t.same([keysIn(oss, ''), oss.uploads()], [[], []], 'it leaves nothing behind');

  const cure = /`penstock (seek .*)`/.exec(refused.stdout)![1];
  t.match(await job.run(`${cure} --yes`), { exit: 0, stdout: /This accepts the loss of oss:/ });
  await kafka.produce('give-up', orders(6, 8));
  t.match(await storedUpTo(daemon, 8), { from: 6 });
  t.match(await job.run('verify'), { exit: 0, stdout: /note {2}accepted-loss/ });
});

t.test('lost CSV files come back under the header of the sink', async (t) => {
  const records = ['{"a":2}', '{}', '7', '{"a":null}', '{"c":3}', '{"a":4}'];
  const sink = { format: 'csv', compression: 'gzip' };
  const earlier = ['{"b":1,"a":1}'];
  const { oss, job, daemon } = await loseFiles(t, 'csv', records, /part-/, { sink }, earlier);
  await daemon.end();

  t.match(await job.run('repair --yes'), { exit: 0, stdout: /is repaired/ });
  t.strictSame(
    keysIn(oss, 'data').map((key) => gunzipSync(oss.bytes(key)).toString()),
    ['b,a\n1,1\n', 'b,a,c\n,2,\n,,\n,,\n,,3\n,4,\n'],
  );
  t.equal(keysIn(oss, '_dead-letter').length, 1);
});

t.test(
  'lost files that overlap are joined, and leave out what visible ones may hold',
  async (t) => {
    const file = (key: string, firstOffset: number, lastOffset: number) =>
      ({ key, firstOffset, lastOffset, records: 2, variant: key }) as FileRecord;
    const [outer, inner, across] = [file('a/1', 0, 9), file('a/2', 3, 4), file('a/3', 8, 12)];
    const rangesOf = (lost: FileRecord[], ...kept: FileRecord[]) =>
      stretchesOf(lost, [...kept, ...lost]).map(
        ({ file, ranges }) => `${file.records}: ${ranges.map((one) => `${one.from}-${one.until}`)}`,
      );
    t.strictSame(rangesOf([outer], inner, file('b/1', 5, 20)), ['2: 0-3,5-10']);
    t.strictSame(rangesOf([outer, across]), ['4: 0-13']);
    t.strictSame(rangesOf([inner, across], outer), ['2: ', '2: 10-13']);
  },
);
