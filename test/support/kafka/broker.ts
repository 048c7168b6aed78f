import { once } from 'node:events';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Jvm } from './jvm.js';
import { freePort } from './ports.js';
import { SECURE_PROTOCOLS, type Protocol, type Security } from './security.js';

const CLUSTER_ID = 'cGVuc3RvY2stdGVzdC0wMQ';
const START_TIMEOUT_MS = 180_000;

type Listener = Protocol | 'CONTROLLER';

export interface Site {
  classPath: string;
  directory: string;
  security: Security | undefined;
  racks: boolean | undefined;
}

/** One node that is both broker and controller. It keeps its ports and data across restarts. */
export class Broker {
  private jvm?: Jvm;

  private constructor(
    private readonly id: number,
    private readonly site: Site,
    private readonly ports: Map<Listener, number>,
  ) {}

  static async reserve(id: number, site: Site) {
    const listeners: Listener[] = ['CONTROLLER', 'PLAINTEXT'];
    if (site.security) listeners.push(...SECURE_PROTOCOLS);
    const ports = new Map<Listener, number>();
    for (const listener of listeners) ports.set(listener, await freePort());
    return new Broker(id, site, ports);
  }

  get pid() {
    return this.jvm!.pid;
  }

  address(listener: Listener) {
    return `127.0.0.1:${this.ports.get(listener)}`;
  }

  async configure(cluster: Broker[], overrides: Record<string, string | number>) {
    const listeners = [...this.ports.keys()];
    const replicas = Math.min(3, cluster.length);
    const inSync = Math.max(1, replicas - 1);
    const properties = {
      'process.roles': 'broker,controller',
      'node.id': this.id,
      'controller.quorum.voters': cluster.map((node) => `${node.id}@${node.address('CONTROLLER')}`),
      'controller.listener.names': 'CONTROLLER',
      listeners: listeners.map((name) => `${name}://${this.address(name)}`),
      'listener.security.protocol.map': listeners.map(
        (name) => `${name}:${name === 'CONTROLLER' ? 'PLAINTEXT' : name}`,
      ),
      'log.dirs': this.path('data'),
      'default.replication.factor': replicas,
      'min.insync.replicas': inSync,
      'offsets.topic.replication.factor': replicas,
      'offsets.topic.num.partitions': 1,
      'transaction.state.log.replication.factor': replicas,
      'transaction.state.log.min.isr': inSync,
      'transaction.state.log.num.partitions': 1,
      'auto.create.topics.enable': false,
      'auto.leader.rebalance.enable': false,
      'group.initial.rebalance.delay.ms': 0,
      'group.min.session.timeout.ms': 1000,
      'message.max.bytes': 64 << 20,
      'log.retention.ms': -1,
      'log.message.timestamp.after.max.ms': Number.MAX_SAFE_INTEGER,
      'log.index.size.max.bytes': 1 << 20,
      'log.cleaner.backoff.ms': 500,
      'log.cleaner.dedupe.buffer.size': 8 << 20,
      ...(this.site.racks && {
        'broker.rack': `rack-${this.id}`,
        'replica.selector.class': 'org.apache.kafka.common.replica.RackAwareReplicaSelector',
      }),
      ...this.site.security?.brokerProperties(),
      ...overrides,
    };
    const lines = Object.entries(properties).map(([name, value]) => `${name}=${value}\n`);
    await writeFile(this.path('properties'), lines.join(''));
  }

  async start() {
    const format = ['--cluster-id', CLUSTER_ID, ...(this.site.security?.formatOptions() ?? [])];
    const jvm = new Jvm(
      this.site.classPath,
      [
        '-Xmx1g',
        '-Xms128m',
        '-XX:TieredStopAtLevel=1',
        ...(this.site.security?.javaFlags() ?? []),
        'Broker',
        this.path('properties'),
        ...format,
      ],
      this.path('log'),
    );
    this.jvm = jvm;
    const ready = once(jvm.lines, 'line', { signal: AbortSignal.timeout(START_TIMEOUT_MS) });
    const outcome = await Promise.race([
      ready.then(
        () => 'ready',
        () => 'timed out',
      ),
      jvm.exited.then(() => 'exited'),
    ]);
    if (outcome !== 'ready') {
      throw new Error(`Broker ${this.id} ${outcome} while starting:\n${jvm.endOfLog()}`);
    }
  }

  async end(signal: 'SIGTERM' | 'SIGKILL') {
    await this.jvm?.end(signal);
  }

  private path(suffix: string) {
    return join(this.site.directory, `broker-${this.id}.${suffix}`);
  }
}
