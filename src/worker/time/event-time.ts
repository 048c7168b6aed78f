import { PenstockError } from '../../base/errors.js';
import { numeral, POWERS_OF_TEN } from '../../formats/columns/numbers.js';
import { UNIT_DIGITS } from '../../formats/columns/types.js';
import { excerpt } from '../../formats/columns/values.js';
import { isPlausible, isSureCount, spellsDate } from '../../formats/time/epochs.js';
import { openTimeReader, tidyText, type TimeReader } from '../../formats/time/reader.js';
import { isDigit, ZERO } from '../../base/json/chars.js';
import { parseDecimal, shortNumber, shortNumberOf } from '../../base/json/numbers.js';
import { Kind, type JsonNode } from '../../base/json/view.js';
import { parseFieldPath } from '../fields/field-path.js';
import { routingReader, type ReadField, type Scope } from '../fields/fields.js';
import type { Row } from '../row.js';
import type { TimeField, TimeSettings } from '../../formats/time/settings.js';
import type { Zone } from '../../formats/time/zone.js';

const MAX_COUNT_DIGITS = 20;

/** Finds a row's time, in milliseconds. */
export interface TimestampAssigner {
  timeOf(row: Row): number;
  /** The same, for a clock that needs no more of a row than this. */
  timeFrom?(timestamp: number, now: number): number;
  /** The last row had no usable time of the kind that was asked for, and was given another. */
  readonly fellBack: boolean;
}

const processingTime: TimestampAssigner = {
  timeOf: (row) => row.input.now,
  timeFrom: (_, now) => now,
  fellBack: false,
};

/** A record with no usable timestamp is still good data, so it is filed by the clock. */
class KafkaTime implements TimestampAssigner {
  fellBack = false;

  timeOf({ timestamp, input }: Row): number {
    return this.timeFrom(timestamp, input.now);
  }

  timeFrom(timestamp: number, now: number): number {
    this.fellBack = !isPlausible(timestamp);
    return this.fellBack ? now : timestamp;
  }
}

export async function openTimestamps(
  time: TimeSettings,
  sinkZone: Zone,
  scope: Scope,
): Promise<TimestampAssigner> {
  if (time === 'kafka') return new KafkaTime();
  if (time === 'processing') return processingTime;
  const times = await openTimeReader(time, sinkZone);
  const { field } = time;
  return field === undefined ? new KafkaTime() : new FieldTime(field, time, times, scope);
}

class FieldTime implements TimestampAssigner {
  fellBack = false;
  private readonly kafka = new KafkaTime();
  private readonly read: ReadField;
  /** The power of ten that turns a count into milliseconds. Undefined if only text will do. */
  private readonly shift: number | undefined;

  constructor(
    private readonly field: string,
    private readonly settings: TimeField,
    private readonly times: TimeReader,
    scope: Scope,
  ) {
    // The record's own timestamp is `time: kafka`, so here the name can only mean the value's.
    const path = field === 'timestamp' ? 'record:value.timestamp' : field;
    this.read = routingReader(parseFieldPath(path), scope);
    const { unit } = times;
    this.shift = unit && UNIT_DIGITS.ms - UNIT_DIGITS[unit];
  }

  timeOf(row: Row): number {
    const node = this.read(row);
    const time = row.json.isAbsent(node) ? NaN : this.sharedTimeIn(row, node);
    this.fellBack = !isPlausible(time);
    if (!this.fellBack) return time;
    const { onInvalid } = this.settings;
    if (onInvalid === 'processing') return processingTime.timeOf(row);
    if (onInvalid === 'kafka' || row.form === 'tombstone') return this.kafka.timeOf(row);
    throw this.badTime(row, node, time);
  }

  /** Reads a large field once, however many of a record's outputs share it. */
  private sharedTimeIn(row: Row, node: JsonNode): number {
    const memo = row.json.memoFor(this, node);
    if (!memo) return this.timeIn(row, node);
    if (!memo.has(node)) memo.set(node, this.timeIn(row, node));
    return memo.get(node) as number;
  }

  private timeIn({ json, input }: Row, node: JsonNode): number {
    const kind = json.kind(node);
    if (kind !== Kind.Number && kind !== Kind.String) return NaN;
    const { shift } = this;
    const bytes = json.bytesOf(node);
    const start = json.start(node);
    const end = json.end(node);
    if (kind === Kind.String) {
      if (!json.isEscaped(node)) return this.parse(bytes, start + 1, end - 1, input.now);
      const text = json.textBytes(node);
      return this.parse(text, 0, text.length, input.now);
    }
    const isPlain = json.isInteger(node) && !this.times.hasPatterns;
    if (isPlain && shift !== undefined && !spellsDate(bytes, start, end)) {
      const time = shift < 0 ? shortNumber(bytes, start, end + shift) : shortNumberOf(json, node);
      if (time > 0) return time * POWERS_OF_TEN[Math.max(shift, 0)]!;
    }
    return this.parse(bytes, start, end, input.now);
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

  private badTime({ json }: Row, node: JsonNode, time: number): PenstockError {
    const { field } = this;
    if (json.isAbsent(node)) {
      return new PenstockError('record.no-time', `The time field ${field} is missing or null`);
    }
    const found = excerpt(json.text(node));
    const why = !Number.isNaN(time)
      ? `not between 1971 and 2200. Is its unit really ${this.settings.unit}?`
      : spellsDate(Buffer.from(found.trim()))
        ? 'which could be a date or a count since 1970. For a date, set `time.pattern`'
        : 'not a time, or one that could be read in several ways. Give its form in `time.pattern`';
    return new PenstockError(
      'record.bad-time',
      `The time field ${field} is ${JSON.stringify(found)}, ${why}`,
    );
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
