import { nameOf } from '../../base/partition.js';
import type { Result, Work } from './task.js';

/** Asked before a chunk starts. A chunk that is dropped resolves to undefined. */
export type Gate = () => 'start' | 'wait' | 'drop';

export interface QueuedWork {
  work: Exclude<Work, { kind: 'samples' }>;
  gate: Gate;
  resolve: (result: Result<QueuedWork['work']>) => void;
  reject: (error: unknown) => void;
}

/**
 * One pipeline's waiting jobs, in the order that lets checkpoints move: seals first, then the
 * partitions in turn, each from its lowest offset. The byte budget bounds the chunks, and the
 * sink's limit on files the seals.
 */
export class JobQueue {
  private readonly urgent: QueuedWork[] = [];
  /** The partition whose turn is next comes first. */
  private readonly partitions = new Map<string, QueuedWork[]>();

  /** Jobs that lack only a worker, not room for their output. */
  get startable(): number {
    const chunks = [...this.partitions.values()].flat();
    return this.urgent.length + chunks.filter(({ gate }) => gate() === 'start').length;
  }

  add(job: QueuedWork): void {
    if (job.work.kind !== 'chunk') return void this.urgent.push(job);
    const { request } = job.work;
    const chunks = this.partitions.get(nameOf(request)) ?? [];
    this.partitions.set(nameOf(request), chunks);
    // The rest of a chunk that was stopped early goes back ahead of the chunks after it.
    chunks.splice(chunks.findLastIndex((other) => fromOf(other) <= request.from) + 1, 0, job);
  }

  takeAll(): QueuedWork[] {
    const chunks = [...this.partitions.values()].flat();
    this.partitions.clear();
    return [...this.urgent.splice(0), ...chunks];
  }

  take(): QueuedWork | undefined {
    if (this.urgent.length > 0) return this.urgent.shift();
    for (const [name, chunks] of this.partitions) {
      const job = takeStartable(chunks);
      if (job || chunks.length === 0) this.partitions.delete(name);
      if (!job) continue;
      if (chunks.length > 0) this.partitions.set(name, chunks);
      return job;
    }
    return undefined;
  }
}

function fromOf({ work }: QueuedWork): number {
  return work.kind === 'chunk' ? work.request.from : -1;
}

function takeStartable(chunks: QueuedWork[]): QueuedWork | undefined {
  for (let index = 0; index < chunks.length;) {
    const answer = chunks[index]!.gate();
    if (answer === 'start') return chunks.splice(index, 1)[0];
    if (answer === 'wait') index++;
    else chunks.splice(index, 1)[0]!.resolve(undefined);
  }
  return undefined;
}
