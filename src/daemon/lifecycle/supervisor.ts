import { PenstockError, toFailure } from '../../base/errors.js';
import { settle } from '../../base/promises.js';
import type { Threads } from '../../worker/pool/threads.js';
import type { Pipeline } from './pipeline.js';
import { forEachPipeline } from './each-pipeline.js';
import { areAlike, type CompiledPipeline, readAlike } from './compiled-pipeline.js';
import type { Runtime } from './runtime.js';
import { PipelineContext } from './context.js';

export type OpenPipeline = (context: PipelineContext) => Promise<Pipeline>;

/** A pipeline that has opened, until it has closed. */
export interface Run {
  context: PipelineContext;
  pipeline: Pipeline;
  state: 'opened' | 'running' | 'finished' | 'failed';
  /** Why it failed, unless it is about to be replaced. */
  failure?: unknown;
  closed?: Promise<void>;
}

/** What a deploy did, by pipeline name. */
export type DeployResult = Record<'added' | 'changed' | 'removed' | 'untouched', string[]>;

/** The pipelines that a daemon runs. A deploy replaces those that differ, or else none. */
export class Supervisor {
  private resolve!: () => void;
  /** Every pipeline has ended by itself. One that fails for good fails the runtime instead. */
  readonly ended = new Promise<void>((resolve) => (this.resolve = resolve));
  /** Offered each failure of a run. Returns true if it will replace that pipeline. */
  rescue: (run: Run, error: unknown) => boolean = () => false;

  private current = new Map<string, Run>();
  /** Replaced or removed, and still at their last checkpoint. */
  private outgoing: Run[] = [];
  private isDeploying = false;
  private isClosed = false;

  constructor(
    private readonly runtime: Runtime,
    private readonly open: OpenPipeline,
  ) {}

  get runs(): Run[] {
    return [...this.current.values()];
  }

  get pipelines(): CompiledPipeline[] {
    return this.runs.map(({ context }) => context.compiled);
  }

  /**
   * Proves all of `pipelines` on `threads`, beside what runs, and only then hands over. If it
   * rejects, nothing has changed. `onProven` is called in between. One deploy at a time.
   */
  async deploy(
    pipelines: CompiledPipeline[],
    threads: Threads,
    onProven?: () => void,
  ): Promise<DeployResult> {
    this.isDeploying = true;
    try {
      const { kept, incoming } = await this.prove(pipelines, threads);
      onProven?.();
      return await this.handOver(kept, incoming, threads);
    } finally {
      this.isDeploying = false;
      this.endIfAllHave();
    }
  }

  /** Rejects if a last checkpoint could not be finished in time. */
  async close(): Promise<void> {
    this.isClosed = true;
    await settle([...this.outgoing, ...this.runs].map(close));
  }

  private async prove(
    pipelines: CompiledPipeline[],
    threads: Threads,
  ): Promise<Record<'kept' | 'incoming', Run[]>> {
    const kept: Run[] = [];
    const contexts: PipelineContext[] = [];
    for (const compiled of pipelines) {
      const old = this.current.get(compiled.config.name);
      if (old && old.state !== 'failed' && areAlike(old.context.compiled, compiled)) {
        kept.push(old);
        continue;
      }
      const context = new PipelineContext(this.runtime, compiled, threads);
      // One that ends by itself could leave the group meanwhile.
      if (old?.state === 'running' && isEndless(old) && readAlike(old.context.compiled, compiled))
        context.membership = old.context.membership;
      contexts.push(context);
    }

    const areSeveral = pipelines.length > 1;
    const opened = new Map<PipelineContext, Run>();
    const open = async (context: PipelineContext): Promise<Run> => {
      const run: Run = { context, pipeline: await this.open(context), state: 'opened' };
      context.opened();
      opened.set(context, run);
      return run;
    };
    try {
      const running = kept.filter(({ state }) => state === 'running').map(({ context }) => context);
      const loading = [...running, ...contexts];
      await forEachPipeline(loading, ({ workers }) => workers.load(threads), areSeveral);
      const incoming = await forEachPipeline(contexts, open, areSeveral);
      if (this.isClosed || contexts.some(({ membership }) => membership?.hasLeft)) {
        throw new PenstockError('system.unfinished', 'a pipeline ended during the reload');
      }
      return { kept, incoming };
    } catch (error) {
      for (const context of contexts) if (!opened.has(context)) context.release();
      await Promise.allSettled([...opened.values()].map(close));
      throw error;
    }
  }

  private async handOver(kept: Run[], incoming: Run[], threads: Threads): Promise<DeployResult> {
    const before = this.current;
    this.outgoing = this.runs.filter((run) => !kept.includes(run));
    this.current = new Map([...kept, ...incoming].map((run) => [run.context.name, run]));
    const removed = namesOf(this.outgoing).filter((name) => !this.current.has(name));

    for (const { context, pipeline } of kept) {
      context.workers.moveTo(threads);
      pipeline.retryStopped();
    }
    // From now on, a predecessor closes without leaving the group.
    for (const { context } of incoming) if (context.membership) context.membership.holder = context;
    const retired = new Map(this.outgoing.map((run) => [run.context.name, retire(run)]));
    // A pipeline under a new name may need what a removed one holds.
    const removals = Promise.all(removed.map(async (name) => retired.get(name)));
    const starts = incoming.map(async (run) => {
      await Promise.all([removals, retired.get(run.context.name)]);
      if (!run.closed) void this.start(run);
    });
    await Promise.all([removals, ...starts]);
    this.outgoing = [];
    for (const name of removed) this.runtime.metrics.forget(name);

    return {
      added: namesOf(incoming).filter((name) => !before.has(name)),
      changed: namesOf(incoming).filter((name) => before.has(name)),
      removed,
      untouched: namesOf(kept),
    };
  }

  private async start(run: Run): Promise<void> {
    const { name } = run.context;
    const isWanted = (): boolean => !this.isClosed && this.current.get(name) === run;
    try {
      run.state = 'running';
      await run.pipeline.run(() => this.current.size === 1);
      if (!isWanted()) return;
      await close(run);
      run.state = 'finished';
      this.runtime.log.info({ pipeline: name }, 'finished');
    } catch (error) {
      run.state = 'failed';
      if (!isWanted() || this.rescue(run, error)) return;
      run.failure = error;
      // A partition that stops one drain should not cut the others short.
      if (this.runs.some(isEndless)) this.runtime.fail(error);
    }
    this.endIfAllHave();
  }

  private endIfAllHave(): void {
    const isAtWork = this.isDeploying || this.runs.some(({ state }) => state === 'running');
    if (isAtWork || this.current.size === 0) return;
    const failed = this.runs.find(({ failure }) => failure !== undefined);
    if (failed) this.runtime.fail(failed.failure);
    else if (this.runs.every(({ state }) => state === 'finished')) this.resolve();
  }
}

function isEndless({ pipeline }: Run): boolean {
  return pipeline.parts.isEndless;
}

/** Rejects if the last checkpoint could not be finished in time. May be called again. */
function close(run: Run): Promise<void> {
  const { context, pipeline } = run;
  const { shutdownTimeout } = context.runtime.config;
  return (run.closed ??= pipeline.close(shutdownTimeout).finally(() => context.release()));
}

/** A last checkpoint that fails loses nothing: the successor goes on from the log. */
function retire(run: Run): Promise<void> {
  return close(run).catch((error: unknown) => run.context.reporter.trouble(toFailure(error)));
}

function namesOf(runs: Run[]): string[] {
  return runs.map(({ context }) => context.name);
}
