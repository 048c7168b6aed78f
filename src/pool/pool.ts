import { SECOND } from '../base/units.js';
import type { SealRequest } from '../sink/spool.js';
import type { ChunkOutput } from '../transform/contract.js';
import type { RecordPlan } from '../transform/plan.js';
import type { ChunkRequest, Work } from './task.js';
import type { Assignment, Threads } from './threads.js';

/** After this long in a module, a task is taken to be waiting or hung, and to need no core. */
const SLOW_TASK_MS = SECOND;

/** Asked before a chunk starts. A chunk that is dropped resolves to undefined. */
export type Gate = () => 'start' | 'wait' | 'drop';

/** One pipeline's way into the pool. */
export interface Workers {
  /** Proves that the pipeline's modules load. */
  load(): Promise<void>;
  process(request: ChunkRequest, gate: Gate): Promise<ChunkOutput | undefined>;
  seal(request: SealRequest): Promise<void>;
  /** A gate's answer may have changed. */
  wake(): void;
}

interface Job {
  work: Work;
  gate: Gate;
  resolve: (output: ChunkOutput | undefined) => void;
  reject: (error: unknown) => void;
}

interface Client extends Assignment {
  /** Bounded by the byte budget, or for seals by the sink's limit on files. */
  jobs: Job[];
  running: number;
}

/**
 * Shares the workers among pipelines, in turn. No pipeline runs more than `workers` tasks, and
 * slow ones do not count against the others, so a module that hangs stalls only its own pipeline.
 */
export class Pool {
  readonly #clients: Client[] = [];
  #busy = 0;
  #turn = 0;

  constructor(
    readonly threads: Threads,
    readonly workers: number,
  ) {}

  join(plan: RecordPlan, timeoutMs: number): Workers {
    const client: Client = { planId: this.#clients.length, plan, timeoutMs, jobs: [], running: 0 };
    this.#clients.push(client);
    const submit = (work: Work, gate: Gate = () => 'start'): Promise<ChunkOutput | undefined> =>
      new Promise((resolve, reject) => {
        client.jobs.push({ work, gate, resolve, reject });
        this.wake();
      });
    return {
      load: async () => void (await submit({ kind: 'load' })),
      process: (request, gate) => submit({ kind: 'chunk', request }, gate),
      seal: async (request) => void (await submit({ kind: 'seal', request })),
      wake: () => this.wake(),
    };
  }

  wake(): void {
    const clients = this.#clients;
    let passed = 0;
    while (passed < clients.length && this.#busy < this.workers && this.threads.hasFreeThread) {
      const client = clients[(this.#turn = (this.#turn + 1) % clients.length)] as Client;
      const job = client.running < this.workers ? takeJob(client.jobs) : undefined;
      if (job) this.#start(client, job);
      passed = job ? 0 : passed + 1;
    }
  }

  #start(client: Client, { work, resolve, reject }: Job): void {
    client.running++;
    this.#busy++;
    let counted = true;
    const uncount = (): void => {
      if (counted) this.#busy--;
      counted = false;
      this.wake();
    };
    const slow = client.plan.runsUserCode ? setTimeout(uncount, SLOW_TASK_MS) : undefined;
    void this.threads
      .run(work, client)
      .then(resolve, reject)
      .then(() => {
        clearTimeout(slow);
        client.running--;
        uncount();
      });
  }
}

function takeJob(jobs: Job[]): Job | undefined {
  for (let index = 0; index < jobs.length;) {
    const job = jobs[index] as Job;
    const answer = job.gate();
    if (answer === 'wait') {
      index++;
      continue;
    }
    jobs.splice(index, 1);
    if (answer === 'start') return job;
    job.resolve(undefined);
  }
  return undefined;
}
