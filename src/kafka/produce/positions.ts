import { coalesce } from '../../base/promises.js';
import { hasCode, PenstockError } from '../../base/errors.js';
import { MiB, MINUTE } from '../../base/units.js';
import { Attribute, batchSize, Field, HEADER_BYTES } from '../batches/layout.js';
import { BatchReader } from '../batches/reader.js';
import { encodeFetch, parseFetch } from '../fetch/fetch.js';
import { check, NO_LEADER, OUT_OF_RANGE, QUOTA_SPENT, refusal } from '../wire/refusals.js';
import type { Topics } from '../wire/topics.js';
import { FETCH } from '../wire/versions.js';
import { buildBatch, type PartitionMessages, ownFrames, produce } from './batch.js';

const FETCH_BYTES = 4 * MiB;
/** Kept small, since the topic is read at each claim. */
const CONFIGS = {
  'cleanup.policy': 'compact',
  'segment.bytes': 4 * MiB,
  'delete.retention.ms': 10 * MINUTE,
};
/** A marker is a batch of one record, whose key ends in 1 for a commit and in 0 for an abort. */
const MARKER_TYPE_AT = HEADER_BYTES + 8;
const COMMIT = 1;
const POSITIONS_LOST =
  "its first records are gone, and positions may be. Delete it to go on from the group's offsets, " +
  "or from the source's beginning";

/**
 * The last committed value of each key in a compacted topic. A group's offsets would not do: they
 * expire, and exist only for this cluster's own topics.
 *
 * It reads uncommitted and follows the markers itself. A `read_committed` fetch would wait for
 * every other partition's open transaction, those of a killed daemon included.
 */
export class Positions {
  constructor(
    topic: string,
    private readonly topics: Topics,
    private readonly place = { topic, partition: 0 },
  ) {}

  /** To be sent in the transaction that it describes. */
  entry(key: string, value: unknown): PartitionMessages {
    const frame = ownFrames([[key, Buffer.from(JSON.stringify(value))]]);
    return { ...this.place, buffers: [frame], starts: [0] };
  }

  /** A topic that someone else made may drop positions as they age. */
  async checkCompacted(): Promise<void> {
    const { topic } = this.place;
    const asking = this.persist(() => this.topics.config(topic, 'cleanup.policy'));
    const policy = await asking.catch((error: unknown) => {
      if (!hasCode(error, 'kafka.version')) throw error;
    });
    if (!policy?.includes('delete')) return;
    throw new PenstockError(
      'config.positions-topic',
      `${topic} has cleanup.policy=${policy}, and would lose positions. Set it to compact`,
    );
  }

  /** Sees every transaction that had ended when it was called. */
  readonly latest = coalesce(async (keys: string[]) => {
    const end = await this.persist(() => this.writeBarrier());
    return this.readOn(new Replay(), end, keys);
  });

  /** Writes nothing, and so may miss the last transactions while a leader changes. */
  readonly peek = coalesce(async (keys: string[]) => {
    const replay = new Replay();
    const exists = await this.persist(() => this.topics.exists(this.place.topic));
    const end = exists ? await this.persist(() => this.fetch(replay, 0)) : 0;
    return this.readOn(replay, end, keys);
  });

  private async readOn(replay: Replay, end: number, keys: string[]): Promise<unknown[]> {
    while (replay.next < end) await this.persist(() => this.fetch(replay, end));
    return keys.map((key) => replay.committedValue(key));
  }

  private persist<T>(attempt: () => Promise<T>): Promise<T> {
    return this.topics.brokers.persist((mayHaveMoved) => {
      if (mayHaveMoved) this.topics.forget(this.place.topic);
      return attempt();
    });
  }

  /** Returns the offset after it. A deposed leader can name an old end, but cannot take a write. */
  private async writeBarrier(): Promise<number> {
    await this.topics.ensure(this.place.topic, () =>
      Promise.resolve({ partitions: 1, replicas: this.topics.safeReplicas, configs: CONFIGS }),
    );
    const barrier = this.entry('barrier', null);
    const batch = await buildBatch(barrier, { first: 0, maxBytes: MiB, compression: 'none' });
    const leader = await this.topics.leaderOf(this.place);
    const [reply] = await produce(this.topics.brokers, leader, null, [batch]);
    check(reply!.errorCode, `write to ${this.place.topic}`);
    return reply!.offset + 1;
  }

  /** Fails if it gets no nearer to `wanted`. Returns the end, as the broker knows it. */
  private async fetch(replay: Replay, wanted: number): Promise<number> {
    const from = replay.next;
    const request = encodeFetch({
      readCommitted: false,
      maxBytes: FETCH_BYTES,
      partitions: [{ ...this.place, offset: from }],
    });
    const leader = await this.topics.leaderOf(this.place);
    const reply = await this.topics.brokers.ask(leader, FETCH, request);
    const action = `read ${this.place.topic}`;
    const [fetched] = parseFetch(reply).partitions;
    // A broker that enforces a quota leaves the partition out.
    if (!fetched) throw refusal(QUOTA_SPENT, action);
    if (fetched.errorCode === OUT_OF_RANGE) throw refusal(OUT_OF_RANGE, action, POSITIONS_LOST);
    check(fetched.errorCode, action);
    replay.add(fetched.records);
    if (replay.next === from && from < wanted) throw refusal(NO_LEADER, action);
    return fetched.highWatermark;
  }
}

/** What the topic's batches come to, read from its start. */
class Replay {
  next = 0;
  private readonly committed = new Map<string, string>();
  /** By producer. A transaction holds one position. */
  private readonly open = new Map<bigint, [key: string, value: string]>();

  committedValue(key: string): unknown {
    const text = this.committed.get(key);
    return text === undefined ? undefined : JSON.parse(text);
  }

  /** The last batch may be cut off. */
  add(records: Buffer): void {
    const reader = new BatchReader();
    reader.open(records);
    for (;;) {
      const batch = records.subarray(reader.position);
      if (batch.length < HEADER_BYTES || batch.length < batchSize(batch, 0)) return;
      reader.nextBatch();
      const attributes = batch.readInt16BE(Field.attributes);
      const producerId = batch.readBigInt64BE(Field.producerId);
      if (attributes & Attribute.control) {
        const entry = this.open.get(producerId);
        if (entry && batch[MARKER_TYPE_AT] === COMMIT) this.committed.set(...entry);
        this.open.delete(producerId);
      } else if (attributes & Attribute.transactional && reader.nextRecord()) {
        const { bytes, keyStart, keyLength, valueStart, valueLength } = reader;
        const key = bytes.toString('utf8', keyStart, keyStart + keyLength);
        const value = bytes.toString('utf8', valueStart, valueStart + valueLength);
        this.open.set(producerId, [key, value]);
      }
      this.next = reader.batchEnd;
    }
  }
}
