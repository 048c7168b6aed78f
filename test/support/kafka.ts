import { rmSync } from 'node:fs';
import { mkdtemp } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Broker, type Site } from './kafka/broker.js';
import { KafkaClient } from './kafka/client.js';
import { kafkaClassPath } from './kafka/java.js';
import { Jvm } from './kafka/jvm.js';
import { type Authority, Security, type Mechanism, type Protocol } from './kafka/security.js';

export { CODECS, type Codec, type TestRecord } from './kafka/client.js';
export { recordsIn, type Loaded } from './kafka/numbered-line.js';
export { MECHANISMS } from './kafka/security.js';

export interface KafkaOptions {
  brokers?: number;
  /** Adds SSL, SASL_PLAINTEXT and SASL_SSL listeners; see `listener`. */
  secure?: boolean;
  /** Broker properties, over the defaults. */
  properties?: Record<string, string | number>;
  /** Puts each broker in `rack-<index>`, and lets clients fetch from the one in theirs. */
  racks?: boolean;
  /** Adds GSSAPI and OAUTHBEARER to a `secure` cluster's SASL listeners. */
  authorities?: Authority[];
}

/** Starts Apache Kafka on loopback. Topics are not created on first use. Call `stop` when done. */
export async function startKafka(options: KafkaOptions = {}) {
  const { brokers = 1, secure, properties = {}, racks, authorities } = options;
  const classPath = await kafkaClassPath();
  const directory = await mkdtemp(join(tmpdir(), 'penstock-kafka-'));
  const security = secure ? await Security.generate(directory, authorities) : undefined;
  const site = { classPath, directory, security, racks };
  const nodes = await Promise.all(
    Array.from({ length: brokers }, (_, id) => Broker.reserve(id, site)),
  );

  const kafka = new Kafka(nodes, site);
  try {
    await Promise.all(nodes.map((node) => node.configure(nodes, properties)));
    await Promise.all(nodes.map((node) => node.start()));
    // Creates the offsets topic now, so that a test's first consumer does not wait for it.
    await kafka.committed('warm-up');
  } catch (error) {
    await kafka.stop();
    throw error;
  }
  return kafka;
}

export class Kafka extends KafkaClient {
  /** The plaintext bootstrap list. */
  readonly brokers: string;

  constructor(
    private readonly nodes: Broker[],
    private readonly site: Site,
  ) {
    const brokers = bootstrapList(nodes, 'PLAINTEXT');
    const log = join(site.directory, 'client.log');
    super(new Jvm(site.classPath, ['-Xmx1g', '-Xms128m', 'Client', brokers], log));
    this.brokers = brokers;
    process.once('exit', this.removeData);
  }

  /** The bootstrap list and librdkafka properties for one listener of a `secure` cluster. */
  listener(protocol: Protocol, mechanism: Mechanism = 'PLAIN') {
    const { security } = this.site;
    if (!security) throw new Error('Only startKafka({ secure: true }) has other listeners.');
    return {
      brokers: bootstrapList(this.nodes, protocol),
      properties: security.librdkafkaProperties(protocol, mechanism),
    };
  }

  brokerPid(index: number) {
    return this.nodes[index]!.pid;
  }

  /** `kill -9`. The broker stays down until `restartBroker`. */
  killBroker(index: number) {
    return this.nodes[index]!.end('SIGKILL');
  }

  /** Shuts the broker down in good order if it is up, starts it, and waits until it serves. */
  async restartBroker(index: number) {
    await this.nodes[index]!.end('SIGTERM');
    await this.nodes[index]!.start();
  }

  async stop() {
    await Promise.all([this.jvm, ...this.nodes].map((running) => running.end('SIGKILL')));
    process.off('exit', this.removeData);
    this.removeData();
  }

  private readonly removeData = () =>
    rmSync(this.site.directory, { recursive: true, force: true, maxRetries: 3 });
}

function bootstrapList(nodes: Broker[], protocol: Protocol) {
  return nodes.map((node) => node.address(protocol)).join();
}
