import { LRUCache } from 'lru-cache';
import type { PenstockError } from '../../base/errors.js';
import { CHUNK_OUTPUT_BYTES, KEPT_BUFFER_BYTES } from '../../base/record-limits.js';
import type { ByteWriter } from '../../base/bytes/byte-writer.js';
import { LF } from '../../base/json/chars.js';
import { afterRegistryHeader } from '../../base/json/documents.js';
import type { RecordWindow } from '../../kafka/batches/window.js';
import type { Decoder } from '../decoder.js';
import type { ChunkContext, ChunkSchema, Encoder, HeldRows } from '../encoder.js';
import type { OutputRecord, Part, Shapes } from '../encoder.js';
import type { Grouping } from '../format.js';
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
const KEPT_SCHEMAS = 2048;
/** About what a vector takes with no values. */
const VECTOR_BYTES = 512;
/** The sink takes up a source's types at once, so rows that wait for them end their chunk early. */
const SOURCE_ROW_BYTES = CHUNK_OUTPUT_BYTES / 500;
/** After a run of records that could not be read straight, up to this many are not tried. */
const MAX_UNTRIED = 16;

/** The rows of one schema in the chunk. */
export interface SchemaRows {
  /** The first only tries rows that go on as JSON. */
  tables: Table[];
  tablesInUse: number;
  sources: Set<SourceSchema>;
  survey: Survey | undefined;
  /** Of a record with several outputs, which may yet be a dead letter and must then leave no mark. */
  pending: Survey | undefined;
}

/** What a format adds to each row of a folder. */
export interface Stamp {
  /** Completes a table's last row. Returns why it cannot be one, if so. */
  row(table: Table, offset: number): PenstockError | undefined;
  /** The same for that row's JSON, which `out` ends with. */
  text(table: Table, record: OutputRecord, out: ByteWriter): void;
  /** The rows since the last call of either are to stay, or to go. */
  accept(): void;
  rollBack(): void;
}

/** One folder's rows in the chunk. */
export interface FolderRows {
  subject: SchemaRows;
  stamp: Stamp | undefined;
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
  private subjects: SchemaRows[] = [];
  protected readonly folders = new Map<string, FolderRows>();
  protected last: { folder: string; rows: FolderRows } | undefined;
  private projection: Projection | undefined;
  /** Has a row after those that are kept, whose folder is not known yet. */
  private previewed: FolderRows | undefined;
  private readonly touched: FolderRows[] = [];
  private isHolding = false;
  /** What `hasten` was given for the record that is held. */
  private heldHaste = 0;
  protected isShown = false;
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
    this.reset();
    this.isShown = schema?.isShown ?? !schema;
    this.addSubject('', schema);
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

  fill(record: OutputRecord, folder: string, decoder: Decoder | undefined): boolean {
    const { bytes, start, end } = record;
    const rows = this.rowsOf(folder);
    if (rows !== this.previewed) {
      this.previewed?.table!.cutAt(this.previewed.kept);
      this.previewed = undefined;
      if (this.skipsTry() || !this.read(rows, bytes, start, end, decoder)) return false;
    }
    this.previewed = undefined;
    return this.keep(rows, end - start, record.offset);
  }

  fillAll(records: RecordWindow, folder: string, decoder: Decoder | undefined): number {
    const rows = this.folders.get(folder);
    const { bytes, count } = records;
    let index = 0;
    for (; rows && index < count && this.untried === 0; index++) {
      const start = records.valueStart(index);
      const length = records.valueLength(index);
      if (!this.read(rows, bytes, start, start + length, decoder)) break;
      if (!this.keep(rows, length, rows.stamp ? records.offset(index) : 0)) break;
    }
    return index;
  }

  encode(record: OutputRecord, out: ByteWriter, folder: string): string {
    const { tree } = this;
    const { json, schema } = record;
    const root = rowOf(record);
    const rows = this.rowsOf(folder);
    const { subject, stamp } = rows;
    const table = rows.open ?? subject.tables[0]!;
    const before = table.rows;
    const sourceOf = this.sourceTypes.of(record);
    if (this.touched.at(-1) !== rows) this.touched.push(rows);
    if (!rows.open && before > 0) table.clear();

    tree.sourceOf = sourceOf;
    tree.isThorough = schema !== undefined && !subject.sources.has(schema);
    try {
      const fits = tree.read(table, json, root);
      // An empty value may yet get a column, which must then hold it.
      const isCovered = fits && !(tree.hasEmpties && (table.isGrowing || !rows.open));
      if (fits && schema) subject.sources.add(schema);
      const fault = stamp?.row(table, record.offset);
      if (fault) throw fault;
      if (isCovered && rows.open) {
        this.count(rows, tree.bytes);
        return '';
      }
      const start = this.isShown ? out.length : openText(out);
      writeRereadable(record, out);
      stamp?.text(table, record, out);
      if (this.isShown) out.byte(LF);
      else closeText(out, start);
      if (isCovered) return '';
      rows.open?.cutAt(before);
      rows.open = undefined;
      this.surveyOf(subject).add(tree, root, table.columns, schema?.type);
      if (schema && !record.edited && !this.isShown) this.hasten(SOURCE_ROW_BYTES);
    } finally {
      tree.sourceOf = NO_SOURCE;
      tree.isThorough = false;
    }
    return '';
  }

  hold(): void {
    this.isHolding = true;
    this.heldHaste = 0;
  }

  accept(): void {
    if (this.isHolding) this.byteLength += this.heldHaste;
    this.isHolding = false;
    for (let rows; (rows = this.touched.pop());) {
      const { subject } = rows;
      if (subject.pending) this.surveyOf(subject).shape.merge(subject.pending.shape.root);
      subject.pending = undefined;
      rows.kept = rows.table?.rows ?? 0;
      rows.stamp?.accept();
    }
  }

  rollBack(): void {
    if (this.previewed) this.touched.push(this.previewed);
    this.previewed = undefined;
    this.isHolding = false;
    for (let rows; (rows = this.touched.pop());) {
      rows.subject.pending = undefined;
      rows.table?.cutAt(rows.kept);
      rows.stamp?.rollBack();
    }
  }

  partsOf(folder: string, text: Buffer): Iterable<Part> {
    const table = this.folders.get(folder)?.table;
    return [{ pieces: [...(table?.rows ? columnPieces(table) : []), text] }];
  }

  finish(): Shapes {
    const shape = this.subjects[0]?.survey?.shape.root;
    this.reset();
    return shape ? { shape } : {};
  }

  /** For a folder's first row in the chunk. A `record.*` error makes it a dead letter. */
  protected placeOf?(folder: string): Pick<FolderRows, 'subject' | 'stamp'>;

  /** Ends the chunk sooner by so many bytes, which do not count toward their record's limit. */
  protected hasten(bytes: number): void {
    if (this.isHolding) this.heldHaste += bytes;
    else this.byteLength += bytes;
  }

  /** @param name Tells it from the chunk's other subjects. */
  protected addSubject(name: string, schema: ChunkSchema | undefined): SchemaRows {
    const { declared = NO_COLUMNS, isClosed } = this.grouping;
    const { columns = '', isGrowing = false } = schema ?? {};
    const key = `${name} ${isGrowing} ${columns}`;
    const tables = this.schemas.get(key) ?? [
      new Table(columns ? (JSON.parse(columns) as StructType) : declared, isClosed, isGrowing),
    ];
    this.schemas.set(key, tables);
    const subject: SchemaRows = {
      tables,
      tablesInUse: 0,
      sources: new Set(),
      survey: undefined,
      pending: undefined,
    };
    this.subjects.push(subject);
    return subject;
  }

  private read(
    rows: FolderRows,
    bytes: Buffer,
    start: number,
    end: number,
    decoder?: Decoder,
  ): boolean {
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

  private keep(rows: FolderRows, bytes: number, offset: number): boolean {
    if (rows.stamp?.row(rows.table!, offset)) {
      rows.table!.cutAt(rows.kept);
      return false;
    }
    rows.kept++;
    this.count(rows, bytes);
    return true;
  }

  private surveyOf(subject: SchemaRows): Survey {
    return this.isHolding ? (subject.pending ??= new Survey()) : (subject.survey ??= new Survey());
  }

  private count(rows: FolderRows, bytes: number): void {
    this.byteLength += bytes;
    // Columns cannot be cut into row groups, and rows of JSON can.
    if ((rows.bytes += bytes) > this.grouping.groupBytes) rows.open = undefined;
  }

  protected rowsOf(folder: string): FolderRows {
    if (this.last?.folder === folder) return this.last.rows;
    let rows = this.folders.get(folder);
    if (!rows) {
      const { subject = this.subjects[0]!, stamp } = this.placeOf?.(folder) ?? {};
      const table = this.isShown ? undefined : this.takeTable(subject);
      this.folders.set(folder, (rows = { subject, stamp, open: table, table, kept: 0, bytes: 0 }));
    }
    this.last = { folder, rows };
    return rows;
  }

  private takeTable(subject: SchemaRows): Table | undefined {
    const { tables, tablesInUse: taken } = subject;
    const { columns, isClosed, isGrowing, size } = tables[0]!;
    if (taken >= MAX_TABLES || (taken > 0 && taken * size > MAX_VECTORS)) return undefined;
    const table = (tables[++subject.tablesInUse] ??= new Table(columns, isClosed, isGrowing));
    table.projection = this.projection;
    return table;
  }

  private reset(): void {
    for (const { tables, tablesInUse } of this.subjects) {
      for (const table of tables.slice(0, tablesInUse + 1)) table.clear();
    }
    let capacity = 0;
    for (const tables of this.schemas.values()) {
      for (const table of tables) capacity += table.capacity + table.size * VECTOR_BYTES;
    }
    if (capacity > KEPT_BUFFER_BYTES) this.schemas.clear();
    this.subjects = [];
    this.byteLength = this.touched.length = 0;
    this.folders.clear();
    this.isHolding = false;
    this.last = this.previewed = undefined;
    this.text.trim();
  }
}
