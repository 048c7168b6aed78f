import { PenstockError } from '../../base/errors.js';
import { KEPT_BUFFER_BYTES } from '../../base/record-limits.js';
import { ByteWriter } from '../../base/bytes/byte-writer.js';
import { CLOSE_BRACE, COLON, COMMA, LF, OPEN_BRACE } from '../../base/json/chars.js';
import type { JsonDocument } from '../../base/json/document.js';
import { MISSING, type JsonNode } from '../../base/json/view.js';
import { refuseRepeats, repeatedField, unknownField, writeRowJson } from '../columns/row.js';
import { CsvCells } from './cells.js';
import type { CsvOutputSettings } from './settings.js';
import { CsvTable, MAX_COLUMNS, NARROW_COLUMNS } from './table.js';
import type { ChunkContext, Encoder, OutputRecord } from '../encoder.js';
import { ELSEWHERE } from '../layout-contract.js';

/**
 * Rows end with a line feed, and a row's variant is its file's header. Whether a record is a dead
 * letter never depends on the records before it, or `repair` could not find the same ones.
 */
export class CsvEncoder implements Encoder {
  revision = 0;
  private readonly cells: CsvCells;
  private readonly declared: CsvTable | undefined;
  /** By topic. Columns are remembered so that optional fields do not each start a file. */
  private readonly tables = new Map<string, { narrow: CsvTable; wide: CsvTable }>();
  private original: { table: CsvTable | undefined; gaps: [number, number][] } | undefined;
  /** The row in hand: its values by place, and the indexes of its members that have no column. */
  private readonly values: JsonNode[] = [];
  private readonly strays: number[] = [];
  private readonly scratch = new ByteWriter();

  constructor(private readonly settings: CsvOutputSettings) {
    this.cells = new CsvCells(settings);
    this.declared = settings.columns && CsvTable.of(this.cells, settings.columns, false);
  }

  begin({ original }: ChunkContext): void {
    const { cells } = this;
    const { header, mayGrow, gaps = [] } = original ?? {};
    const table = header
      ? CsvTable.of(cells, cells.namesIn(header), true, mayGrow ? MAX_COLUMNS : 0)
      : undefined;
    if (table) table.header = header!;
    this.original = original && { table, gaps };
  }

  encode(record: OutputRecord, out: ByteWriter): string {
    const { json } = record;
    const { cells, values } = this;
    this.scratch.reset(KEPT_BUFFER_BYTES);
    const root = writeRowJson(record, this.scratch);
    const table = this.declared ? this.fit(json, root, this.declared) : this.learn(record, root);
    if (table) {
      const { extraAt } = table;
      for (let index = 0; index < values.length; index++) {
        if (index === extraAt) this.writeExtra(json, root, index, out);
        else cells.write(index, json, values[index]!, out);
      }
    }
    out.byte(LF);
    return table ? table.header : ELSEWHERE;
  }

  private fit(json: JsonDocument, root: JsonNode, table: CsvTable): CsvTable {
    this.match(json, root, table, 1);
    if (this.strays.length > 0) {
      throw unknownField(json.text(json.nameAt(root, this.strays[0]!)), 'add it to csv.columns');
    }
    if (!this.isBlank(json)) return table;
    throw new PenstockError(
      'record.no-fields',
      'a lone null would be an empty line, which readers skip: set csv.nullText',
    );
  }

  /** Returns the row's table, grown if need be, or nothing if the row belongs elsewhere. */
  private learn(record: OutputRecord, root: JsonNode): CsvTable | undefined {
    const { json, offset, now } = record;
    const { original, strays } = this;
    const count = json.count(root);
    if (count > MAX_COLUMNS) {
      throw new PenstockError(
        'record.too-many-fields',
        `the record has ${count} fields, and a CSV row may have ${MAX_COLUMNS}: use \`format: jsonl\``,
      );
    }
    const isWide = count > NARROW_COLUMNS;
    if (original?.gaps.some(([from, until]) => offset >= from && offset < until)) return undefined;
    if (original?.table && original.table.places.length > NARROW_COLUMNS !== isWide) {
      return undefined;
    }

    const table = original?.table ?? this.tableFor(record.topic, isWide);
    this.match(json, root, table);
    if (strays.length > 0) {
      if (strays.length > 1) refuseRepeats(json, root);
      if (table.mayGrow(now) && table.grow(this.strayNames(json, root), now)) {
        this.revision++;
        this.match(json, root, table);
      }
    }
    if (table.extraAt >= 0 || (strays.length === 0 && !this.isBlank(json))) return table;
    if (original?.table) return undefined;
    table.addExtra();
    this.revision++;
    this.values.push(MISSING);
    return table;
  }

  private tableFor(topic: string, isWide: boolean): CsvTable {
    let tables = this.tables.get(topic);
    if (!tables) {
      const narrow = new CsvTable(this.cells, NARROW_COLUMNS);
      this.tables.set(topic, (tables = { narrow, wide: new CsvTable(this.cells, MAX_COLUMNS) }));
    }
    return isWide ? tables.wide : tables.narrow;
  }

  /** Fills `values` and `strays`. */
  private match(
    json: JsonDocument,
    root: JsonNode,
    table: CsvTable,
    maxStrays = MAX_COLUMNS,
  ): void {
    const { values, strays } = this;
    const { columns, places } = table;
    values.length = table.names.length;
    values.fill(MISSING);
    if (strays.length > 0) strays.length = 0;
    columns.beginObject();
    for (let index = 0, count = json.count(root); index < count; index++) {
      const column = columns.find(json, json.nameAt(root, index));
      if (column) {
        if (columns.isRepeat(column)) throw repeatedField(column.name.text);
        values[places[column.index]!] = json.valueAt(root, index);
      } else if (strays.push(index) === maxStrays) {
        return;
      }
    }
  }

  private strayNames(json: JsonDocument, root: JsonNode): string[] {
    return this.strays.map((index) => json.text(json.nameAt(root, index)));
  }

  /** The row would be an empty line. */
  private isBlank(json: JsonDocument): boolean {
    const { values } = this;
    if (values.length !== 1) return values.length === 0;
    return !this.settings.nullText && json.isAbsent(values[0]!);
  }

  private writeExtra(json: JsonDocument, root: JsonNode, place: number, out: ByteWriter): void {
    const { cells, strays } = this;
    if (strays.length === 0 && this.values.length > 1)
      return cells.write(place, json, MISSING, out);
    const start = cells.begin(place, out);
    out.byte(OPEN_BRACE);
    for (const index of strays) {
      if (index !== strays[0]) out.byte(COMMA);
      json.write(json.nameAt(root, index), out);
      out.byte(COLON);
      json.write(json.valueAt(root, index), out);
    }
    out.byte(CLOSE_BRACE);
    cells.end(place, start, out);
  }
}
