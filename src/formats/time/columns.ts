import { SECOND } from '../../base/units.js';
import { asJsonNumber } from '../../base/json/from-text.js';
import { numeral } from '../columns/numbers.js';
import { dateText, holdsTime, isoFits, timeText } from '../columns/times.js';
import {
  type ScalarType,
  UNIT_DIGITS,
  type TimestampType,
  type TimeType,
} from '../columns/types.js';
import { countedTimestamp, numberFits } from '../columns/values.js';
import { isPlausible, isSureCount, spellsDate } from './epochs.js';
import { tidyText, type TimeReader } from './reader.js';

const MICROS = { s: 1e6, ms: 1e3, us: 1, ns: 0 };

/**
 * Reads text or a number as a time, and returns JSON that the type holds with no more thought:
 * ISO 8601 text, or a count in the type's unit. Undefined if anything would be lost or guessed.
 */
export function timeJson(
  times: TimeReader,
  bytes: Buffer,
  type: TimeType,
  isQuoted = false,
): string | undefined {
  const { length } = bytes;
  if (isoFits(bytes, 0, length, type)) return `"${bytes.toString('latin1')}"`;
  if (type.kind === 'timestamp') {
    const text = tidyText(bytes, 0, length);
    const count = asJsonNumber(text);
    if (count !== undefined) {
      const isDate = times.hasShapeOfPattern(text);
      // A pattern that is meant for another field must not take a column's own counts.
      const json = isDate && !type.unit ? undefined : countJson(times, count, type, isQuoted);
      if (!isDate || (json !== undefined && !spellsDate(Buffer.from(count)))) return json;
    }
  }
  const isRead =
    type.kind === 'time' ? times.readClock(bytes, 0, length) : times.read(bytes, 0, length);
  return isRead ? isoJson(times, type) : undefined;
}

/**
 * A shortcut for a whole number in a column with no unit: the microseconds that `timeJson` would
 * take each count for, or 0 if it has to be asked.
 */
export function microsPerCount(
  { unit, hasPatterns }: TimeReader,
  count: number,
  type: ScalarType,
): number {
  const isInstant = type.kind === 'timestamp' && !type.unit && !type.local && !type.nanos;
  const micros = isInstant && unit && !hasPatterns ? MICROS[unit] : 0;
  return isPlausible((count * micros) / MICROS.ms) ? micros : 0;
}

function countJson(
  times: TimeReader,
  count: string,
  type: TimestampType,
  isQuoted: boolean,
): string | undefined {
  const unit = type.unit ?? (type.local ? undefined : times.unit);
  if (!unit) return undefined;
  const time = Number(count) * 10 ** (UNIT_DIGITS.ms - UNIT_DIGITS[unit]);
  if (spellsDate(Buffer.from(count))) {
    // A column may well hold the future or the 1970s, so a number in its own unit is believed.
    const isBelieved = type.unit && !isQuoted ? isPlausible(time) : isSureCount(time, Date.now());
    if (!isBelieved) return undefined;
  }
  numeral.read(Buffer.from(count));
  if (type.unit) return numberFits(numeral, type) ? count : undefined;
  // The column named no unit, and only one unit gives any count a plausible time.
  const text = isPlausible(time) ? countedTimestamp(numeral, { ...type, unit }) : undefined;
  return text && `"${text}"`;
}

/** Of what was last read. */
function isoJson(times: TimeReader, type: TimeType): string | undefined {
  const { time } = times;
  if (type.kind === 'timestamp' && !type.local) {
    time.offset ??= time.seconds() - Math.floor(times.milliseconds() / SECOND);
  }
  if (!holdsTime(time, type)) return undefined;
  if (type.kind === 'date') return `"${dateText(time.day)}"`;
  const fraction = time.nanos === 0 ? '' : `.${String(time.nanos).padStart(9, '0')}`;
  const clock = timeText(time.second, 0)! + fraction.replace(/(?:000)+$/, '');
  if (type.kind === 'time') return `"${clock}"`;
  return `"${dateText(time.day)}T${clock}${offsetText(time.offset)}"`;
}

function offsetText(offset: number | undefined): string {
  if (offset === undefined) return '';
  if (offset === 0) return 'Z';
  return (offset < 0 ? '-' : '+') + timeText(Math.abs(offset), 0)!.replace(/:00$/, '');
}
