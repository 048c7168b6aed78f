import { isUtf8 } from 'node:buffer';
import { ByteWriter } from '../../../base/bytes/byte-writer.js';
import * as Char from '../../../base/json/chars.js';
import { writeQuoted } from '../../../base/json/strings.js';
import { decimalText, floatText } from '../../columns/numbers.js';
import { LENGTH_BYTES, readSigned } from '../../columns/plain.js';
import type { Table, Vector } from '../../columns/table.js';
import { dateText, timestampText, timeText } from '../../columns/times.js';
import { isScalar, type ScalarType, UNIT_DIGITS } from '../../columns/types.js';
import { floatingJson, textOrCount } from '../../value-json.js';
import { storageOf } from '../write/storage.js';

const NULL = Buffer.from('null');

/** Appends the vector's value in a slot of its parent. Slots come in order. */
type Print = (slot: number) => void;

/** A line for each row: exact numbers, times in ISO 8601, and bytes in base64. */
export function jsonLines(table: Table): Buffer {
  const out = new ByteWriter();
  const print = printerOf(table.root, out);
  for (let row = 0; row < table.rows; row++) {
    print(row);
    out.byte(Char.LF);
  }
  return out.view();
}

function printerOf(vector: Vector, out: ByteWriter): Print {
  const { slots, count } = vector;
  if (count === 0) return () => out.copy(NULL);
  const print = valuePrinter(vector, out);
  let next = 0;
  return (slot) => (next < count && slots[next] === slot ? print(next++) : out.copy(NULL));
}

function valuePrinter(vector: Vector, out: ByteWriter): Print {
  const { type, entry } = vector;
  if (isScalar(type)) return scalarPrinter(vector, type, out);
  const printers = (entry ?? vector).children.map((child) => printerOf(child, out));
  if (!entry) {
    const leads = vector.children.map(({ name }, at) =>
      Buffer.from(`${at > 0 ? ',' : ''}${JSON.stringify(name)}:`),
    );
    return (slot) => {
      out.byte(Char.OPEN_BRACE);
      for (let at = 0; at < leads.length; at++) {
        out.copy(leads[at]!);
        printers[at]!(slot);
      }
      out.byte(Char.CLOSE_BRACE);
    };
  }
  const isMap = type.kind === 'map';
  let next = 0;
  return (slot) => {
    out.byte(isMap ? Char.OPEN_BRACE : Char.OPEN_BRACKET);
    for (const first = next; next < entry.count && entry.slots[next] === slot; next++) {
      if (next > first) out.byte(Char.COMMA);
      if (isMap) printKey(printers[0]!, next, out);
      printers.at(-1)!(next);
    }
    out.byte(isMap ? Char.CLOSE_BRACE : Char.CLOSE_BRACKET);
  };
}

function printKey(print: Print, slot: number, out: ByteWriter): void {
  const start = out.length;
  print(slot);
  if (out.buffer[start] !== Char.QUOTE) {
    const text = out.buffer.toString('utf8', start, out.length);
    out.length = start;
    out.text(JSON.stringify(text));
  }
  out.byte(Char.COLON);
}

function scalarPrinter({ values }: Vector, type: ScalarType, out: ByteWriter): Print {
  const { buffer } = values;
  const { width } = storageOf(type, false).physical;
  let end = 0;
  return () => {
    const start = width === 0 ? end + LENGTH_BYTES : end;
    end = start + (width || buffer.readInt32LE(end));
    if (type.kind !== 'string') return out.text(jsonOf(type, buffer, start, end));
    const mark = out.length;
    if (writeQuoted(buffer, start, end, out) || isUtf8(buffer.subarray(start, end))) return;
    out.length = mark;
    out.text(jsonOf(type, buffer, start, end));
  };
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
        timestampText(count, UNIT_DIGITS[type.nanos ? 'ns' : 'us'], type.local),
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
