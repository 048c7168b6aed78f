import { toFailure } from '../../base/errors.js';
import { MINUTE } from '../../base/units.js';
import { adoptCredentials } from '../config/credentials.js';
import { forEachPipeline } from '../lifecycle/each-pipeline.js';
import {
  type CompiledPipeline,
  compilePipeline,
  discardAllBut,
} from '../lifecycle/compiled-pipeline.js';
import type { Runtime } from '../lifecycle/runtime.js';
import type { Config } from '../settings.js';
import type { DeployResult, Run, Supervisor } from '../lifecycle/supervisor.js';

/** The runtime is built from these, and lasts as long as the process. */
const NEED_RESTART = ['memory', 'workers', 'scratch'] as const;
/** Some mistakes show only once a pipeline joins its group. For this long, they undo the reload. */
const TRIAL_MS = MINUTE;

/** One reading of the config's files. */
interface Version {
  config: Config;
  pipelines: CompiledPipeline[];
}

/** Puts configs into force, one at a time, and keeps the old one when a new one is bad. */
export class Reloader {
  /** Settings whose new values are not in force. */
  needsRestart: string[] = [];
  isReloading = false;

  private trial: { of: string[]; until: number; fallback: Version } | undefined;
  private queue: Promise<void> = Promise.resolve();
  private isReloadWaiting = false;
  private isStopped = false;

  constructor(
    readonly runtime: Runtime,
    readonly supervisor: Supervisor,
    /** Called as reloading begins and ends, until `stop`. */
    private readonly onChange: () => void,
    /** Awaited when a reload is refused or undone, with the config that stays in force. */
    private readonly onRefusal?: (inForce: Config) => Promise<void>,
  ) {
    supervisor.rescue = (run, error) => this.undoFor(run, error);
  }

  /** Opens the runtime's own config. `onProven` is called before anything is claimed. */
  async start(onProven: () => void): Promise<void> {
    const { config, pool } = this.runtime;
    await this.supervisor.deploy(await this.compile(config), pool.threads, onProven);
  }

  /** Requests that come during a reload become one more, which reads the files afresh. */
  reload(load: () => Promise<Config>): void {
    if (this.isReloadWaiting) return;
    this.isReloadWaiting = true;
    this.enqueue(async () => {
      this.isReloadWaiting = false;
      adoptCredentials();
      await this.reloadOnce(await load());
    });
  }

  stop(): void {
    this.isStopped = true;
  }

  private enqueue(work: () => Promise<void>): void {
    this.queue = this.queue.then(async () => {
      if (this.isStopped) return;
      this.isReloading = true;
      this.onChange();
      const outcome = await work().then(() => undefined, toFailure);
      if (outcome && !this.isStopped) await this.onRefusal?.(this.runtime.config);
      if (this.isStopped) return;
      if (outcome) {
        const { code, message: reason } = outcome;
        this.runtime.metrics.reloaded({ ok: false, code, reason });
        this.runtime.log.error({ code, reason }, 'reload failed');
      }
      const used = [...this.supervisor.pipelines, ...(this.trial?.fallback.pipelines ?? [])];
      await discardAllBut(used, this.runtime.scratchDir);
      this.isReloading = false;
      if (!this.isStopped) this.onChange();
    });
  }

  private async reloadOnce(wanted: Config): Promise<void> {
    const { config: current, log, metrics } = this.runtime;
    const fallback = { config: current, pipelines: this.supervisor.pipelines };
    const { memory, workers, scratch } = current;
    const config = { ...wanted, memory, workers, scratch };
    const changes = await this.deploy({ config, pipelines: await this.compile(config) });
    if (this.isStopped) return;
    const of = [...changes.added, ...changes.changed, ...changes.removed];
    if (of.length > 0) this.trial = { of, until: performance.now() + TRIAL_MS, fallback };

    this.needsRestart = NEED_RESTART.filter((name) => wanted[name] !== current[name]);
    metrics.reloaded({ ok: true, changes, needsRestart: this.needsRestart });
    log.info(changes, 'reloaded');
    if (this.needsRestart.length > 0) log.warn({ settings: this.needsRestart }, 'restart needed');
  }

  /** New worker threads each time: a thread cannot unload a module, or end its timers. */
  private async deploy({ config, pipelines }: Version): Promise<DeployResult> {
    const runtime = this.runtime;
    const before = { config: runtime.config, threads: runtime.pool.threads };
    runtime.config = config;
    const threads = runtime.startThreads();
    try {
      const changes = await this.supervisor.deploy(pipelines, threads);
      runtime.pool.threads = threads;
      void before.threads.close();
      return changes;
    } catch (error) {
      runtime.config = before.config;
      void threads.close();
      throw error;
    }
  }

  private undoFor(failed: Run, error: unknown): boolean {
    const { name } = failed.context;
    if (!this.isReloading && !this.isOnTrial(name)) return false;
    this.enqueue(async () => {
      if (!this.supervisor.runs.includes(failed)) return;
      const fallback = this.isOnTrial(name) ? this.trial?.fallback : undefined;
      this.trial = undefined;
      if (!fallback) return this.runtime.fail(error);
      await this.deploy(fallback).catch(() => this.runtime.fail(error));
      throw error;
    });
    return true;
  }

  private isOnTrial(name: string): boolean {
    const trial = this.trial;
    return trial !== undefined && trial.of.includes(name) && performance.now() < trial.until;
  }

  private compile({ pipelines }: Config): Promise<CompiledPipeline[]> {
    return forEachPipeline(pipelines, (one) => compilePipeline(one, this.runtime.scratchDir));
  }
}
