import { isDigit, ZERO } from '../../base/json/chars.js';
import { parseDecimal, shortNumber, shortNumberOf } from '../../base/json/numbers.js';
import * as View from '../../base/json/view.js';
import type { JsonNode } from '../../base/json/view.js';
import { numeral, POWERS_OF_TEN } from '../../formats/columns/numbers.js';
import { UNIT_DIGITS } from '../../formats/columns/types.js';
import { isPlausible, isSureCount, spellsDate } from '../../formats/time/epochs.js';
import { tidyText, type TimeReader } from '../../formats/time/reader.js';
import type { Row } from '../row.js';

// Local constants compile to immediates, where imported ones are loaded on every use.
const { Kind } = View;

const MAX_COUNT_DIGITS = 20;

/** Reads a number or text as a time, in milliseconds since 1970. */
export class TimeValues {
  /** The power of ten that turns a count into milliseconds. Undefined if only text will do. */
  private readonly shift: number | undefined;

  constructor(private readonly times: TimeReader) {
    const { unit } = times;
    this.shift = unit && UNIT_DIGITS.ms - UNIT_DIGITS[unit];
  }

  /** As `timeIn`, but NaN for a count that seems to be in another unit. A date may be in any year. */
  trustedTimeIn(row: Row, node: JsonNode): number {
    const time = this.timeIn(row, node);
    if (isPlausible(time) || Number.isNaN(time)) return time;
    const text = row.json.text(node).trim();
    return parseDecimal(text) && !this.times.hasShapeOfPattern(text) ? NaN : time;
  }

  /** NaN if it is none. It reads a large field once, however many of a record's outputs share it. */
  timeIn(row: Row, node: JsonNode): number {
    const memo = row.json.memoFor(this, node);
    if (!memo) return this.read(row, node);
    if (!memo.has(node)) memo.set(node, this.read(row, node));
    return memo.get(node) as number;
  }

  private read({ json, now }: Row, node: JsonNode): number {
    const kind = json.kind(node);
    if (kind !== Kind.Number && kind !== Kind.String) return NaN;
    const { shift } = this;
    const bytes = json.bytesOf(node);
    const start = json.start(node);
    const end = json.end(node);
    if (kind === Kind.String) {
      if (!json.isEscaped(node)) return this.parse(bytes, start + 1, end - 1, now);
      const text = json.textBytes(node);
      return this.parse(text, 0, text.length, now);
    }
    const isPlain = json.isInteger(node) && !this.times.hasPatterns;
    if (isPlain && shift !== undefined && !spellsDate(bytes, start, end)) {
      const time = shift < 0 ? shortNumber(bytes, start, end + shift) : shortNumberOf(json, node);
      if (time > 0) return time * POWERS_OF_TEN[Math.max(shift, 0)]!;
    }
    return this.parse(bytes, start, end, now);
  }

  private parse(bytes: Buffer, start: number, end: number, now: number): number {
    const { shift, times } = this;
    const count = shift === undefined ? NaN : wholeMilliseconds(bytes, start, end, shift);
    const isCount =
      !Number.isNaN(count) &&
      !(times.hasPatterns && times.hasShapeOfPattern(tidyText(bytes, start, end)));
    if (isCount) return !spellsDate(bytes, start, end) || isSureCount(count, now) ? count : NaN;
    if (times.read(bytes, start, end)) return times.milliseconds();
    if (shift === undefined || !Number.isNaN(count)) return NaN;

    // A number with spaces around it, a sign or an exponent.
    const number = parseDecimal(tidyText(bytes, start, end));
    if (!number) return NaN;
    if (number.sign < 0 || number.exponent < 1 || number.exponent > MAX_COUNT_DIGITS) return 0;
    const whole = number.digits.slice(0, number.exponent).padEnd(number.exponent, '0');
    const fraction = number.digits.slice(number.exponent);
    const plain = Buffer.from(fraction ? `${whole}.${fraction}` : whole);
    return this.parse(plain, 0, plain.length, now);
  }
}

/**
 * Reads digits with an optional fraction, or returns NaN. Digits finer than a millisecond are cut
 * off, never rounded, or the last nanosecond of an hour would be filed under the next.
 */
function wholeMilliseconds(bytes: Buffer, start: number, end: number, shift: number): number {
  if (start === end || !isDigit(bytes[start]!)) return NaN;
  let first = start;
  while (first < end - 1 && bytes[first] === ZERO && isDigit(bytes[first + 1]!)) first++;
  const isPlain = numeral.scan(bytes, first, end) === end && !numeral.hasExponent;
  return isPlain ? numeral.truncated(shift) : NaN;
}
