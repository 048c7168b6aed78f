import type { JsonDocument } from '../../base/json/document.js';
import { Kind, type JsonNode } from '../../base/json/view.js';
import { LONG_DIGITS, numeral, type Numeral } from './numbers.js';
import { isoFits, sureCountDigits, timestampText } from './times.js';
import { isTimeType, typeName, UNIT_DIGITS } from './types.js';
import type { ColumnType, ScalarType, TimestampType } from './types.js';

export const BASE64 = /^[A-Za-z0-9+/]*={0,2}$/;
const UUID = /^[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}$/i;
const NOT_FINITE = new Set(['NaN', 'Infinity', '-Infinity']);
const EXCERPT_LENGTH = 60;

/** Measures a number, or a string that holds one. The result is good until the next call. */
export function numeralOf(json: JsonDocument, node: JsonNode): Numeral {
  if (json.kind(node) === Kind.Number) {
    return numeral.read(json.bytesOf(node), json.start(node), json.end(node));
  }
  if (!json.isEscaped(node)) {
    return numeral.read(json.bytesOf(node), json.start(node) + 1, json.end(node) - 1);
  }
  return numeral.read(Buffer.from(json.text(node)));
}

/** A number in the type's unit as ISO 8601 text, if the type holds it exactly. */
export function countedTimestamp(count: Numeral, type: TimestampType): string | undefined {
  if (type.unit === undefined || count.integerDigits > LONG_DIGITS) return undefined;
  const unitDigits = UNIT_DIGITS[type.unit];
  const digits = unitDigits + count.scale;
  if (digits > (type.nanos ? UNIT_DIGITS.ns : UNIT_DIGITS.us)) return undefined;
  const whole = count.isSafeInteger() ? count.value() : count.scaled(count.scale);
  const text = timestampText(whole, digits, type.local);
  return text !== undefined && type.nanos && !textFits(text, type) ? undefined : text;
}

export function numberFits(number: Numeral, type: ScalarType): boolean {
  if (type.kind !== 'timestamp') return number.fits(type);
  const isSurelyInRange =
    type.unit !== undefined &&
    number.sign > 0 &&
    number.scale === 0 &&
    number.integerDigits <= sureCountDigits(type);
  return isSurelyInRange || countedTimestamp(number, type) !== undefined;
}

/** For the types that JSON can only hold as strings. */
export function textFits(text: string, type: ScalarType): boolean {
  if (isTimeType(type)) return isoFits(Buffer.from(text), 0, Buffer.byteLength(text), type);
  switch (type.kind) {
    case 'string':
      return true;
    case 'float':
    case 'double':
      return NOT_FINITE.has(text);
    case 'binary':
      return text.length % 4 === 0 && BASE64.test(text);
    case 'fixed':
      return (
        textFits(text, { kind: 'binary' }) && Buffer.byteLength(text, 'base64') === type.length
      );
    case 'uuid':
      return UUID.test(text);
    default:
      return false;
  }
}

export function excerpt(text: string): string {
  return text.length > EXCERPT_LENGTH ? `${text.slice(0, EXCERPT_LENGTH)}…` : text;
}

/** The type and, where its name does not say it, the form of its values. */
export function describeType(type: ColumnType): string {
  const name = typeName(type);
  if (type.kind === 'binary' || type.kind === 'fixed') return `${name} (base64 text)`;
  const other = 'other forms, and digits that spell a date, need `time.pattern`';
  if (type.kind === 'date') return `${name} (a day with no time; ${other})`;
  if (type.kind === 'time') return `${name} (a time of day, to the microsecond; ${other})`;
  if (type.kind !== 'timestamp') return name;
  const finest = type.nanos ? 'nanosecond' : 'microsecond';
  const form = `a time${type.local ? ' with no offset' : ''}, to the ${finest}`;
  const numbers = type.unit ? '' : 'numbers need a unit, as in timestamp(s); ';
  return `${name} (${form}; ${numbers}${other})`;
}
