import { createRequire } from 'node:module';
import { promisify } from 'node:util';
import koffi from 'koffi';
import type { Test } from 'tap';
import { SECOND } from '../../src/base/units.js';
import { MockKafka as DemoKafka } from '../../src/kafka/librdkafka/mock-kafka.js';

const TIMEOUT_MS = 10 * SECOND;
const PRODUCER = 0;
const ERROR_BYTES = 256;

/** A consumer's properties. The broker waits out a session before it forms a group again. */
export const SHORT_SESSION = { 'session.timeout.ms': 3000, 'heartbeat.interval.ms': 250 };

// The addon links librdkafka, so a look-up through it finds the copy that is loaded already.
const addon = 'node-rdkafka/build/Release/node-librdkafka.node';
const library = koffi.load(createRequire(import.meta.url).resolve(addon));
const newConf = library.func('void *rd_kafka_conf_new()');
const set = library.func('int rd_kafka_conf_set(void *, str, str, void *, size_t)');
const newClient = library.func('void *rd_kafka_new(int, void *, void *, size_t)');
const destroy = library.func('void rd_kafka_destroy(void *)');
const clusterOf = library.func('void *rd_kafka_handle_mock_cluster(void *)');
const brokersOf = library.func('str rd_kafka_mock_cluster_bootstraps(void *)');
const setDelay = library.func('void rd_kafka_mock_group_initial_rebalance_delay_ms(void *, int)');

export interface MockRecord {
  value: Buffer | string | null;
  key?: Buffer | string;
  partition?: number;
  timestamp?: number;
  headers?: Record<string, string>;
}

/**
 * The demo's broker, with topics that are made ahead and records that have more than a value. Every
 * topic has four partitions.
 */
export class MockKafka extends DemoKafka {
  private stopped?: Promise<void>;

  private constructor(
    { producer, brokers }: DemoKafka,
    /** The client that the broker lives in. */
    private readonly host: unknown,
  ) {
    super(producer, brokers);
  }

  /** Left alone, the broker makes each new group wait for 3 s. Only its C API changes that. */
  static override async start(producer: Record<string, string> = {}): Promise<MockKafka> {
    const conf = newConf();
    const error = Buffer.alloc(ERROR_BYTES);
    set(conf, 'log_level', '3', error, ERROR_BYTES);
    set(conf, 'test.mock.num.brokers', '1', error, ERROR_BYTES);
    set(conf, 'test.mock.broker.rtt', producer['test.mock.broker.rtt'] ?? '0', error, ERROR_BYTES);
    const host = newClient(PRODUCER, conf, error, ERROR_BYTES);
    const cluster = clusterOf(host);
    setDelay(cluster, 1);
    const own = { 'test.mock.num.brokers': '0', 'bootstrap.servers': brokersOf(cluster) };
    // What is sent together stays one batch on a busy machine, because only `produce` ends the wait.
    const patient = { 'linger.ms': String(SECOND) };
    return new MockKafka(await DemoKafka.start({ ...own, ...patient, ...producer }), host);
  }

  override stop(): Promise<void> {
    return (this.stopped ??= super.stop().finally(() => destroy(this.host)));
  }

  /** Asking for a topic creates it. */
  async createTopic(topic: string): Promise<void> {
    const { producer } = this;
    await promisify(producer.getMetadata.bind(producer))({ topic, timeout: TIMEOUT_MS });
  }

  /** Resolves once the broker has them all. Text stands for a record with just that value. */
  override async produce(topic: string, records: (MockRecord | string)[]): Promise<void> {
    const sent = records.map((given) => {
      const record = typeof given === 'string' ? { value: given } : given;
      const { key = null, partition = 0, timestamp = Date.now() } = record;
      const value = typeof record.value === 'string' ? Buffer.from(record.value) : record.value;
      const headers = Object.entries(record.headers ?? {}).map(([name, text]) => ({
        [name]: text,
      }));
      return new Promise<void>((resolve, reject) => {
        this.producer.produce(topic, partition, value, key, timestamp, headers, (error?: Error) =>
          error ? reject(error) : resolve(),
        );
      });
    });
    this.producer.flush(TIMEOUT_MS);
    await Promise.all(sent);
  }
}

/** A broker for as long as the test runs. */
export async function startMockKafka(t: Test, producer?: Record<string, string>) {
  const kafka = await MockKafka.start(producer);
  t.teardown(() => kafka.stop());
  return kafka;
}
