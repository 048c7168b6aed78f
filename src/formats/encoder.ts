import type { Header } from '../kafka/batches/header.js';
import type { RecordWindow } from '../kafka/batches/window.js';
import type { ByteWriter } from '../base/bytes/byte-writer.js';
import type { JsonDocument } from '../base/json/document.js';
import type { JsonNode } from '../base/json/view.js';
import type { ColumnType, SourceSchema } from './columns/types.js';
import type { Decoder } from './decoder.js';
import type { Shape } from './schema/shape.js';

/** One output of the transforms. The object is reused, so keep nothing of it. */
export interface OutputRecord {
  readonly topic: string;
  readonly partition: number;
  readonly offset: number;
  /** Kafka's, in milliseconds; -1 if the record has none. */
  readonly timestamp: number;
  /** The chunk's processing time, in milliseconds. */
  readonly now: number;
  key(): Buffer | null;
  headers(): readonly Header[];

  /** Set by a decoder whose values have types. */
  readonly schema: SourceSchema | undefined;
  /** The columns that suit the nodes which expressions made. */
  readonly types?: ReadonlyMap<JsonNode, ColumnType> | undefined;
  /** A transform changed the value, so it may no longer fit `schema`. */
  readonly edited: boolean;

  /** `bytes`: as Kafka holds it, or as a module returned it. `root` reads either form. */
  readonly form: 'tombstone' | 'bytes' | 'json';
  /** The value is `bytes` from `start` to `end`, in the `bytes` form only. */
  readonly bytes: Buffer;
  readonly start: number;
  readonly end: number;

  readonly json: JsonDocument;
  /** The value in `json`, scanned at most once. Throws `record.invalid-json`. */
  root(): JsonNode;
  /** The value as it was before any transform. */
  sourceRoot(): JsonNode;
  /** Appends the value as one line of JSON with no terminator. Also throws `record.not-utf8`. */
  writeJson(out: ByteWriter, part?: JsonNode): void;
}

/** Writes one format's rows. One per pipeline and worker. */
export interface Encoder {
  /** If not, tombstones are counted and never reach `encode`. */
  readonly keepsTombstones?: boolean;
  /**
   * Appends one row, terminator included, and returns its variant: rows share a file only if
   * this is equal. Return the same string object while it holds; that compares at no cost.
   * A `record.*` PenstockError makes a dead letter, and whatever was appended is taken back.
   */
  encode(record: OutputRecord, out: ByteWriter, folder: string): string;
  /**
   * Appends at once the rows that `encode` would make of untouched values, none of them null, in
   * the variant ''. If it returns false, what it appended is taken back and `encode` gets each.
   */
  encodeAll?(records: RecordWindow, out: ByteWriter): boolean;
  begin?(chunk: ChunkContext): void;
  /** Ends the chunk. */
  finish?(): Shapes;
  /** Set if it keeps rows itself, and appends nothing for them. */
  readonly held?: HeldRows;
}

/** Of the rows of a chunk that the sink's schema did not cover. */
export interface Shapes {
  shape?: Shape | undefined;
  /** By table, where rows go to tables. */
  tableShapes?: Map<string, Shape>;
  /** Tables that the sink has not told of. The chunk counts for nothing, and comes again. */
  unknownTables?: Map<string, TableWish>;
  /** Of rows that are only shown: whether any had each field that a setting names. */
  fields?: { step: string; field: string; isFound: boolean }[];
}

/** What a chunk's rows show of a table. */
export interface TableWish {
  shape: Shape | undefined;
  /** Fields under a time transform whose values are mostly no times, each with one of those. */
  nonTimes?: Map<string, string> | undefined;
  /** The table is known, and a row has no partition until a column is promoted. */
  isOutgrown?: boolean;
  /** Set if they are changes. Their key is empty if they have none, and unset if all are truncates. */
  changes?: { key: readonly string[] | undefined };
}

export interface ChunkContext {
  topic: string;
  partition: number;
  /** Without it, a format that has a schema uses the declared one, and shows its rows. */
  schema?: ChunkSchema | undefined;
}

/** The sink's schema for a chunk's topic, or for one table. */
export interface ChunkSchema {
  /** A `StructType`, as JSON. */
  columns: string;
  /** The sink has seen more columns, whose types it has not chosen yet. */
  isGrowing?: boolean;
  /** The rows are for a person to read, so each is a line of JSON. */
  isShown?: boolean;
  /** The tables that the topic has had rows for, by name. */
  tables?: Map<string, ChunkSchema>;
  /** No table is added to those. */
  isFull?: boolean;
  /** A table's `PartitionSpec`, as JSON. */
  spec?: string;
  /** Set if a table's rows replace those that have the same values in these columns. */
  key?: string[] | undefined;
  /** There is no such table yet, and nothing has come to make it of. */
  isAbsent?: boolean;
  /** Why a table takes no rows. */
  refusal?: string;
}

/** The rows that an encoder keeps until the end of their chunk. */
export interface HeldRows {
  /** About what they take. */
  readonly byteLength: number;
  /** Takes an untouched value straight from its bytes, for good. If false, `encode` gets it. */
  fill(record: OutputRecord, folder: string, decoder: Decoder | undefined): boolean;
  /** Makes every row that is read straight come with these of its members. Called once, at start. */
  project(names: Iterable<string>): void;
  /**
   * Reads a value before its folder is known, and returns those members as a JSON object. Then
   * `fill` or `rollBack` must follow. Undefined if it cannot.
   */
  preview(record: OutputRecord, decoder: Decoder | undefined): ByteWriter | undefined;
  /** As `fill`, for a window's values, none of them null. Returns how many of the first it took. */
  fillAll(records: RecordWindow, folder: string, decoder: Decoder | undefined): number;
  /** The next rows are a record's several outputs. */
  hold(): void;
  /** The rows since the last call of either are to stay, or to go. */
  accept(): void;
  rollBack(): void;
  /** Joins a folder's rows with the `text` that `encode` appended. Each is good until the next. */
  partsOf(folder: string, text: Buffer): Iterable<Part>;
}

/** The bytes of a block. What else is set tells it from the other parts of its folder. */
export interface Part {
  pieces: Uint8Array[];
  variant?: string;
  records?: number;
  firstOffset?: number;
  lastOffset?: number;
}
