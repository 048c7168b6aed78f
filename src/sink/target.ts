import type { z } from 'zod';
import type { KafkaSettings } from '../kafka/settings.js';
import type { PlanRequest } from '../worker/plan.js';
import type { CheckpointPolicy } from './checkpointer.js';
import type { ConnectRequest, DirectTarget } from './direct/contract.js';
import type { Sink } from './sink.js';
import type { SinkSettings } from './targets/files/settings.js';
import type { SinkHost, SinkThread } from './thread-client.js';

/** What stands beside a target's own key under `sink`. */
type CommonSettings = Omit<SinkSettings, 'url'>;

/** A line in the list of targets. */
export interface TargetType<Schema extends z.ZodType = z.ZodType> {
  /** Of its key under `sink`. */
  settings: Schema;
  /** It keeps a commit log in a store, and takes the settings of stores and files. */
  usesStore?: true;
  describe(settings: z.output<Schema>, common: CommonSettings): Target;
}

/** All that the rest of Penstock knows of where one pipeline writes. */
export interface Target {
  /** The default of `checkpoint`. */
  checkpointMs: number;
  /** Where its commit log is, which is what `seek`, `repair` and `verify` work on. */
  store?: SinkSettings;
  /** Without a commit log: reaches the positions that it keeps itself. */
  connect?: (request: ConnectRequest) => Promise<DirectTarget>;
  /** Where its dead letters go, in words. `owner` is the pipeline's group, or its name. */
  deadLetterPlace(owner: string, baseDir: string): string;
  /** Says so in words, if its positions end with the process. */
  forgets?: string;
  /** It writes records' headers, whatever the format. */
  keepsHeaders?: boolean;
  /** Settings that may hold secrets. */
  secrets?: (object | undefined)[];
  /** A local file that it appends to, and the setting under `sink` that names it. */
  appendsTo?: { path: string; setting: string[] };
  /** The setting under `sink` by which it would write what a source reads, if any. */
  feeds?(reads: { cluster?: KafkaSettings; url?: string }): string[] | undefined;
  /** Its part of the workers' plan. Refuses a format that it does not take, and connects to nothing. */
  plan(input: { isEvent?: boolean; restores: boolean }): Pick<PlanRequest, 'output' | 'messages'>;
  /** Rejects if it cannot be reached or written. It takes nothing before a claim. */
  open(request: OpenRequest): Promise<Sink>;
}

export interface OpenRequest extends ConnectRequest, CheckpointPolicy, SinkHost {
  retentionMs: number;
  /** Exists, and is this sink's alone. */
  scratchDir: string;
  /** Starts it on first use. */
  thread: () => SinkThread;
}
