import { ByteWriter } from '../../base/bytes/byte-writer.js';
import type { Views } from '../../base/bytes/views.js';
import { LONG_DIGITS, POWERS_OF_TEN, SURE_DOUBLE_DIGITS, type Numeral } from './numbers.js';

/** Before each value of a BYTE_ARRAY column. */
export const LENGTH_BYTES = 4;

/** By a count of up to eight bytes, the bits that they take of a first and of a second word. */
export const LOW_MASKS = Int32Array.of(0, 0xff, 0xffff, 0xffffff, -1, -1, -1, -1, -1);
export const HIGH_MASKS = Int32Array.of(0, 0, 0, 0, 0, 0xff, 0xffff, 0xffffff, -1);

// Local constants are compiled in. An exported one is checked on each use.
const [LENGTH, LOWS, HIGHS] = [LENGTH_BYTES, LOW_MASKS, HIGH_MASKS];

const TWO_TO_32 = 2 ** 32;
/** A file may have thousands of columns, so each starts small. */
const FIRST_CAPACITY = 64;

/** Values one after another in Parquet's PLAIN encoding, except that a boolean takes a byte. */
export class PlainValues extends ByteWriter {
  constructor() {
    super(FIRST_CAPACITY);
  }

  int32(value: number): void {
    const at = this.extend(4);
    this.words.setInt32(at, value, true);
  }

  /** Appends `whole * factor + rest`: three exact integers, whose result may be no safe one. */
  int64(whole: number, factor: number, rest: number): void {
    this.halves(whole * factor + rest, Math.imul(whole, factor) + (rest | 0));
  }

  /** Appends the long that has these low 32 bits. A double's error is far below its high half. */
  halves(roughly: number, low: number): void {
    const at = this.extend(8);
    const { words } = this;
    words.setInt32(at, low, true);
    words.setInt32(at + 4, Math.floor((roughly - (low >>> 0)) / TWO_TO_32 + 0.5), true);
  }

  /** A whole number of up to 53 bits. */
  long(value: number): void {
    const at = this.extend(8);
    const { words } = this;
    words.setInt32(at, value | 0, true);
    words.setInt32(at + 4, Math.floor(value / TWO_TO_32), true);
  }

  bigint(value: bigint): void {
    const at = this.extend(8);
    this.words.setBigInt64(at, value, true);
  }

  // These append a number times 10 to the power of `scale`. The usual ones create nothing.

  scaled32(number: Numeral, scale: number): void {
    if (!isWithin(SURE_DOUBLE_DIGITS, number, scale))
      return this.int32(Number(number.scaled(scale)));
    this.int32(number.sign * number.head * POWERS_OF_TEN[scale - number.fractionDigits]!);
  }

  scaled64(number: Numeral, scale: number): void {
    if (!isWithin(LONG_DIGITS, number, scale)) return this.bigint(number.scaled(scale));
    const { sign, head, tail, count } = number;
    const zeros = scale - number.fractionDigits;
    const tailDigits = Math.max(0, count - SURE_DOUBLE_DIGITS);
    this.int64(
      sign * head,
      POWERS_OF_TEN[zeros + tailDigits]!,
      sign * tail * POWERS_OF_TEN[zeros]!,
    );
  }

  /** Big-endian, in `width` bytes. */
  decimal(number: Numeral, scale: number, width: number): void {
    if (!isWithin(LONG_DIGITS - 1, number, scale))
      return this.unscaled(number.scaled(scale), width);
    this.scaled64(number, scale);
    this.toDecimal(width);
  }

  /** A decimal's digits as a whole number. */
  unscaled(value: bigint, width: number): void {
    if (BigInt.asIntN(64, value) === value) {
      this.bigint(value);
      return this.toDecimal(width);
    }
    const start = this.extend(width);
    for (let at = this.length - 1; at >= start; at--, value >>= 8n) {
      this.buffer[at] = Number(value & 0xffn);
    }
  }

  /** Turns the last long into a decimal of `width` bytes. */
  toDecimal(width: number): void {
    let low = this.words.getInt32((this.length -= 8), true);
    let high = this.words.getInt32(this.length + 4, true);
    const start = this.extend(width);
    for (let at = this.length - 1; at >= start; at--, high >>= 8) {
      this.buffer[at] = low;
      low = (low >>> 8) | (high << 24);
    }
  }

  float(value: number): void {
    const at = this.extend(4);
    this.words.setFloat32(at, value, true);
  }

  double(value: number): void {
    const at = this.extend(8);
    this.words.setFloat64(at, value, true);
  }

  /** Appends `source[start, end)` as a byte array, and returns whether all of it is ASCII. */
  bytes(source: Views, start: number, end: number): boolean {
    const count = end - start;
    this.reserve(LENGTH + count + 8);
    const { words, length: mark } = this;
    const from = source.words;
    words.setInt32(mark, count, true);
    this.length = mark + LENGTH + count;
    let bits = 0;
    let at = start;
    let to = mark + LENGTH;
    for (; at + 8 <= end; at += 8, to += 8) {
      const low = from.getInt32(at, true);
      const high = from.getInt32(at + 4, true);
      words.setInt32(to, low, true);
      words.setInt32(to + 4, high, true);
      bits |= low | high;
    }
    if (at + 8 <= source.length) {
      // Reading past the end takes no branch that depends on the length.
      const low = from.getInt32(at, true);
      const high = from.getInt32(at + 4, true);
      words.setInt32(to, low, true);
      words.setInt32(to + 4, high, true);
      bits |= (low & LOWS[end - at]!) | (high & HIGHS[end - at]!);
    } else {
      for (; at < end; at++, to++) bits |= this.buffer[to] = from.getUint8(at);
    }
    return (bits & 0x80808080) === 0;
  }

  string(text: string): void {
    const mark = this.openBytes();
    this.text(text);
    this.closeBytes(mark);
  }

  /** Begins a byte array. Append its bytes, then give the result to `closeBytes`. */
  openBytes(): number {
    return this.extend(LENGTH);
  }

  closeBytes(at: number): void {
    this.words.setInt32(at, this.length - at - LENGTH, true);
  }

  /** Returns where the new bytes begin. */
  extend(count: number): number {
    this.reserve(count);
    return (this.length += count) - count;
  }
}

/** Exact for a safe integer. */
export function longAt(words: DataView, at: number): number {
  return words.getInt32(at + 4, true) * 2 ** 32 + words.getUint32(at, true);
}

/** Big-endian two's complement, as decimals are stored. */
export function readSigned(bytes: Buffer): bigint {
  return BigInt.asIntN(8 * bytes.length, BigInt(`0x0${bytes.toString('hex')}`));
}

/** Never written to. */
export const NO_VALUES = new PlainValues();

/** Whether the scaled number is the written digits and some zeros, at most `most` in all. */
function isWithin(most: number, number: Numeral, scale: number): boolean {
  const zeros = scale - number.fractionDigits;
  return !number.hasExponent && zeros >= 0 && number.count + zeros <= most;
}
