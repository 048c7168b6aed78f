import { isUtf8 } from 'node:buffer';
import { ByteWriter, COPY_SLACK } from '../../../base/bytes/byte-writer.js';
import { Views } from '../../../base/bytes/views.js';
import * as Char from '../../../base/json/chars.js';
import { writeQuoted } from '../../../base/json/strings.js';
import { KEPT_BUFFER_BYTES } from '../../../base/record-limits.js';
import { decimalText, floatText } from '../../columns/numbers.js';
import { LENGTH_BYTES, longAt, type PlainValues, readSigned } from '../../columns/plain.js';
import { digitsOf } from '../../columns/scalars.js';
import type { Table, Vector } from '../../columns/table.js';
import { dateText, timestampText, timeText } from '../../columns/times.js';
import { isScalar, type ScalarType, UNIT_DIGITS } from '../../columns/types.js';
import { writeInteger, writeShortDouble, writeTimestamp } from '../../json-numbers.js';
import { writeLatin1 } from '../../latin1.js';
import { floatingJson, textOrCount } from '../../value-json.js';
import { storageOf } from '../write/storage.js';

const out = new ByteWriter();

/** Appends the vector's value in a slot of its parent. Slots come in order. */
type Print = (slot: number) => void;

/** A line for each row: exact numbers, times in ISO 8601, and bytes in base64. */
export function jsonLines(table: Table): Buffer {
  out.reset(KEPT_BUFFER_BYTES);
  const print = printerOf(table.root);
  for (let row = 0; row < table.rows; row++) {
    print(row);
    out.byte(Char.LF);
  }
  return Buffer.from(out.view());
}

/** @param lead Comes before each value. */
function printerOf(vector: Vector, lead = ''): Print {
  const { slots, count } = vector;
  const text = Buffer.from(`${lead}null${' '.repeat(COPY_SLACK)}`);
  const views = new Views(text);
  const valueAt = Buffer.byteLength(lead);
  const end = text.length - COPY_SLACK;
  const print = count > 0 ? valuePrinter(vector) : undefined;
  let next = 0;
  return (slot) => {
    const hasValue = next < count && slots[next] === slot;
    out.append(views, 0, hasValue ? valueAt : end);
    if (hasValue) print!(next++);
  };
}

function valuePrinter(vector: Vector): Print {
  const { type, entry } = vector;
  if (isScalar(type)) return scalarPrinter(vector, type);
  if (!entry) {
    const members = vector.children.map((child, at) =>
      printerOf(child, `${at > 0 ? ',' : ''}${JSON.stringify(child.name)}:`),
    );
    return (slot) => {
      out.byte(Char.OPEN_BRACE);
      for (const print of members) print(slot);
      out.byte(Char.CLOSE_BRACE);
    };
  }
  const printers = entry.children.map((child) => printerOf(child));
  const isMap = type.kind === 'map';
  let next = 0;
  return (slot) => {
    out.byte(isMap ? Char.OPEN_BRACE : Char.OPEN_BRACKET);
    for (const first = next; next < entry.count && entry.slots[next] === slot; next++) {
      if (next > first) out.byte(Char.COMMA);
      if (isMap) printKey(printers[0]!, next);
      printers.at(-1)!(next);
    }
    out.byte(isMap ? Char.CLOSE_BRACE : Char.CLOSE_BRACKET);
  };
}

function printKey(print: Print, slot: number): void {
  const start = out.length;
  print(slot);
  if (out.buffer[start] !== Char.QUOTE) {
    const text = out.buffer.toString('utf8', start, out.length);
    out.length = start;
    out.text(JSON.stringify(text));
  }
  out.byte(Char.COLON);
}

function scalarPrinter({ values }: Vector, type: ScalarType): Print {
  const { buffer, words } = values;
  const { width } = storageOf(type, false).physical;
  let end = 0;
  return () => {
    const start = width === 0 ? end + LENGTH_BYTES : end;
    end = start + (width || words.getInt32(end, true));
    const mark = out.length;
    if (writeUsual(type, values, start, end)) return;
    out.length = mark;
    const text = jsonOf(type, buffer, start, end);
    if (type.kind === 'string' || type.kind === 'json') out.text(text);
    else writeLatin1(text, out);
  };
}

/** Writes what `jsonOf` gives, with no string in between. If false, what it wrote is to be dropped. */
function writeUsual(type: ScalarType, values: PlainValues, start: number, end: number): boolean {
  const { buffer, words, views } = values;
  switch (type.kind) {
    case 'string':
      return writeQuoted(buffer, start, end, out) || isUtf8(views.range(start, end));
    case 'int':
      writeInteger(words.getInt32(start, true), out);
      return true;
    case 'double':
      return writeShortDouble(words.getFloat64(start, true), out);
    case 'long':
    case 'timestamp': {
      const count = longAt(words, start);
      if (!Number.isSafeInteger(count)) return false;
      if (type.kind === 'timestamp') return writeTimestamp(count, digitsOf(type), type.local, out);
      writeInteger(count, out);
      return true;
    }
    default:
      return false;
  }
}

function jsonOf(type: ScalarType, bytes: Buffer, start: number, end: number): string {
  switch (type.kind) {
    case 'string':
      return JSON.stringify(bytes.toString('utf8', start, end));
    case 'json':
      return bytes.toString('utf8', start, end).replace(/[\r\n]/g, ' ');
    case 'boolean':
      return String(bytes[start] !== 0);
    case 'int':
      return String(bytes.readInt32LE(start));
    case 'long':
      return String(bytes.readBigInt64LE(start));
    case 'float':
      return floatingJson(bytes.readFloatLE(start), floatText);
    case 'double':
      return floatingJson(bytes.readDoubleLE(start), String);
    case 'decimal':
      return decimalText(readSigned(bytes.subarray(start, end)), type.scale);
    case 'date':
      return textOrCount(bytes.readInt32LE(start), dateText);
    case 'time':
      return textOrCount(bytes.readBigInt64LE(start), (count) =>
        timeText(Number(count), UNIT_DIGITS.us),
      );
    case 'timestamp':
      return textOrCount(bytes.readBigInt64LE(start), (count) =>
        timestampText(count, digitsOf(type), type.local),
      );
    case 'uuid':
      return bytes
        .toString('hex', start, end)
        .replace(/(.{8})(.{4})(.{4})(.{4})(.*)/, '"$1-$2-$3-$4-$5"');
    case 'binary':
    case 'fixed':
      return `"${bytes.toString('base64', start, end)}"`;
  }
}
