import { errorMaker } from '../../base/errors.js';
import { NO_VIEWS, viewsOf } from '../../base/bytes/views.js';

/** Seven bytes of a varint hold 49 bits, which a double keeps exactly. */
const SMALL_VARINT_BYTES = 7;
const MAX_VARINT_BYTES = 10;

export const invalidAvro = errorMaker('record.invalid-avro', 'not valid Avro: ');

/**
 * Reads Avro's binary primitives from one value. Every length is checked against what is left,
 * and longs are exact; the libraries' readers do neither.
 */
export class AvroInput {
  bytes: Buffer = Buffer.alloc(0);
  views = NO_VIEWS;
  position = 0;
  private end = 0;

  open(bytes: Buffer, start: number, end: number): void {
    if (bytes !== this.bytes) this.views = viewsOf((this.bytes = bytes));
    this.position = start;
    this.end = end;
  }

  get remaining(): number {
    return this.end - this.position;
  }

  /** Steps over `count` bytes, and returns where they start. */
  take(count: number): number {
    if (count > this.remaining) throw invalidAvro('it ends before its schema does');
    this.position += count;
    return this.position - count;
  }

  byte(): number {
    return this.bytes[this.take(1)]!;
  }

  /** A number if it is small, as most are. */
  long(): number | bigint {
    const { bytes, end } = this;
    let at = this.position;
    // The first four bytes hold 28 bits, and need only 32-bit arithmetic.
    let low = 0;
    for (let shift = 0; shift < 28 && at < end; shift += 7) {
      const byte = bytes[at++]!;
      low |= (byte & 0x7f) << shift;
      if (byte >= 0x80) continue;
      this.position = at;
      return (low >> 1) ^ -(low & 1);
    }
    this.position = at;
    return this.largerLong(low);
  }

  int(): number {
    // Most lengths and choices take one byte.
    const first = this.position < this.end ? this.bytes[this.position]! : 0x80;
    if (first < 0x80) {
      this.position++;
      return (first >> 1) ^ -(first & 1);
    }
    const value = Number(this.long());
    if ((value | 0) !== value) throw invalidAvro(`${value} is too large for an int`);
    return value;
  }

  length(): number {
    const length = this.int();
    if (length < 0) throw invalidAvro(`a length of ${length}`);
    return length;
  }

  /** The number of items in an array's or a map's next block; 0 after the last. */
  blockCount(): number {
    const count = this.int();
    // A negative count is followed by the block's size in bytes.
    if (count < 0) this.length();
    return Math.abs(count);
  }

  /** Reads an index, and returns that one of a union's branches or an enum's symbols. */
  choose<Choice>(choices: readonly Choice[]): Choice {
    const index = this.int();
    const choice = choices[index];
    if (choice === undefined) throw invalidAvro(`it picks number ${index} of ${choices.length}`);
    return choice;
  }

  private largerLong(low: number): number | bigint {
    let high = 0;
    for (let shift = 0; shift < 7 * (SMALL_VARINT_BYTES - 4); shift += 7) {
      const byte = this.byte();
      high |= (byte & 0x7f) << shift;
      if (byte >= 0x80) continue;
      const half = high * 2 ** 27 + (low >> 1);
      return low & 1 ? -half - 1 : half;
    }
    // An eighth byte of up to four bits still gives a safe number, as microseconds since 1970 do.
    const eighth = this.position < this.end ? this.bytes[this.position]! : 0x80;
    if (eighth >= 0x10) return this.restOfLong(BigInt(high * 2 ** 28 + low));
    this.position++;
    const half = (eighth * 2 ** 21 + high) * 2 ** 27 + (low >> 1);
    return low & 1 ? -half - 1 : half;
  }

  private restOfLong(lowBits: bigint): bigint {
    let zigzag = lowBits;
    for (let count = SMALL_VARINT_BYTES; count < MAX_VARINT_BYTES; count++) {
      const byte = this.byte();
      zigzag |= BigInt(byte & 0x7f) << BigInt(7 * count);
      if (byte < 0x80 && zigzag >> 64n === 0n) return (zigzag >> 1n) ^ -(zigzag & 1n);
    }
    throw invalidAvro('a number is longer than 64 bits');
  }
}
