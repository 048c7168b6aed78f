import type { Failure } from '../base/errors.js';
import type { TopicPartition } from '../base/partition.js';
import type { TableWish } from '../formats/encoder.js';
import type { Fingerprint } from '../kafka/batches/chunk.js';
import type { ClaimRequest } from './commit/claim.js';
import type { RollReason } from './commit/entry.js';
import type { Arena } from '../base/bytes/arena.js';
import type { Block, ChunkOutput, Counts } from '../worker/contract.js';
import type { SinkInsight } from './insight.js';

/** A chunk's result, as it reaches the sink: in offset order. */
export interface Delivery extends Omit<ChunkOutput, 'consumedBytes' | 'unknownTables'> {
  /** Processing time. */
  now: number;
  /** The partition had nothing after this when it was fetched. */
  caughtUp: boolean;
}

/** Where reading goes on. */
export interface Claimed {
  claim: number;
  to: number;
  last?: Fingerprint;
}

/** A checkpoint whose files are all visible. */
export interface Committed {
  from: number;
  to: number;
  counts: Counts;
  files: { size: number; rolled: RollReason }[];
  /** Set by a direct target, which makes no files. */
  bytes?: number;
  durationMs: number;
}

export interface WriterListener {
  committed(checkpoint: Committed): void;
  /** The writer has dropped its work. If the failure is retryable, a new claim may go on. */
  failed(failure: Failure): void;
}

/** One claim on one partition. */
export interface Writer {
  claim(request: ClaimRequest): Promise<Claimed>;
  /** Takes over the blocks' memory, whatever state the writer is in. */
  append(delivery: Delivery): void;
  /** Commits what has been appended, and closes the log. */
  finish(): Promise<void>;
  /** Drops what has not been decided. Does nothing after the end. */
  abandon(): void;
}

/** A pipeline's sink, as the ingest thread sees it. */
export interface Sink {
  /** What the sink can tell `status` and the metrics, beyond its commits. */
  readonly insight?: SinkInsight;
  writer(partition: TopicPartition, listener: WriterListener): Writer;
  /** Loads or makes tables for rows of these shapes, and resolves once `onSchema` has heard. */
  openTables?: (topic: string, wishes: Map<string, TableWish>) => Promise<void>;
  /** See `pinStartOffsets`. */
  pinStart(topic: string, offsets: number[]): Promise<number[]>;
  /**
   * Tidies up after every writer has ended, and tries nothing again after `withinMs`.
   * `drained`: all input there is has been stored.
   */
  close(drained: boolean, withinMs?: number): Promise<void>;
}

/** What the ingest thread needs to know to pace a pipeline. */
export interface SinkLoad {
  /** All block memory so far that is not on its way: freed, or waiting for a part to fill. */
  absorbed: number;
  /** Too much waits for the store in some other form than memory. */
  stalled: boolean;
}

/** A pipeline's share of the memory budget, as its sink uses it. */
export interface SinkShare {
  readonly budget: { arena: Arena; allows(stage: 'moving', used: number): boolean };
  /** These count until a load says that they were absorbed. */
  handToSink(blocks: Block[]): void;
  setSinkLoad(load: SinkLoad): void;
  discard(blocks: Block[]): void;
}

/** How far a partition has got, according to Kafka. */
export interface Position extends TopicPartition {
  groupOffset: number | undefined;
  end: number;
}
