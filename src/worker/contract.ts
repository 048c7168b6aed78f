import type { Fingerprint } from '../kafka/batches/chunk.js';
import type { Lease } from '../base/bytes/arena.js';
import type { ChunkContext, Shapes } from '../formats/encoder.js';
import type { SealJob } from '../formats/format.js';
import type { FieldReport } from './fields/field-watch.js';

/** A record that killed or hung a worker. It becomes a dead letter without being transformed. */
export interface Poison {
  offset: number;
  code: 'transform.crashed' | 'transform.timeout';
  message: string;
}

/** One partition's records, laid out as whole Kafka v2 record batches. */
export interface ChunkInput extends ChunkContext {
  bytes: Buffer;
  /** Only records in `[from, until)` are wanted; a batch may hold others. */
  from: number;
  until: number;
  /** Base offsets of batches that belong to aborted transactions. */
  aborted: readonly number[];
  /** If the chunk holds this offset, wanted or not, the record must match: `kafka.record-differs`. */
  expected?: Fingerprint;
  /** Processing time of every record in the chunk, in milliseconds. */
  now: number;
  poisoned: readonly Poison[];
  /** From this offset on, a module holds one record at a time, so that a fault has one culprit. */
  oneByOneFrom?: number;
  /**
   * Two shared cells: the offset of the record inside users' code, else -1, and that of the last
   * record taken. They tell the pool which record a dead or hung worker held.
   */
  progress: Float64Array;
}

/** Finished output bytes for one file. */
export interface Block {
  kind: 'data' | 'dead-letter';
  /** Escaped and relative, with no slash at either end; may be empty. Dead letters have none. */
  folder: string;
  /** When the time span that the folder stands for ends, if its path has one. */
  folderEnd?: number;
  /** Blocks of one folder share a file only if this is equal, such as a header or a partition. */
  variant: string;
  lease: Lease;
  records: number;
  firstOffset: number;
  lastOffset: number;
  /** Length and, under gzip, CRC-32 of the bytes before compression. */
  rawBytes: number;
  crc32: number;
}

/** Every record that is read ends as outputs, a dead letter, a drop or a tombstone. */
export interface Counts {
  read: number;
  /** Outputs, so one record may count several times. */
  written: number;
  dropped: number;
  tombstones: number;
  deadLetters: number;
}

/** The dead letters that have one code, and the first of them. */
export interface Failures {
  count: number;
  offset: number;
  /** Short, and without any value that the pipeline hides. */
  reason: string;
}

export interface ChunkOutput extends Shapes {
  /**
   * The length of the batches that are done. A chunk that expands greatly or meets a slow module
   * is stopped early, and the rest is sent again from `to`.
   */
  consumedBytes: number;
  /** The first offset that is not done, at most `until`. */
  to: number;
  /** All outputs of one record for one folder and variant are in the same block. */
  blocks: Block[];
  counts: Counts;
  /** Dead letters by error code. */
  reasons: Record<string, Failures>;
  /** The greatest event time among the outputs, fallbacks and those from the future aside. */
  maxTime?: number;
  /** What this worker has seen so far of the fields that steps name. */
  fields?: FieldReport[];
  /** Of the last wanted record that was read. */
  last?: Fingerprint;
}

/** The next bytes of a file, and what its end will need to know of them. */
export interface SealedGroup {
  lease: Lease;
  note: unknown;
}

/** Has a worker do the job. Only a `GroupJob` has a result. */
export type Seal = (job: SealJob) => Promise<SealedGroup | undefined>;

/** Copies bytes, one piece after another, out of a worker's reusable buffers. */
export type Keep = (pieces: Uint8Array[]) => Lease;

/**
 * Turns chunks into blocks for one pipeline, in one worker. A bad record becomes a dead letter.
 * It rejects only when the whole chunk cannot be judged: `batch.*` for damaged bytes,
 * `kafka.record-differs`, or a retryable error while something that it needs is down.
 */
export interface Processor {
  process(input: ChunkInput, keep: Keep): Promise<ChunkOutput>;
}

export function noCounts(): Counts {
  return { read: 0, written: 0, dropped: 0, tombstones: 0, deadLetters: 0 };
}

export function addCounts(sum: Counts, more: Counts): void {
  for (const name of Object.keys(sum) as (keyof Counts)[]) sum[name] += more[name];
}
