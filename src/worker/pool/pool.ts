import { sum } from '../../base/collections.js';
import { PenstockError } from '../../base/errors.js';
import { SECOND } from '../../base/units.js';
import type { ChunkOutput, Seal } from '../contract.js';
import type { RecordPlan } from '../plan.js';
import { type Gate, type QueuedWork, JobQueue } from './job-queue.js';
import { assign, type Assignment, type ChunkRequest, type Result } from './task.js';
import type { Threads } from './threads.js';

export type { Gate };

/**
 * After this long in a module, a task is taken to be waiting or hung, and to need no core. It is
 * far less than a slow module may keep a chunk, or other pipelines would get one turn in that time.
 */
const SLOW_TASK_MS = 100;

/** One pipeline's way into the pool. */
export interface Workers {
  /** Proves that the pipeline's modules load, on its own threads or on others. */
  load(threads?: Threads): Promise<void>;
  process(request: ChunkRequest, gate: Gate): Promise<ChunkOutput | undefined>;
  seal: Seal;
  /** A gate's answer may have changed. */
  wake(): void;
  /** The time that workers have spent on this pipeline, tasks under way included. */
  busySeconds(): number;
  /** Jobs that could start if a worker were free. */
  waitingJobs(): number;
  /** Jobs that have not started will run on these threads. */
  moveTo(threads: Threads): void;
  /** Turns away jobs that have not started, and any that come later. */
  leave(): void;
}

interface Client extends Assignment {
  threads: Threads;
  jobs: JobQueue;
  /** The tasks under way. */
  running: Set<{ startedAt: number }>;
  /** Spent on tasks that have ended. */
  spentMs: number;
}

/**
 * Shares the workers among pipelines, in turn. No pipeline runs more than `workers` tasks, and
 * slow ones do not count against the others, so a module that hangs stalls only its own pipeline.
 */
export class Pool {
  private clients: Client[] = [];
  private busy = 0;
  private turn = 0;

  constructor(
    /** Those that a pipeline has unless it says otherwise. */
    public threads: Threads,
    readonly workers: number,
  ) {}

  join(plan: RecordPlan, timeoutMs: number, threads = this.threads): Workers {
    const client = this.add(assign(plan, timeoutMs), threads);
    return {
      load: async (on = client.threads) => {
        const prover = this.add(client, on);
        await this.submit(prover, { kind: 'load' }).finally(() => this.remove(prover));
      },
      process: (request, gate) => this.submit(client, { kind: 'chunk', request }, gate),
      seal: (request) => this.submit(client, { kind: 'seal', request }),
      wake: () => this.wake(),
      busySeconds: () => (client.spentMs + sum(client.running, ageMs)) / SECOND,
      waitingJobs: () => client.jobs.startable,
      moveTo: (others) => {
        client.threads = others;
        this.wake();
      },
      leave: () => this.remove(client),
    };
  }

  wake(): void {
    const clients = this.clients;
    let passed = 0;
    while (passed < clients.length && this.busy < this.workers) {
      const client = clients[(this.turn = (this.turn + 1) % clients.length)] as Client;
      const hasRoom = client.running.size < this.workers && client.threads.hasFreeThread;
      const job = hasRoom ? client.jobs.take() : undefined;
      if (job) this.start(client, job);
      passed = job ? 0 : passed + 1;
    }
  }

  private add(assignment: Assignment, threads: Threads): Client {
    const jobs = new JobQueue();
    const client: Client = { ...assignment, threads, jobs, running: new Set(), spentMs: 0 };
    this.clients.push(client);
    return client;
  }

  private remove(client: Client): void {
    this.clients = this.clients.filter((other) => other !== client);
    client.jobs.takeAll().forEach(turnAway);
  }

  private submit<Of extends QueuedWork['work']>(
    client: Client,
    work: Of,
    gate: Gate = () => 'start',
  ): Promise<Result<Of>> {
    return new Promise((resolve, reject) => {
      const job = { work, gate, resolve: resolve as QueuedWork['resolve'], reject };
      if (!this.clients.includes(client)) return turnAway(job);
      client.jobs.add(job);
      this.wake();
    });
  }

  private start(client: Client, { work, resolve, reject }: QueuedWork): void {
    const task = { startedAt: performance.now() };
    client.running.add(task);
    this.busy++;
    let counted = true;
    const uncount = (): void => {
      if (counted) this.busy--;
      counted = false;
      this.wake();
    };
    const slow = client.runsUserCode ? setTimeout(uncount, SLOW_TASK_MS) : undefined;
    void client.threads
      .run(work, client)
      .then(resolve, reject)
      .then(() => {
        clearTimeout(slow);
        client.running.delete(task);
        client.spentMs += ageMs(task);
        uncount();
      });
  }
}

function turnAway({ work, resolve, reject }: QueuedWork): void {
  if (work.kind === 'chunk') resolve(undefined);
  else reject(new PenstockError('log.abandoned', 'the pipeline has closed'));
}

function ageMs({ startedAt }: { startedAt: number }): number {
  return performance.now() - startedAt;
}
