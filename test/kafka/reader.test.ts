import t, { type Test } from 'tap';
import { PenstockError } from '../../src/base/errors.js';
import { KiB, MiB } from '../../src/base/units.js';
import { Cluster } from '../../src/kafka/librdkafka/cluster.js';
import { KafkaReader } from '../../src/kafka/reader.js';
import { clientProperties } from '../../src/kafka/librdkafka/properties.js';
import { BatchReader } from '../../src/kafka/batches/reader.js';
import { kafkaSettings } from '../../src/kafka/settings.js';
import type { Reading } from '../../src/ingest/source.js';
import { buildBatch, buildOldMessage } from '../support/batches.js';
import { TestMemory } from './chunk-helpers.js';
import { TestTap, until } from './lane-helpers.js';
import { LogBroker } from './log-broker.js';

class TestReading extends TestTap implements Reading {
  readonly range = { from: 0, until: Infinity };

  get fetchedTo() {
    return Math.max(this.to ?? 0, this.endedAt ?? 0);
  }

  get isDone() {
    return this.failure !== undefined || this.fetchedTo === this.end;
  }

  rewind = () => ({ from: this.fetchedTo });
  fail = (error: PenstockError) => void (this.failure = error);
}

async function read(t: Test, broker: LogBroker, express: boolean, keepsHeaders = false) {
  await broker.start();
  const settings = kafkaSettings.parse({ brokers: broker.address, topics: ['orders'], group: 'g' });
  const properties = clientProperties(settings);
  const cluster = await Cluster.connect(properties, () => {});
  const memory = new TestMemory();
  const source = await KafkaReader.connect({
    ...{ properties, cluster, memory, express, keepsHeaders, prefetchBytes: 32 * MiB },
    ...{ log() {}, onLane() {}, onTrouble() {}, onFatal: (error) => t.error(error) },
  });
  t.teardown(() => Promise.all([source.close(), cluster.close()]).then(() => broker.stop()));
  const readings = broker.logs.map((_, partition) => new TestReading(memory, partition));
  for (const reading of readings) source.start(reading);
  const done = () => until(() => readings.every((reading) => reading.isDone));
  return { readings, source, memory, done };
}

const batch = (baseOffset: number, ...values: (string | null)[]) =>
  buildBatch(values, { baseOffset });

/** Each has an old record at offset 2, after a real tombstone with no key. */
const oldLogs = () =>
  ([0, 1] as const)
    .flatMap((magic) => [
      buildOldMessage(2, { key: 'k', value: 'old' }, { magic }),
      buildOldMessage(2, { value: 'old' }, { magic }),
      buildOldMessage(2, { key: 'k', value: 'old' }, { magic, isCompressed: true }),
    ])
    .map((old) => [batch(0, 'new', null), old, batch(3, null, 'after')]);

t.jobs = 8;
for (const express of [true, false]) {
  const lane = express ? 'auto' : 'librdkafka';

  void t.test(`${lane}: a partition stops at a record of Kafka 0.10`, async (t) => {
    const { readings, done } = await read(t, new LogBroker(oldLogs()), express);
    await done();
    for (const reading of readings) {
      t.strictSame([reading.values(), reading.fetchedTo], [['new', null], 2]);
      t.match(reading.failure, {
        code: 'batch.old-format',
        message: /at offset 2,.*penstock seek/,
      });
    }
  });

  void t.test(`${lane}: a broker before 2.7 has such records read`, async (t) => {
    const broker = new LogBroker([...oldLogs(), [buildOldMessage(0, { value: null })]]);
    broker.newestFetch = 10;
    const { readings, done } = await read(t, broker, express);
    await done();
    t.strictSame(
      readings.map((reading) => reading.values()),
      [...Array(6).fill(['new', null, 'old', null, 'after']), [null]],
    );
  });

  void t.test(`${lane}: records with no key and no value stay tombstones`, async (t) => {
    const log = [batch(0, ...Array(500).fill(null)), batch(500, null), batch(501, 'v', null)];
    const { readings, done } = await read(t, new LogBroker([log]), express);
    await done();
    t.strictSame(readings[0]!.values(), [...Array(501).fill(null), 'v', null]);
  });

  void t.test(`${lane}: records in tiered storage are waited for`, async (t) => {
    const broker = new LogBroker([0, 1, 2].map(() => [batch(0, 'a'), batch(1, null)]));
    broker.remoteMs.set(0, 600).set(1, 600);
    const { readings, source, done } = await read(t, broker, express);
    await done();
    for (const reading of readings) {
      t.strictSame([reading.values(), reading.failure], [['a', null], undefined]);
      t.equal(source.laneOf(reading), express ? 'express' : 'librdkafka');
    }
  });
}

void t.test('a header may be named like a part of every object', async (t) => {
  const log = [buildBatch([{ value: 'v'.repeat(8 * KiB), headers: [['__proto__', 'h']] }])];
  const { readings, done } = await read(t, new LogBroker([log]), false);
  await done();
  t.equal(readings[0]!.to, 1);
});

void t.test('a passing fault does not cost a record its 100,001 headers', async (t) => {
  const headers = Array<[string, string]>(100_001).fill(['n', 'v']);
  const broker = new LogBroker([[buildBatch([{ value: 'v', headers }])]]);
  broker.refusals = 1;
  const { readings, memory, done } = await read(t, broker, true, true);
  await done();
  const reader = new BatchReader();
  reader.open(memory.bytesOf(readings[0]!.chunks[0]!));
  reader.nextBatch();
  reader.nextRecord();
  t.throws(() => reader.headers(), { code: 'record.too-large', message: /100001 headers/ });
});

void t.test(
  'a null header waits for the express lane, where librdkafka would empty it',
  async (t) => {
    const broker = new LogBroker([[]]);
    const { readings, source, memory } = await read(t, broker, true, true);
    const reading = readings[0]!;
    await until(() => source.laneOf(reading) === 'express');
    source.refetch(reading, new PenstockError('batch.crc', 'damaged'));
    broker.logs[0]!.push(buildBatch([{ value: 'v', headers: [['null', null]] }]));
    await until(() => reading.to === 1);
    const reader = new BatchReader();
    reader.open(memory.bytesOf(reading.chunks[0]!));
    reader.nextBatch();
    reader.nextRecord();
    t.equal(reader.headers()[0]!.value, null);
  },
);

void t.test('a read from tiered storage holds up no other partition', async (t) => {
  const broker = new LogBroker([[batch(0, 'far')], []]);
  broker.remoteMs.set(0, 3_600_000);
  const [remote, local] = (await read(t, broker, true)).readings as [TestReading, TestReading];
  for (let offset = 0; offset < 3; offset++) {
    broker.logs[1]!.push(batch(offset, 'near'));
    await until(() => local.to === offset + 1);
  }
  t.strictSame([remote.to, remote.failure], [undefined, undefined]);
});

void t.test('librdkafka takes records that inflate in the least fetch that it can', async (t) => {
  const zeros = '0'.repeat(128 * KiB);
  const records = [{ value: zeros }, { key: zeros, value: '' }];
  const log = Array.from({ length: 240 }, (_, baseOffset) =>
    buildBatch([records[baseOffset % 2]!], { baseOffset, codec: 'gzip' }),
  );
  const broker = new LogBroker([log]);
  const { readings, done } = await read(t, broker, false);
  await done();
  t.equal(readings[0]!.to, 240);
  t.ok(broker.mostBatches <= 4, `${broker.mostBatches} batches at once`);
});

void t.test('a backlog of ordinary records is fetched in larger steps', async (t) => {
  const values = Array.from({ length: 2000 }, (_, i) => `${i}`);
  const broker = new LogBroker([values.map((value, offset) => batch(offset, value))]);
  const { readings, done } = await read(t, broker, false);
  await done();
  t.strictSame(readings[0]!.values(), values);
  t.ok(broker.mostBatches > 100);
});
