import type { Lease } from '../../base/bytes/arena.js';
import type { Failure, PenstockError } from '../../base/errors.js';
import type { TopicPartition } from '../../base/partition.js';

/** Identifies a record by its timestamp, key and value, so a re-created topic is noticed. */
export interface Fingerprint {
  offset: number;
  hash: string;
}

/** Whole Kafka v2 record batches of one partition, as either lane hands them on. */
export interface Chunk {
  lease: Lease;
  /** The offset after the last batch. */
  to: number;
  /** Base offsets of batches that belong to aborted transactions. */
  aborted: number[];
  /** Kept with the position in place of the last record's, by a source that checks it itself. */
  fingerprint?: Fingerprint;
  /** Called exactly once, when no worker reads the bytes any more. */
  release(): void;
}

/** Shared memory on loan. `release` is called exactly once, when nothing points at it. */
export interface Loan {
  lease: Lease;
  bytes: Buffer;
  release(): void;
}

/** A pipeline's share of the byte budget, as the lanes see it. */
export interface ChunkMemory {
  /** Resolves when more may be fetched. */
  room(): Promise<void>;
  /** Runs `fetch` when there is room, and keeps `bytes` for it: many brokers may answer at once. */
  withRoom(bytes: number, fetch: () => Promise<void>): Promise<void>;
  /** Never fails: bytes that were fetched always have a place. */
  borrow(length: number): Loan;
}

/** Where a lane delivers one partition, in offset order. */
export interface PartitionTap extends Readonly<TopicPartition> {
  /** False while this partition should not be fetched, though others may. */
  wantsMore(): boolean;
  deliver(chunk: Chunk): void;
  /** The partition's readable end (its last stable offset), as the broker last gave it. */
  sawEnd(offset: number): void;
  /** There are no records before this offset that have not been delivered. */
  skipTo(offset: number): void;
}

/** A partition that is being read, as its source sees it. */
export interface Reading extends PartitionTap {
  /** A source that finds its end only by reaching it lowers `until` from Infinity then. */
  readonly range: { readonly from: number; until: number; readonly last?: Fingerprint };
  /** The offset after the last chunk that was delivered. */
  readonly fetchedTo: number;
  /**
   * Drops the chunks that have no result yet. Reading goes on at `from` or, to prove that the
   * partition is still the same one, at `recheck`, the last record before it.
   */
  rewind(): { from: number; recheck?: number };
  /** Ends the reading, after the chunks delivered so far. */
  fail(error: PenstockError): void;
}

/** What a source's reader is given by its pipeline. */
export interface ReaderOptions {
  memory: ChunkMemory;
  scratchDir: string;
  /** What a client library may hold outside `memory`. */
  prefetchBytes: number;
  /** Headers reach the output, so they must be read in a way that sees all of them. */
  keepsHeaders: boolean;
  log: (message: string) => void;
  onLane: (partition: TopicPartition, lane: string, offset: number) => void;
  onTrouble: (failure: Failure) => void;
  onFatal: (error: unknown) => void;
}
