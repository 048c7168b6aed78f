// What `GET /status` returns. Times are ISO text, and what is not known is left out.
import type { Failure } from '../../base/errors.js';
import type { TopicPartition } from '../../base/partition.js';

export type Trouble = Pick<Failure, 'code' | 'message'>;

export type Phase = 'starting' | 'running' | 'reloading' | 'stopping';

export interface DaemonStatus {
  /** `host/pid`, which its log entries carry too. */
  name: string;
  pid: number;
  phase: Phase;
  startedAt: string;
  isDryRun?: boolean;
  lastReload?: Reload;
  workers: number;
  memory: { usedBytes: number; limitBytes: number };
  /** From 0 to 1, over the last few seconds. */
  busy: Record<Stage, number>;
  pipelines: PipelineStatus[];
}

export interface Reload {
  at: string;
  ok: boolean;
  /** If it failed. */
  code?: Failure['code'];
  reason?: string;
  /** If it did not: pipelines, by what became of them, and settings that are not in force. */
  changes?: Record<'added' | 'changed' | 'removed' | 'untouched', string[]>;
  needsRestart?: string[];
}

export const STAGES = ['ingest', 'workers', 'sink'] as const;
export type Stage = (typeof STAGES)[number];

/** `neighbour` is another pipeline of the same daemon. */
export const BOTTLENECKS = ['source', 'transform', 'sink', 'scratch', 'neighbour'] as const;
export type Bottleneck = (typeof BOTTLENECKS)[number];

export interface Diagnosis {
  /** Only the `status` command says `unattended`, since that depends on which daemons answer it. */
  health:
    | 'joining'
    | 'standby'
    | 'idle'
    | 'keeping-up'
    | 'short-of-scratch'
    | 'unattended'
    | 'catching-up'
    | 'behind'
    | 'stopped';
  /** Only while records wait longer than a checkpoint explains. */
  bottleneck?: Bottleneck;
  cause?: string;
  advice?: string;
  /** How long records have waited with no commit at all, once that is over a checkpoint. */
  commitAgeSeconds?: number;
}

/** What a pipeline's reporter has kept. */
export interface Reported {
  /** The latest failure that will be tried again, if it is recent. */
  trouble?: Trouble;
  /** A sentence for each field that a step names and no record has had since the start. */
  unseenFields?: string[];
  /** Committed since the pipeline was opened. */
  deadLetters?: number;
  /** Where they go, in words. */
  deadLetterPlace?: string;
  /** For each code, a recent record that failed with it. The newest is first. */
  deadLetterExamples?: DeadLetterExample[];
  /** By topic, the newest version of the sink's schema that this daemon has read or made. */
  schemaVersions?: Record<string, number>;
}

/** The figures cover this daemon's partitions only. */
export interface PipelineStatus extends Diagnosis, Reported {
  name: string;
  lagRecords: number;
  lagSeconds: number;
  recordsPerSecond: number;
  /** Those that this daemon has written to. */
  tables?: TableStatus[];
  partitions: PartitionStatus[];
}

export interface DeadLetterExample extends TopicPartition {
  offset: number;
  code: string;
  /** Without any value that the pipeline hides. */
  reason: string;
  at: string;
}

export interface TableStatus {
  /** '' for the table at the sink's URL. */
  name: string;
  /** Of its current snapshot, as this daemon last saw it. */
  snapshotAt?: string;
  /** How long a commit has waited for the table; 0 if none does. */
  waitingSeconds: number;
  /** Data files. */
  files?: number;
  /** Those that wait to be merged. Known only where Penstock does the upkeep. */
  smallFiles?: number;
  /** Commits that a rival's came before, since the table was opened. */
  conflicts: number;
  /**
   * Set for a keyed table. Since it was opened: the changes that were older than its rows, and
   * those that left out values which it did not have.
   */
  keyed?: { late: number; orphans: number };
}

export type OwnState = 'claiming' | 'running' | 'stopped';

export interface PartitionStatus extends TopicPartition {
  /** `elsewhere`: the group has not given it to the daemon that answers. */
  state: OwnState | 'elsewhere';
  owner?: string;
  lane?: string;
  /** Everything before this offset is stored. */
  committed?: number;
  end?: number;
  lagRecords?: number;
  lagSeconds?: number;
  /** Stored offsets that the source still has. Retention deletes these before any others. */
  headroomRecords?: number;
  lastCommitAt?: string;
  /** Elsewhere: how long its records have waited with no commit, once a commit is late. */
  commitAgeSeconds?: number;
  stop?: Trouble;
}
