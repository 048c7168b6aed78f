// What the monitor asks of the daemon. All of it is cheap, and only `partitions` and `tables` wait.
import type {
  DaemonStatus,
  OwnState,
  PartitionStatus,
  Reported,
  Stage,
  TableStatus,
} from './status.js';

/** What a pipeline is waiting for at one moment. */
export const WAITS = ['source', 'transform', 'workers', 'seal', 'memory', 'sink'] as const;
export type Wait = (typeof WAITS)[number];

/** Taken several times a second. */
export interface PipelineSample {
  /** Never `workers`, which the monitor tells from `transform` by `busySeconds`. */
  wait: Wait | undefined;
  /** Totals since the pipeline was opened. */
  busySeconds: number;
  recordsRead: number;
  /** Offsets that have not reached the sink, stopped partitions' aside. */
  unreadRecords: number;
  waitingJobs(): number;
}

export interface PipelineState {
  hasJoined: boolean;
  partitions: Record<OwnState, number>;
  /** Partitions, by the lane that fetches them. */
  lanes: Map<string, number>;
  lagRecords: number;
  lagSeconds: number;
  /** Of the partition that has stored the least share of what its source retains. */
  headroom: { records: number; ratio: number };
  /** The longest that a record of a partition that is not stopped has waited to reach the sink. */
  unreadSeconds: number;
  /** The longest that a record has waited in the sink. */
  checkpointAgeSeconds: number;
  /** The longest that a partition with records waiting has gone without a commit. */
  commitAgeSeconds: number;
  /** A file could not be built there and nothing was committed since; or files end early. */
  scratch?: 'failing' | 'short';
  checkpointSeconds: number;
  isCommitLate: boolean;
  /** The source does not say where its partitions end. */
  isSourceSilent: boolean;
  memoryBytes: number;
  reported: Reported;
}

export interface WatchedPipeline {
  sample(): PipelineSample;
  readonly state: PipelineState;
  /** Other daemons' too, as far as they can be learned in a moment. */
  partitions(): Promise<PartitionStatus[]>;
  /** As last known, if the sink is slow to answer. */
  tables(): Promise<TableStatus[]>;
}

/** What a daemon's pipelines share, at one moment. */
export interface RuntimeState extends Pick<DaemonStatus, 'workers' | 'memory'> {
  threads: number;
  /** In all: on the wall, and for which each stage's event loops were not idle. */
  seconds: Record<'wall' | Stage, number>;
}
