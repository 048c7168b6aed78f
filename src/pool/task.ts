import type { Failure } from '../base/errors.js';
import type { ArenaMemory } from '../bytes/arena.js';
import type { Lease } from '../bytes/lease.js';
import type { SealRequest } from '../sink/spool.js';
import type { ChunkInput, ChunkOutput } from '../transform/contract.js';
import type { RecordPlan } from '../transform/plan.js';

export type ChunkRequest = Omit<ChunkInput, 'bytes' | 'progress'> & { lease: Lease };

export type Work =
  | { kind: 'load' }
  | { kind: 'chunk'; request: ChunkRequest }
  | { kind: 'seal'; request: SealRequest };

export type Task = Work & {
  /** Owns the arena pages that the task takes. */
  id: number;
  slot: number;
  planId: number;
  plan: RecordPlan;
};

export type Outcome = { output: ChunkOutput | undefined } | { failure: Failure };

/** Something that a module threw outside its call. */
export interface StrayError {
  stray: string;
}

export interface WorkerData {
  arena: ArenaMemory;
  slots: SharedArrayBuffer;
}

/** What a running task shows the pool: the offset inside users' code, else -1, and its thread. */
export const PROGRESS = 0;
export const THREAD_ID = 1;

/** A cache line each, since a worker writes its own for every record. */
export const SLOT_BYTES = 64;

export function slotCells(slots: SharedArrayBuffer, slot: number): Float64Array {
  return new Float64Array(slots, slot * SLOT_BYTES, 2);
}
