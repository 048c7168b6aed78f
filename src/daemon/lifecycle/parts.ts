import type { TopicPartition } from '../../base/partition.js';
import type { ReaderTools } from '../../ingest/partition-reader.js';
import type { Source } from '../../ingest/source.js';
import type { Membership } from '../../kafka/membership.js';
import type { Sink } from '../../sink/sink.js';
import type { Reporter } from '../telemetry/reporter.js';

/** Which of a partition's offsets a run covers. */
export interface OffsetBounds {
  /** For a partition with no log and no group offset; undefined if it must stop instead. */
  start(partition: TopicPartition): Promise<number | undefined>;
  /** Infinity, unless the run ends by itself. */
  until(partition: TopicPartition): number;
}

/** What a pipeline runs with, all connected. It closes them. */
export interface PipelineParts {
  source: Source;
  /** Those that exist at start. */
  partitions: TopicPartition[];
  /** The run does not end by itself, and takes on partitions that appear. */
  isEndless: boolean;
  membership: Membership;
  reading: ReaderTools;
  bounds: OffsetBounds;
  sink: Sink;
  reporter: Reporter;
  checkpointMs: number;
  /** Nothing chooses between rival daemons, so one that is fenced stands by. */
  takesTurns: boolean;
  /** The sink's first commit of a column fixes its type. */
  infersTypes: boolean;
  /** All rows go to one table, so none can be stored if that cannot be made. */
  hasOneTable: boolean;
}
