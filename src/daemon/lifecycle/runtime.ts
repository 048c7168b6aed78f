import { availableParallelism } from 'node:os';
import { MiB, SECOND } from '../../base/units.js';
import { Arena } from '../../base/bytes/arena.js';
import { kernels } from '../../base/bytes/native.js';
import { Budget } from '../../ingest/budget.js';
import { tooManyStuck } from '../../worker/pool/ending.js';
import { Pool } from '../../worker/pool/pool.js';
import { Threads } from '../../worker/pool/threads.js';
import { SinkThread } from '../../sink/thread-client.js';
import { type Logger, throttledWarnings } from '../../base/log.js';
import { Metrics } from '../telemetry/metrics.js';
import type { RuntimeState } from '../telemetry/watched.js';
import type { Config } from '../settings.js';
import { makeScratchDirectory } from './scratch-directory.js';

const MAX_DEFAULT_WORKERS = 8;
/** Chunks and blocks are admitted before their size is known. Untouched pages cost nothing. */
const ARENA_SLACK_BYTES = 128 * MiB;

/** What all of a daemon's pipelines share. It lasts until the process exits. */
export class Runtime {
  readonly metrics = new Metrics(() => this.state);
  readonly workers: number;
  readonly budget: Budget;
  readonly pool: Pool;
  fail!: (error: unknown) => void;
  /** Rejects when the daemon cannot go on. */
  readonly failure = new Promise<never>((_, reject) => (this.fail = reject));
  private readonly warn: ReturnType<typeof throttledWarnings>;
  private startedSinkThread: SinkThread | undefined;

  private constructor(
    /** The one in force, or the one that a reload is proving. */
    public config: Config,
    readonly log: Logger,
    readonly scratchDir: string,
  ) {
    this.failure.catch(() => {});
    const workers = config.workers ?? Math.min(availableParallelism(), MAX_DEFAULT_WORKERS);
    const arena = Arena.create(config.memory + ARENA_SLACK_BYTES);
    kernels.useHugePages(new Uint8Array(arena.memory.bytes));
    this.workers = workers;
    this.warn = throttledWarnings(log);
    this.budget = new Budget(arena, config.memory, workers, () => this.pool.wake());
    this.pool = new Pool(this.startThreads(), workers);
  }

  static async start(config: Config, log: Logger): Promise<Runtime> {
    return new Runtime(config, log, await makeScratchDirectory(config.scratch));
  }

  /** Started at first use: a dry run has none. */
  get sinkThread(): SinkThread {
    const { arena, limits } = this.budget;
    const data = { arena: arena.memory, fillingLimit: limits.filling };
    return (this.startedSinkThread ??= new SinkThread(data, this.fail));
  }

  /** A set of worker threads that suits the config. */
  startThreads(): Threads {
    const { workers, config, budget } = this;
    const withModules = config.pipelines.filter(({ transforms }) =>
      transforms.some((step) => 'module' in step && step.module !== undefined),
    );
    // Spare threads start only while a module is slow and another pipeline has work.
    const max = workers * Math.min(withModules.length + 1, config.pipelines.length);
    return new Threads(budget.arena, { min: workers, max }, (code, why) =>
      this.warn(code, code, why),
    );
  }

  /** Asks each stage whether its thread still turns. One that waits for a store or a module does. */
  async isAlive(): Promise<boolean> {
    const [ping] = await Promise.allSettled([this.startedSinkThread?.ping()]);
    return ping.status === 'fulfilled' && !tooManyStuck();
  }

  private get state(): RuntimeState {
    const { usedBytes, limitBytes } = this.budget;
    const seconds = {
      wall: performance.now() / SECOND,
      ingest: performance.eventLoopUtilization().active / SECOND,
      workers: Threads.activeSeconds,
      sink: this.startedSinkThread?.activeSeconds ?? 0,
    };
    return {
      workers: this.workers,
      memory: { usedBytes, limitBytes },
      threads: Threads.count,
      seconds,
    };
  }
}
