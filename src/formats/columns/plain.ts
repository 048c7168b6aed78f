import { ByteWriter } from '../../base/bytes/byte-writer.js';
import type { Views } from '../../base/bytes/views.js';
import { LONG_DIGITS, POWERS_OF_TEN, SURE_DOUBLE_DIGITS, type Numeral } from './numbers.js';

/** Before each value of a BYTE_ARRAY column. */
export const LENGTH_BYTES = 4;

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
    const at = this.extend(8);
    const { words } = this;
    // The low half is exact in 32-bit arithmetic, and a double's error is far below the high half.
    const low = (Math.imul(whole, factor) + (rest | 0)) >>> 0;
    words.setUint32(at, low, true);
    words.setInt32(at + 4, Math.round((whole * factor + rest - low) / TWO_TO_32), true);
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
    if (!isWithin(LONG_DIGITS - 1, number, scale)) {
      let value = number.scaled(scale);
      const start = this.extend(width);
      for (let at = this.length - 1; at >= start; at--, value >>= 8n) {
        this.buffer[at] = Number(value & 0xffn);
      }
      return;
    }
    this.scaled64(number, scale);
    this.toDecimal(width);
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
    const mark = this.extend(LENGTH_BYTES + end - start);
    const { words } = this;
    const from = source.words;
    words.setInt32(mark, end - start, true);
    let bits = 0;
    let at = start;
    let to = mark + LENGTH_BYTES;
    for (; at + 4 <= end; at += 4, to += 4) {
      const word = from.getInt32(at, true);
      words.setInt32(to, word, true);
      bits |= word;
    }
    for (; at < end; at++, to++) {
      const byte = from.getUint8(at);
      words.setUint8(to, byte);
      bits |= byte;
    }
    return (bits & 0x80808080) === 0;
  }

  /** Begins a byte array. Append its bytes, then give the result to `closeBytes`. */
  openBytes(): number {
    return this.extend(LENGTH_BYTES);
  }

  closeBytes(at: number): void {
    this.words.setInt32(at, this.length - at - LENGTH_BYTES, true);
  }

  /** Returns where the new bytes begin. */
  extend(count: number): number {
    this.reserve(count);
    return (this.length += count) - count;
  }
}

/** Whether the scaled number is the written digits and some zeros, at most `most` in all. */
function isWithin(most: number, number: Numeral, scale: number): boolean {
  const zeros = scale - number.fractionDigits;
  return !number.hasExponent && zeros >= 0 && number.count + zeros <= most;
}

/** The size of the value at `at`, in a column whose values have this width, or 0 if it varies. */
export function sizeAt(words: DataView, at: number, width: number): number {
  return width > 0 ? width : LENGTH_BYTES + words.getInt32(at, true);
}
