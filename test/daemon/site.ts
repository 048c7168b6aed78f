// A broker, a bucket and the daemons between them, all on loopback.
import { existsSync, readFileSync } from 'node:fs';
import { promisify } from 'node:util';
import Kafka, { type TopicPartition } from 'node-rdkafka';
import type { Test } from 'tap';
import { type MockKafka, startMockKafka } from '../support/mock-kafka.js';
import type { EmulatorOptions, OssEmulator } from '../support/oss-emulator/index.js';
import {
  type Cli,
  linesOf,
  startDaemon,
  temporaryDirectory,
  writeConfig,
} from '../support/daemon.js';
import { startEmulator } from '../support/stores.js';

/** A pipeline's YAML, less what follows from its name: its topic, its group and its prefix. */
export interface PipelineSpec {
  kafka?: Record<string, unknown>;
  sink?: Record<string, unknown>;
  [setting: string]: unknown;
}

export interface RunOptions {
  /** The daemon's own settings. */
  settings?: Record<string, unknown>;
  /** Files beside the config. */
  files?: Record<string, string>;
  args?: string[];
  env?: Record<string, string>;
}

export const UNAVAILABLE = { type: 'fail', status: 503, code: 'ServiceUnavailable' } as const;
export const HOLD = { type: 'stall', when: 'before' } as const;

type Committed = (asked: TopicPartition[], timeoutMs: number) => Promise<{ offset?: number }[]>;

export class Site {
  private readonly observers = new Map<string, Promise<Kafka.KafkaConsumer>>();

  constructor(
    readonly t: Test,
    readonly kafka: MockKafka,
    readonly oss: OssEmulator,
  ) {}

  static async start(t: Test, oss?: EmulatorOptions, producer?: Record<string, string>) {
    return new Site(t, await startMockKafka(t, producer), await startEmulator(t, oss));
  }

  /** What goes under `pipelines:`. */
  pipelines(specs: Record<string, PipelineSpec>) {
    return mapValues(specs, ({ kafka, sink, ...rest }, name) => ({
      source: {
        kafka: {
          brokers: this.kafka.brokers,
          topics: [name],
          group: name,
          // The mock takes this long to form a group again.
          properties: { 'session.timeout.ms': 6000, 'heartbeat.interval.ms': 500 },
          ...kafka,
        },
      },
      sink: { ...(!sink?.url && this.oss.settings(name)), ...sink },
      checkpoint: '300ms',
      ...rest,
    }));
  }

  run(specs: Record<string, PipelineSpec>, { settings, files, args = [], env }: RunOptions = {}) {
    const pipelines = this.pipelines(specs);
    const scratch = temporaryDirectory(this.t);
    const config = writeConfig(this.t, { workers: 1, scratch, ...settings, pipelines }, files);
    return startDaemon(this.t, [config, ...args], { env: { ...this.oss.env, ...env } });
  }

  async drain(specs: Record<string, PipelineSpec>, options?: RunOptions) {
    const daemon = this.run(specs, { ...options, args: ['--drain'] });
    await daemon.exited;
    return daemon;
  }

  /** What a reader of the pipeline's prefix sees, by relative path. */
  files(name: string) {
    const keys = this.keys(name).filter((key) => !/(^|\/)_/.test(key));
    return new Map(keys.map((key) => [key, this.oss.bytes(`${name}/${key}`)]));
  }

  keys(prefix: string) {
    return this.oss.objects(`${prefix}/`).map(({ key }) => key.slice(prefix.length + 1));
  }

  /** In order of their text, which for `numbered` records is the order they were sent in. */
  lines(name: string) {
    return linesOf(this.files(name).values()).sort();
  }

  deadLetters(name: string) {
    const keys = this.oss.objects(`${name}/_dead-letter/`).map(({ key }) => key);
    return linesOf(keys.map((key) => this.oss.bytes(key))).map((line) => JSON.parse(line));
  }

  /** The folders that have a `_SUCCESS`. */
  marked(name: string) {
    return this.keys(name).flatMap((key) => /^(.*)\/_SUCCESS$/.exec(key)?.[1] ?? []);
  }

  /** Asks the broker for the group's offset; 0 if it has none. */
  async groupOffset(name: string, partition = 0) {
    if (!this.observers.has(name)) this.observers.set(name, this.observe(name));
    const consumer = await this.observers.get(name)!;
    const committed = promisify(consumer.committed.bind(consumer)) as Committed;
    const [reply] = await committed([{ topic: name, partition }], 30_000);
    return Math.max(0, reply?.offset ?? 0);
  }

  /** Waits until the group's offset reaches `offset`. */
  stored(daemon: Cli, name: string, offset: number, partition = 0) {
    const isThere = async () => (await this.groupOffset(name, partition)) >= offset;
    return daemon.until(`offset ${offset} of ${name}/${partition}`, isThere);
  }

  /** A client that reads the group's offsets and never joins it. */
  private async observe(group: string) {
    const settings = { 'bootstrap.servers': this.kafka.brokers, 'group.id': group, log_level: 0 };
    const consumer = new Kafka.KafkaConsumer({ ...settings, 'enable.auto.commit': false }, {});
    await promisify(consumer.connect.bind(consumer))({});
    this.t.teardown(() => promisify(consumer.disconnect.bind(consumer))());
    return consumer;
  }
}

export function mapValues<From, To>(
  object: Record<string, From>,
  map: (value: From, name: string) => To,
) {
  return Object.fromEntries(Object.entries(object).map(([name, one]) => [name, map(one, name)]));
}

/** Distinct values that sort in the order they are sent. */
export function numbered(count: number, from = 0, padding = '') {
  return Array.from({ length: count }, (_, i) => String(from + i).padStart(7, '0') + padding);
}

/** The sum of a metric's samples that have these labels. */
export async function metric(daemon: Cli, name: string, labels: Record<string, string> = {}) {
  const wanted = Object.entries(labels).map(([label, value]) => `${label}="${value}"`);
  return (await daemon.metrics())
    .split('\n')
    .filter((line) => line.split(/[{ ]/)[0] === `penstock_${name}`)
    .filter((line) => wanted.every((label) => line.includes(label)))
    .reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
}

export function hasRead(daemon: Cli, pipeline: string, records: number) {
  const isRead = async () => (await metric(daemon, 'records_read_total', { pipeline })) >= records;
  return daemon.until(`${pipeline} has read ${records} records`, isRead);
}

export function commitsOf(daemon: Cli, pipeline: string) {
  return daemon.logs('committed').filter((event) => event.pipeline === pipeline);
}

/** Waits until nothing is on its way, then checks the peak where the system tells it, and stops. */
export async function endsWithin(t: Test, daemon: Cli, peakMiB: number) {
  await daemon.until('no memory', async () => (await metric(daemon, 'memory_bytes')) === 0);
  const status = `/proc/${daemon.pid}/status`;
  if (existsSync(status)) {
    const peak = Number(/VmHWM:\s*(\d+)/.exec(readFileSync(status, 'utf8'))![1]) / 1024;
    t.ok(peak < peakMiB, `peak RSS of ${Math.round(peak)} MiB`);
  }
  t.equal(await daemon.end(), 0);
}

/** Runs subtests side by side, and waits for all of them. */
export async function sideBySide(t: Test, tests: Record<string, (t: Test) => Promise<unknown>>) {
  t.jobs = Object.keys(tests).length;
  await Promise.all(Object.entries(tests).map(([title, body]) => t.test(title, body)));
}
