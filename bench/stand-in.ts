// For a machine without Java: librdkafka's mock broker, in this process, with records of the same
// shapes as the Java loader's. Its figures compare with no others.
import { hash } from 'node:crypto';
import { MiB } from '../src/base/units.js';
import { MockKafka, type MockRecord } from '../test/support/mock-kafka.js';
import { LINE_LENGTH, numberedLine } from '../test/support/kafka/numbered-line.js';
import type { Broker, Feed, Input } from './feeds.js';
import { SEED } from './workloads.js';

/** The mock fixes the first, and drops what passes about 5 MB, so a backlog takes many topics. */
const PARTITIONS_OF_A_TOPIC = 4;
const BYTES_OF_A_PARTITION = 4 * MiB;
const RECORD_OVERHEAD = 10;
const RECORDS_AT_ONCE = 10_000;
const WORDS = Array.from({ length: 256 }, (_, word) =>
  hash('md5', `${word}`, 'base64url').slice(0, 3 + (word % 8)),
);

export class StandIn implements Broker {
  readonly kind = 'stand-in';
  readonly brokers: string;
  private readonly backlogs = new Map<string, Input>();

  private constructor(private readonly mock: MockKafka) {
    this.brokers = mock.brokers;
  }

  static async start() {
    return new StandIn(
      await MockKafka.start({ 'compression.codec': 'lz4', 'batch.size': '65536' }),
    );
  }

  async provide({ size, records }: Feed) {
    const name = `bench-${size}-${records}`;
    if (!this.backlogs.has(name)) this.backlogs.set(name, await this.load(name, size, records));
    return this.backlogs.get(name)!;
  }

  /** The mock cannot delete a topic. */
  async forget() {}

  stop() {
    return this.mock.stop();
  }

  private async load(name: string, size: number, records: number): Promise<Input> {
    const perTopic =
      PARTITIONS_OF_A_TOPIC * Math.floor(BYTES_OF_A_PARTITION / (size + RECORD_OVERHEAD));
    const topics: string[] = [];
    for (let next = 0; next < records;) {
      const topic = `${name}-${topics.length}`;
      topics.push(topic);
      await this.mock.createTopic(topic);
      for (const end = Math.min(records, next + perTopic); next < end;) {
        const batch: MockRecord[] = [];
        for (; next < end && batch.length < RECORDS_AT_ONCE; next++) {
          batch.push({ value: valueOf(next, size), partition: next % PARTITIONS_OF_A_TOPIC });
        }
        await this.mock.produce(topic, batch);
      }
    }
    return { topics };
  }
}

function valueOf(number: number, size: number) {
  if (size === LINE_LENGTH) return numberedLine(SEED, number % 997, Math.floor(number / 997));
  const noise = hash('sha512', `${SEED} ${number}`, 'buffer');
  const event = {
    id: 7_000_000_000 + number,
    created_at: Date.UTC(2024, 4, 1, 8) + number * 3 + (noise.readUInt16LE(0) % 30_000),
    user_id: noise.readUIntLE(2, 3),
    status: number % 10 === 0 ? 'test' : ['paid', 'new', 'sent', 'delivered'][noise[5]! % 4],
    country: ['CN', 'US', 'IN', 'DE'][noise[6]! % 4],
    amount: noise.readUInt16LE(7) / 100,
    quantity: noise[9]! % 20,
    trace: noise.toString('hex', 10, 26),
    device: { os: ['android', 'ios'][noise[26]! % 2], build: noise[27] },
    note: '',
  };
  for (let room = size - JSON.stringify(event).length, at = 0; event.note.length < room; at++) {
    event.note += `${WORDS[noise[at % 64]! ^ noise[at >> 6]!]} `;
  }
  return JSON.stringify(event);
}
