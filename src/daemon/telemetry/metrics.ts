import { collectDefaultMetrics, Counter, Gauge, Histogram, Registry } from 'prom-client';
import { conceal } from '../../base/secrets.js';
import { STORE_CALLS } from '../../sink/insight.js';
import { PIPELINE_GAUGES, RUNTIME_GAUGES, TABLE_GAUGES } from './gauges.js';
import { Monitor } from './monitor.js';
import { type Reload, STAGES, type TableStatus } from './status.js';
import { type RuntimeState, WAITS, type WatchedPipeline } from './watched.js';

/** A label, with the values that start at 0 so that a rate or an alert sees their first rise. */
type Label = [name: string, initial: readonly string[]];

type Description = { name: string; help: string; labelNames: string[]; registers: Registry[] };

/** Every label is bounded by the config or by a list in the code, never by the data alone. */
export class Metrics {
  readonly registry = new Registry();
  readonly monitor: Monitor;
  private readonly pipelineGauges = Object.entries(PIPELINE_GAUGES).map(
    ([name, { help, label, value }]) => ({
      value,
      gauge: new Gauge(this.describe(name, help, 'pipeline', label)),
    }),
  );
  private readonly tableGauges = Object.entries(TABLE_GAUGES).map(([name, { help, value }]) => ({
    value,
    gauge: new Gauge(this.describe(name, help, 'pipeline', 'table')),
  }));
  private readonly conflicts = new Counter(
    this.describe(
      'table_conflicts_total',
      "Commits that were made again, since another daemon's or engine's came first.",
      'pipeline',
      'table',
    ),
  );
  private readonly runtimeGauges = Object.entries(RUNTIME_GAUGES).map(
    ([name, { help, value }]) => ({ value, gauge: new Gauge(this.describe(name, help)) }),
  );
  private readonly ofPipelines: { metric: Counter | Histogram; label?: Label }[] = [];

  readonly read = this.counter(
    'records_read_total',
    "Records read, by Kafka's `express` or `librdkafka` lane, or by another kind of source.",
    ['lane', []],
  );
  readonly readBytes = this.counter('read_bytes_total', 'Bytes fetched, as the source keeps them.');
  readonly output = this.counter('records_output_total', 'Records that the transforms gave out.');
  readonly outputBytes = this.counter(
    'output_bytes_total',
    'Bytes of output and dead letters, before compression.',
  );
  readonly dropped = this.counter(
    'records_dropped_total',
    'Records left out on purpose: by a `transform`, or as a `tombstone`.',
    ['reason', ['transform', 'tombstone']],
  );
  readonly deadLetters = this.counter('dead_letters_total', 'Dead letters made, by error code.', [
    'code',
    ['record.invalid-json', 'transform.threw'],
  ]);
  readonly committed = this.counter(
    'records_committed_total',
    'What committed records became: `written`, `dropped`, `tombstone` or `dead_letter`.',
    ['outcome', ['written', 'dropped', 'tombstone', 'dead_letter']],
  );
  readonly bytes = this.counter(
    'stored_bytes_total',
    'Bytes committed, to files or a destination.',
  );
  readonly files = this.counter(
    'files_total',
    'Files committed, by why they ended: `checkpoint`, `size`, `memory`, `file-count`, `scratch`, `schema` or `close`.',
    ['reason', ['checkpoint', 'size', 'memory', 'file-count', 'scratch', 'schema', 'close']],
  );
  readonly checkpoints = this.histogram(
    'checkpoint_duration_seconds',
    'Time from the start of a checkpoint until its output is visible.',
  );
  readonly storeCalls = this.histogram(
    'store_request_duration_seconds',
    'Time of each attempt at a call to the store, reads and listings aside.',
    ['call', STORE_CALLS],
  );
  readonly retries = this.counter(
    'retries_total',
    "Failures that were tried again, by error code. The store's start with `store.`.",
    ['code', ['store.unavailable', 'kafka.unanswered']],
  );
  readonly rebalances = this.counter('rebalances_total', 'Assignments from the group.');

  private readonly waits = this.counter(
    'wait_seconds_total',
    'Time with work to do, by what it waited on: `source`, `transform`, `seal`, `sink`, or the `workers` or `memory` that other pipelines held.',
    ['on', WAITS],
  );
  private readonly workerTime = this.counter(
    'worker_seconds_total',
    "Workers' time on this pipeline's tasks, awaiting included.",
  );
  private readonly busy = new Counter(
    this.describe(
      'stage_busy_seconds_total',
      'Time that the `ingest` thread, the average of the `workers` and the `sink` thread were busy.',
      'stage',
    ),
  );
  private readonly reloads = new Counter(
    this.describe(
      'config_reloads_total',
      'Reloads of the config: `applied` or `failed`.',
      'result',
    ),
  );
  private readonly lastReloadOk = new Gauge(
    this.describe(
      'config_last_reload_successful',
      '0 from a failed reload until a good one: the daemon runs an older config.',
    ),
  );

  constructor(runtime: () => RuntimeState) {
    const { waits, workerTime, busy } = this;
    this.monitor = new Monitor(runtime, { waits, workerTime, busy });
    for (const stage of STAGES) this.busy.inc({ stage }, 0);
    for (const result of ['applied', 'failed']) this.reloads.inc({ result }, 0);
  }

  /** The text that Prometheus scrapes. */
  async scrape(): Promise<string> {
    this.setTables(await this.monitor.tables());
    const runtime = this.monitor.runtime();
    for (const { gauge, value } of this.runtimeGauges) gauge.set(value(runtime));
    this.lastReloadOk.set(Number(this.monitor.lastReload?.ok ?? true));
    const pipelines = this.monitor.survey();
    for (const { gauge, value } of this.pipelineGauges) {
      gauge.reset();
      for (const pipeline of pipelines) {
        const read = value(pipeline);
        if (typeof read === 'number') gauge.labels(pipeline.name).set(read);
        else for (const [label, one] of read) gauge.labels(pipeline.name, label).set(one);
      }
    }
    return this.registry.metrics();
  }

  /** Counters go on from where a pipeline of this name left them. */
  watchPipeline(pipeline: string, watched: WatchedPipeline): void {
    const isNew = !this.monitor.watches.has(pipeline);
    this.monitor.watch(pipeline, watched);
    for (const { metric, label } of this.ofPipelines) {
      const series = label?.[1].map((value) => ({ pipeline, [label[0]]: value })) ?? [{ pipeline }];
      for (const labels of series) {
        if (metric instanceof Counter) metric.inc(labels, 0);
        else if (isNew) metric.zero(labels);
      }
    }
  }

  /** The pipeline has left the config. */
  forget(pipeline: string): void {
    this.monitor.watches.delete(pipeline);
    for (const { metric, label } of this.ofPipelines) void removeSeries(metric, pipeline, label);
  }

  reloaded({ ok, reason, ...rest }: Omit<Reload, 'at'>): void {
    this.monitor.lastReload = {
      at: new Date().toISOString(),
      ok,
      ...rest,
      reason: reason && conceal(reason),
    };
    this.reloads.inc({ result: ok ? 'applied' : 'failed' });
  }

  /** Starts what only a listener needs. The event-loop timer is slowed, to idle cheaply. */
  watchProcess(): void {
    this.monitor.start();
    collectDefaultMetrics({ register: this.registry, eventLoopMonitoringPrecision: 100 });
    // These gauges repeat ones that have a label, under names that only counters may have.
    for (const kind of ['handles', 'requests', 'resources']) {
      this.registry.removeSingleMetric(`nodejs_active_${kind}_total`);
    }
  }

  private setTables(byPipeline: Map<string, TableStatus[]>): void {
    this.conflicts.reset();
    for (const { gauge } of this.tableGauges) gauge.reset();
    for (const [pipeline, tables] of byPipeline) {
      for (const table of tables) {
        // To Prometheus, an empty label is none.
        const labels = { pipeline, table: table.name || pipeline };
        this.conflicts.inc(labels, table.conflicts);
        for (const { gauge, value } of this.tableGauges) {
          const read = value(table);
          if (read !== undefined) gauge.set(labels, read);
        }
      }
    }
  }

  private counter(name: string, help: string, label?: Label): Counter {
    const metric = new Counter(this.describe(name, help, 'pipeline', label?.[0]));
    this.ofPipelines.push({ metric, label });
    return metric;
  }

  private histogram(name: string, help: string, label?: Label): Histogram {
    const buckets = [0.01, 0.05, 0.25, 1, 5, 30, 120];
    const metric = new Histogram({ ...this.describe(name, help, 'pipeline', label?.[0]), buckets });
    this.ofPipelines.push({ metric, label });
    return metric;
  }

  private describe(name: string, help: string, ...labels: (string | undefined)[]): Description {
    const labelNames = labels.filter((label) => label !== undefined);
    return { name: `penstock_${name}`, help, labelNames, registers: [this.registry] };
  }
}

/** Of all pipelines together, for each value of the label. */
export async function totalsBy(label: string, counter: Counter): Promise<Record<string, number>> {
  const totals: Record<string, number> = {};
  for (const { labels, value } of (await counter.get()).values) {
    totals[labels[label]!] = (totals[labels[label]!] ?? 0) + value;
  }
  return totals;
}

async function removeSeries(
  metric: Counter | Histogram,
  pipeline: string,
  label: Label | undefined,
): Promise<void> {
  for (const { labels } of (await metric.get()).values) {
    if (labels.pipeline !== pipeline) continue;
    metric.remove({ pipeline, ...(label && { [label[0]]: labels[label[0]] }) });
  }
}
