import { unlessAborted } from '../base/clock.js';
import { Bridge } from './conduit/bridge.js';
import type { WantedPipeline } from './conduit/editor.js';
import { runDaemon, type DaemonOptions } from '../daemon/daemon.js';
import type { PipelineContext } from '../daemon/lifecycle/context.js';
import { openPipeline, readable, type RunMode } from '../daemon/lifecycle/open-pipeline.js';
import type { Pipeline } from '../daemon/lifecycle/pipeline.js';
import type { Config, PipelineConfig } from '../daemon/settings.js';
import type { KafkaSettings } from '../kafka/settings.js';
import { throttledWarnings } from '../base/log.js';
import { loadJobPlan } from './load.js';
import type { JobPlan } from './plan.js';
import type { JobTopic } from './topics.js';

type JobRunOptions = RunMode & Pick<DaemonOptions, 'log' | 'http' | 'shutdown' | 'onReload'>;

/** One reading of the job's file. */
interface Version {
  plan: JobPlan;
  bridge: Bridge | undefined;
  wanted: WantedPipeline[];
}

/** What a job needs around the daemon: its topics, its Conduit, and ends that come in order. */
export class JobRun {
  /** The one that Conduit was last given. */
  private current: Version | undefined;
  private readonly versions = new WeakMap<PipelineConfig, Version>();
  private readonly warn: ReturnType<typeof throttledWarnings>;
  /** Aborted with the first failure that the daemon does not see itself. */
  private readonly failure = new AbortController();
  private readonly ending: AbortSignal;
  private watching = new AbortController();
  /** By name, the pipelines that have come to their end, and those that wait for one. */
  private readonly finished = new Set<string>();
  private readonly followers = new Map<Pipeline, { of: string; topic: KafkaSettings }>();

  constructor(
    private readonly path: string,
    private readonly options: JobRunOptions,
  ) {
    this.warn = throttledWarnings(options.log);
    this.ending = AbortSignal.any([options.shutdown, this.failure.signal]);
  }

  /** Runs the job's file until its source ends, something fails, or a shutdown is asked for. */
  async run(): Promise<void> {
    const { ending, options } = this;
    const load = (): Promise<Config> => this.load();
    try {
      await runDaemon(await unlessAborted(load(), ending), {
        ...options,
        shutdown: ending,
        open: (context) => this.open(context),
        load,
        onRefusal: (inForce) => this.returnTo(inForce),
      });
      if (!ending.aborted && !options.dryRun) await this.awaitConduitSink();
    } catch (error) {
      if (error !== ending.reason) throw error;
    } finally {
      this.watching.abort();
    }
    this.failure.signal.throwIfAborted();
  }

  /** Everything is checked before anything is changed, in Kafka or on Conduit. */
  private async load(): Promise<Config> {
    const plan = await loadJobPlan(this.path);
    // Even with no end on Conduit: a pipeline that an earlier version left there must be stopped.
    const bridge =
      plan.bridge &&
      new Bridge(plan.bridge, ({ code, message }) => this.warn(message, code, message));
    const wanted = (await bridge?.check()) ?? [];
    if (this.options.dryRun) return { ...plan.config, pipelines: [readable(plan.shortcut)] };
    if (plan.topics) {
      const { source, sink, created } = plan.topics;
      for (const topic of [source, sink]) await (await this.topic(topic)).create(created);
    }
    const version = { plan, bridge, wanted };
    for (const pipeline of plan.config.pipelines) this.versions.set(pipeline, version);
    await this.switchConduit(version);
    return plan.config;
  }

  private async returnTo({ pipelines }: Config): Promise<void> {
    const version = this.versions.get(pipelines[0]!);
    // Should this fail too, the watch reports it.
    if (version && version !== this.current) await this.switchConduit(version).catch(() => {});
  }

  private async switchConduit(next: Version): Promise<void> {
    const { bridge, wanted } = next;
    const previous = this.current?.bridge;
    this.current = next;
    this.watching.abort();
    try {
      if (previous && previous.identity !== bridge?.identity) await previous.stop();
      await bridge?.start(wanted);
      if (wanted.length > 0)
        this.options.log.info({ pipelines: bridge?.names }, 'running on Conduit');
    } finally {
      this.watching = new AbortController();
      bridge?.watch(this.watching.signal).catch(this.fail);
    }
  }

  /** Only the first pipeline is drained at once. Each other drains when the one before has ended. */
  private async open(context: PipelineContext): Promise<Pipeline> {
    const { name, source } = context.config;
    const pipelines = this.versions.get(context.config)?.plan.config.pipelines ?? [];
    const before = pipelines[pipelines.indexOf(context.config) - 1];
    const { drain, dryRun } = this.options;
    const pipeline = await openPipeline(context, { drain: drain && !before, dryRun });
    this.finished.delete(name);
    if (before) this.followers.set(pipeline, { of: before.name, topic: source.kafka! });
    void pipeline.closed.then(({ drained }) => {
      this.followers.delete(pipeline);
      if (drained) this.finished.add(name);
      this.drainFollowers();
    });
    this.drainFollowers();
    return pipeline;
  }

  private drainFollowers(): void {
    for (const [pipeline, { of, topic }] of this.followers) {
      if (!this.finished.has(of)) continue;
      this.followers.delete(pipeline);
      this.topic(topic)
        .then(async (opened) => pipeline.drainTo(await opened.ends()))
        .catch(this.fail);
    }
  }

  private async awaitConduitSink(): Promise<void> {
    const { bridge, topics } = this.current!.plan;
    if (!topics || !bridge?.ends.some(({ plugin }) => plugin.side === 'destination')) return;
    this.options.log.info('waiting for Conduit to take the last records');
    await (await this.topic(topics.sink)).awaitRead(this.ending);
  }

  /** A job without brokers never loads librdkafka. */
  private async topic(settings: KafkaSettings): Promise<JobTopic> {
    const { JobTopic } = await import('./topics.js');
    return new JobTopic(settings, (message) =>
      this.warn(message.replace(/\d+/g, ''), 'kafka.warning', message),
    );
  }

  private readonly fail = (error: unknown): void => this.failure.abort(error);
}
