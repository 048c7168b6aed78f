// A sink's one schema, through the built command.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { KiB } from '../../src/base/units.js';
import { Job, type Settings } from '../cli/job.js';
import { hasRead } from '../daemon/site.js';
import { temporaryDirectory, visibleFiles } from '../support/daemon.js';
import { startMockKafka } from '../support/mock-kafka.js';
import { columnsOf } from '../support/parquet.js';
import { startEmulator } from '../support/stores.js';

const kafka = await startMockKafka(t);
const record = (row: object, partition = 0) => ({ value: JSON.stringify(row), partition });
const parquet = (sink = {}, rest = {}): Settings => ({
  decode: 'json',
  sink: { format: 'parquet', ...sink },
  ...rest,
});
const columnIn = async (files: Iterable<Buffer>, name: string) =>
  (await Promise.all([...files].map(columnsOf))).map((columns) => columns[name]!);

await t.test('a short partition does not choose the types of a drain', async (t) => {
  await kafka.produce('drain', [record({ price: 1 })]);
  // Several chunks, of which only the last, slow one has a fraction.
  const long = record({ price: 2, padding: '.'.repeat(700 * KiB) }, 1);
  for (let n = 0; n < 5; n++) await kafka.produce('drain', [long]);
  await kafka.produce('drain', [record({ price: 2.5 }, 1)]);
  const module = join(temporaryDirectory(t), 'slow.js');
  writeFileSync(
    module,
    'export default async (r) => (r.offset === 5 && (await new Promise((go) => setTimeout(go, 500))), r);',
  );
  const settings = parquet({}, { checkpoint: '1h', transforms: [{ module }] });
  const job = new Job(t, kafka.brokers, 'drain', settings);
  await job.drain();
  t.same(await columnIn(visibleFiles(job.directory).values(), 'price'), [
    ['DOUBLE', '1.0'],
    ['DOUBLE', '2.0', '2.0', '2.0', '2.0', '2.0', '2.5'],
  ]);
});

await t.test('a stop is clean though its records must be read again', async (t) => {
  const job = new Job(
    t,
    kafka.brokers,
    'stop',
    parquet({ rowGroupSize: '10B' }, { checkpoint: '1h' }),
  );
  await kafka.produce('stop', [record({ price: 1 })]);
  const daemon = job.start();
  await hasRead(daemon, 'stop', 1);
  await kafka.produce('stop', [record({ price: 1.5 })]);
  await hasRead(daemon, 'stop', 2);
  t.equal(await daemon.end(), 0);
  await job.drain();
  const columns = await columnIn(visibleFiles(job.directory).values(), 'price');
  t.same(columns, [['DOUBLE', '1.0', '1.5']]);
});

await t.test("replayed dead letters get the live sink's types, and a wider one", async (t) => {
  const job = new Job(t, kafka.brokers, 'mend', parquet());
  for (const row of [
    { price: 1.5, id: 1 },
    { id: 2.5, price: 3 },
  ]) {
    await kafka.produce('mend', [record(row)]);
    await job.drain();
  }
  const into = temporaryDirectory(t);
  const wider = job.with(parquet({ schema: { id: 'double' }, undeclared: 'infer' }));
  const replay = `replay --dead-letters --from earliest --to latest --into file://${into}`;
  t.match(await wider.run(replay), { exit: 0 });
  const [file] = visibleFiles(into).values();
  t.same(await columnsOf(file!), { price: ['DOUBLE', '3.0'], id: ['DOUBLE', '2.5'] });
});

await t.test('lost files from before the schema choose its types together', async (t) => {
  const oss = await startEmulator(t);
  await kafka.produce('lost', [record({ price: 1 }), record({ price: 2.5 }, 1)]);
  const job = new Job(
    t,
    kafka.brokers,
    'lost',
    parquet(oss.settings('sink'), { checkpoint: '1h' }),
    oss.env,
  );
  const lifecycleRule = oss.inject(
    ({ key }) => void oss.uploads(key).forEach(({ uploadId }) => oss.removeUpload(uploadId)),
    { operation: 'CompleteMultipartUpload' },
  );
  t.match(await job.run('run --drain --http 127.0.0.1:0'), { exit: 1, stderr: /files-lost/ });
  lifecycleRule.clear();
  for (const { key } of oss.objects('sink/_penstock/schema/')) oss.removeObject(key);

  t.match(await job.run('repair --yes'), { exit: 0 });
  const files = oss.objects('sink/data/').map(({ key }) => oss.bytes(key));
  t.same(await columnIn(files, 'price'), [
    ['DOUBLE', '1.0'],
    ['DOUBLE', '2.5'],
  ]);
  t.match(await job.run('verify'), { exit: 0, stdout: /no faults/ });
});
