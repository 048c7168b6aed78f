import type { Counter } from 'prom-client';
import { DAEMON_NAME } from '../../base/daemon-name.js';
import { SECOND } from '../../base/units.js';
import { sum } from '../../base/collections.js';
import { type DaemonFacts, diagnosePipeline, type PipelineFacts } from './diagnosis.js';
import {
  type DaemonStatus,
  type Diagnosis,
  type Phase,
  type Stage,
  STAGES,
  type TableStatus,
} from './status.js';
import {
  type RuntimeState,
  type PipelineSample,
  type Wait,
  WAITS,
  type WatchedPipeline,
} from './watched.js';

/** Not a round number, so that samples do not fall in step with other timers. */
const SAMPLE_MS = 230;
const RECENT_SAMPLES = Math.round((10 * SECOND) / SAMPLE_MS);
/** With jobs waiting and less than this of one worker, a pipeline is being kept from the pool. */
const STARVED = 0.3;

/** Where the time between two samples goes. */
type TimeCounters = Record<'waits' | 'workerTime' | 'busy', Counter>;

/** Sums of the last few samples. */
class Recent<Key extends string> {
  private readonly samples: Partial<Record<Key, number>>[] = [];

  add(sample: Partial<Record<Key, number>>): void {
    if (this.samples.push(sample) > RECENT_SAMPLES) this.samples.shift();
  }

  sum(key: Key): number {
    return sum(this.samples, (sample) => sample[key] ?? 0);
  }

  /** 0 while the divisor's sum is. */
  ratio(key: Key, divisor: Key): number {
    const whole = this.sum(divisor);
    return whole > 0 ? this.sum(key) / whole : 0;
  }
}

interface Watch {
  pipeline: WatchedPipeline;
  last: PipelineSample;
  recent: Recent<Wait | 'seconds' | 'held' | 'read' | 'unread'>;
}

/** Samples the pipelines on one timer, so that finding a bottleneck costs nothing per record. */
export class Monitor {
  lastReload: DaemonStatus['lastReload'];
  isDryRun: boolean | undefined;
  readonly watches = new Map<string, Watch>();
  private readonly recent = new Recent<Stage | 'seconds' | 'workersActive'>();
  private last: RuntimeState['seconds'] | undefined;

  constructor(
    readonly runtime: () => RuntimeState,
    private readonly counters: TimeCounters,
  ) {}

  start(): void {
    setInterval(() => this.sample(), SAMPLE_MS).unref();
  }

  /** Takes the place of a pipeline that had this name before a reload. */
  watch(name: string, pipeline: WatchedPipeline): void {
    this.watches.set(name, { pipeline, last: pipeline.sample(), recent: new Recent() });
  }

  /** Each pipeline as it is now. */
  survey(): (PipelineFacts & { diagnosis: Diagnosis })[] {
    const pipelines = [...this.watches].map(([name, watch]) => factsOf(name, watch));
    const workersActive = this.recent.ratio('workersActive', 'seconds');
    const daemon: DaemonFacts = { busy: this.busy(), workersActive, pipelines };
    return pipelines.map((facts) => ({ ...facts, diagnosis: diagnosePipeline(facts, daemon) }));
  }

  /** Of each pipeline that has any. */
  async tables(): Promise<Map<string, TableStatus[]>> {
    const asked = [...this.watches].map(
      async ([name, { pipeline }]) => [name, await pipeline.tables()] as const,
    );
    return new Map((await Promise.all(asked)).filter(([, tables]) => tables.length > 0));
  }

  async status(phase: Phase): Promise<DaemonStatus> {
    const asked = [...this.watches].map(
      async ([name, { pipeline }]) => [name, await pipeline.partitions()] as const,
    );
    const [answers, tables] = await Promise.all([Promise.all(asked), this.tables()]);
    const partitions = new Map(answers);
    const { workers, memory } = this.runtime();
    return {
      name: DAEMON_NAME,
      pid: process.pid,
      phase,
      startedAt: new Date(performance.timeOrigin).toISOString(),
      isDryRun: this.isDryRun,
      lastReload: this.lastReload,
      workers,
      memory,
      busy: this.busy(),
      pipelines: this.survey().map(({ name, state, diagnosis, recordsPerSecond }) => ({
        name,
        ...diagnosis,
        lagRecords: state.lagRecords,
        lagSeconds: state.lagSeconds,
        recordsPerSecond,
        ...state.reported,
        tables: tables.get(name),
        partitions: partitions.get(name) ?? [],
      })),
    };
  }

  private busy(): Record<Stage, number> {
    const share = (stage: Stage): number => Math.min(1, this.recent.ratio(stage, 'seconds'));
    return { ingest: share('ingest'), workers: share('workers'), sink: share('sink') };
  }

  private sample(): void {
    const runtime = this.runtime();
    const last = this.last ?? runtime.seconds;
    this.last = runtime.seconds;
    // A worker that ends takes its time with it.
    const passed = (of: keyof typeof last): number => Math.max(0, runtime.seconds[of] - last[of]);
    const seconds = passed('wall');

    let held = 0;
    for (const [name, watch] of this.watches) held += this.samplePipeline(name, watch, seconds);
    const workers = Math.min(seconds, held / runtime.workers);
    const busy = { ingest: passed('ingest'), workers, sink: passed('sink') };
    for (const stage of STAGES) this.counters.busy.inc({ stage }, busy[stage]);
    this.recent.add({ seconds, workersActive: passed('workers'), ...busy });
  }

  /** Returns the workers' time that the pipeline has had since the last sample. */
  private samplePipeline(name: string, watch: Watch, seconds: number): number {
    const { last } = watch;
    const sample = (watch.last = watch.pipeline.sample());
    const held = Math.max(0, sample.busySeconds - last.busySeconds);
    const isStarved =
      sample.wait === 'transform' && held < STARVED * seconds && sample.waitingJobs() > 0;
    const wait = isStarved ? 'workers' : sample.wait;
    if (wait) this.counters.waits.inc({ pipeline: name, on: wait }, seconds);
    if (held > 0) this.counters.workerTime.inc({ pipeline: name }, held);
    const read = sample.recordsRead - last.recordsRead;
    const unread = sample.unreadRecords - last.unreadRecords;
    watch.recent.add({ seconds, held, read, unread, ...(wait && { [wait]: seconds }) });
    return held;
  }
}

function factsOf(name: string, { pipeline, recent }: Watch): PipelineFacts {
  const waits = Object.fromEntries(WAITS.map((wait) => [wait, recent.sum(wait)]));
  return {
    name,
    state: pipeline.state,
    waits: waits as Record<Wait, number>,
    workersHeld: recent.ratio('held', 'seconds'),
    recordsPerSecond: recent.ratio('read', 'seconds'),
    unreadGrowth: recent.sum('unread'),
  };
}
