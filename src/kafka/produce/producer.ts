import { type Address, formatAddress } from '../../base/address.js';
import { hasCode, messageOf, PenstockError } from '../../base/errors.js';
import { nameOf } from '../../base/partition.js';
import { settle } from '../../base/promises.js';
import { check, NOT_ATTEMPTED, refusal } from '../wire/refusals.js';
import type { Topics } from '../wire/topics.js';
import {
  ADD_PARTITIONS_TO_TXN,
  END_TXN,
  FIND_COORDINATOR,
  INIT_PRODUCER_ID,
} from '../wire/versions.js';
import { NONE, WireWriter } from '../wire/wire.js';
import {
  type Batch,
  buildBatch,
  type BatchCompression,
  type PartitionMessages,
  produce,
  type ProduceReply,
} from './batch.js';

const SEQUENCES = 2 ** 31;
const TRANSACTION_COORDINATOR = 1;
const LOWER_BATCH_BYTES = 'lower sink.kafka.batchBytes to it to make such records dead letters';

interface ProducerOptions {
  topics: Topics;
  settings: { batchBytes: number; compression: BatchCompression; deliveryTimeout: number };
  /** Whether this topic must take each record as it is. */
  isRestored: (topic: string) => boolean;
}

/** What is left to send to one partition. */
interface Queue {
  messages: PartitionMessages;
  sent: number;
  maxBytes: number;
  /** Kept until it is answered, since a broker knows a repeat only if it is the same. */
  batch?: Batch;
}

/**
 * One epoch of one transactional ID. It is a few numbers over shared connections, so each source
 * partition can have its own, and whoever claims that partition next fences exactly this one.
 */
export class Producer {
  private readonly sequences = new Map<string, number>();
  private coordinator: Address | undefined;
  private producerId = 0n;
  private epoch = 0;
  /** A batch of this transaction was not answered, and may yet arrive. */
  private hasStrayBatch = false;

  private constructor(
    private readonly transactionalId: string,
    private readonly options: ProducerOptions,
    private readonly signal?: AbortSignal,
    private readonly brokers = options.topics.brokers,
  ) {}

  /** Fences the ID's last producer, and waits until its transaction has ended in every partition. */
  static async start(
    id: string,
    options: ProducerOptions,
    signal?: AbortSignal,
  ): Promise<Producer> {
    const producer = new Producer(id, options, signal);
    const timeoutMs = Math.ceil(2 * options.settings.deliveryTimeout);
    const request = new WireWriter().string(id).int32(timeoutMs);
    await producer.coordinate(async (coordinator) => {
      const reply = await producer.brokers.call(coordinator, INIT_PRODUCER_ID, request);
      check(reply.int16(), 'begin transactions');
      [producer.producerId, producer.epoch] = [reply.bigInt64(), reply.int16()];
    });
    return producer;
  }

  /** Writes one transaction. After a rejection, the producer must not be used again. */
  async commit(unsorted: PartitionMessages[]): Promise<void> {
    // These requests may name a topic only once.
    const all = unsorted.toSorted((a, b) => Number(a.topic > b.topic) - Number(a.topic < b.topic));
    const maxBytes = this.options.settings.batchBytes;
    this.hasStrayBatch = false;
    try {
      await this.coordinate((coordinator) => this.enlist(coordinator, all));
      const queues = all.map((messages) => ({ messages, sent: 0, maxBytes }));
      while (queues.some(hasMore)) {
        await this.brokers.persist(() => this.sendRound(queues.filter(hasMore)), this.signal);
      }
      await this.coordinate((coordinator) =>
        this.end(coordinator, 'commit').catch(loseIfUnanswered),
      );
    } catch (error) {
      // An abort spares readers the wait for the next claim, or the timeout. But only those raise the
      // epoch: a broker before 3.6 would take a stray batch after it, and commit it with the next claim's.
      if (this.coordinator && !this.hasStrayBatch && !hasCode(error, 'log.fenced')) {
        await this.end(this.coordinator, 'abort').catch(() => {});
      }
      throw error;
    }
  }

  private coordinate(ask: (coordinator: Address) => Promise<void>): Promise<void> {
    return this.brokers.persist(async (mayHaveMoved) => {
      if (mayHaveMoved || !this.coordinator) this.coordinator = await this.findCoordinator();
      return ask(this.coordinator);
    }, this.signal);
  }

  private async findCoordinator(): Promise<Address> {
    const request = new WireWriter().string(this.transactionalId).int8(TRANSACTION_COORDINATOR);
    const reply = await this.brokers.callAny(FIND_COORDINATOR, request);
    check(reply.int16(), 'begin transactions');
    reply.string(); // error message
    reply.int32(); // broker
    return { host: reply.string(), port: reply.int32() };
  }

  private signedRequest(): WireWriter {
    return new WireWriter().string(this.transactionalId).int64(this.producerId).int16(this.epoch);
  }

  private async enlist(coordinator: Address, all: PartitionMessages[]): Promise<void> {
    const request = this.signedRequest().partitions(all);
    const reply = await this.brokers.call(coordinator, ADD_PARTITIONS_TO_TXN, request);
    const refused = reply.partitions(() => ({})).filter(({ errorCode }) => errorCode !== 0);
    const cause = refused.find(({ errorCode }) => errorCode !== NOT_ATTEMPTED) ?? refused[0];
    if (!cause) return;
    this.options.topics.forget(cause.topic);
    throw refusal(cause.errorCode, `write to ${nameOf(cause)}`);
  }

  private async end(coordinator: Address, ending: 'commit' | 'abort'): Promise<void> {
    const request = this.signedRequest().int8(ending === 'commit' ? 1 : 0);
    const reply = await this.brokers.call(coordinator, END_TXN, request);
    check(reply.int16(), `${ending} a transaction`);
  }

  /** Sends the next batch of each queue, in one request for each leader. */
  private async sendRound(queues: Queue[]): Promise<void> {
    const leaders = await settle(
      queues.map(async (queue) => {
        queue.batch ??= await this.nextBatch(queue);
        return this.options.topics.leaderOf(queue.messages);
      }),
    );
    const names = leaders.map(formatAddress);
    await settle(
      [...new Set(names)].map((name) => {
        const led = queues.filter((_, index) => names[index] === name);
        return this.send(leaders[names.indexOf(name)]!, led);
      }),
    );
  }

  private nextBatch({ messages, sent, maxBytes }: Queue): Promise<Batch> {
    const { producerId, epoch } = this;
    const transaction = { producerId, epoch, sequence: this.sequences.get(nameOf(messages)) ?? 0 };
    const { compression } = this.options.settings;
    return buildBatch(messages, { first: sent, maxBytes, compression, transaction });
  }

  private async send(leader: Address, queues: Queue[]): Promise<void> {
    const batches = queues.map(({ batch }) => batch!);
    const byName = new Map(queues.map((queue) => [nameOf(queue.messages), queue]));
    try {
      const replies = await produce(this.brokers, leader, this.transactionalId, batches);
      const errors = replies.flatMap((one) => this.settle(byName.get(nameOf(one))!, one) ?? []);
      const error = errors.find(({ retryable }) => !retryable) ?? errors[0];
      if (error) throw error;
    } catch (error) {
      this.hasStrayBatch ||= isUnanswered(error);
      for (const { topic } of batches) this.options.topics.forget(topic);
      throw error;
    }
  }

  private settle(queue: Queue, reply: ProduceReply): PenstockError | undefined {
    const { count, rawBytes, maxTimestamp } = queue.batch!;
    const name = nameOf(reply);
    const isRestored = this.options.isRestored(reply.topic);
    // For a repeat, any topic gives the time of the batch that it has.
    const isRestamped = reply.appendTime !== NONE && reply.appendTime !== maxTimestamp;
    if (reply.errorCode !== 0) {
      const error = refusal(reply.errorCode, `write to ${name}`);
      if (error.code !== 'kafka.too-large') return error;
      const cure = isRestored ? 'Raise that' : `Raise that, or ${LOWER_BATCH_BYTES}`;
      const message = `${error.message}, with ${rawBytes} bytes. ${cure}`;
      if (count === 1) return new PenstockError(error.code, message);
      queue.maxBytes = rawBytes / 2;
    } else if (isRestamped && isRestored) {
      const cure = 'Set its message.timestamp.type to CreateTime';
      const message = `${reply.topic} would replace the archived timestamps. ${cure}`;
      return new PenstockError('kafka.refused', message);
    } else {
      queue.sent += count;
      this.sequences.set(name, ((this.sequences.get(name) ?? 0) + count) % SEQUENCES);
    }
    queue.batch = undefined;
    return undefined;
  }
}

function isUnanswered(error: unknown): boolean {
  return hasCode(error, 'kafka.connection') || hasCode(error, 'kafka.protocol');
}

function hasMore({ messages, sent }: Queue): boolean {
  return sent < messages.starts.length;
}

/** The request may still arrive, and would commit half of this epoch's next transaction. */
function loseIfUnanswered(cause: unknown): never {
  if (!isUnanswered(cause)) throw cause;
  const message = `a commit was not answered: ${messageOf(cause)}`;
  throw new PenstockError('kafka.transaction-lost', message, { cause, retryable: true });
}
