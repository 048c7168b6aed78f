import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import t, { type Test } from 'tap';
import { OssEmulator } from '../support/oss-emulator/index.js';
import { penstock, startDaemon } from '../support/daemon.js';
import { startMockKafka } from '../support/mock-kafka.js';
import { columnsOf } from '../support/parquet.js';
import { decimalBytes, FakeRegistry, recordOf, reply } from '../support/schema-registry.js';

const EXAMPLES = fileURLToPath(new URL('../../examples', import.meta.url));
const SLOW = { timeout: 120_000 };
t.setTimeout(3 * SLOW.timeout);

function samplesOf(example: string) {
  return readFileSync(join(EXAMPLES, example, 'samples.txt'), 'utf8')
    .trimEnd()
    .split('\n');
}

/** Starts the example as it is, with `--drain`, writing to the OSS emulator. */
async function start(t: Test, example: string, env: Record<string, string>) {
  const oss = await OssEmulator.start();
  t.teardown(() => oss.stop());
  const { url, region, endpoint } = oss.settings();
  const config = join(EXAMPLES, example, 'pipelines.yaml');
  const options = {
    env: { ...oss.env, SINK_URL: url, OSS_REGION: region, OSS_ENDPOINT: endpoint, ...env },
  };
  const daemon = startDaemon(t, [config, '--drain'], options);

  /** Each folder's one file, and the codes of the dead letters. */
  async function output() {
    t.equal(await daemon.exited, 0, 'exits with 0', { stderr: daemon.stderr });
    const keys = oss.objects().map(({ key }) => key);
    const dataKeys = keys.filter((key) => !/(^|\/)_/.test(key));
    const files = Object.fromEntries(dataKeys.map((key) => [dirname(key), oss.bytes(key)]));
    t.equal(Object.keys(files).length, dataKeys.length, 'one file in each folder');
    const deadLetters = keys
      .filter((key) => key.startsWith('_dead-letter/'))
      .flatMap((key) => oss.bytes(key).toString().trimEnd().split('\n'))
      .map((line) => JSON.parse(line).code);
    return { files, deadLetters };
  }
  return { daemon, output, cat: () => penstock(t, ['cat', config], options) };
}

async function tablesOf(files: Record<string, Buffer>) {
  const tables = Object.entries(files).map(async ([folder, file]) => [
    folder,
    await columnsOf(file),
  ]);
  return Object.fromEntries(await Promise.all(tables));
}

t.test('samples give the expected output', SLOW, async (t) => {
  for (const example of ['tutorial-csv', 'hourly-parquet', 'iceberg-table']) {
    const args = ['test', 'pipelines.yaml', 'samples.txt', '--expect', 'expected.txt', '--folders'];
    const run = await penstock(t, args, { cwd: join(EXAMPLES, example) });
    t.match(run, { exit: 0, stdout: /^ok/ }, example);
  }
});

t.test('tutorial-csv', SLOW, async (t) => {
  const kafka = await startMockKafka(t);
  await kafka.produce('kafka-test-topic', samplesOf('tutorial-csv'));
  const { output } = await start(t, 'tutorial-csv', { BROKERS: kafka.brokers });

  const { files, deadLetters } = await output();
  t.strictSame(
    Object.entries(files).map(([folder, bytes]) => [folder, bytes.toString()]),
    [
      [
        '2022-09-01--16',
        'Sink to OSS: 1,Ken,0,1,1662022777000\nSink to OSS: 1,Ken,0,2,1662022777000\n',
      ],
      ['2022-09-01--18', 'Sink to OSS: 2,Ann,1,7,1662026400000\n'],
    ],
  );
  t.strictSame(deadLetters, ['record.invalid-csv']);
});

t.test('hourly-parquet', SLOW, async (t) => {
  const kafka = await startMockKafka(t);
  await kafka.produce('orders', samplesOf('hourly-parquet'));
  const { output } = await start(t, 'hourly-parquet', { BROKERS: kafka.brokers });

  const { files, deadLetters } = await output();
  const tables = await tablesOf(files);
  t.strictSame(Object.keys(tables), ['dt=2022-09-01/hour=08', 'dt=2022-09-01/hour=10']);
  t.strictSame(tables['dt=2022-09-01/hour=08'], {
    id: ['BIGINT', '9007199254740993'],
    created_at: ['TIMESTAMP WITH TIME ZONE', '2022-09-01 08:59:37+00'],
    status: ['VARCHAR', 'paid'],
    total: ['DECIMAL(18,2)', '1234567890123456.78'],
    customer: ['STRUCT(id BIGINT, country VARCHAR)', "{'id': 7, 'country': CN}"],
    items: ['STRUCT(sku VARCHAR, quantity INTEGER)[]', "[{'sku': tea, 'quantity': 2}]"],
    coupon: ['VARCHAR', null],
  });
  t.hasStrict(tables['dt=2022-09-01/hour=10'], {
    total: ['DECIMAL(18,2)', '19.90'],
    coupon: ['VARCHAR', 'AUTUMN'],
  });
  t.strictSame(deadLetters, ['record.wrong-type']);
});

t.test('iceberg-table', SLOW, async (t) => {
  const kafka = await startMockKafka(t);
  await kafka.produce('orders', samplesOf('iceberg-table'));
  const { daemon, cat } = await start(t, 'iceberg-table', { BROKERS: kafka.brokers });

  t.equal(await daemon.exited, 0, daemon.stderr);
  t.match((await cat()).stdout.split('\n'), [
    '{"id":9007199254740993,"created_at":"2026-01-30T23:59:00.000000Z","total":19.90,',
    /^{"id":3,.*"coupon":"WINTER"/,
    /^$/,
  ]);
});

t.test('avro-topics, through a registry outage', SLOW, async (t) => {
  const kafka = await startMockKafka(t);
  const registry = await FakeRegistry.start();
  t.teardown(() => registry.stop());
  const amount = { type: 'bytes', logicalType: 'decimal', precision: 22, scale: 2 };
  const payment = registry.serializer(recordOf('Payment', { amount }));
  const user = registry.serializer(recordOf('User', { id: 'long' }));
  const timestamp = Date.UTC(2022, 8, 1);
  await kafka.produce('shop.payments', [
    { value: payment({ amount: decimalBytes(-1234567890123456789012n) }), timestamp },
  ]);
  await kafka.produce('shop.users', [{ value: user({ id: 9007199254740993n }), timestamp }]);
  await kafka.produce('shopping', [{ value: user({ id: 1 }), timestamp }]);

  registry.authorization = `Basic ${btoa('reader:hunter2')}`;
  registry.fault = reply(503, '');
  const { daemon, output } = await start(t, 'avro-topics', {
    BROKERS: kafka.brokers,
    REGISTRY_URL: registry.url,
    REGISTRY_USER: 'reader',
    REGISTRY_PASSWORD: 'hunter2',
  });
  await daemon.until('retries', () => registry.requests.length >= 4);
  registry.fault = undefined;

  const { files, deadLetters } = await output();
  t.strictSame(await tablesOf(files), {
    'shop.payments/dt=2022-09-01': { amount: ['DECIMAL(22,2)', '-12345678901234567890.12'] },
    'shop.users/dt=2022-09-01': { id: ['BIGINT', '9007199254740993'] },
  });
  t.strictSame(deadLetters, []);
  t.match(daemon.stderr, /Schema Registry.*HTTP 503/, 'the outage is logged');
  t.notMatch(daemon.stderr, /hunter2/);
});
