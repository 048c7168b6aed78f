import { promisify } from 'node:util';
// Before librdkafka, which would load the library in its own way.
import '../sasl/gssapi-library.js';
import Kafka, { type EofEvent, type KafkaConsumer, type Message } from 'node-rdkafka';
import { messageOf, PenstockError, shortageNow, shortageOf } from '../../base/errors.js';
import type { TopicPartition } from '../../base/partition.js';
import { SECOND } from '../../base/units.js';
import { whyKerberosFails } from '../sasl/diagnosis.js';
import type { Properties } from '../wire/properties.js';
import { requireSupport } from './support.js';

export const { ERRORS } = Kafka.CODES;
export const FEATURES = Kafka.features;

const CONNECT_TIMEOUT_MS = 8 * SECOND;
const LOG_WARNING = 4;
const LOG_DEBUG = 7;

export interface Polled {
  messages: Message[];
  ends: EofEvent[];
  /** Names no partition. An error that follows messages in one poll is lost. */
  error?: { code: number; message: string };
}

/** Told what librdkafka logs at warning level and above. */
export type KafkaLog = (message: string) => void;

/** A librdkafka consumer with promises. It works on the main thread only. */
export class Client {
  readonly consumer: KafkaConsumer;
  private ends: EofEvent[] = [];
  private closing = false;
  private lastComplaint: string | undefined;
  private shortage: string | undefined;
  private polling: Promise<unknown> = Promise.resolve();

  constructor(
    readonly properties: Properties,
    log: KafkaLog,
    callbacks: Pick<Kafka.ConsumerGlobalConfig, 'rebalance_cb' | 'offset_commit_cb'> = {},
  ) {
    requireSupport(properties, FEATURES);
    try {
      // The binding takes topic properties apart, and would otherwise reset this one to `latest`.
      const topic = { 'auto.offset.reset': 'error' } as const;
      this.consumer = new Kafka.KafkaConsumer({ ...properties, ...callbacks }, topic);
    } catch (cause) {
      throw badProperties(cause);
    }
    this.consumer.on('partition.eof', (end) => this.ends.push(end));
    this.onLog((line, severity) => {
      if (severity > LOG_WARNING || line.includes('is a producer property')) return;
      const complaint = line.replace(/^\[thrd:[^\]]*\]: /, '');
      this.shortage = shortageIn(complaint);
      this.lastComplaint = this.shortage ? `cannot reach Kafka: ${this.shortage}` : complaint;
      if (this.consumer.connectedTime() > 0) log(this.lastComplaint);
    });
  }

  /** The binding gives errors as bare codes; librdkafka's log has the cause. */
  explain(error: unknown): string {
    return this.lastComplaint ?? messageOf(error);
  }

  onLog(listener: (line: string, severity: number) => void): void {
    this.consumer.on('event.log', (entry: { message: string; severity: number }) =>
      listener(entry.message, entry.severity),
    );
  }

  /** As the last fetch gave it. */
  highWatermark({ topic, partition }: TopicPartition): number {
    return this.consumer.getWatermarkOffsets(topic, partition).highOffset;
  }

  async connect(): Promise<this> {
    const connect = promisify(this.consumer.connect.bind(this.consumer));
    try {
      await connect({ timeout: CONNECT_TIMEOUT_MS });
      return this;
    } catch (cause) {
      // No client could be made at all, as with a certificate file that is not there.
      const { code } = cause as { code?: number };
      const shortage = this.shortage ?? shortageIn(messageOf(cause));
      const isUnmade = code === ERRORS.ERR__STATE || code === ERRORS.ERR_UNKNOWN;
      if (isUnmade && !shortage) throw badProperties(cause);
      const why = shortage ?? (await whyKerberosFails(this.properties)) ?? this.explain(cause);
      const message = `cannot reach Kafka at ${this.properties['bootstrap.servers']}: ${why}`;
      throw new PenstockError('kafka.unreachable', message, { cause, retryable: true });
    }
  }

  /** Takes up to `count` messages, waiting `timeoutMs` for each. */
  poll(count: number, timeoutMs = 0): Promise<Polled> {
    this.consumer.setDefaultConsumeTimeout(timeoutMs);
    return (this.polling = new Promise<Polled>((resolve) => {
      this.consumer.consume(count, (error, messages) => {
        const ends = this.ends.splice(0);
        resolve(error ? { messages: [], ends: [], error } : { messages, ends });
      });
    }));
  }

  /** As `poll`, but many times slower, and no error is lost. */
  async pollSingly(count: number): Promise<Polled> {
    const all: Polled = { messages: [], ends: [] };
    while (all.messages.length < count && !this.closing) {
      const { messages, ends, error } = await this.poll(1);
      all.messages.push(...messages);
      all.ends.push(...ends);
      if (messages.length === 0) return { ...all, error };
    }
    return all;
  }

  async close(): Promise<void> {
    this.closing = true;
    // Disconnecting under a poll crashes the binding.
    await this.polling;
    await new Promise((resolve) => this.consumer.disconnect(resolve));
  }
}

/** A client that fetches and asks, but is no member of the group. */
export function outsideGroup(properties: Properties): Properties {
  const rest = { ...properties };
  delete rest['group.instance.id'];
  return rest;
}

export function withDebug(properties: Properties, contexts: string): Properties {
  const debug = [properties.debug, contexts].filter(Boolean).join();
  return { ...properties, debug, log_level: String(LOG_DEBUG) };
}

/** librdkafka quotes the system's words, or blames the broker or its name for what it cannot open. */
function shortageIn(complaint: string): string | undefined {
  const [words, inSystem] = /Too many open files( in system)?/.exec(complaint) ?? [];
  if (!words) return shortageNow();
  return shortageOf(Object.assign(new Error(words), { code: inSystem ? 'ENFILE' : 'EMFILE' }));
}

function badProperties(cause: unknown): PenstockError {
  const message = `librdkafka refuses the Kafka properties: ${messageOf(cause)}`;
  return new PenstockError('config.kafka-property', message, { cause });
}
