import type { ByteWriter } from '../../base/bytes/byte-writer.js';
import { crc32 } from '../../base/bytes/checksums.js';
import { CLOSE_BRACE, COLON, COMMA, OPEN_BRACE } from '../../base/json/chars.js';
import type { JsonDocument } from '../../base/json/document.js';
import { MISSING, type JsonNode } from '../../base/json/view.js';
import { Fields } from '../columns/fields.js';
import { repeatedField } from '../columns/row.js';
import type { StructType } from '../columns/types.js';
import { CsvCells } from './cells.js';
import type { CsvOutputSettings } from './settings.js';

// A local constant compiles to an immediate, where an imported one is loaded on every use.
const NO_VALUE = MISSING;

/** Writes objects as rows under one header. */
export class CsvTable {
  readonly cells: CsvCells;
  readonly header: string;
  readonly width: number;
  /** The place of the column that holds, as a JSON object, the fields that have none; or -1. */
  readonly extraAt: number;
  /** By a count of columns, a checksum of those names. Equal ones mean that rows are alike. */
  readonly stamps = [0];
  /** Of the row in hand, the indexes of the members that have no column. */
  readonly strays: number[] = [];
  private readonly values: Int32Array;
  private readonly places = new Fields<number>();

  constructor(
    private readonly settings: CsvOutputSettings,
    readonly columns: StructType,
  ) {
    const names = columns.fields.map(({ name }) => name);
    this.cells = new CsvCells(settings);
    this.header = this.cells.headerOf(names);
    this.width = names.length;
    this.extraAt = names.findIndex((name) => name === columns.extra);
    this.values = new Int32Array(names.length);
    for (const [place, name] of names.entries()) {
      if (place !== this.extraAt) this.places.add(name, place);
      this.stamps.push(crc32(Buffer.from(`${this.stamps[place]} ${name}`)) | 0);
    }
  }

  /** Takes a row in hand. Returns whether it can be written as it is. */
  match(json: JsonDocument, root: JsonNode): boolean {
    const { values, strays, places } = this;
    values.fill(MISSING);
    if (strays.length > 0) strays.length = 0;
    places.beginObject();
    for (let index = 0, count = json.count(root); index < count; index++) {
      const column = places.find(json, json.nameAt(root, index));
      if (!column) strays.push(index);
      else if (places.isRepeat(column)) throw repeatedField(column.name.text);
      else values[column.value] = json.valueAt(root, index);
    }
    return this.extraAt >= 0 || (strays.length === 0 && !this.isBlank(json));
  }

  /** Appends the row in hand, without the end of its line. */
  write(json: JsonDocument, root: JsonNode, out: ByteWriter): void {
    const { cells, values } = this;
    // Alone, an empty `_extra` would be an empty line.
    const extraAt = this.strays.length > 0 || values.length === 1 ? this.extraAt : -1;
    let written = 0;
    for (let place = 0; place < values.length; place++) {
      if (values[place] === NO_VALUE && place > 0 && place !== extraAt) continue;
      if (place > written) cells.pad(place - written, out);
      if (place === extraAt) this.writeExtra(json, root, out);
      else cells.write(place, json, values[place]!, out);
      written = place + 1;
    }
    cells.pad(values.length - written, out);
  }

  /** The row would be an empty line, which readers skip. */
  private isBlank(json: JsonDocument): boolean {
    const { values } = this;
    if (values.length !== 1) return values.length === 0;
    return !this.settings.nullText && json.isAbsent(values[0]!);
  }

  private writeExtra(json: JsonDocument, root: JsonNode, out: ByteWriter): void {
    const { cells, strays, extraAt } = this;
    const start = cells.begin(extraAt, out);
    out.byte(OPEN_BRACE);
    for (const index of strays) {
      if (index !== strays[0]) out.byte(COMMA);
      json.write(json.nameAt(root, index), out);
      out.byte(COLON);
      json.write(json.valueAt(root, index), out);
    }
    out.byte(CLOSE_BRACE);
    cells.end(extraAt, start, out);
  }
}
