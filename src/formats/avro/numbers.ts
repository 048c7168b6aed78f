// The usual numbers and times as JSON, with no string in between.
import type { ByteWriter } from '../../base/bytes/byte-writer.js';
import * as Char from '../../base/json/chars.js';
import { dateText } from '../columns/times.js';
import { writeLatin1 } from '../latin1.js';

const { COLON, DOT, MINUS, QUOTE, ZERO } = Char;
const [UPPER_T, UPPER_Z] = [0x54, 0x5a];
const BILLION = 1e9;
const DECIMALS = 4;
const SCALE = 10 ** DECIMALS;
const SECONDS_A_DAY = 86_400;

/** Appends exactly `count` digits of a number below a billion. */
function writeDigits(value: number, count: number, out: ByteWriter): void {
  const buffer = out.reserve(count);
  const start = out.length;
  for (let at = (out.length += count) - 1, rest = value | 0; at >= start; at--) {
    const tenth = (rest / 10) | 0;
    buffer[at] = ZERO + rest - tenth * 10;
    rest = tenth;
  }
}

/** Of up to 53 bits. */
export function writeInteger(value: number, out: ByteWriter): void {
  if (value < 0) out.byte(MINUS);
  const size = Math.abs(value);
  if (size >= BILLION) {
    const high = Math.floor(size / BILLION);
    writeInteger(high, out);
    return writeDigits(size - high * BILLION, 9, out);
  }
  let count = 1;
  for (let power = 10; power <= size; power *= 10) count++;
  writeDigits(size, count, out);
}

/** Writes what `String` would of a double with few decimals, such as a price. False for others. */
export function writeShortDouble(value: number, out: ByteWriter): boolean {
  const size = Math.abs(value);
  const scaled = Math.round(size * SCALE);
  if (!(scaled > 0 && scaled < 1e15 && scaled / SCALE === size)) return false;
  if (value < 0) out.byte(MINUS);
  const whole = Math.floor(size);
  writeInteger(whole, out);
  if (whole === size) return true;
  out.byte(DOT);
  writeDigits(scaled - whole * SCALE, DECIMALS, out);
  while (out.buffer[out.length - 1] === ZERO) out.length--;
  return true;
}

/** Writes `timestampText` in quotes, for a count that is not negative. False for others. */
export function writeTimestamp(
  count: number,
  digits: number,
  local: boolean,
  out: ByteWriter,
): boolean {
  const perSecond = digits === 3 ? 1e3 : digits === 6 ? 1e6 : BILLION;
  const seconds = Math.floor(count / perSecond);
  const day = Math.floor(seconds / SECONDS_A_DAY);
  const date = count >= 0 && dateText(day);
  if (!date) return false;
  const second = seconds - day * SECONDS_A_DAY;
  out.byte(QUOTE);
  writeLatin1(date, out);
  out.byte(UPPER_T);
  writeDigits(second / 3600, 2, out);
  out.byte(COLON);
  writeDigits((second % 3600) / 60, 2, out);
  out.byte(COLON);
  writeDigits(second % 60, 2, out);
  out.byte(DOT);
  writeDigits(count - seconds * perSecond, digits, out);
  if (!local) out.byte(UPPER_Z);
  out.byte(QUOTE);
  return true;
}
