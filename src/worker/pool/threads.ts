import { setTimeout as delay } from 'node:timers/promises';
import type { Worker } from 'node:worker_threads';
import { Piscina } from 'piscina';
import { sum } from '../../base/collections.js';
import { type ErrorCode, messageOf, PenstockError } from '../../base/errors.js';
import { MiB, MINUTE, SECOND } from '../../base/units.js';
import type { Arena } from '../../base/bytes/arena.js';
import type { Poison } from '../contract.js';
import { endThread, isAboutToEnd, onceHarmless, tooManyStuck } from './ending.js';
import { exitAbruptlyWhile } from './libc.js';
import { KEPT_LIMIT_BYTES, OUT_OF_MEMORY, V8_LIMITS } from './limits.js';
import { watchMemory } from './memory-watch.js';
import {
  type Assignment,
  createCells,
  LOADING,
  type Outcome,
  PROGRESS,
  type Result,
  TAKEN,
  type Task,
  THREAD_ID,
  type Work,
  type WorkerMessage,
} from './task.js';
import { startWatchdog } from './watchdog.js';

const MAX_TASK_ID = 2 ** 31 - 1;
const CLOSE_POLL_MS = 25;

/** One count for every set of threads, since they share the arena. */
let lastTaskId = 0;

/** A task's worker died, or was ended because it hung or outgrew its memory. */
export class WorkerLost extends PenstockError {
  constructor(
    override readonly code: Poison['code'],
    message: string,
    /** The record in hand, if any. */
    readonly offset: number | undefined,
    /** Other records, or other pipelines, may have brought the worker to this. */
    readonly mayBeInnocent: boolean,
  ) {
    super(code, message, { retryable: true });
  }
}

/** A task under way. */
interface Run {
  cells: Float64Array;
  /** Makes Piscina give up the task and replace its thread, whether or not that has gone. */
  abandon: AbortController;
  /** Why its thread was ended, if it was. */
  verdict?: Pick<WorkerLost, 'code' | 'message' | 'mayBeInnocent'>;
}

/** Piscina's threads, with a watchdog for each task and no page of the arena lost when one dies. */
export class Threads {
  /** There are several during a reload. */
  private static readonly open = new Set<Threads>();
  private static activeMs = 0;
  private static hasRunUserCode = false;

  static {
    // Between tasks, a module's timer may have blocked its thread unnoticed.
    exitAbruptlyWhile(
      () => Threads.hasRunUserCode || [...Threads.open].some((open) => open.runs.size > 0),
    );
  }

  private readonly piscina: Piscina<Task, Outcome>;
  private readonly freeCells: Float64Array[];
  private readonly runs = new Set<Run>();
  /** By ID, the threads that have loaded their add-ons, and their active time when last read. */
  private readonly started = new Map<number, { thread: Worker; activeMs: number }>();

  constructor(
    readonly arena: Arena,
    threads: { min: number; max: number },
    /** Of trouble that belongs to no task. */
    readonly warn: (code: ErrorCode, reason: string) => void,
  ) {
    this.freeCells = Array.from({ length: threads.max }, createCells);
    this.piscina = new Piscina({
      filename: new URL('./worker.js', import.meta.url).href,
      minThreads: threads.min,
      maxThreads: threads.max,
      idleTimeout: MINUTE,
      // The default keeps a busy worker out of its event loop, where add-ons free their buffers.
      atomics: 'disabled',
      recordTiming: false,
      resourceLimits: V8_LIMITS,
      loadBalancer: (_, workers) =>
        workers.find(({ id, currentUsage }) => currentUsage === 0 && !isAboutToEnd(id)) ?? null,
      workerData: arena.memory,
    });
    Threads.open.add(this);
    this.piscina.on('error', (error) =>
      warn('transform.crashed', `an idle worker died: ${messageOf(error)}`),
    );
    this.piscina.on('message', (message?: WorkerMessage | null) => {
      const { stray, started } = message ?? {};
      if (started !== undefined) this.adopt(started);
      if (stray) warn('transform.stray-error', `a module threw outside its call: ${stray}`);
    });
    // Piscina forgets a thread without seeing whether it goes.
    this.piscina.on('workerDestroy', ({ id }: { id: number }) => void this.end(id));
  }

  static get count(): number {
    return sum(Threads.open, ({ piscina }) => piscina.threads.length);
  }

  /** How long all workers' event loops have been at work. It never falls. */
  static get activeSeconds(): number {
    for (const threads of Threads.open) threads.countActiveTime();
    return Threads.activeMs / SECOND;
  }

  get hasFreeThread(): boolean {
    return this.freeCells.length > 0;
  }

  /** Needs a free thread. */
  async run<Of extends Work>(work: Of, assignment: Assignment): Promise<Result<Of>> {
    const refusal = assignment.runsUserCode && work.kind !== 'seal' && tooManyStuck();
    if (refusal) throw new PenstockError('transform.stuck', refusal, { retryable: true });
    Threads.hasRunUserCode ||= assignment.runsUserCode;
    const isAlone = work.kind === 'chunk' && work.request.onNewThread;
    const threads = isAlone ? new Threads(this.arena, { min: 1, max: 1 }, this.warn) : this;
    let cells = (this.freeCells.pop() as Float64Array).fill(-1);
    try {
      return (await threads.runOnce(work, assignment, cells)) as Result<Of>;
    } catch (error) {
      // A stuck thread may yet write to the old ones.
      cells = createCells();
      throw work.kind === 'load' ? blameModules(assignment, error) : error;
    } finally {
      this.freeCells.push(cells);
      if (isAlone) void threads.close();
    }
  }

  /** Ends the threads, with their modules' timers and sockets, once their tasks have ended. */
  async close(): Promise<void> {
    // A thread that is ended while it loads an add-on aborts the process.
    const isStarting = (): boolean =>
      this.piscina.threads.some(({ threadId }) => !this.started.has(threadId));
    while (this.runs.size > 0 || isStarting()) await delay(CLOSE_POLL_MS);
    this.countActiveTime();
    Threads.open.delete(this);
    await this.piscina.destroy();
  }

  private async runOnce(
    work: Work,
    { plan, timeoutMs }: Assignment,
    cells: Float64Array,
  ): Promise<Result> {
    const id = (lastTaskId = (lastTaskId % MAX_TASK_ID) + 1);
    const run: Run = { cells, abandon: new AbortController() };
    const task = { id, cells, plan, ...work };
    const watchdog = startWatchdog(task, timeoutMs, (limitMs) => {
      const message = `the worker hung for ${limitMs / SECOND}s`;
      void this.stop(run, { code: 'transform.timeout', message, mayBeInnocent: false });
    });
    this.runs.add(run);
    try {
      const outcome = await this.piscina
        .run(task, { signal: run.abandon.signal })
        .catch((cause: unknown) => Promise.reject(lost(run, cause)));
      if (outcome.keepsTooMuch) {
        const why = `kept over ${KEPT_LIMIT_BYTES / MiB} MiB between records`;
        await this.replace(cells[THREAD_ID] as number, why);
      }
      if ('output' in outcome) return outcome.output;
      // Node remembers a failed import, so only another thread can try it again.
      if (outcome.failure.retryable && cells[PROGRESS] === LOADING) {
        await this.end(cells[THREAD_ID] as number);
      }
      throw PenstockError.from(outcome.failure);
    } catch (error) {
      onceHarmless(cells[THREAD_ID] as number, () => this.arena.freeOwnedBy(id));
      throw error;
    } finally {
      clearInterval(watchdog);
      this.runs.delete(run);
    }
  }

  private adopt(threadId: number): void {
    const thread = this.piscina.threads.find((one) => one.threadId === threadId);
    if (!thread) return;
    this.started.set(threadId, { thread, activeMs: 0 });
    thread.once('exit', () => this.started.delete(threadId));
    watchMemory(thread, () => {
      const run = [...this.runs].find(({ cells }) => cells[THREAD_ID] === threadId);
      const message = `the worker ${OUT_OF_MEMORY}`;
      if (run) void this.stop(run, { code: 'transform.crashed', message, mayBeInnocent: true });
      else void this.replace(threadId, `${OUT_OF_MEMORY} between records`);
    });
  }

  private countActiveTime(): void {
    for (const started of this.started.values()) {
      const { active } = started.thread.performance.eventLoopUtilization();
      if (active < started.activeMs) continue;
      Threads.activeMs += active - started.activeMs;
      started.activeMs = active;
    }
  }

  private async stop(run: Run, verdict: Run['verdict']): Promise<void> {
    run.verdict ??= verdict;
    await this.end(run.cells[THREAD_ID] as number);
    if (this.runs.has(run)) run.abandon.abort();
  }

  private replace(threadId: number, why: string): Promise<void> {
    this.warn('transform.leak', `a worker ${why}, and is replaced; a module may leak`);
    return this.end(threadId);
  }

  private async end(threadId: number): Promise<void> {
    const started = this.started.get(threadId);
    if (started) await endThread(started.thread);
  }
}

function lost({ cells, verdict }: Run, cause: unknown): WorkerLost {
  const { code, message, mayBeInnocent } = verdict ?? {
    code: 'transform.crashed',
    message: `the worker died: ${messageOf(cause)}`,
    mayBeInnocent: false,
  };
  const inModule = cells[PROGRESS] as number;
  if (inModule >= 0) return new WorkerLost(code, message, inModule, mayBeInnocent);
  const taken = cells[TAKEN] as number;
  return new WorkerLost(code, message, taken >= 0 ? taken : undefined, true);
}

function blameModules({ modules }: Assignment, error: unknown): unknown {
  const names = Object.values(modules).map(({ name }) => name);
  if (!(error instanceof WorkerLost) || names.length === 0) return error;
  const message = `${names.join(' or ')}: ${error.message}, while loading`;
  return new PenstockError('config.module', message, { cause: error });
}
