import { groupBy } from '../../base/collections.js';
import { nameOf, type TopicPartition } from '../../base/partition.js';
import { retryAtStart } from '../../base/retry.js';
import { isTemplate } from '../../formats/iceberg/names.js';
import { infersTypes, writingOf } from '../../formats/settings.js';
import type { Source } from '../../ingest/source.js';
import { alone } from '../../kafka/membership.js';
import type { Position, Sink } from '../../sink/sink.js';
import type { PipelineContext } from './context.js';
import type { OffsetBounds } from './parts.js';
import { Pipeline } from './pipeline.js';
import type { PipelineConfig } from '../settings.js';
import { openSink, type StoreTarget } from './open-sink.js';
import { connectReader, openSourceOf } from './open-source.js';

export interface RunMode {
  /** Stop at the end offsets seen at start. */
  drain: boolean;
  /** Print the output; join, claim and commit nothing. */
  dryRun: boolean;
}

/** The same pipeline with output that a person can read. Only gzip is applied before the sink. */
export function readable(config: PipelineConfig): PipelineConfig {
  if (config.sink.compression !== 'gzip' || writingOf(config.sink).grouping) return config;
  return { ...config, sink: { ...config.sink, compression: 'none' } };
}

/** Connects to the source and the sink, and proves both, before anything is claimed or committed. */
export async function openPipeline(
  context: PipelineContext,
  { drain, dryRun }: RunMode,
  /** In place of the config's own. */
  replay?: { source: Source; target: StoreTarget },
): Promise<Pipeline> {
  const { config, reporter } = context;
  const mode = drain ? 'drain' : 'follow';
  const opening = Promise.resolve(replay?.source ?? openSourceOf(config, mode, reporter));
  context.onRelease(async () => (await opening).close());
  const list = async (): Promise<TopicPartition[]> => (await opening).partitions();
  const ownOffsets = alone();

  async function positionOf(partition: TopicPartition): Promise<Position> {
    const source = await opening;
    const asked = (source.group?.offset ?? ownOffsets.groupOffset)(partition);
    const [groupOffset, { end }] = await Promise.all([asked, source.extent(partition)]);
    return { ...partition, groupOffset, end };
  }
  const positions = async (only?: TopicPartition): Promise<Position[]> =>
    replay ? [] : Promise.all((only ? [only] : await list()).map(positionOf));

  const sinkOpening = openSink(
    context,
    { sourcePartitions: list, positions, dryRun },
    replay?.target,
  );
  context.onRelease(async () => (await sinkOpening).close(false));
  const [source, partitions, sink] = await Promise.all([opening, list(), sinkOpening]);
  const { group } = source;
  const isEndless = !drain && !source.hasEnd;
  const [reading, bounds, membership = ownOffsets] = await Promise.all([
    connectReader(context, source),
    boundsOf(source, partitions, sink, isEndless),
    group && (dryRun ? alone(group.offset) : context.holdMembership(group.join, group.offset)),
  ]);
  return new Pipeline({
    source,
    partitions,
    isEndless,
    membership,
    reading,
    bounds,
    sink,
    reporter,
    checkpointMs: config.checkpoint,
    takesTurns: !group && !replay,
    infersTypes: !dryRun && infersTypes(config.sink),
    hasOneTable: !!writingOf(config.sink).tables && !isTemplate(context.plan.output.path),
  });
}

/** `partitions` are those that exist at start, in order. */
async function boundsOf(
  { start = 'earliest', extent, offsetAtTime }: Source,
  partitions: TopicPartition[],
  sink: Sink,
  isEndless: boolean,
): Promise<OffsetBounds> {
  const ends = new Map<string, number>();
  const endOf = (partition: TopicPartition): number => ends.get(nameOf(partition)) ?? 0;
  await Promise.all(
    (!isEndless || start === 'latest' ? partitions : []).map(async (one) =>
      ends.set(nameOf(one), (await retryAtStart(() => extent(one))).end),
    ),
  );

  const latest = new Map<string, number[]>();
  for (const [topic, own] of start === 'latest' ? groupBy(partitions, (one) => one.topic) : []) {
    latest.set(topic, await sink.pinStart(topic, own.map(endOf)));
  }

  return {
    async start(partition) {
      if (start === 'committed') return undefined;
      if (typeof start === 'number') return offsetAtTime?.(partition, start);
      return latest.get(partition.topic)?.[partition.partition] ?? (await extent(partition)).first;
    },
    until: (partition) => (isEndless ? Infinity : endOf(partition)),
  };
}
