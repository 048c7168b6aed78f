import { type Failure, isInArea, PenstockError, toFailure } from '../base/errors.js';
import { seekCommand, type TopicPartition } from '../base/partition.js';
import type { ChunkSchema } from '../formats/encoder.js';
import type { Fingerprint, Chunk } from '../kafka/batches/chunk.js';
import { Field, HEADER_BYTES, readInt64 } from '../kafka/batches/layout.js';
import { lengthOf, skipBytes } from '../base/bytes/arena.js';
import { noCounts } from '../worker/contract.js';
import { processPersistently } from '../worker/pool/persist.js';
import type { Gate, Workers } from '../worker/pool/pool.js';
import type { Delivery, Sink } from '../sink/sink.js';
import type { Share } from './budget.js';
import type { Reading, SourceReader } from './source.js';

/** What all the partitions of a pipeline are read with. */
export interface ReaderTools {
  sourceReader: SourceReader;
  workers: Workers;
  share: Share;
  /** By topic, the sink's schema as it last told it. */
  schemas?: ReadonlyMap<string, ChunkSchema>;
  openTables?: Sink['openTables'];
  onTrouble: (failure: Failure) => void;
}

export interface Range {
  from: number;
  /** May be Infinity. */
  until: number;
  /** The record before `from`, as it was when it was stored. */
  last?: Fingerprint;
  /** A fixed processing time, in place of the clock's. */
  now?: number;
}

/** Told what arrives from the source, before any worker has it. */
interface FetchListener {
  sawEnd(offset: number): void;
  /** `timestamp` is the first batch's. */
  fetched(to: number, bytes: number, timestamp: number): void;
}

/** A chunk's place in the order, and its results until their turn comes. */
interface Turn {
  results: Delivery[];
  state: 'working' | 'done' | 'dropped';
  error?: PenstockError;
}

/** Runs one partition's chunks on any free workers, and hands on the results in offset order. */
export class PartitionReader implements Reading {
  readonly topic: string;
  readonly partition: number;
  /** Resolves at the end of the range, and never after `stop`. */
  readonly done: Promise<void>;
  fetchedTo: number;
  /** The partition's end, as last seen. */
  end = Infinity;

  private to: number;
  private last: Fingerprint | undefined;
  private expected: Fingerprint | undefined;
  private turns: Turn[] = [];
  private stopped = false;
  private resolve!: () => void;
  private reject!: (error: PenstockError) => void;

  /** `onDelivery` takes over the memory of the blocks. */
  constructor(
    { topic, partition }: TopicPartition,
    readonly range: Range,
    readonly tools: ReaderTools,
    readonly onDelivery: (delivery: Delivery) => void,
    readonly fetchListener?: FetchListener,
  ) {
    this.topic = topic;
    this.partition = partition;
    this.to = this.fetchedTo = range.from;
    this.last = range.last;
    this.done = new Promise((resolve, reject) => {
      this.resolve = resolve;
      this.reject = reject;
    });
    tools.sourceReader.start(this);
  }

  /** Some chunk waits for a worker, or has one. */
  get hasChunks(): boolean {
    return this.turns.length > 0;
  }

  wantsMore(): boolean {
    // Also true at the start of an empty range, which is read only to check the last record.
    return this.fetchedTo < this.range.until || this.turns.length === 0;
  }

  sawEnd(offset: number): void {
    this.end = offset;
    this.fetchListener?.sawEnd(offset);
  }

  deliver(chunk: Chunk): void {
    const turn: Turn = { results: [], state: 'working' };
    this.turns.push(turn);
    const from = this.fetchedTo;
    this.fetchedTo = Math.max(from, chunk.to);
    this.fetchListener?.fetched(chunk.to, lengthOf(chunk.lease), this.timestampOf(chunk));
    void this.process(turn, chunk, from);
  }

  skipTo(offset: number): void {
    this.fetchedTo = Math.max(this.fetchedTo, offset);
    const nothing = { blocks: [], counts: noCounts(), reasons: {} };
    const result = { ...nothing, to: offset, now: Date.now(), caughtUp: offset >= this.end };
    this.turns.push({ results: [result], state: 'done' });
    this.handOn();
  }

  fail(error: PenstockError): void {
    this.turns.push({ results: [], state: 'done', error });
    this.handOn();
  }

  rewind(): { from: number; recheck?: number } {
    this.dropTurns();
    this.fetchedTo = this.to;
    this.expected = this.last;
    return { from: this.to, recheck: this.last?.offset };
  }

  stop(): void {
    if (this.stopped) return;
    this.stopped = true;
    this.tools.sourceReader.stop(this);
    this.dropTurns();
  }

  private timestampOf({ lease }: Chunk): number {
    const bytes = this.tools.share.budget.arena.view(lease);
    return bytes.length < HEADER_BYTES ? -1 : readInt64(bytes, Field.maxTimestamp);
  }

  private async process(turn: Turn, chunk: Chunk, from: number): Promise<void> {
    const { workers, share, onTrouble } = this.tools;
    const { topic, partition, range } = this;
    const { until, now = Date.now() } = range;
    const fixed = { topic, partition, until, aborted: chunk.aborted, now };
    const gate: Gate = () => {
      if (turn.state === 'dropped') return 'drop';
      return share.mayProcess(turn === this.turns[0]) ? 'start' : 'wait';
    };

    try {
      for (let { lease } = chunk; ;) {
        const schema = this.tools.schemas?.get(topic);
        const request = { lease, from, schema, expected: this.expected, ...fixed };
        const output = await processPersistently(workers, request, gate, onTrouble);
        if (!output || turn.state === 'dropped') return share.discard(output?.blocks ?? []);

        const { consumedBytes, unknownTables, ...result } = output;
        if (unknownTables) {
          share.discard(result.blocks);
          await this.tools.openTables!(topic, unknownTables);
          continue;
        }
        const whole = consumedBytes >= lengthOf(lease) || result.to >= range.until;
        share.enterReorder(result.blocks);
        const last = chunk.fingerprint ?? result.last;
        turn.results.push({ now, caughtUp: whole && chunk.to >= this.end, ...result, last });
        if (whole) break;
        this.handOn();
        lease = skipBytes(lease, consumedBytes);
        from = Math.max(from, result.to);
      }
    } catch (error) {
      turn.error = PenstockError.from(toFailure(error));
    } finally {
      chunk.release();
    }
    turn.state = 'done';
    this.handOn();
  }

  private handOn(): void {
    for (let turn; (turn = this.turns[0]); this.turns.shift()) {
      for (const result of turn.results.splice(0)) {
        this.tools.share.leaveReorder(result.blocks);
        const to = Math.min(result.to, this.range.until);
        if (to <= this.to) continue;
        this.to = to;
        this.last = result.last ?? this.last;
        this.onDelivery({ ...result, to });
      }
      if (turn.error) return this.failed(turn.error);
      if (turn.state === 'working') break;
      if (this.to >= this.range.until) {
        this.stop();
        return this.resolve();
      }
    }
    // Another chunk may be the oldest now.
    this.tools.share.budget.changed();
  }

  private failed(error: PenstockError): void {
    if (isInArea(error.code, 'batch') && this.tools.sourceReader.refetch(this, error)) return;
    this.stop();
    this.reject(error.code === 'batch.too-large' ? withCure(error, this) : error);
  }

  private dropTurns(): void {
    const { share, workers } = this.tools;
    for (const turn of this.turns.splice(0)) {
      turn.state = 'dropped';
      for (const { blocks } of turn.results.splice(0)) {
        share.leaveReorder(blocks);
        share.discard(blocks);
      }
    }
    workers.wake();
  }
}

function withCure(cause: PenstockError, partition: TopicPartition): PenstockError {
  const seek = seekCommand(partition, '<the offset after it>');
  const message = `${cause.message}. Have its producer send smaller batches, and pass this one with ${seek}`;
  return new PenstockError(cause.code, message, { cause });
}
