import { z } from 'zod';
import { unlessAborted } from '../../../base/clock.js';
import { hasCode, messageOf, PenstockError } from '../../../base/errors.js';
import { TOPIC_NAME } from '../../../kafka/topic-choice.js';
import { nameOf, type TopicPartition } from '../../../base/partition.js';
import { retryAtStart, retryBriefly } from '../../../base/retry.js';
import { sum } from '../../../base/collections.js';
import { MiB, SECOND } from '../../../base/units.js';
import { describeFrames } from '../../../formats/messages/describe.js';
import { type MessagePlan } from '../../../formats/messages/plan.js';
import {
  type ConnectRequest,
  type Channel,
  type DirectTarget,
  type Parcel,
  type SourcePosition,
} from '../../direct/contract.js';
import { allowance } from './allowance.js';
import { Brokers } from '../../../kafka/wire/brokers.js';
import { loopGuard } from './loop-guard.js';
import { Outbox } from './outbox.js';
import { deadLetterTopicOf, ownTopic } from './own-topics.js';
import { decodePosition, encodePosition } from './position-format.js';
import { Positions } from '../../../kafka/produce/positions.js';
import { Producer } from '../../../kafka/produce/producer.js';
import { connectionOf } from './properties.js';
import { type NewTopic, Topics } from '../../../kafka/wire/topics.js';
import type { KafkaTargetSettings } from './settings.js';

const CONNECT_TIMEOUT_MS = 8 * SECOND;
/**
 * A transaction must end before it times out, and open ones share the network and the quota. So a
 * backlog goes in small ones, a few at a time.
 */
const TRANSACTION_BYTES = 4 * MiB;
const OPEN_TRANSACTIONS_BYTES = 16 * MiB;
/** A dead letter holds the record that was too large, perhaps in base64. */
const DEAD_LETTER_TOPIC: NewTopic = { partitions: 1, configs: { 'max.message.bytes': 96 * MiB } };

/** Commits each checkpoint of each source partition as a transaction that also holds its position. */
export class KafkaTarget implements DirectTarget {
  readonly commitBytes = TRANSACTION_BYTES;
  private readonly whenItFits = allowance(OPEN_TRANSACTIONS_BYTES);
  readonly topics: Topics;
  private readonly plan: MessagePlan;
  private readonly positions: Positions;
  private readonly deadLetterTopic: string;
  private readonly positionsTopic: string;
  private readonly refuseLoop: (topic: string) => Promise<void>;

  private constructor(
    readonly settings: KafkaTargetSettings,
    private readonly request: ConnectRequest,
  ) {
    const brokers = new Brokers(settings.servers, connectionOf(settings), settings.deliveryTimeout);
    this.topics = new Topics(brokers);
    this.plan = request.plan.messages!;
    this.deadLetterTopic = deadLetterTopicOf(settings, request.owner);
    this.positionsTopic = settings.positionsTopic ?? ownTopic('positions', request.owner);
    this.positions = new Positions(this.positionsTopic, this.topics);
    this.refuseLoop = loopGuard(request.kafkaSource, brokers);
  }

  static async open(settings: KafkaTargetSettings, request: ConnectRequest): Promise<DirectTarget> {
    const destination = new KafkaTarget(settings, request);
    try {
      await destination.reach();
      await destination.positions.checkCompacted();
      await destination.prepareKnownTopics();
      return destination;
    } catch (error) {
      await destination.close();
      throw error;
    }
  }

  async claim(partition: TopicPartition, signal: AbortSignal): Promise<Channel> {
    const id = this.idOf(nameOf(partition));
    const producer = await Producer.start(id, this, signal);
    const stored = await this.positions.latest(id);
    return {
      position: decodePosition(stored, id),
      commit: (parcels, position) =>
        this.whenItFits(
          sum(parcels, ({ bytes }) => bytes.length),
          async () => {
            const outbox = await this.sort(partition, parcels, signal);
            const entry = this.positions.entry(id, encodePosition(position, stored));
            await producer.commit([...outbox.messages, entry]);
          },
        ),
    };
  }

  async positionOf(partition: TopicPartition): Promise<SourcePosition | undefined> {
    const id = this.idOf(nameOf(partition));
    return decodePosition(await this.positions.peek(id), id);
  }

  preview(parcel: Parcel): { place: string; text: Buffer | string } {
    const text = parcel.kind === 'data' ? describeFrames(parcel.bytes) : parcel.bytes;
    return { place: `topic ${this.topicOf(parcel)}`, text };
  }

  /** Daemons that start together fence each other here, and the next attempt finds the winner's. */
  pinStart(topic: string, offsets: number[]): Promise<number[]> {
    const id = this.idOf(`${topic}/start`);
    return retryBriefly(async () => {
      const producer = await Producer.start(id, this);
      const pinned = z
        .array(z.int())
        .optional()
        .parse(await this.positions.latest(id));
      if (!pinned) await producer.commit([this.positions.entry(id, offsets)]);
      return pinned ?? offsets;
    });
  }

  close(): Promise<void> {
    return Promise.resolve(this.topics.brokers.close());
  }

  /** Both a transactional ID and a position's key. Another `topic` is another place to fill. */
  private idOf(name: string): string {
    return `penstock/${this.request.owner}/${this.settings.topic ?? '*'}/${name}`;
  }

  isRestored(topic: string): boolean {
    return this.plan.restores && topic !== this.deadLetterTopic && topic !== this.positionsTopic;
  }

  private topicOf({ kind, variant }: Parcel): string {
    return kind === 'data' ? variant : this.deadLetterTopic;
  }

  private async reach(): Promise<void> {
    try {
      const answered = retryAtStart(() => this.topics.brokers.metadata());
      await unlessAborted(answered, AbortSignal.timeout(CONNECT_TIMEOUT_MS));
    } catch (cause) {
      if (hasCode(cause, 'kafka.authentication') || hasCode(cause, 'kafka.version')) throw cause;
      const message = `cannot reach Kafka at ${this.settings.servers}: ${messageOf(cause)}`;
      throw new PenstockError('kafka.unreachable', message, { cause, retryable: true });
    }
  }

  /** So that a mistake shows at start, and an archive's empty partitions and topics come back. */
  private async prepareKnownTopics(): Promise<void> {
    const { topic } = this.settings;
    const sources = this.plan.topicFrom === 'record' ? await this.request.sourcePartitions() : [];
    const known = topic && TOPIC_NAME.test(topic) ? [topic] : sources.map((source) => source.topic);
    await this.refuseLoop(this.positionsTopic);
    await this.refuseLoop(this.deadLetterTopic);
    for (const name of new Set(known)) {
      await (this.request.dryRun ? this.refuseLoop(name) : this.ensure(name));
    }
  }

  private async sort(
    source: TopicPartition,
    parcels: Parcel[],
    signal: AbortSignal,
  ): Promise<Outbox> {
    const outbox = new Outbox(source, this.plan.partitioner);
    const counts = new Map<string, number>();
    for (const parcel of parcels) {
      const topic = this.topicOf(parcel);
      if (topic === this.positionsTopic) {
        throw new PenstockError('config.loop', `${topic} holds positions, and cannot take records`);
      }
      const count = counts.get(topic) ?? (await this.ensure(topic, signal));
      counts.set(topic, count);
      if (parcel.kind === 'data') outbox.addFrames(topic, count, parcel.bytes);
      else outbox.addDeadLetters(topic, count, parcel.bytes);
    }
    return outbox;
  }

  /** Returns the number of partitions. */
  private ensure(topic: string, signal?: AbortSignal): Promise<number> {
    return this.topics.brokers.persist(async () => {
      await this.refuseLoop(topic);
      return this.topics.ensure(topic, () => this.planTopic(topic));
    }, signal);
  }

  private async planTopic(topic: string): Promise<NewTopic> {
    if (topic === this.deadLetterTopic) return DEAD_LETTER_TOPIC;
    const { partitions, batchBytes } = this.settings;
    const { partitioner, topicFrom, restores } = this.plan;
    const configs = {
      ...(batchBytes > MiB && { 'max.message.bytes': batchBytes }),
      // Kafka would delete old records as soon as they were back.
      ...(restores && { 'retention.ms': -1, 'message.timestamp.type': 'CreateTime' }),
    };
    if (partitioner === 'key') return { partitions, configs };
    const feeding = (await this.request.sourcePartitions()).filter(
      (source) => topicFrom !== 'record' || source.topic === topic,
    );
    const needed = feeding.reduce((most, { partition }) => Math.max(most, partition + 1), 1);
    return { partitions: Math.max(needed, partitions ?? 0), configs };
  }
}
