import { fileURLToPath } from 'node:url';
import { MINUTE } from '../../base/units.js';
import type { ChunkSchema } from '../../formats/encoder.js';
import { fileLayout } from '../../formats/layout.js';
import type { Share } from '../../ingest/budget.js';
import type { Membership } from '../../kafka/membership.js';
import type { SchemaNews } from '../../sink/schema/keeper.js';
import type { Sink } from '../../sink/sink.js';
import type { Workers } from '../../worker/pool/pool.js';
import type { Threads } from '../../worker/pool/threads.js';
import { Reporter } from '../telemetry/reporter.js';
import type { RecordPlan } from '../../worker/plan.js';
import type { PipelineConfig } from '../settings.js';
import { type CompiledPipeline, compilePipeline } from './compiled-pipeline.js';
import type { Runtime } from './runtime.js';
import { SharedMembership } from './shared-membership.js';
import { keepScratch } from './scratch-directory.js';

/** A pipeline's share of the runtime, from before it connects to anything until it is released. */
export class PipelineContext {
  readonly config: PipelineConfig;
  readonly plan: RecordPlan;
  readonly scratchDir: string;
  readonly workers: Workers;
  readonly share: Share;
  readonly reporter: Reporter;
  /** By topic. The sink keeps them up to date. */
  readonly schemas = new Map<string, ChunkSchema>();
  /** The sink's, once it is open. */
  openTables: Sink['openTables'];
  /** Set before the pipeline opens, if it is to inherit one. */
  membership: SharedMembership | undefined;
  private readonly stopKeepingScratch: (() => void) | undefined;
  private closers: (() => unknown)[] = [];
  private isReleased = false;

  constructor(
    readonly runtime: Runtime,
    readonly compiled: CompiledPipeline,
    threads: Threads,
  ) {
    const { config, plan, scratchDir } = compiled;
    [this.config, this.plan, this.scratchDir] = [config, plan, scratchDir];
    this.workers = runtime.pool.join(plan, config.errors.timeout, threads);
    this.share = runtime.budget.share();
    this.reporter = new Reporter(config.name, runtime.log, runtime.metrics);

    const bundles = Object.values(plan.modules).map(({ url }) => fileURLToPath(url));
    const { isSpooled, groupBytes } = fileLayout(plan, 'data');
    if (bundles.length > 0 || isSpooled || groupBytes) {
      const paths = [runtime.scratchDir, scratchDir, ...bundles];
      const everyMs = Math.min(config.checkpoint, MINUTE);
      this.stopKeepingScratch = keepScratch(paths, everyMs, runtime.fail);
    }
  }

  get name(): string {
    return this.config.name;
  }

  readonly onSchema = (topic: string, { schema, ...news }: SchemaNews): void => {
    if (news.table === undefined) this.schemas.set(topic, schema);
    else this.schemas.get(topic)?.tables?.set(news.table, schema);
    this.reporter.schema(topic, news);
  };

  /** For a connection that is made while the pipeline opens, in case the opening fails. */
  onRelease(close: () => unknown): void {
    if (this.isReleased) closeQuietly(close);
    else this.closers.push(close);
  }

  /** The predecessor's place in the group, or else a new one. */
  async holdMembership(
    connect: () => Promise<Membership>,
    groupOffset: Membership['groupOffset'],
  ): Promise<Membership> {
    const shared = (this.membership ??= new SharedMembership(await connect(), this));
    this.onRelease(() => shared.leaveAs(this));
    return shared.viewFor(this, groupOffset);
  }

  /** The pipeline has opened, and will close its connections itself. */
  opened(): void {
    this.closers = [];
  }

  release(): void {
    this.isReleased = true;
    this.closers.splice(0).forEach(closeQuietly);
    this.stopKeepingScratch?.();
    this.workers.leave();
    this.runtime.budget.withdraw(this.share);
  }
}

/** A context for as long as the process lasts. Checks all that can be checked offline. */
export async function openContext(
  runtime: Runtime,
  config: PipelineConfig,
): Promise<PipelineContext> {
  const compiled = await compilePipeline(config, runtime.scratchDir);
  const context = new PipelineContext(runtime, compiled, runtime.pool.threads);
  await context.workers.load();
  return context;
}

/** The failure that led here is the one to report. */
function closeQuietly(close: () => unknown): void {
  Promise.resolve()
    .then(close)
    .catch(() => {});
}
