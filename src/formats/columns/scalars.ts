import { KEPT_BUFFER_BYTES } from '../../base/record-limits.js';
import { JsonDocument } from '../../base/json/document.js';
import { JSON_NUMBER } from '../../base/json/numbers.js';
import { Kind, type JsonNode } from '../../base/json/view.js';
import { microsPerCount, timeJson } from '../time/columns.js';
import { spellsDate } from '../time/epochs.js';
import type { TimeReader } from '../time/reader.js';
import type { Numeral } from './numbers.js';
import { PlainValues } from './plain.js';
import { iso, isoFits } from './times.js';
import { decimalWidth, UNIT_DIGITS } from './types.js';
import type { ScalarType, TimestampType, TimeType } from './types.js';
import { numberFits, numeralOf, textFits } from './values.js';

// Local constants compile to immediates, where imported ones are loaded on every use.
const { False: FALSE, Number: NUMBER, String: STRING, True: TRUE } = Kind;
/** `"007"` and `"1e3"` are not the numbers that they look like. */
const QUOTED_INTEGER = /^(?:0|-?[1-9]\d*)$/;
const QUOTED_FRACTION = /^-?(?:0|[1-9]\d*)(?:\.\d+)?$/;

const respelt = new JsonDocument();
const trial = new PlainValues();

/** Whether a column of this type holds a value that is not null, as it is written. */
export function valueFits(json: JsonDocument, node: JsonNode, type: ScalarType): boolean {
  if (type.kind === 'string' || type.kind === 'json') return true;
  trial.reset(KEPT_BUFFER_BYTES);
  return putScalar(json, node, type, trial);
}

/**
 * Appends a value that is not null, if nothing of it is lost, and returns whether it did. With
 * `times`, a time may have any form that a reader knows.
 */
export function putScalar(
  json: JsonDocument,
  node: JsonNode,
  type: ScalarType,
  out: PlainValues,
  times?: TimeReader,
): boolean {
  const kind = json.kind(node);
  switch (type.kind) {
    case 'string':
    case 'json': {
      const mark = out.openBytes();
      if (type.kind === 'string') json.writeText(node, out);
      else json.write(node, out);
      out.closeBytes(mark);
      return true;
    }
    case 'binary':
      return kind === STRING && putBinary(json.text(node), out);
    case 'fixed':
    case 'uuid':
      return kind === STRING && putFixed(json.text(node), type, out);
    case 'boolean': {
      const text = kind === STRING ? json.text(node) : '';
      if (kind !== TRUE && kind !== FALSE && text !== 'true' && text !== 'false') return false;
      out.byte(kind === TRUE || text === 'true' ? 1 : 0);
      return true;
    }
    case 'date':
    case 'time':
    case 'timestamp':
      return (
        (kind === STRING || kind === NUMBER) && putTime(json, node, type as TimeType, out, times)
      );
    default:
      if (kind === STRING) return putQuotedNumber(json, node, type, out);
      return kind === NUMBER && putNumber(numeralOf(json, node), type, out);
  }
}

export function putNumber(number: Numeral, type: ScalarType, out: PlainValues): boolean {
  const double = type.kind === 'double' ? number.sureDouble() : NaN;
  if (!Number.isNaN(double)) {
    out.double(double);
    return true;
  }
  if (!numberFits(number, type)) return false;
  if (type.kind === 'long') out.scaled64(number, 0);
  else if (type.kind === 'double') out.double(number.value());
  else if (type.kind === 'int') out.scaled32(number, 0);
  else if (type.kind === 'decimal') out.decimal(number, type.scale, decimalWidth(type));
  else if (type.kind === 'timestamp')
    out.scaled64(number, digitsOf(type) - UNIT_DIGITS[type.unit!]);
  else out.float(number.value());
  return true;
}

/** The digits after the second that a column counts. */
export function digitsOf({ nanos }: TimestampType): number {
  return nanos ? UNIT_DIGITS.ns : UNIT_DIGITS.us;
}

function putQuotedNumber(
  json: JsonDocument,
  node: JsonNode,
  type: ScalarType,
  out: PlainValues,
): boolean {
  const text = json.text(node);
  const isFloating = type.kind === 'float' || type.kind === 'double';
  if (isFloating && textFits(text, type)) {
    if (type.kind === 'float') out.float(Number(text));
    else out.double(Number(text));
    return true;
  }
  const whole = type.kind === 'decimal' ? JSON_NUMBER : QUOTED_INTEGER;
  const form = isFloating ? QUOTED_FRACTION : whole;
  return form.test(text) && putNumber(numeralOf(json, node), type, out);
}

function putBinary(base64: string, out: PlainValues): boolean {
  if (!textFits(base64, { kind: 'binary' })) return false;
  const mark = out.openBytes();
  out.length += out.reserve(base64.length).write(base64, out.length, 'base64');
  out.closeBytes(mark);
  return true;
}

function putFixed(text: string, type: ScalarType, out: PlainValues): boolean {
  if (!textFits(text, type)) return false;
  const isHex = type.kind === 'uuid';
  const bytes = isHex ? Buffer.from(text.replaceAll('-', ''), 'hex') : Buffer.from(text, 'base64');
  out.copy(bytes, 0, bytes.length);
  return true;
}

function putTime(
  json: JsonDocument,
  node: JsonNode,
  type: TimeType,
  out: PlainValues,
  times: TimeReader | undefined,
): boolean {
  const isQuoted = json.kind(node) === STRING;
  const bytes = json.bytesOf(node);
  const start = json.start(node);
  const end = json.end(node);
  if (isQuoted) {
    if (putIsoTime(bytes, start + 1, end - 1, type, out)) return true;
  } else if (type.kind === 'timestamp' && !(times && spellsDate(bytes, start, end))) {
    const number = numeralOf(json, node);
    const micros = times && number.isSafeInteger() && microsPerCount(times, number.value(), type);
    if (micros) out.int64(number.value(), micros, 0);
    if (micros || putNumber(number, type, out)) return true;
  }
  const text = times && timeJson(times, json.textBytes(node), type, isQuoted);
  return !!text && putTime(respelt, respelt.parse(Buffer.from(text)), type, out, undefined);
}

export function putIsoTime(
  bytes: Buffer,
  start: number,
  end: number,
  type: TimeType,
  out: PlainValues,
): boolean {
  if (!isoFits(bytes, start, end, type)) return false;
  if (type.kind === 'date') out.int32(iso.day);
  else if (type.kind === 'time') out.int64(iso.second, 1e6, iso.nanos / 1000);
  else if (type.nanos) out.int64(iso.seconds(), 1e9, iso.nanos);
  else out.int64(iso.seconds(), 1e6, iso.nanos / 1000);
  return true;
}
