import { SECOND } from '../../base/units.js';
import type { TimeUnit } from '../columns/types.js';
import {
  badPattern,
  CLOCK_FORM,
  DATE_FORMS,
  hasDate,
  MONTHS,
  patternForm,
  type TimeParts,
} from './forms.js';
import { IsoTime } from './iso.js';
import type { TimeSettings } from './settings.js';
import { Zone } from './zone.js';

/** No time is longer, so longer text is not searched. */
const MAX_TEXT_BYTES = 256;

const MONTH_NAMES = MONTHS.map((name) => name.toLowerCase());
/** From the first day of 1970. */
const WEEKDAYS = ['thu', 'fri', 'sat', 'sun', 'mon', 'tue', 'wed'];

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
  private readonly patterns: RegExp[];
  private readonly dateForms: RegExp[];
  private readonly clockForms: RegExp[];

  constructor(
    patterns: string[],
    /** What a number counts where nothing else says. */
    readonly unit: TimeUnit | undefined,
    /** That of text with no offset. */
    readonly zone: Zone,
  ) {
    const forms = patterns.map(patternForm);
    this.patterns = forms.filter(hasDate);
    this.hasPatterns = this.patterns.length > 0;
    this.dateForms = [...this.patterns, ...DATE_FORMS];
    this.clockForms = [...forms.filter((form) => !hasDate(form)), CLOCK_FORM];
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
      const parts: TimeParts | undefined = form.exec(text)?.groups;
      if (!parts) return false;
      const iso = Buffer.from(`${isoDate(parts)}T${isoClock(parts)}${isoOffset(parts)}`);
      return this.time.read(iso, 0, iso.length) && fallsOn(this.time.day, parts.weekday);
    });
  }

  /** Returns whether the text is a time of day. */
  readClock(bytes: Buffer, start: number, end: number): boolean {
    if (this.time.readClock(bytes, start, end)) return true;
    const text = tidyText(bytes, start, end);
    return this.clockForms.some((form) => {
      const parts = form.exec(text)?.groups;
      const iso = parts && Buffer.from(isoClock(parts) + isoOffset(parts));
      return iso !== undefined && this.time.readClock(iso, 0, iso.length);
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

function isoDate({ year = '', month = '', day = '' }: TimeParts): string {
  const name = month.toLowerCase().replace(/^sept$/, 'sep');
  const index = MONTH_NAMES.findIndex((full) => name === full || name === full.slice(0, 3));
  const digits = index < 0 ? month : String(index + 1);
  // As in Java, a pattern's year of two digits is in this century.
  return `${year.padStart(4, '20')}-${twoDigits(digits)}-${twoDigits(day)}`;
}

function fallsOn(day: number, weekday: string | undefined): boolean {
  return !weekday || weekday.slice(0, 3).toLowerCase() === WEEKDAYS.at(day % 7);
}

function isoClock({
  hour = '0',
  minute = '0',
  second = '0',
  fraction = '0',
  half,
}: TimeParts): string {
  let hours = Number(hour);
  if (half) {
    const isLate = /^[p下]/i.test(half);
    if (hours > 12 && !isLate) return '';
    if (hours <= 12) hours = (hours % 12) + (isLate ? 12 : 0);
  }
  return `${twoDigits(String(hours))}:${twoDigits(minute)}:${twoDigits(second)}.${fraction}`;
}

function isoOffset({ zone }: TimeParts): string {
  if (zone === undefined) return '';
  const [, sign, hours = '', minutes = ''] = /([+-])(\d\d?):?(\d\d)?$/.exec(zone) ?? [];
  return sign ? sign + twoDigits(hours) + minutes : 'Z';
}

function twoDigits(digits: string): string {
  return digits.padStart(2, '0');
}
