import { type ErrorCode, hasCode, messageOf, PenstockError, toFailure } from '../../base/errors.js';
import { lookUp } from '../../base/collections.js';
import { nameOf, type TopicPartition, topicsOf } from '../../base/partition.js';
import { openPipeline } from '../../daemon/lifecycle/open-pipeline.js';
import { infersTypes, writingOf } from '../../formats/settings.js';
import { type Access, mapAhead, openAccess } from '../../sink/commit/access.js';
import type { Entry } from '../../sink/commit/entry.js';
import { PartitionLog } from '../../sink/commit/partition-log.js';
import { newestSchema, offerSchema } from '../../sink/schema/versions.js';
import { runDaemon } from '../../daemon/daemon.js';
import type { PipelineContext } from '../../daemon/lifecycle/context.js';
import type { StoreTarget } from '../../daemon/lifecycle/open-sink.js';
import type { Pipeline } from '../../daemon/lifecycle/pipeline.js';
import { storeOf } from '../../daemon/settings.js';
import type { SinkSettings } from '../../sink/targets/files/settings.js';
import { isVisibleWithin, parseLocation } from '../../stores/location.js';
import type { StoreSettings } from '../../stores/settings.js';
import { createLogger } from '../../base/log.js';
import { type Metrics, totalsBy } from '../../daemon/telemetry/metrics.js';
import { type Bound, checkOffsetsHaveOnePartition, formatBound, parseBound } from '../bound.js';
import {
  tableOfTopic,
  requireStore,
  selectPartitions,
  selectPipeline,
  type JobFlags,
} from '../selection.js';
import { parseConfigHash } from '../config-hash.js';
import { refuse } from '../usage.js';
import { counted, offsetSpan, print } from '../../base/terminal.js';
import { storeFromFlags } from '../store-flags.js';
import { hasPlaceholder, URL_TAKES_NO_TEMPLATE } from '../../base/fixed-text.js';
import type { Extent, Source } from '../../ingest/source.js';
import { openSourceOf } from '../../daemon/lifecycle/open-source.js';
import { shutdownSignal } from '../signals.js';
import { openDeadLetters } from './dead-letters.js';
import { checkReplayable, refuseUnknownConfig, type ReplayRange, spanOf } from './range.js';

const PARTITIONS_AT_ONCE = 16;
/** Ends the daemon before it opens a sink; no failure. */
const NOTHING_LEFT = 'log.nothing-left';
/** The stops that a replay can meet, and that name `seek` or `repair` as their cure. */
const CURED_IN_LOG: readonly ErrorCode[] = [
  'batch.old-format',
  'batch.too-large',
  'format.line-too-long',
  'kafka.out-of-range',
  'kafka.record-differs',
  'kafka.unreadable',
  'log.files-lost',
  'log.other-group',
  'system.file-changed',
];

export interface ReplayOptions extends JobFlags {
  from?: string;
  to?: string;
  config?: string;
  into?: string;
  replace?: boolean;
  deadLetters?: boolean;
  logLevel: string;
}

/** Runs a range through a pipeline into another sink, whose own log makes it exactly once. */
export async function runReplay(path: string | undefined, options: ReplayOptions): Promise<void> {
  const shutdown = shutdownSignal();
  const range = { ...options, ...rangeOf(options) };
  if (options.into === undefined) {
    if (!options.replace && !options.deadLetters) refuse('give --into, or for tables --replace');
    const { replayLive } = await import('./live.js');
    return replayLive(path, range, shutdown);
  }
  if (hasPlaceholder(options.into)) refuse(`--into: ${URL_TAKES_NO_TEMPLATE}`);
  const into = storeFromFlags(
    options.into,
    /^\s*(?:oss|s3):/i.test(options.into) ? options : {},
    '--into',
  );
  // Beside a config file, the OSS flags can only be meant for --into.
  const noOss = { ossRegion: undefined, ossEndpoint: undefined, ossAddressing: undefined };
  const { config, pipeline: live } = await selectPipeline(path, { ...options, ...(path && noOss) });
  const log = createLogger(options.logLevel);
  for (const store of config.pipelines.map(storeOf)) {
    if (!store || !isVisibleWithin(into.url, store.url)) continue;
    refuse(
      `--into: readers of the live sink, ${store.url}, would see records twice; choose a prefix outside it`,
    );
  }
  const target = targetOf(requireStore(live), into, range);
  // That most dead letters fail again is no sign of a bad deploy.
  const errors = range.deadLetters ? { ...live.errors, maxRatio: 1 } : live.errors;

  /** Set once the replay has opened. */
  let metrics: Metrics | undefined;
  const open = async (context: PipelineContext): Promise<Pipeline> => {
    const pipeline = await openReplay(context, target, range);
    metrics = context.runtime.metrics;
    return pipeline;
  };
  try {
    await runDaemon(
      { ...config, pipelines: [{ ...live, errors }] },
      { log, open, http: false, shutdown },
    );
  } catch (error) {
    if (hasCode(error, NOTHING_LEFT)) return print(messageOf(error));
    throw metrics ? withOwnCure(error, range) : error;
  }
  if (shutdown.aborted || !metrics) {
    throw new PenstockError('system.unfinished', 'interrupted; the same command goes on from here');
  }
  const { written = 0, dead_letter = 0 } = await totalsBy('outcome', metrics.committed);
  await print(
    `The replay into ${target.settings.url} is complete. This run wrote ` +
      `${counted(written, 'record')} and ${counted(dead_letter, 'dead letter')}.`,
  );
  if (!writingOf(target.settings).tables) return;
  const name = tableOfTopic(live, range.topic);
  const place = [target.settings.url.replace(/\/+$/, ''), name ?? '<name>']
    .filter(Boolean)
    .join('/');
  await print(`Its rows go to a table of their own at ${place}, and never to the live one.`);
}

/** All of a topic is too much to replay by accident, so only a narrowed range has default ends. */
function rangeOf(options: ReplayOptions): ReplayRange {
  const config = parseConfigHash(options.config);
  if (!config && !options.deadLetters && (options.from === undefined || options.to === undefined)) {
    refuse('give --from and --to, or --config <hash>, or --dead-letters');
  }
  const from = parseBound('--from', options.from ?? 'earliest');
  const to = parseBound('--to', options.to ?? 'latest');
  checkOrder(from, to);
  return { from, to, config, needsAll: options.from === undefined };
}

/** `seek` and `repair` would act on the live sink, not on the replay's. */
function withOwnCure(error: unknown, { deadLetters }: ReplayRange): unknown {
  const failure = toFailure(error);
  // A dead letter whose record is gone names its own cure.
  const hasOwn = deadLetters && failure.code === 'kafka.out-of-range';
  if (hasOwn || !CURED_IN_LOG.includes(failure.code)) return error;
  const message = `${failure.message}. That cure is for the live sink only: replay into a new prefix`;
  return PenstockError.from({ ...failure, message });
}

/**
 * What `into` leaves out is as in the live sink, if that is the same kind of store. The group names
 * the range, so that one prefix never holds parts of two. Kafka never hears it.
 */
function targetOf(live: SinkSettings, into: StoreSettings, range: ReplayRange): StoreTarget {
  const { from, to, deadLetters, config } = range;
  const { region, endpoint, addressing, encryption, encryptionKeyId, storageClass, ...output } =
    live;
  const store = { region, endpoint, addressing, encryption, encryptionKeyId, storageClass };
  const inherits = parseLocation(into.url).scheme === parseLocation(live.url).scheme;
  const place =
    (into.region ?? into.endpoint)
      ? { region: into.region, endpoint: into.endpoint, addressing: into.addressing }
      : into.addressing && { addressing: into.addressing };
  const success = { ...output.success, enabled: false };
  // The catalog's tables are the live ones, which have these records already.
  if (output.table) output.table = { ...output.table, catalog: undefined };
  const what = (deadLetters ? 'dead letters' : 'records') + (config ? ` of config ${config}` : '');
  const group = `replay of ${what} from ${formatBound(from)} to ${formatBound(to)}`;
  return {
    group,
    settings: { ...output, ...(inherits && store), ...place, url: into.url, success },
  };
}

async function openReplay(
  context: PipelineContext,
  target: StoreTarget,
  range: ReplayRange,
): Promise<Pipeline> {
  const { config } = context;
  checkReplayable(config, range);
  const source = await (range.deadLetters ? openDeadLetters(context, range) : openSourceOf(config));
  const partitions = await selectPartitions(source, range);
  checkOffsetsHaveOnePartition([range.from, range.to], partitions);
  const spans = await findWork(context, source, partitions, range, target);
  if (spans.size === 0) {
    const message = `Nothing of that range is left for ${target.settings.url}.`;
    throw new PenstockError(NOTHING_LEFT, message);
  }
  if (range.deadLetters && infersTypes(target.settings)) {
    await shareSchemas(requireStore(config), target.settings, partitions);
  }
  const left: Source = {
    ...source,
    // Nothing shows a replay's lag, and the live pipeline's group and start are not its own.
    hasLag: false,
    group: undefined,
    start: undefined,
    partitions: () => Promise.resolve(partitions.filter((one) => spans.has(nameOf(one)))),
    extent: (partition) => Promise.resolve(lookUp(spans, nameOf(partition))),
  };
  return openPipeline(context, { drain: true, dryRun: false }, { source: left, target });
}

/** Mended dead letters are read along with the live sink's files, so they get its types and ids. */
async function shareSchemas(
  live: StoreSettings,
  into: StoreSettings,
  partitions: TopicPartition[],
): Promise<void> {
  using from = await openAccess(live);
  using to = await openAccess(into);
  await to.retry(() => to.store.prepare());
  for (const topic of topicsOf(partitions)) {
    const schema = await newestSchema(from, topic);
    if (schema) await offerSchema(to, topic, undefined, schema);
  }
}

/** What is left to do, by partition name. */
async function findWork(
  { config, plan }: PipelineContext,
  source: Source,
  partitions: TopicPartition[],
  range: ReplayRange,
  target: StoreTarget,
): Promise<Map<string, Extent>> {
  using access = await openAccess(target.settings);
  let live: Promise<Access> | undefined;
  const openLiveSink = (): Promise<Access> => (live ??= openAccess(requireStore(config)));
  const found = mapAhead(partitions, PARTITIONS_AT_ONCE, async (partition) => {
    const head = await new PartitionLog(partition, access).newest();
    if (head) checkResumable(head, partition, target, plan.hash);
    const span = await spanOf(source, partition, range, head?.to, openLiveSink);
    return { name: nameOf(partition), head, span };
  });
  const spans = new Map<string, Extent>();
  let isBegun = false;
  // A newest entry with files may still have to be published.
  for await (const { name, head, span } of found) {
    if (span.first < span.end || head?.files.length) spans.set(name, span);
    isBegun ||= head !== undefined;
  }
  if (spans.size === 0 && !isBegun) refuseUnknownConfig(range);
  for (const [name, { first, end }] of spans) {
    if (first < end) await print(`Replaying ${offsetSpan(first, end)} of ${name}.`);
  }
  return spans;
}

function checkResumable(
  head: Entry,
  partition: TopicPartition,
  { settings, group }: StoreTarget,
  hash: string,
): void {
  const holds = `${settings.url} already holds ${nameOf(partition)}`;
  if (head.group !== group) refuse(`--into: ${holds} from "${head.group}"; choose a new prefix`);
  if (head.config !== hash) {
    refuse(`--into: ${holds} from config ${head.config}, and this is ${hash}; choose a new prefix`);
  }
}

function checkOrder(from: Bound, to: Bound): void {
  const isEmpty =
    from.kind === 'latest' ||
    to.kind === 'earliest' ||
    (from.kind === 'offset' && to.kind === 'offset' && from.offset >= to.offset) ||
    (from.kind === 'time' && to.kind === 'time' && from.time >= to.time);
  if (isEmpty) refuse('--from must come before --to, which is not included');
}
