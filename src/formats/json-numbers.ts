// The usual numbers and times as JSON, with no string in between.
import type { ByteWriter } from '../base/bytes/byte-writer.js';
import * as Char from '../base/json/chars.js';
import { dateText } from './columns/times.js';
import { writeDecimal, writeDigits } from './digits.js';
import { writeLatin1 } from './latin1.js';

const { COLON, DOT, MINUS, QUOTE, ZERO } = Char;
const [UPPER_T, UPPER_Z] = [0x54, 0x5a];
const SAFE_DIGITS = 16;
const DECIMALS = 4;
const SCALE = 10 ** DECIMALS;
const SECONDS_A_DAY = 86_400;
/** `T08:59:37.`, and the byte more that its last word takes. */
const CLOCK_BYTES = 11;

/** Two digits, as a little-endian word has them. */
const pairOf = (value: number): number =>
  (ZERO + ((value / 10) | 0)) | ((ZERO + (value % 10)) << 8);

function appendDigits(value: number, count: number, out: ByteWriter): void {
  out.length = writeDigits(out.reserve(count), out.length, value, count);
}

/** Of up to 53 bits. */
export function writeInteger(value: number, out: ByteWriter): void {
  if (value < 0) out.byte(MINUS);
  out.length = writeDecimal(out.reserve(SAFE_DIGITS), out.length, Math.abs(value));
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
  appendDigits(scaled - whole * SCALE, DECIMALS, out);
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
  const perSecond = digits === 3 ? 1e3 : digits === 6 ? 1e6 : 1e9;
  const seconds = Math.floor(count / perSecond);
  const day = Math.floor(seconds / SECONDS_A_DAY);
  const date = count >= 0 && dateText(day);
  if (!date) return false;
  // With `| 0`, the divisions below are of integers.
  const second = (seconds - day * SECONDS_A_DAY) | 0;
  out.byte(QUOTE);
  writeLatin1(date, out);
  const at = out.length;
  out.reserve(CLOCK_BYTES);
  const { words } = out;
  words.setInt32(at, UPPER_T | (pairOf((second / 3600) | 0) << 8) | (COLON << 24), true);
  words.setInt32(at + 4, pairOf(((second / 60) | 0) % 60) | (COLON << 16), true);
  words.setInt32(at + 7, pairOf(second % 60) | (DOT << 16), true);
  out.length = at + CLOCK_BYTES - 1;
  appendDigits(count - seconds * perSecond, digits, out);
  if (!local) out.byte(UPPER_Z);
  out.byte(QUOTE);
  return true;
}
