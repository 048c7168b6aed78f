import { availableParallelism } from 'node:os';
import { resolve } from 'node:path';
import { MiB } from '../base/units.js';
import { Arena } from '../bytes/arena.js';
import { Budget } from '../ingest/budget.js';
import { Pool } from '../pool/pool.js';
import { Threads } from '../pool/threads.js';
import { SinkThread } from '../sink/thread-client.js';
import { type Logger, throttledWarnings } from '../telemetry/log.js';
import { Metrics } from '../telemetry/metrics.js';
import {
  defaultScratchParent,
  makeScratchDirectory,
  removeScratchDirectory,
} from './scratch-directory.js';
import type { Config } from './settings.js';

const MAX_DEFAULT_WORKERS = 8;
/** Chunks and blocks are admitted before their size is known. Untouched pages cost nothing. */
const ARENA_SLACK_BYTES = 128 * MiB;

/** What all of a daemon's pipelines share. Its threads last until the process exits. */
export class Engine {
  readonly metrics = new Metrics();
  readonly workers: number;
  readonly budget: Budget;
  readonly pool: Pool;
  /** Rejects when the daemon cannot go on. */
  readonly failure: Promise<never>;
  readonly fail: (error: unknown) => void;
  #sinkThread: SinkThread | undefined;

  private constructor(
    readonly config: Config,
    readonly log: Logger,
    readonly scratchDir: string,
  ) {
    let fail!: (error: unknown) => void;
    this.failure = new Promise((_, reject) => (fail = reject));
    this.failure.catch(() => {});
    this.fail = fail;

    const workers = config.workers ?? Math.min(availableParallelism(), MAX_DEFAULT_WORKERS);
    const withModules = config.pipelines.filter(({ transforms }) =>
      transforms.some((step) => 'module' in step && step.module !== undefined),
    );
    // Spare threads start only while a module is slow and another pipeline has work.
    const max = workers * Math.min(withModules.length + 1, config.pipelines.length);
    const arena = Arena.create(config.memory + ARENA_SLACK_BYTES);
    const warn = throttledWarnings(log);
    const threads = new Threads(arena, { min: workers, max }, (code, why) => warn(code, code, why));
    this.metrics.watchThreads(() => threads.count);
    this.workers = workers;
    this.pool = new Pool(threads, workers);
    this.budget = new Budget(arena, config.memory, workers, () => this.pool.wake());
  }

  static async start(config: Config, log: Logger): Promise<Engine> {
    const scratchDir = await makeScratchDirectory(
      resolve(config.scratch ?? defaultScratchParent()),
    );
    process.once('exit', () => removeScratchDirectory(scratchDir));
    return new Engine(config, log, scratchDir);
  }

  /** Started at first use: a dry run has none. */
  get sinkThread(): SinkThread {
    const { arena, limits } = this.budget;
    const data = { arena: arena.memory, fillingLimit: limits.filling };
    return (this.#sinkThread ??= new SinkThread(data, this.fail));
  }
}
