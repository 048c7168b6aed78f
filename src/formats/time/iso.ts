import * as Char from '../../base/json/chars.js';

// Local constants compile to immediates, where imported ones are loaded on every use.
const { COLON, COMMA, DOT, LOWER_CASE, MINUS, PLUS, SPACE, ZERO } = Char;
const LOWER_T = 0x74;
const LOWER_Z = 0x7a;
const MAX_OFFSET_HOURS = 18;
/** Before each month of a year that has no leap day, and before the next year. */
const DAYS_BEFORE = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365];
const DAYS_BEFORE_1970 = 719_162;

/** Days since 1970, or NaN if there is no such date. */
export function dayNumber(year: number, month: number, day: number): number {
  if (!(year > 0 && month > 0 && month <= 12 && day > 0)) return NaN;
  const leap = year % 4 === 0 && (year % 100 !== 0 || year % 400 === 0) ? 1 : 0;
  const ofYear = DAYS_BEFORE[month - 1]! + (month > 2 ? leap : 0) + day;
  if (ofYear > DAYS_BEFORE[month]! + (month > 1 ? leap : 0)) return NaN;
  const years = year - 1;
  const leapDays = Math.floor(years / 4) - Math.floor(years / 100) + Math.floor(years / 400);
  return 365 * years + leapDays + ofYear - 1 - DAYS_BEFORE_1970;
}

/**
 * Reads `2024-05-01[T ]12:30[:45[.123]][Z|+08[:00]]`, or a date alone, straight from bytes: a
 * library would cost several times all else that is done to a record. Holds the last that it read.
 */
export class IsoTime {
  /** Since 1970, as written. */
  day = NaN;
  /** Since midnight, as written. */
  second = 0;
  nanos = 0;
  /** Seconds ahead of UTC, if the text says. */
  offset: number | undefined = undefined;
  /** False for a leap second, and for digits finer than a nanosecond. */
  isExact = true;
  private bytes: Buffer = Buffer.alloc(0);
  private at = 0;
  private end = 0;
  private date = -1;

  /** Returns whether the text is such a time. */
  read(bytes: Buffer, start: number, end: number): boolean {
    this.open(bytes, start, end);
    if (!this.takeDate()) return false;
    if (this.skipLetter(LOWER_T) || this.skip(SPACE)) {
      if (!this.takeClock()) return false;
    } else if (this.skip(MINUS)) {
      // In `2024-05-01-12`, the last number is more likely an hour than an offset.
      return false;
    }
    return (this.at === end || this.takeOffset()) && this.at === end;
  }

  /** The same for a time of day alone. */
  readClock(bytes: Buffer, start: number, end: number): boolean {
    this.open(bytes, start, end);
    return this.takeClock() && this.at === end;
  }

  /** Seconds since 1970, with text that has no offset taken as UTC. */
  seconds(): number {
    return this.day * 86_400 + this.second - (this.offset ?? 0);
  }

  private open(bytes: Buffer, start: number, end: number): void {
    this.bytes = bytes;
    this.at = start;
    this.end = end;
    this.second = this.nanos = 0;
    this.offset = undefined;
    this.isExact = true;
  }

  private takeDate(): boolean {
    const year = this.digits(4, 9999);
    const month = this.skip(MINUS) ? this.digits(2, 12) : -1;
    const day = this.skip(MINUS) ? this.digits(2, 31) : -1;
    if ((year | month | day) < 0) return false;
    // Neighbouring records mostly share a day, and Date is slow.
    const date = (year * 100 + month) * 100 + day;
    if (date !== this.date) {
      this.date = date;
      this.day = dayNumber(year, month, day);
    }
    return !Number.isNaN(this.day);
  }

  private takeClock(): boolean {
    const hour = this.digits(2, 23);
    const minute = this.skip(COLON) ? this.digits(2, 59) : -1;
    const hasSecond = this.skip(COLON);
    const second = hasSecond ? this.digits(2, 60) : 0;
    if ((hour | minute | second) < 0) return false;
    // A leap second stays in its minute.
    this.isExact = second < 60;
    this.second = (hour * 60 + minute) * 60 + Math.min(second, 59);
    return hasSecond && (this.skip(DOT) || this.skip(COMMA)) ? this.takeFraction() : true;
  }

  private takeFraction(): boolean {
    const start = this.at;
    let worth = 1_000_000_000;
    for (let digit = this.digits(1, 9); digit >= 0; digit = this.digits(1, 9)) {
      worth = (worth / 10) | 0;
      this.nanos += digit * worth;
      if (worth === 0 && digit > 0) this.isExact = false;
    }
    return this.at > start;
  }

  private takeOffset(): boolean {
    this.skip(SPACE);
    this.offset = 0;
    if (this.skipLetter(LOWER_Z)) return true;
    const isBehind = this.skip(MINUS);
    const hours = isBehind || this.skip(PLUS) ? this.digits(2, MAX_OFFSET_HOURS) : -1;
    const minutes = this.skip(COLON) || this.at < this.end ? this.digits(2, 59) : 0;
    // Zones had such offsets until about 1900.
    const seconds = this.skip(COLON) ? this.digits(2, 59) : 0;
    const offset = (hours * 60 + minutes) * 60 + seconds;
    this.offset = isBehind ? 0 - offset : offset;
    return (hours | minutes | seconds) >= 0;
  }

  /** Returns -1 unless there are that many digits. */
  private digits(count: number, greatest: number): number {
    const { bytes, at } = this;
    if (at + count > this.end) return -1;
    let value = 0;
    for (let i = at; i < at + count; i++) {
      const digit = bytes[i]! - ZERO;
      if (digit < 0 || digit > 9) return -1;
      value = value * 10 + digit;
    }
    this.at = at + count;
    return value <= greatest ? value : -1;
  }

  private skip(byte: number): boolean {
    if (this.at === this.end || this.bytes[this.at] !== byte) return false;
    this.at++;
    return true;
  }

  private skipLetter(lower: number): boolean {
    return this.skip(lower) || this.skip(lower & ~LOWER_CASE);
  }
}
