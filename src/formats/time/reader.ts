import { ByteWriter } from '../../base/bytes/byte-writer.js';
import { COLON, DOT, isDigit, MINUS, SPACE, ZERO } from '../../base/json/chars.js';
import { SECOND } from '../../base/units.js';
import type { TimeUnit } from '../columns/types.js';
import { writeLatin1 } from '../latin1.js';
import {
  badPattern,
  CLOCK_FORM,
  DATE_FORMS,
  type Form,
  MONTHS,
  patternForm,
  type TimeParts,
} from './forms.js';
import { IsoTime } from './iso.js';
import type { TimeSettings } from './settings.js';
import { Zone } from './zone.js';

/** No time is longer, so longer text is not searched. */
const MAX_TEXT_BYTES = 256;

const MONTH_NUMBERS = new Map([['sept', '9']]);
for (const [index, month] of MONTHS.entries()) {
  const name = month.toLowerCase();
  MONTH_NUMBERS.set(name, String(index + 1)).set(name.slice(0, 3), String(index + 1));
}
/** From the first day of 1970. */
const WEEKDAYS = ['thu', 'fri', 'sat', 'sun', 'mon', 'tue', 'wed'];

/** A time's parts as ISO 8601, whose reader has every rule of what they may be. */
const iso = new ByteWriter(MAX_TEXT_BYTES);

const UNITS = { s: 's', ms: 'ms', us: 'us', µs: 'us', μs: 'us', ns: 'ns', iso: undefined } as const;

/** The reader of a pipeline's times. The sink's zone is given by name, or already open. */
export async function openTimeReader(
  time: TimeSettings,
  sinkZone: string | Zone,
): Promise<TimeReader> {
  const { timezone = sinkZone, pattern = [], unit = 'ms' } = typeof time === 'string' ? {} : time;
  const zone = typeof timezone === 'string' ? await Zone.open(timezone) : timezone;
  return new TimeReader([pattern].flat(), UNITS[unit], zone);
}

/** Reads times that are written as text, for `time.field` and for columns alike. */
export class TimeReader {
  /** What was last read. */
  readonly time = new IsoTime();
  readonly hasPatterns: boolean;
  private readonly patterns: Form[];
  private readonly dateForms: Form[];
  private readonly clockForms: Form[];

  constructor(
    patterns: string[],
    /** What a number counts where nothing else says. */
    readonly unit: TimeUnit | undefined,
    /** That of text with no offset. */
    readonly zone: Zone,
  ) {
    const forms = patterns.map(patternForm);
    this.patterns = forms.filter((form) => form.hasDate);
    this.hasPatterns = this.patterns.length > 0;
    this.dateForms = [...this.patterns, ...DATE_FORMS];
    this.clockForms = [...forms.filter((form) => !form.hasDate), CLOCK_FORM];
  }

  /** A reader for one field, whose dates have this form. */
  withPattern(pattern: string): TimeReader {
    const reader = new TimeReader([pattern], this.unit, this.zone);
    if (!reader.hasPatterns) throw badPattern('a time needs a year, a month and a day');
    return reader;
  }

  /** Returns whether the text is a date, with or without a time of day. */
  read(bytes: Buffer, start: number, end: number): boolean {
    if (this.time.read(bytes, start, end)) return true;
    const text = tidyText(bytes, start, end);
    return this.dateForms.some((form) => {
      const parts = form.partsOf(text);
      if (!parts) return false;
      iso.reset();
      writeDate(parts);
      writeClock(parts);
      return this.time.read(iso.buffer, 0, iso.length) && fallsOn(this.time.day, parts.weekday);
    });
  }

  /** Returns whether the text is a time of day. */
  readClock(bytes: Buffer, start: number, end: number): boolean {
    if (this.time.readClock(bytes, start, end)) return true;
    const text = tidyText(bytes, start, end);
    return this.clockForms.some((form) => {
      const parts = form.partsOf(text);
      if (!parts) return false;
      iso.reset();
      writeClock(parts);
      return this.time.readClock(iso.buffer, 0, iso.length);
    });
  }

  /** Digits with the shape of a pattern are a date or nothing, and never a count since 1970. */
  hasShapeOfPattern(text: string): boolean {
    return this.patterns.some((form) => form.test(text));
  }

  /** Of what was last read, since 1970. Finer digits are cut off. */
  milliseconds(): number {
    const { time } = this;
    const written = time.seconds() * SECOND + Math.floor(time.nanos / 1_000_000);
    return time.offset === undefined ? this.zone.instantOf(written) : written;
  }
}

/** With no space at either end, and single ones inside. */
export function tidyText(bytes: Buffer, start: number, end: number): string {
  if (end - start > MAX_TEXT_BYTES) return '';
  return bytes.toString('utf8', start, end).trim().replace(/\s\s+/g, ' ');
}

function fallsOn(day: number, weekday: string | undefined): boolean {
  return !weekday || weekday.slice(0, 3).toLowerCase() === WEEKDAYS.at(day % 7);
}

function writeDate({ year = '', month = '', day }: TimeParts): void {
  // As in Java, a pattern's year of two digits is in this century.
  writeLatin1(year.length < 4 ? year.padStart(4, '20') : year, iso);
  iso.byte(MINUS);
  writeTwoDigits(isDigit(month.charCodeAt(0)) ? month : MONTH_NUMBERS.get(month.toLowerCase()));
  iso.byte(MINUS);
  writeTwoDigits(day);
  iso.byte(SPACE);
}

function writeClock({ hour, minute, second, fraction, half, zone }: TimeParts): void {
  if (half) {
    const hours = Number(hour ?? 0);
    const isLate = /^[p下]/i.test(half);
    if (hours > 12 && !isLate) return;
    if (hours <= 12) hour = String((hours % 12) + (isLate ? 12 : 0));
  }
  writeTwoDigits(hour);
  iso.byte(COLON);
  writeTwoDigits(minute);
  iso.byte(COLON);
  writeTwoDigits(second);
  if (fraction) {
    iso.byte(DOT);
    writeLatin1(fraction, iso);
  }
  if (zone) writeOffset(zone);
}

function writeOffset(zone: string): void {
  const match = /([+-])(\d\d?):?(\d\d)?$/.exec(zone);
  if (!match) return writeLatin1('Z', iso);
  writeLatin1(match[1]!, iso);
  writeTwoDigits(match[2]);
  writeTwoDigits(match[3]);
}

function writeTwoDigits(digits = ''): void {
  for (let count = digits.length; count < 2; count++) iso.byte(ZERO);
  writeLatin1(digits, iso);
}
