import { errorMaker, PenstockError } from '../../base/errors.js';
import type { ByteWriter } from '../../base/bytes/byte-writer.js';
import { Views } from '../../base/bytes/views.js';
import { BYTE_ORDER_MARK, CLOSE_BRACE, CR, LF, LOWER_CASE, QUOTE } from '../../base/json/chars.js';
import { compareBytes } from '../../base/json/strings.js';
import type { Projection } from '../columns/projection.js';
import type { Table, ValueReader } from '../columns/table.js';
import type { ScalarType, SourceSchema } from '../columns/types.js';
import { describeType, excerpt } from '../columns/values.js';
import type { Decoded, Decoder } from '../decoder.js';
import type { TimeReader } from '../time/reader.js';
import { type Put, putsFor } from './columns.js';
import type { CsvInputSettings } from './settings.js';
import { Splitter } from './split.js';
import { writeValue } from './values.js';

/** The line by which Excel is told a file's delimiter. Saved again, it is padded to a row. */
const DELIMITER_HINT = /^"?sep=([,;|\t])"?[,;|\t ]*$/i;
const SEP = Buffer.from('sep=').readInt32LE();
const THREE_LOWER_CASE = LOWER_CASE * 0x010101;
const NULL = 'null';
/** Lets a label be copied by whole words. */
const SLACK = ' '.repeat(16);

const invalid = errorMaker('record.invalid-csv', 'not a valid CSV row: ');

/** As `Splitter.latin1` would give it. */
function asLatin1(text: string): string {
  return Buffer.from(text).toString('latin1');
}

function headerName(field: string): string {
  return field.trim().toLowerCase();
}

/** Reads each value as one row, and makes an object of it or appends it to a table. */
export class CsvDecoder implements Decoder {
  private readonly schema: SourceSchema;
  private readonly fields: Splitter;
  /** What precedes each column's value in the object, followed by a null. */
  private readonly labels: { views: Views; length: number }[];
  private readonly header: string[] | undefined;
  private readonly headerNames: Set<string>;
  private readonly nullText: Buffer | undefined;
  private readonly puts = new WeakMap<Table, Put[] | undefined>();
  private projected: number[] | undefined;

  constructor(
    private readonly settings: CsvInputSettings,
    private readonly times: TimeReader,
  ) {
    const { columns, delimiter, quoting, nullText, skipHeaders } = settings;
    this.schema = { type: { kind: 'struct', fields: columns } };
    this.fields = new Splitter(Buffer.from(delimiter), quoting, columns.length + 1);
    this.labels = columns.map(({ name }, index) => {
      const label = `${index === 0 ? '{' : ','}${JSON.stringify(name)}:`;
      const views = new Views(Buffer.from(label + NULL + SLACK));
      return { views, length: Buffer.byteLength(label) };
    });
    this.header = skipHeaders ? columns.map(({ name }) => headerName(asLatin1(name))) : undefined;
    this.headerNames = new Set(this.header);
    this.nullText = nullText === undefined ? undefined : Buffer.from(nullText);
  }

  decode(bytes: Buffer, start: number, end: number, out: ByteWriter): Decoded {
    const hasData = this.split(bytes, start, end);
    if (typeof hasData === 'string') throw invalid(hasData);
    if (!hasData) return 'skip';
    const { columns } = this.settings;
    for (let index = 0; index < columns.length; index++) {
      const { name, type } = columns[index]!;
      const field = this.fields.select(index);
      const isNull = this.isNull(field, type);
      const label = this.labels[index]!;
      const length = isNull ? label.length + NULL.length : label.length;
      out.append(label.views, 0, length);
      if (!isNull && !writeValue(field, type, this.times, out)) {
        const value = shown(field.latin1());
        throw invalid(`the column "${name}" is ${describeType(type)} and cannot hold ${value}`);
      }
    }
    out.byte(CLOSE_BRACE);
    return this.schema;
  }

  fill(bytes: Buffer, start: number, end: number, table: Table, tree: ValueReader): boolean {
    const { columns } = this.settings;
    if (!this.puts.has(table)) this.puts.set(table, putsFor(columns, table, tree, this.times));
    const puts = this.puts.get(table);
    if (!puts || this.split(bytes, start, end) !== true) return false;
    const slot = table.addRow();
    for (let index = 0; index < puts.length; index++) {
      const field = this.fields.select(index);
      if (!this.isNull(field, columns[index]!.type) && !puts[index]!(field, slot)) return false;
    }
    return !table.projection || this.project(table.projection);
  }

  private project(projection: Projection): boolean {
    const { columns } = this.settings;
    this.projected ??= [...columns.keys()].filter((index) =>
      projection.wants(columns[index]!.name),
    );
    for (const index of this.projected) {
      const { type } = columns[index]!;
      const { views, length } = this.labels[index]!;
      const field = this.fields.select(index);
      const isNull = this.isNull(field, type);
      projection.next().append(views, 1, isNull ? length + NULL.length : length);
      if (!isNull && !writeValue(field, type, this.times, projection.out)) return false;
    }
    projection.close();
    return true;
  }

  private isNull({ bytes, start, end }: Splitter, { kind }: ScalarType): boolean {
    if (start === end && kind !== 'string' && kind !== 'binary') return true;
    const { nullText } = this;
    return !!nullText && compareBytes(bytes, start, end, nullText, 0, nullText.length) === 0;
  }

  /** Returns whether the value holds data, or else what is wrong with it. */
  private split(bytes: Buffer, from: number, until: number): boolean | string {
    const { fields } = this;
    const markEnd = Math.min(from + BYTE_ORDER_MARK.length, until);
    const hasMark = compareBytes(bytes, from, markEnd, BYTE_ORDER_MARK, 0, 3) === 0;
    const start = hasMark ? markEnd : from;
    let end = until;
    while (end > start && (bytes[end - 1] === LF || bytes[end - 1] === CR)) end--;
    const isQuoted = bytes[start] === QUOTE;
    const first = isQuoted ? start + 1 : start;
    if (first + 4 < end && (bytes.readInt32LE(first) | THREE_LOWER_CASE) === SEP) {
      const delimiter = asLatin1(this.settings.delimiter);
      const row = bytes.toString('latin1', start, end);
      const hinted = row === `sep=${delimiter}` ? delimiter : DELIMITER_HINT.exec(row)?.[1];
      if (hinted === delimiter) return false;
      if (hinted) {
        return `it names the delimiter ${shown(hinted)}, and csv.delimiter is ${shown(delimiter)}`;
      }
    }

    const { columns } = this.settings;
    const error = fields.split(bytes, start, end);
    if (error) return error;
    const { fieldCount, rowCount } = fields;
    // With one column, quotes are how an empty string differs from a blank line.
    const isValue = columns.length === 1 && fieldCount === 1 && isQuoted && end > start;
    if (fields.isBlank && !isValue) return false;
    if (rowCount > 1) return `one value holds ${rowCount} rows`;
    if (fieldCount === columns.length) return !this.header || !this.isHeader(this.header);
    const culprit =
      fieldCount < columns.length
        ? `the column "${columns[fieldCount]!.name}" has none`
        : `${shown(fields.select(columns.length).latin1())} has no column`;
    return `expected ${columns.length} fields, found ${fieldCount}: ${culprit}`;
  }

  /** Throws, and so stops the partition, if the rows after it would fill the wrong columns. */
  private isHeader(header: string[]): boolean {
    const { fields, headerNames } = this;
    const nameAt = (_: unknown, index: number): string => headerName(fields.select(index).latin1());
    if (!header.every((_, index) => headerNames.has(nameAt(_, index)))) return false;
    const names = header.map(nameAt);
    const moved = names.findIndex((name, index) => name !== header[index]);
    if (moved < 0) return true;
    if (new Set(names).size < headerNames.size) return false;
    throw new PenstockError(
      'format.other-header',
      `a CSV header has ${shown(fields.select(moved).latin1())} as column ${moved + 1}, where ` +
        `\`csv.columns\` has "${this.settings.columns[moved]!.name}". List the columns in the ` +
        'order of the header',
    );
  }
}

function shown(latin1: string): string {
  return JSON.stringify(excerpt(Buffer.from(latin1, 'latin1').toString()));
}
