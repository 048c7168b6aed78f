import type { z } from 'zod';
import type { Failure, PenstockError } from '../base/errors.js';
import type { TopicPartition } from '../base/partition.js';
import type { Decoding } from '../formats/format.js';
import type { ReaderOptions, Reading } from '../kafka/batches/chunk.js';
import type { Membership } from '../kafka/membership.js';
import type { KafkaSettings } from '../kafka/settings.js';
import type { TopicChoice } from '../kafka/topic-choice.js';
import type { RecordSettings } from '../worker/settings.js';

export type { ReaderOptions, Reading };

/** A kind of source, as its folder's settings.ts gives it. */
export interface SourceType<Settings extends z.ZodType = z.ZodType> {
  settings: Settings;
  /** The default decoder, if not `raw`. */
  decode?: RecordSettings['decode'];
  /** What `status` advises when it is slow, if it has no brokers. Its lane is named as its key is. */
  advice?: string;
  /** Of a job's topics. Kafka would delete a record that keeps an old timestamp, read or not. */
  topicConfigs?: Record<string, number>;
  describe(settings: z.output<Settings>): SourceDescription;
}

export const sourceType = <S extends z.ZodType>(type: SourceType<S>): SourceType<S> => type;

/** What a source's settings alone tell. */
export interface SourceDescription {
  /** For messages. */
  name: string;
  topics: TopicChoice;
  /** Where its records are, which is where its pipeline may not write. */
  reads?: { cluster?: KafkaSettings; path?: string; url?: string };
  groupId?: string;
  /** Of a partition with no position. By default, `earliest`. */
  start?: KafkaSettings['start'];
  /** Its records are lines, with no timestamps. */
  offsetsAreBytes?: boolean;
  /** Its records were once in Kafka, and a Kafka sink puts them back as they were. */
  restores?: boolean;
  /** An offset that is read again gives another record. */
  isRandom?: boolean;
  whyNoReplay?: string;
  /** Throws if the settings do not fit together. */
  check?(): void;
}

/** How text is cut into records, which depends on the decoder that will read them. */
export type Splitting = Pick<Decoding, 'isRaw' | 'delimiter' | 'charset'>;

export interface OpenOptions extends Splitting {
  /** `drain` stops at what is there now. For a `command`, questions are repeated briefly. */
  mode: 'follow' | 'drain' | 'command';
  /** The folder that relative paths start from. */
  baseDir: string;
  warn: (failure: Failure) => void;
  /** For what a client library has to say. */
  log: (message: string) => void;
}

/** An open source: partitions with rising offsets. */
export interface Source extends SourceDescription {
  /** It runs out of records, even if it is followed. */
  hasEnd: boolean;
  /** What lies before the end of its extent is waiting to be read. */
  hasLag: boolean;
  /** Those that the settings name. Unless it is allowed, one that is missing is an error. */
  partitions: (options?: { allowMissing?: boolean }) => Promise<TopicPartition[]>;
  extent: (partition: TopicPartition) => Promise<Extent>;
  /** The first record at or after `time`, else the end. */
  offsetAtTime?: (partition: TopicPartition, time: number) => Promise<number>;
  group?: ConsumerGroup;
  /** For a source that may open without the right to read. */
  proveReadable?: (partitions: TopicPartition[]) => Promise<void>;
  reader: (options: ReaderOptions) => Promise<SourceReader>;
  close: () => Promise<void> | void;
}

/** The offsets `[first, end)`. The end is Infinity if it is known only once it is reached. */
export interface Extent {
  first: number;
  end: number;
}

export interface PartitionOffset extends TopicPartition {
  offset: number;
}

export interface ConsumerGroup {
  offset: Membership['groupOffset'];
  /** False if the group has members, and so refuses. */
  setOffsets: (offsets: PartitionOffset[]) => boolean;
  join: () => Promise<Membership>;
}

/** Fetches the partitions that are being read, as chunks of Kafka batches. */
export interface SourceReader {
  start(reading: Reading): void;
  /** How the partition is being fetched, for metrics. */
  laneOf(reading: Reading): string;
  /** A worker found a chunk damaged. False if there is no other way to fetch it. */
  refetch(reading: Reading, damage: PenstockError): boolean;
  stop(reading: Reading): void;
  close(): Promise<void>;
}
