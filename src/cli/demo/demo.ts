import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { PenstockError } from '../../base/errors.js';
import { withTemporaryFolder } from '../../base/temporary-folder.js';
import { MockKafka } from '../../kafka/librdkafka/mock-kafka.js';
import { OssEmulator } from './oss-emulator/index.js';

const CLI = fileURLToPath(new URL('../bin.cjs', import.meta.url));
const TOPIC = 'kafka-test-topic';
const RECORDS = [1, 2, 3, 4, 5].map((productionId) => `1,Ken,0,${productionId},1662022777000`);
const ORDERS = [
  '{"id":1,"at":"2026-01-30T23:59:00Z","total":10}',
  '{"id":2,"at":"2026-01-31T08:00:00Z","total":10.5}',
  '{"id":3,"at":"2026-01-31T08:01:00Z","total":7,"coupon":"WINTER"}',
];
const ONCE = ['--drain', '--http', '127.0.0.1:0', '--log-level', 'warn'];

/** Shows a command, a line for each group of words, and runs it. */
async function penstock(oss: OssEmulator, groups: string[][], cwd?: string): Promise<void> {
  console.log(`\n$ penstock ${groups.map((words) => words.join(' ')).join(' \\\n    ')}`);

  // The user's own cloud credentials and proxy stay out of it.
  const env = { TZ: process.env.TZ, TMPDIR: process.env.TMPDIR, ...oss.env };
  const job = spawn(process.execPath, [CLI, ...groups.flat()], { env, cwd, stdio: 'inherit' });
  const [code] = (await once(job, 'close')) as [number | null];
  if (code !== 0) throw new PenstockError('system.demo', 'the job failed; its reason is above');
}

async function writeFiles(kafka: MockKafka, oss: OssEmulator): Promise<void> {
  await kafka.produce(TOPIC, RECORDS);
  console.log(`Sent ${RECORDS.length} records to ${TOPIC}.`);
  await penstock(oss, [
    ['run', '--outputOssDir', oss.settings('oss_kafka_test').url],
    ['--kafkaBrokers', kafka.brokers],
    ['--inputTopic', TOPIC],
    ['--inputTopicGroup', 'my-group'],
    ['--oss-region', oss.region, '--oss-endpoint', oss.endpoint],
    ONCE,
  ]);
  for (const { key } of oss.objects().filter(({ key }) => key.includes('/part-'))) {
    console.log(`\nCommitted oss://${oss.bucket}/${key}`);
    process.stdout.write(oss.bytes(key));
  }
}

async function writeTable(kafka: MockKafka, oss: OssEmulator, folder: string): Promise<void> {
  const config = `pipelines:
  orders:
    source:
      kafka: { brokers: '${kafka.brokers}', topics: [orders], group: orders-to-table }
    decode: json
    sink:
      url: ${oss.settings('orders').url}
      region: ${oss.region}
      endpoint: ${oss.endpoint}
      format: iceberg
      table: { partitionBy: [day(at)] }`;
  await writeFile(join(folder, 'table.yaml'), config);
  await kafka.produce('orders', ORDERS);
  console.log(`\nSent ${ORDERS.length} JSON records to orders, for an Iceberg table.`);
  console.log(`\n$ cat table.yaml\n${config}`);
  await penstock(oss, [['run', 'table.yaml', ...ONCE]], folder);
  await penstock(oss, [['cat', 'table.yaml']], folder);
}

/** The Flink tutorial's job, and then a table, with stand-ins for Kafka and OSS. */
export async function demo(): Promise<void> {
  const [kafka, oss] = await Promise.all([MockKafka.start(), OssEmulator.start()]);
  try {
    console.log(`Started librdkafka's built-in broker and an OSS emulator, both on loopback.`);
    await writeFiles(kafka, oss);
    await withTemporaryFolder('demo', (folder) => writeTable(kafka, oss, folder));
  } finally {
    await Promise.all([kafka.stop(), oss.stop()]);
  }
}
