import type { Kafka, Loaded } from '../../support/kafka.js';
import type { Verdict } from '../../support/line-checker.js';
import type { BucketView } from '../auditor.js';
import type { Fault, Track } from '../faults.js';
import type { Server } from './server-faults.js';

export const FORMATS = ['lines', 'parquet', 'iceberg'] as const;

/** What is there before the sink is set up. */
export interface Site {
  kafka: Kafka;
  /** Of the source topic. */
  partitions: number;
  seed: number;
  directory: string;
  /** Of a bucket's files. The default is `lines`. */
  format?: (typeof FORMATS)[number] | undefined;
  /** Of the load. */
  perSecond?: number;
}

export interface Bucket {
  server: Server;
  view: BucketView;
  settings: object;
  env: Record<string, string>;
  stop(): Promise<void>;
}

export interface Findings extends Verdict {
  /** For a person. */
  summary: string;
}

/** A sink under test: how daemons reach it, how it is harmed, and how it is read. */
export interface Target {
  /** The pipeline's `sink`, and whatever else it needs. */
  pipeline: object;
  env?: Record<string, string>;
  flags?: string[];
  /** They catch a daemon in the middle of this sink's commit. */
  daemonFaults: Record<string, Fault>;
  /** Faults of the sink itself. */
  tracks: Track[];
  /** Call once the daemons have stopped. */
  audit(loaded: Loaded): Promise<Findings>;
  stop(): Promise<unknown>;
}
