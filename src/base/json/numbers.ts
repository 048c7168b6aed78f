import * as Char from './chars.js';
import type { JsonDocument } from './document.js';
import { compareBytes } from './strings.js';
import type { JsonNode } from './view.js';

const { DOT, MINUS, ZERO } = Char;

/** Two decimals of up to this many digits are never the same double. */
const EXACT_DIGITS = 15;
/** Read from text, since `**` need not be exact. */
export const POWERS_OF_TEN = Float64Array.from({ length: 23 }, (_, power) => Number(`1e${power}`));

export const JSON_NUMBER = /^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?$/;

/** `sign × 0.digits × 10^exponent`, with no zero at either end of `digits`. */
interface Decimal {
  sign: -1 | 0 | 1;
  digits: string;
  exponent: number;
}

/** Also reads what people write and JSON refuses: `+1`, `007`, `.5`. */
export function parseDecimal(text: string): Decimal | undefined {
  const [, sign, whole = '', fraction = '', exponent = '0'] =
    /^([+-]?)(\d*)(?:\.(\d*))?(?:e([+-]?\d+))?$/i.exec(text) ?? [];
  const all = whole + fraction;
  if (all === '') return undefined;
  const first = all.search(/[1-9]/);
  if (first < 0) return { sign: 0, digits: '', exponent: 0 };
  let end = all.length;
  while (all[end - 1] === '0') end--;
  return {
    sign: sign === '-' ? -1 : 1,
    digits: all.slice(first, end),
    exponent: Number(exponent) + whole.length - first,
  };
}

/** Whether the nearest double prints as this number. */
export function survivesDouble(text: string): boolean {
  const printed = String(Number(text));
  if (printed === text) return true;
  const rounded = parseDecimal(printed);
  return rounded !== undefined && compareDecimals(rounded, parseDecimal(text)!) === 0;
}

function compareDecimals(a: Decimal, b: Decimal): number {
  if (a.sign !== b.sign) return a.sign - b.sign;
  if (a.exponent !== b.exponent) return a.sign * (a.exponent - b.exponent);
  return a.digits === b.digits ? 0 : a.digits < b.digits ? -a.sign : a.sign;
}

/** The value of a valid JSON number of at most 15 digits and no exponent; otherwise NaN. */
export function shortNumber(bytes: Buffer, start: number, end: number): number {
  const isNegative = bytes[start] === MINUS;
  const first = isNegative ? start + 1 : start;
  if (end - first > EXACT_DIGITS) return NaN;
  let value = 0;
  let decimals = 0;
  for (let at = first; at < end; at++) {
    const digit = bytes[at]! - ZERO;
    if (digit >>> 0 < 10) value = value * 10 + digit;
    else if (digit === DOT - ZERO) decimals = end - at - 1;
    else return NaN;
  }
  if (decimals > 0) value /= POWERS_OF_TEN[decimals]!;
  return isNegative ? -value : value;
}

/** As `shortNumber`, for a node. */
export function shortNumberOf(json: JsonDocument, number: JsonNode): number {
  const words = json.wordsOf(number);
  const start = json.start(number);
  const end = json.end(number);
  if (!json.isInteger(number) || end - start > EXACT_DIGITS || words.getUint8(start) === MINUS) {
    return shortNumber(json.bytesOf(number), start, end);
  }
  return digitsValue(words, start, end);
}

/** Of a word of four digits: first pairs, then the pair of pairs. */
const groupValue = (word: number): number => {
  const pairs = (Math.imul(word & 0x0f0f0f0f, 0xa01) >>> 8) & 0x00ff00ff;
  return Math.imul(pairs, 0x640001) >>> 16;
};

/** Of at most 15 digits, which it takes four at a time. */
export function digitsValue(words: DataView, start: number, end: number): number {
  let value = 0;
  if (end - start < 4) {
    for (let at = start; at < end; at++) value = value * 10 + (words.getUint8(at) - ZERO);
    return value;
  }
  // The first word may reach into the second, and those digits are shifted out of it.
  const head = ((end - start - 1) & 3) + 1;
  value = groupValue(words.getInt32(start, true) << (32 - 8 * head));
  for (let at = (start + head) | 0; at < end; at = (at + 4) | 0) {
    value = value * 10_000 + groupValue(words.getInt32(at, true));
  }
  return value;
}

/** Negative, zero or positive, and exact whatever the number of digits. */
export function compareNumbers(json: JsonDocument, a: JsonNode, b: JsonNode): number {
  const difference = shortNumberOf(json, a) - shortNumberOf(json, b);
  if (!Number.isNaN(difference)) return difference;

  const aBytes = json.bytesOf(a);
  const aStart = json.start(a);
  const aEnd = json.end(a);
  const bBytes = json.bytesOf(b);
  const bStart = json.start(b);
  const bEnd = json.end(b);

  if (json.isInteger(a) && json.isInteger(b)) {
    const sign = aBytes[aStart] === MINUS ? -1 : 1;
    if (sign !== (bBytes[bStart] === MINUS ? -1 : 1)) return sign;
    const longer = aEnd - aStart - (bEnd - bStart);
    return sign * (longer || compareBytes(aBytes, aStart, aEnd, bBytes, bStart, bEnd));
  }
  return compareDecimals(parseDecimal(json.text(a))!, parseDecimal(json.text(b))!);
}
