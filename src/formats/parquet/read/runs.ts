import type { DataReader } from 'hyparquet/src/types.js';
import { readVarInt } from 'hyparquet/src/thrift.js';

/** With the bits that a byte has left over, it fills a word. Only a huge dictionary needs more. */
export const MAX_BIT_WIDTH = 25;

/**
 * Reads Parquet's hybrid of run lengths and bit packing a piece at a time: a few bytes may stand
 * for a million nulls, in each of thousands of columns.
 */
export class RunReader {
  private readonly input: DataReader;
  /** Of the run in hand. */
  private left: number;
  /** Less than 0 if the run is packed. */
  private repeated = -1;
  private bits = 0;
  private held = 0;

  /** @param isBare The cells are packed, with no header. */
  constructor(
    private readonly bytes: Buffer,
    private readonly width: number,
    isBare = false,
  ) {
    this.input = { view: new DataView(bytes.buffer, bytes.byteOffset, bytes.length), offset: 0 };
    this.left = isBare ? Infinity : 0;
  }

  read(cells: Int32Array, count: number): void {
    for (let at = 0; at < count;) {
      if (this.left === 0) this.nextRun();
      const end = Math.min(count, at + this.left);
      if (this.repeated >= 0) cells.fill(this.repeated, at, end);
      else this.unpack(cells, at, end);
      this.left -= end - at;
      at = end;
    }
  }

  private nextRun(): void {
    const { input, width } = this;
    // Some writers leave out indexes that can only be 0.
    const header = width === 0 ? -2 : readVarInt(input);
    const isPacked = (header & 1) === 1;
    this.left = (header >>> 1) * (isPacked ? 8 : 1);
    this.repeated = isPacked ? -1 : 0;
    for (let shift = 0; !isPacked && shift < width; shift += 8) {
      this.repeated += input.view.getUint8(input.offset++) * 2 ** shift;
    }
  }

  private unpack(cells: Int32Array, from: number, to: number): void {
    const { bytes, width, input } = this;
    const mask = (1 << width) - 1;
    let { bits, held } = this;
    let { offset } = input;
    for (let i = from; i < to; i++) {
      for (; held < width; held += 8) bits |= bytes[offset++]! << held;
      cells[i] = bits & mask;
      bits >>>= width;
      held -= width;
    }
    if (offset > bytes.length) throw new Error('a page ends within its cells');
    this.bits = bits;
    this.held = held;
    input.offset = offset;
  }
}
