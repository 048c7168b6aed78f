import { DAY, SECOND } from '../../base/units.js';
import { dayNumber, IsoTime } from '../time/iso.js';
import { UNIT_DIGITS, type TimestampType, type TimeType } from './types.js';

// The years 0001 to 9999, in days since 1970: what ISO 8601 text and most readers can hold.
const FIRST_DAY = -719_162;
const LAST_DAY = 2_932_896;
// The whole years that 64 bits of nanoseconds reach.
const FIRST_NANOS_DAY = dayNumber(1678, 1, 1);
const LAST_NANOS_DAY = dayNumber(2261, 12, 31);

const SECONDS_A_DAY = DAY / SECOND;
const TWO_DIGITS = Array.from({ length: 60 }, (_, n) => String(n).padStart(2, '0'));

/** What `isoFits` last read. */
export const iso = new IsoTime();
// Neighbouring records mostly share a day.
let lastPrinted = { day: 0, text: '1970-01-01' };

/** Whether a date column holds this day since 1970. */
export function isDay(day: number): boolean {
  return day >= FIRST_DAY && day <= LAST_DAY;
}

/** A day since 1970 as `2022-09-01`, if it is in the years 0001 to 9999. */
export function dateText(day: number): string | undefined {
  if (!isDay(day)) return undefined;
  if (day !== lastPrinted.day) lastPrinted = { day, text: printDate(day) };
  return lastPrinted.text;
}

/** Several times faster than `Date`. Each guess is close, and is then put right. */
function printDate(day: number): string {
  let year = 1971 + Math.floor(day / 365.2425);
  while (dayNumber(year, 1, 1) > day) year--;
  let month = Math.min(12, 1 + Math.floor((day - dayNumber(year, 1, 1)) / 29));
  while (dayNumber(year, month, 1) > day) month--;
  const date = TWO_DIGITS[1 + day - dayNumber(year, month, 1)];
  return `${String(year).padStart(4, '0')}-${TWO_DIGITS[month]}-${date}`;
}

/** A count of units since midnight as `08:59:37.000`, if it is within the day. */
export function timeText(count: number, digits: number): string | undefined {
  const perSecond = 10 ** digits;
  if (!(count >= 0 && count < SECONDS_A_DAY * perSecond)) return undefined;
  const seconds = Math.floor(count / perSecond);
  const hour = TWO_DIGITS[Math.floor(seconds / 3600)];
  const minute = TWO_DIGITS[Math.floor(seconds / 60) % 60];
  const fraction = digits === 0 ? '' : `.${String(count % perSecond).padStart(digits, '0')}`;
  return `${hour}:${minute}:${TWO_DIGITS[seconds % 60]}${fraction}`;
}

/** A count of units since 1970 as ISO 8601 text, if it is in the years 0001 to 9999. */
export function timestampText(
  count: number | bigint,
  digits: number,
  local: boolean,
): string | undefined {
  const perDay = SECONDS_A_DAY * 10 ** digits;
  const remainder = typeof count === 'number' ? count % perDay : Number(count % BigInt(perDay));
  const wholeDays =
    typeof count === 'number' ? (count - remainder) / perDay : Number(count / BigInt(perDay));
  const date = dateText(remainder < 0 ? wholeDays - 1 : wholeDays);
  const time = timeText(remainder < 0 ? remainder + perDay : remainder, digits);
  return date && `${date}T${time}${local ? '' : 'Z'}`;
}

/** A positive count of up to this many digits is before the last year that the type holds. */
export function sureCountDigits({ unit, nanos }: TimestampType): number {
  return unit ? UNIT_DIGITS[unit] + (nanos ? 9 : 11) : 0;
}

/** Whether the type holds all that the time says, and needs no more. */
export function holdsTime(time: IsoTime, type: TimeType): boolean {
  const { day, second, nanos, offset, isExact } = time;
  if (!isExact) return false;
  if (type.kind === 'date') return second === 0 && nanos === 0;
  if (type.kind === 'time') return nanos % 1000 === 0;
  if (type.local !== (offset === undefined)) return false;
  return type.nanos ? day >= FIRST_NANOS_DAY && day <= LAST_NANOS_DAY : nanos % 1000 === 0;
}

/** Whether the bytes are ISO 8601 text that the type holds as it stands. */
export function isoFits(bytes: Buffer, start: number, end: number, type: TimeType): boolean {
  const isRead =
    type.kind === 'time' ? iso.readClock(bytes, start, end) : iso.read(bytes, start, end);
  return isRead && holdsTime(iso, type);
}
