import { LRUCache } from 'lru-cache';
import { CHUNK_OUTPUT_BYTES, KEPT_BUFFER_BYTES } from '../../base/record-limits.js';
import type { ByteWriter } from '../../base/bytes/byte-writer.js';
import { LF } from '../../base/json/chars.js';
import { afterRegistryHeader } from '../../base/json/documents.js';
import type { RecordWindow } from '../../kafka/batches/window.js';
import type { Decoder } from '../decoder.js';
import type { ChunkContext, Encoder, HeldRows, OutputRecord } from '../encoder.js';
import type { Grouping } from '../format.js';
import type { Shape } from '../schema/shape.js';
import { NO_SOURCE, Sources } from '../schema/sources.js';
import { Survey } from '../schema/survey.js';
import type { TimeReader } from '../time/reader.js';
import { TextReader } from './from-text.js';
import { TreeReader } from './from-tree.js';
import { Projection } from './projection.js';
import { rowOf, writeRereadable } from './row.js';
import { closeText, columnPieces, openText } from './segments.js';
import { Table } from './table.js';
import { NO_COLUMNS, type SourceSchema, type StructType } from './types.js';

/** Folders of one chunk that get columns. The rows of any more wait as JSON, which is smaller. */
const MAX_TABLES = 64;
const MAX_VECTORS = 8192;
const KEPT_SCHEMAS = 256;
/** About what a vector takes with no values. */
const VECTOR_BYTES = 512;
/** The sink takes up a source's types at once, so rows that wait for them end their chunk early. */
const SOURCE_ROW_BYTES = CHUNK_OUTPUT_BYTES / 500;
/** After a run of records that could not be read straight, up to this many are not tried. */
const MAX_UNTRIED = 16;

/** One folder's rows in the chunk. */
interface Rows {
  /** Undefined once rows go on as JSON, since a block has its columns first. */
  open: Table | undefined;
  table: Table | undefined;
  /** The rows whose record has been accepted. */
  kept: number;
  bytes: number;
}

/**
 * Gathers a chunk's rows as columns of the sink's schema. A row that the schema does not cover yet
 * waits as JSON, and the chunk reports its shape.
 */
export class ColumnGatherer implements Encoder, HeldRows {
  readonly held = this;
  byteLength = 0;
  private readonly tree: TreeReader;
  private readonly text: TextReader;
  private readonly sourceTypes: Sources;
  private readonly schemas = new LRUCache<string, Table[]>({ max: KEPT_SCHEMAS });
  /** The first only tries rows that go on as JSON. */
  private tables: Table[] = [];
  private tablesInUse = 0;
  private readonly folders = new Map<string, Rows>();
  private last: { folder: string; rows: Rows } | undefined;
  private projection: Projection | undefined;
  /** Has a row after those that are kept, whose folder is not known yet. */
  private previewed: Rows | undefined;
  private readonly touched: Rows[] = [];
  private readonly sources = new Set<SourceSchema>();
  private survey: Survey | undefined;
  /** Of a record with several outputs, which may yet be a dead letter and must then leave no mark. */
  private pending: Survey | undefined;
  private isHolding = false;
  private isShown = false;
  private misses = 0;
  private untried = 0;

  constructor(
    private readonly grouping: Grouping,
    times: TimeReader,
    retyped: string[],
  ) {
    this.sourceTypes = new Sources(retyped);
    this.tree = new TreeReader(times, grouping.declared, false);
    this.text = new TextReader(this.tree);
  }

  begin({ schema }: ChunkContext): void {
    const { declared = NO_COLUMNS, isClosed } = this.grouping;
    const text = schema?.columns ?? '';
    const key = schema?.isGrowing ? `${text}+` : text;
    this.reset();
    this.isShown = schema?.isShown ?? !schema;
    this.tables = this.schemas.get(key) ?? [
      new Table(text ? (JSON.parse(text) as StructType) : declared, isClosed, schema?.isGrowing),
    ];
    this.schemas.set(key, this.tables);
  }

  project(names: Iterable<string>): void {
    this.projection = new Projection(names);
  }

  /** Into the last folder's table, which is mostly the right one. */
  preview(
    { bytes, start, end }: OutputRecord,
    decoder: Decoder | undefined,
  ): ByteWriter | undefined {
    const rows = this.last?.rows;
    if (!rows || this.skipsTry() || !this.read(rows, bytes, start, end, decoder)) return undefined;
    this.previewed = rows;
    return this.projection!.out;
  }

  fill({ bytes, start, end }: OutputRecord, folder: string, decoder: Decoder | undefined): boolean {
    const rows = this.rowsOf(folder);
    if (rows !== this.previewed) {
      this.previewed?.table!.cutAt(this.previewed.kept);
      this.previewed = undefined;
      if (this.skipsTry() || !this.read(rows, bytes, start, end, decoder)) return false;
    }
    this.previewed = undefined;
    this.keep(rows, end - start);
    return true;
  }

  fillAll(records: RecordWindow, folder: string, decoder: Decoder | undefined): number {
    const rows = this.rowsOf(folder);
    const { bytes, count } = records;
    let index = 0;
    for (; index < count && this.untried === 0; index++) {
      const start = records.valueStart(index);
      const length = records.valueLength(index);
      if (!this.read(rows, bytes, start, start + length, decoder)) break;
      this.keep(rows, length);
    }
    return index;
  }

  encode(record: OutputRecord, out: ByteWriter, folder: string): string {
    const { tree } = this;
    const { json, schema } = record;
    const root = rowOf(record);
    const rows = this.rowsOf(folder);
    const table = rows.open ?? this.tables[0]!;
    const before = table.rows;
    const sourceOf = this.sourceTypes.of(record);
    if (this.touched.at(-1) !== rows) this.touched.push(rows);
    if (!rows.open && before > 0) table.clear();

    tree.sourceOf = sourceOf;
    tree.isThorough = schema !== undefined && !this.sources.has(schema);
    try {
      const fits = tree.read(table, json, root);
      // An empty value may yet get a column, which must then hold it.
      const isCovered = fits && !(tree.hasEmpties && (table.isGrowing || !rows.open));
      if (fits && schema) this.sources.add(schema);
      if (isCovered) {
        if (rows.open) return this.count(rows, tree.bytes);
      } else {
        rows.open?.cutAt(before);
        rows.open = undefined;
      }
      this.writeText(record, out);
      if (isCovered) return '';
      this.surveyInUse().add(tree, root, table.columns, schema?.type);
      if (schema && !record.edited && !this.isShown) this.byteLength += SOURCE_ROW_BYTES;
    } finally {
      tree.sourceOf = NO_SOURCE;
      tree.isThorough = false;
    }
    return '';
  }

  hold(): void {
    this.isHolding = true;
  }

  accept(): void {
    if (this.pending) (this.survey ??= new Survey()).shape.merge(this.pending.shape.root);
    this.endHold();
    for (let rows; (rows = this.touched.pop());) rows.kept = rows.table?.rows ?? 0;
  }

  rollBack(): void {
    if (this.previewed) this.touched.push(this.previewed);
    this.previewed = undefined;
    this.endHold();
    for (let rows; (rows = this.touched.pop());) rows.table?.cutAt(rows.kept);
  }

  piecesOf(folder: string): Uint8Array[] {
    const table = this.folders.get(folder)?.table;
    return table?.rows ? columnPieces(table) : [];
  }

  finish(): Shape | undefined {
    const shape = this.survey?.shape.root;
    this.reset();
    return shape;
  }

  private read(rows: Rows, bytes: Buffer, start: number, end: number, decoder?: Decoder): boolean {
    const table = rows.open;
    if (!table) return false;
    const { projection } = table;
    projection?.reset();
    const isRead = decoder
      ? decoder.fill?.(bytes, start, end, table, this.tree)
      : this.text.read(table, bytes, afterRegistryHeader(bytes, start, end), end);
    if (!isRead || projection?.isWhole === false) {
      table.cutAt(rows.kept);
      this.untried = Math.min(this.misses++, MAX_UNTRIED);
      return false;
    }
    this.misses = 0;
    return true;
  }

  private skipsTry(): boolean {
    return this.untried > 0 && this.untried-- > 0;
  }

  private keep(rows: Rows, bytes: number): void {
    rows.kept++;
    this.count(rows, bytes);
  }

  private endHold(): void {
    this.pending = undefined;
    this.isHolding = false;
  }

  private surveyInUse(): Survey {
    return this.isHolding ? (this.pending ??= new Survey()) : (this.survey ??= new Survey());
  }

  private writeText(record: OutputRecord, out: ByteWriter): void {
    const start = this.isShown ? out.length : openText(out);
    writeRereadable(record, out);
    if (this.isShown) out.byte(LF);
    else closeText(out, start);
  }

  private count(rows: Rows, bytes: number): string {
    this.byteLength += bytes;
    // Columns cannot be cut into row groups, and rows of JSON can.
    if ((rows.bytes += bytes) > this.grouping.groupBytes) rows.open = undefined;
    return '';
  }

  private rowsOf(folder: string): Rows {
    if (this.last?.folder === folder) return this.last.rows;
    let rows = this.folders.get(folder);
    if (!rows) {
      const table = this.isShown ? undefined : this.takeTable();
      this.folders.set(folder, (rows = { open: table, table, kept: 0, bytes: 0 }));
    }
    this.last = { folder, rows };
    return rows;
  }

  private takeTable(): Table | undefined {
    const { columns, isClosed, isGrowing, size } = this.tables[0]!;
    const taken = this.tablesInUse;
    if (taken >= MAX_TABLES || (taken > 0 && taken * size > MAX_VECTORS)) return undefined;
    const table = (this.tables[++this.tablesInUse] ??= new Table(columns, isClosed, isGrowing));
    table.projection = this.projection;
    return table;
  }

  private reset(): void {
    for (const table of this.tables.slice(0, this.tablesInUse + 1)) table.clear();
    let capacity = 0;
    for (const tables of this.schemas.values()) {
      for (const table of tables) capacity += table.capacity + table.size * VECTOR_BYTES;
    }
    if (capacity > KEPT_BUFFER_BYTES) this.schemas.clear();
    this.tables = [];
    this.tablesInUse = this.byteLength = this.touched.length = 0;
    this.folders.clear();
    this.sources.clear();
    this.endHold();
    this.last = this.previewed = this.survey = undefined;
    this.text.trim();
  }
}
