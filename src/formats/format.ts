// What a format says of itself. Its `format.ts` is loaded at start by every thread, so its decoder
// and encoder stay behind `open`.
import type { z } from 'zod';
import type { JsonDocument } from '../base/json/document.js';
import type { JsonNode } from '../base/json/view.js';
import type { ChangeReader } from './change.js';
import type { StructType } from './columns/types.js';
import type { Decoder } from './decoder.js';
import type { Encoder, OutputRecord } from './encoder.js';
import type { PipelineFiles } from './pipeline-files.js';
import type { SchemaPrinter } from './printing.js';
import type { RegistrySettings } from './registry/settings.js';
import type { Shape as RowsShape } from './schema/shape.js';
import type { TimeReader } from './time/reader.js';
import type { Unpacker } from './unpacker.js';

export const COMPRESSIONS = ['none', 'gzip', 'zstd', 'snappy'] as const;
export type Compression = (typeof COMPRESSIONS)[number];

/** Where records come from. */
export type Provenance = { kind: 'kafka'; group: string } | { kind: 'file'; path: string };

/** A choice of `decode`. */
export interface InputFormat<Name = string, Shape extends z.ZodRawShape = z.ZodRawShape> {
  name: Name;
  /** Its section of a pipeline, under its own name. */
  settings: Shape;
  needsSection?: boolean;
  /** Another format, whose section it also reads. */
  borrows?: string;
  /** The section says how to reach a service. It may hold secrets, so only `shaping` is hashed. */
  connects?: boolean;
  reading(settings: z.output<z.ZodObject<Shape>>): Decoding;
}

/** How a pipeline reads values. With nothing set, they are JSON and are read where they lie. */
export interface Decoding {
  /** Values stay bytes, with no fields. */
  isRaw?: boolean;
  /** Values are no text, so even untouched ones are written as their decoder's JSON. */
  isBinary?: boolean;
  /** Values are change events, with a key and a collection of their own. */
  isEvent?: boolean;
  /** They are changes to a database's rows, and its reader has `changeOf`. */
  hasChanges?: boolean;
  /** Values are plain, and the reader's edits wrap them. */
  wraps?: boolean;
  /** Set if fields may be quoted, so that a file's rows may span lines. */
  delimiter?: string;
  /** Of a file of such rows, with its dot. */
  extension?: string;
  /** The settings that declare its columns. */
  declared?: object;
  /** The settings that shape output, of a section that `connects`. */
  shaping?: object;
  /** Has the schemas of keys. */
  registry?: RegistrySettings | undefined;
  /** The values' encoding as `TextDecoder` names it, if that is not UTF-8. */
  charset?: string | undefined;
  /** Some of its columns may be times, which `time.pattern` serves. */
  readsTimes?: boolean;
  /** The `format` of a sink that names none, if not the first in the list. */
  format?: string;
  /** Reads the files that its settings name, once. Every worker gets a clone of the result. */
  load?(files: PipelineFiles): Promise<unknown>;
  open?(context: ReadingContext): Promise<Reader>;
}

export interface ReadingContext extends Context {
  json: JsonDocument;
  loaded: unknown;
  /** The sink's declared columns, and whether it takes a change's row and not the whole record. */
  sink: { declared: StructType | undefined; takesRows: boolean };
}

interface Context {
  openTimes: () => Promise<TimeReader>;
  provenance: Provenance | undefined;
}

/** One per pipeline and worker. */
export interface Reader {
  decoder?: Decoder;
  unpacker?: Unpacker;
  /** Applied to each record before the transforms. */
  edits?: ((record: EditableRecord) => void)[];
  /** Changes what a module is given, and what it returns. */
  aroundModule?: (call: ModuleCall) => ModuleCall;
  events?: Events;
  /** Set if records are changes to a database's rows. */
  changeOf?: ChangeReader;
}

export type EditableRecord = OutputRecord & { setRoot(root: JsonNode): void };
export type ModuleCall = (record: { value: unknown }) => unknown;

/** Finds what a change event gives its Kafka message. Undefined if it gives none. */
export interface Events {
  /** MISSING if the record has none. */
  eventOf(record: OutputRecord): JsonNode;
  /** Good until the next call. */
  keyOf(record: OutputRecord, event: JsonNode): Buffer | null | undefined;
  collectionOf(record: OutputRecord, event: JsonNode): string | undefined;
}

/** A choice of `sink.format`. */
export interface OutputFormat<Name = string, Shape extends z.ZodRawShape = z.ZodRawShape> {
  name: Name;
  /** As sentences name it, if that differs. */
  title?: string;
  /** Under `sink`. A section has the format's name. Any default here changes every config hash. */
  settings: Shape;
  /** Which of `settings` the user gave, if the presence of its section does not tell. */
  given?(this: void, settings: z.output<z.ZodObject<Shape>>): string | undefined;
  /** The first is the default. Without it: none, gzip and zstd. */
  compressions?: readonly Compression[];
  /** Set if its files are not text. */
  binaryFiles?: BinaryFiles;
  writing(settings: z.output<z.ZodObject<Shape>>): Writing;
}

/** Reads stored files, whichever pipeline wrote them. */
export interface BinaryFiles {
  /** With its dot. */
  extension: string;
  /** A file's rows as lines of JSON. `name` is for messages. */
  lines(name: string, bytes: AsyncIterable<Buffer>): AsyncIterable<Buffer>;
  /** Gives what finds the shape of a file's rows in its last bytes. */
  openShapeReader(): Promise<(tail: Uint8Array) => RowsShape>;
}

/** How a pipeline writes records. */
export interface Writing extends Pick<Decoding, 'declared' | 'readsTimes'> {
  /** With its dot, or ''. */
  extension: string;
  /** The default for a `url` sink, if not the usual one. */
  checkpointMs?: number;
  /** A row is the value itself, so a Kafka message has the value as it is. */
  isValue?: boolean;
  /** A row is one line of JSON. */
  isJson?: boolean;
  /** A row is the whole Kafka record: its key, its headers and the value's own bytes. */
  keepsRecord?: boolean;
  /** The source's headers show in rows. */
  keepsHeaders?: boolean;
  /** The variant of a row that is written or shown as text is the header line of its file. */
  hasHeader?: boolean;
  /** What `test` and `--dry-run` say of rows that are not yet what the file will hold. */
  previewNote?: string;
  open(context: WritingContext): Promise<Encoder>;
  /** Set if its files have the sink's one schema. They need a `url` sink. */
  grouping?: Grouping;
  /** Set if rows go to tables, whose names take the place of folders. */
  tables?: TableSupport;
  /** Settings that say how to reach a service. They shape no output, and may hold secrets. */
  connection?: object | undefined;
  /** Set if `penstock files --schema` can print that schema. */
  openPrinter?(): Promise<SchemaPrinter>;
}

export interface TableSupport {
  /** The template of a row's table. Refuses settings that do not go with tables. */
  template(severalTopics: boolean, hasChanges: boolean | undefined): string;
  /** A value as a part of that name. Throws `record.bad-table`. */
  nameOf(value: string | undefined, field: string): string;
  /** Returns a whole name, or throws the same. */
  checked(name: string): string;
}

/** Rows wait in blocks until they are enough for a group, which a worker then encodes. */
export interface Grouping {
  declared: StructType | undefined;
  /** A field that is not declared makes a dead letter. */
  isClosed: boolean;
  /** Files are text: every inferred column is a string, and readers may go by position. */
  isText?: boolean;
  /** Of the blocks that make one group. */
  groupBytes: number;
  openBuilder(context: BuildingContext): Promise<GroupBuilder>;
  /** Set if stored files are merged later. */
  openRewriter?(context: BuildingContext): Promise<Rewriter>;
}

export interface BuildingContext extends Pick<Context, 'openTimes'> {
  compression: Compression;
  level: number;
}

export interface WritingContext extends Context, Pick<Reader, 'changeOf'> {
  reading: Decoding;
  /** An untouched value is to be written as its decoder's JSON, not as it came. */
  writesDecoded: boolean;
  /** Each row becomes a Kafka message, and is read by itself. */
  forMessages: boolean;
  /** The fields whose values steps give another type, as the config writes them. */
  retyped: string[];
}

/** Compresses a spooled file. */
export interface SpoolJob {
  /** The file's uncompressed blocks, in order and framed. It is left as it is. */
  spoolPath: string;
  /** Replaced if it exists. */
  outputPath: string;
}

/** Encodes the next group of a file's rows. */
export interface GroupJob {
  /** The file's `StructType`, as JSON. */
  columns: string;
  /** Holds the first of the blocks, if they had to leave memory. */
  spoolPath?: string | undefined;
  buffers: Uint8Array[];
  /** Of all the blocks. */
  size: number;
  isFirst: boolean;
  /** Set for the last job of a file, which also ends it: the notes of those before. */
  earlier?: unknown[] | undefined;
}

/** Merges stored files, which the spool holds one after another. */
export interface RewriteJob extends SpoolJob {
  /** The format's own. */
  plan: unknown;
}

/** Other work on stored files, which names its scratch files itself. */
export interface TaskJob {
  /** The format's own. */
  task: unknown;
}

export type SealJob = SpoolJob | GroupJob | RewriteJob | TaskJob;

/**
 * The next bytes of a file, and what its end will need to know of them. They are valid until the
 * thread's next job, for any pipeline.
 */
export interface EncodedGroup {
  pieces: Uint8Array[];
  note: unknown;
}

/** Throws `schema.changed` if the job's columns do not hold its rows. */
export type GroupBuilder = (job: GroupJob) => EncodedGroup;

/** Its result has only a note. */
export type Rewriter = (job: RewriteJob | TaskJob) => EncodedGroup;

/** These two only let the compiler infer the name and the settings' types. */
export function inputFormat<const Name extends string, Shape extends z.ZodRawShape>(
  format: InputFormat<Name, Shape>,
): InputFormat<Name, Shape> {
  return format;
}

export function outputFormat<const Name extends string, Shape extends z.ZodRawShape>(
  format: OutputFormat<Name, Shape>,
): OutputFormat<Name, Shape> {
  return format;
}
