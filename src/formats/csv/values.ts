// The JSON that a CSV field stands for, by the type of its column.
import { unlessThrown } from '../../base/errors.js';
import type { ByteWriter } from '../../base/bytes/byte-writer.js';
import * as Char from '../../base/json/chars.js';
import { JsonDocument } from '../../base/json/document.js';
import { asJsonBoolean, asJsonNumber } from '../../base/json/from-text.js';
import { writeQuoted } from '../../base/json/strings.js';
import { numeral } from '../columns/numbers.js';
import { isoFits } from '../columns/times.js';
import { isTimeType, type ScalarType } from '../columns/types.js';
import { numberFits, textFits } from '../columns/values.js';
import { writeLatin1 } from '../latin1.js';
import { timeJson } from '../time/columns.js';
import { spellsDate } from '../time/epochs.js';
import type { TimeReader } from '../time/reader.js';
import type { Splitter } from './split.js';

// Local constants compile to immediates, where imported ones are loaded on every use.
const { DOT, MINUS, ZERO, isDigit } = Char;

const json = new JsonDocument();

/** Whether the field is a number of the type, already as JSON has it. `numeral` then holds it. */
export function isPlainNumber({ bytes, start, end }: Splitter, type: ScalarType): boolean {
  const first = bytes[start] === MINUS ? start + 1 : start;
  if (first >= end || !isDigit(bytes[first]!) || !isDigit(bytes[end - 1]!)) return false;
  if (bytes[first] === ZERO && first + 1 < end && bytes[first + 1] !== DOT) return false;
  if (numeral.scan(bytes, start, end) < end || numeral.hasExponent) return false;
  if (type.kind === 'timestamp' && spellsDate(bytes, start, end)) return false;
  return numberFits(numeral.read(bytes, start, end), type);
}

/** Appends the field in hand, which is not null. Returns whether it is a value of this type. */
export function writeValue(
  field: Splitter,
  type: ScalarType,
  times: TimeReader,
  out: ByteWriter,
): boolean {
  const { bytes, start, end } = field;
  if (type.kind === 'string' || (isTimeType(type) && isoFits(bytes, start, end, type))) {
    writeQuoted(bytes, start, end, out);
    return true;
  }
  if (!isPlainNumber(field, type)) return writeUnusual(field, type, times, out);
  out.append(field.views, start, end);
  return true;
}

function writeUnusual(
  field: Splitter,
  type: ScalarType,
  times: TimeReader,
  out: ByteWriter,
): boolean {
  const text = field.latin1().trim();
  if (type.kind === 'binary') return textFits(text, type) && write(`"${text}"`, out);
  if (text === '') return write('null', out);
  if (type.kind === 'json') return writeJson(field, out);
  if (type.kind === 'boolean') return write(asJsonBoolean(text), out);
  if (isTimeType(type)) {
    return write(timeJson(times, field.bytes.subarray(field.start, field.end), type), out);
  }

  const start = out.length;
  if (write(asJsonNumber(text), out)) {
    return numberFits(numeral.read(out.buffer, start, out.length), type);
  }
  return textFits(text, type) && write(`"${text}"`, out);
}

function writeJson({ bytes, start, end }: Splitter, out: ByteWriter): boolean {
  const value = unlessThrown(() => json.parse(bytes, start, end));
  if (value !== undefined) json.write(value, out);
  return value !== undefined;
}

/** Returns whether there was anything to write. */
function write(text: string | undefined, out: ByteWriter): boolean {
  if (text !== undefined) writeLatin1(text, out);
  return text !== undefined;
}
