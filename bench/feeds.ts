import { execFileSync } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { KiB, SECOND } from '../src/base/units.js';
import { recordsIn, startKafka, type Codec, type Kafka } from '../test/support/kafka.js';
import { bytesWrittenBy } from './proc.js';
import { recode, type Encoding } from './recode.js';
import { SEED, type Workload } from './workloads.js';

export const PARTITIONS = 12;
const QUIET_MS = 3 * SECOND;
/** More than heartbeats and empty fetches come to in that time. */
const QUIET_BYTES = 64 * KiB;

/** What a topic holds, and how it got there. */
export interface Feed {
  size: number;
  shape?: Workload['shape'];
  encoding?: Encoding | undefined;
  records: number;
  partitions?: number;
  codec?: Codec;
  hot?: boolean;
  /** Of the Java producer. */
  properties?: Record<string, number>;
  /** Sent at this rate during the run, and not before it. */
  perSecond?: number;
}

export interface Input {
  topics: string[];
  live?: {
    ends: number[];
    /** Resolves once all is sent, and the broker has nothing more to serve. */
    send(): Promise<void>;
  };
}

export interface Broker {
  kind: 'kafka' | 'stand-in';
  brokers: string;
  /** Of a process that does nothing but serve. Without one, runs are measured whole. */
  pid?: number;
  /** A backlog is loaded once, and kept until `forget`. */
  provide(feed: Feed): Promise<Input>;
  forget(feed: Feed): Promise<void>;
  stop(): Promise<void>;
}

export class RealBroker implements Broker {
  readonly kind = 'kafka';
  readonly brokers: string;
  readonly pid: number;
  private readonly backlogs = new Map<string, string>();

  constructor(readonly kafka: Kafka) {
    this.brokers = kafka.brokers;
    this.pid = kafka.brokerPid(0);
  }

  static async start() {
    return new RealBroker(await startKafka());
  }

  async provide(feed: Feed): Promise<Input> {
    const loaded = this.backlogs.get(JSON.stringify(feed));
    if (loaded) return { topics: [loaded] };

    const { partitions = PARTITIONS, encoding, ...options } = feed;
    const topic = `bench-${crypto.randomUUID()}`;
    await this.kafka.createTopic(topic, partitions);
    const load = () => this.kafka.loadEvents(topic, { ...options, seed: SEED });
    if (feed.perSecond) {
      const whole = { seed: SEED, partitions, records: feed.records };
      const ends = Array.from({ length: partitions }, (_, at) => recordsIn(at, whole));
      return { topics: [topic], live: { ends, send: () => load().then(() => this.quiet()) } };
    }
    if (encoding) {
      const { topics } = await this.provide({ ...feed, encoding: undefined });
      await recode(encoding, this.brokers, topics[0]!, topic);
    } else {
      await load();
    }
    // Otherwise the first contender would share the disk with the load.
    execFileSync('sync');
    this.backlogs.set(JSON.stringify(feed), topic);
    return { topics: [topic] };
  }

  async forget(feed: Feed) {
    const topic = this.backlogs.get(JSON.stringify(feed));
    this.backlogs.delete(JSON.stringify(feed));
    if (topic) await this.kafka.deleteTopic(topic);
  }

  stop() {
    return this.kafka.stop();
  }

  private async quiet() {
    for (let before = -Infinity; bytesWrittenBy(this.pid) - before > QUIET_BYTES;) {
      before = bytesWrittenBy(this.pid);
      await sleep(QUIET_MS);
    }
  }
}
