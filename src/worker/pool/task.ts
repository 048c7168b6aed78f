import { deserialize, serialize } from 'node:v8';
import type { Failure } from '../../base/errors.js';
import type { Lease } from '../../base/bytes/arena.js';
import type { SealJob } from '../../formats/format.js';
import type { ChunkInput, ChunkOutput, SealedGroup } from '../contract.js';
import type { RecordPlan } from '../plan.js';

export type ChunkRequest = Omit<ChunkInput, 'bytes' | 'progress'> & {
  lease: Lease;
  /** On a thread that holds nothing of other records or pipelines. */
  onNewThread?: boolean;
};

/** A chunk of one record, and how messages name it. */
export type SampleChunk = Pick<ChunkInput, 'topic' | 'partition' | 'bytes' | 'now'> & {
  place: string;
};

export type Work =
  /** `inHand` shows which sample it was, if the task fails. */
  | { kind: 'samples'; samples: SampleChunk[]; inHand: Int32Array }
  | { kind: 'load' }
  | { kind: 'chunk'; request: ChunkRequest }
  | { kind: 'seal'; request: SealJob };

/** Of samples: the outputs of as many as there was time for. */
export type Result<Of extends Work = Work> = Of extends { kind: 'samples' }
  ? ChunkOutput[][]
  : (Of extends { kind: 'seal' } ? SealedGroup : ChunkOutput) | undefined;

export type Task = Work & {
  /** Owns the arena pages that the task takes. */
  id: number;
  cells: Float64Array;
  plan: Assignment['plan'];
};

/** A pipeline's terms with the workers. */
export interface Assignment {
  /** In shared memory, so that a task carries a handle and each worker reads it once. */
  plan: { id: number; bytes: SharedArrayBuffer };
  /** How long users' code may hold one record. */
  timeoutMs: number;
  runsUserCode: boolean;
  modules: RecordPlan['modules'];
}

let lastPlanId = 0;

export function assign(plan: RecordPlan, timeoutMs: number): Assignment {
  const { runsUserCode, modules } = plan;
  const serialized = serialize(plan);
  const bytes = new SharedArrayBuffer(serialized.length);
  new Uint8Array(bytes).set(serialized);
  return { plan: { id: ++lastPlanId, bytes }, timeoutMs, runsUserCode, modules };
}

export function readPlan({ bytes }: Assignment['plan']): RecordPlan {
  return deserialize(Buffer.from(new Uint8Array(bytes))) as RecordPlan;
}

export type Outcome = ({ output: Result } | { failure: Failure }) & {
  /** The worker should be replaced. */
  keepsTooMuch: boolean;
};

/** What a worker says apart from its tasks. */
export interface WorkerMessage {
  /** Something that a module threw outside its call. */
  stray?: string;
  /** Its thread's ID, once its own imports have loaded. */
  started?: number;
}

// What a running task shows the pool, each -1 at first.
/** The offset inside users' code, or `LOADING`. */
export const PROGRESS = 0;
/** The offset of the last record that was taken. */
export const TAKEN = 1;
export const THREAD_ID = 2;
export const LOADING = -2;

/** A cache line, since a worker writes its own for every record. */
export function createCells(): Float64Array {
  return new Float64Array(new SharedArrayBuffer(64));
}
