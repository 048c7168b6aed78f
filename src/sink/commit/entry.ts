import { z } from 'zod';
import { PenstockError } from '../../base/errors.js';
import type { TopicPartition } from '../../base/partition.js';
import type { ObjectInfo } from '../../stores/store.js';
import { extensible, openRecord, parseRecord } from './open-record.js';

export const LOG_VERSION = 1;
export const LOG_ROOT = '_penstock/log/';

const whole = z.int().nonnegative();

export type RollReason =
  'checkpoint' | 'size' | 'memory' | 'file-count' | 'scratch' | 'schema' | 'close';

const count = whole.optional();
const bound = z.string().optional();

/** What a manifest needs to know of a table's file. */
const inTableSchema = openRecord({
  name: z.string(),
  uuid: z.string(),
  specId: whole,
  partition: z.array(z.string().nullable()),
  /** How many of the table's columns had been widened when the file was written. */
  widenings: whole,
  columns: z.array(
    z.object({
      id: whole,
      size: count,
      values: count,
      nulls: count,
      nans: count,
      lower: bound,
      upper: bound,
    }),
  ),
  splits: z.array(whole).optional(),
  /** Set in a keyed table: the ids of the key's columns, and what the rows do. */
  role: openRecord({
    key: z.array(whole),
    removes: z.enum(['keys', 'all']).optional(),
    has: z.array(z.string()).optional(),
    isMove: z.boolean().optional(),
  }).optional(),
});

const fileSchema = openRecord({
  /** For a table's file, its whole URI. */
  key: z.string(),
  kind: z.enum(['data', 'dead-letter']),
  uploadId: z.string(),
  etags: z.array(z.string()),
  size: whole,
  /** CRC-64/XZ, in decimal. */
  crc64: z.string().regex(/^\d+$/),
  firstOffset: whole,
  lastOffset: whole,
  records: whole,
  /** Tells apart the files of one folder that differ in header; '' if there is only one kind. */
  variant: z.string(),
  /** Processing time of the first record, so that a repair finds the same folder. */
  openedAt: z.number(),
  /** Only ever shown, so a newer reason does no harm. */
  rolled: z.string() as z.ZodType<RollReason>,
  table: inTableSchema.optional(),
});

export const entrySchema = openRecord({
  version: z.literal(LOG_VERSION),
  ...extensible,
  /** `claim`, `seek` and `repair` start a new claim; `data` and `idle` go on with one. */
  kind: z.enum(['claim', 'seek', 'repair', 'data', 'idle']),
  seq: whole,
  logId: z.string(),
  group: z.string(),
  claim: whole,
  /** The daemon that holds the claim, for `status`. Absent after a seek or a repair. */
  owner: z.string().optional(),
  nonce: z.string(),
  /** The nonce of entry `seq - 1`. An entry that no later one points at was never in force. */
  previous: z.string().optional(),
  at: z.number(),
  /** Hash of the settings and transform code. */
  config: z.string(),
  from: whole,
  to: whole,
  counts: openRecord({
    read: whole,
    written: whole,
    dropped: whole,
    tombstones: whole,
    deadLetters: whole,
  }),
  last: openRecord({ offset: whole, hash: z.string() }).optional(),
  /** After a seek backwards: how far ahead of `to` the group's offset may still be. */
  ceiling: whole.optional(),
  /** The greatest event time written, but never later than the clock was. */
  watermark: z.number().optional(),
  /** When the partition last gave output, and when it last had no lag. */
  outputAt: z.number(),
  caughtUpAt: z.number().optional(),
  /** Time folders that hold files and await their `_SUCCESS`, each with the end of its span. */
  unmarked: z.array(z.tuple([z.string(), z.number()])),
  files: z.array(fileSchema),
  /** Keys of the previous entry's lost files, which this `repair` replaces or `seek` gives up. */
  lost: z.array(z.string()).optional(),
  /** The tables that the log has written since its last seek, each with the start of its UUID. */
  tables: z.array(z.tuple([z.string(), z.string()])).optional(),
  /** The entry of that seek. */
  sought: count,
  /** For a `seek` that found tables to lack rows: by UUID, the offset after the last that each had. */
  held: z.array(z.tuple([z.string(), whole])).optional(),
  /** For a `repair` or a `seek`: the entry that first listed its files' records. A table takes only one of the two. */
  repairs: count,
});

export type Entry = z.output<typeof entrySchema>;
export type FileRecord = z.output<typeof fileSchema>;

export function urlOf(
  { key, table }: Pick<FileRecord, 'key' | 'table'>,
  store: { url: string },
): string {
  return table ? key : `${store.url}/${key}`;
}

/** How an object differs from the file that an entry records, in words, if it does. */
export function differenceFrom(file: FileRecord, found: ObjectInfo): string | undefined {
  const { size, crc64, isMarked } = found;
  if (size !== file.size) return `has ${size} ${size === 1 ? 'byte' : 'bytes'}, not ${file.size}`;
  if (crc64 === undefined) return isMarked ? undefined : 'was written by another program';
  return crc64 === BigInt(file.crc64) ? undefined : `has the CRC-64 ${crc64}, not ${file.crc64}`;
}

const SEQ_DIGITS = 12;
const LAST_SEQ = 10 ** SEQ_DIGITS - 1;

export function logFolder({ topic, partition }: TopicPartition): string {
  return `${LOG_ROOT}${topic}/${partition}/`;
}

/** Counts down, since stores list in ascending order only and the newest entry must come first. */
export function entryKey(partition: TopicPartition, seq: number): string {
  return `${logFolder(partition)}${String(LAST_SEQ - seq).padStart(SEQ_DIGITS, '0')}.json`;
}

export function seqOfKey(key: string): number | undefined {
  const digits = /\/(\d{12})\.json$/.exec(key)?.[1];
  return digits === undefined ? undefined : LAST_SEQ - Number(digits);
}

export function encodeEntry(entry: Entry): Buffer {
  return Buffer.from(`${JSON.stringify(entry)}\n`);
}

const versioned = z.object({ version: z.number() });

export function decodeEntry(bytes: Buffer, url: string): Entry {
  return parseRecord(bytes, entrySchema, url, (why, json) => {
    const { version = LOG_VERSION } = versioned.safeParse(json).data ?? {};
    const newer = `${url} has log format ${version} and this Penstock reads ${LOG_VERSION}; upgrade it`;
    return version === LOG_VERSION
      ? new PenstockError('log.damaged', `${url} is not a log entry: ${why}`)
      : new PenstockError('log.unknown-version', newer);
  });
}
