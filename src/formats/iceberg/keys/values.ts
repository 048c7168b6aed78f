// Takes a column's value out of one table's row, as bytes, and puts it into another's.
import type { ByteWriter } from '../../../base/bytes/byte-writer.js';
import type { Views } from '../../../base/bytes/views.js';
import { LENGTH_BYTES } from '../../columns/plain.js';
import type { Vector } from '../../columns/table.js';
import { isScalar } from '../../columns/types.js';
import { storageOf } from '../../parquet/write/storage.js';

/** Of a scalar's values, or 0 if it varies. */
export function widthOf({ type }: Vector): number {
  return isScalar(type) ? storageOf(type, false).physical.width : 0;
}

/** Each value begins with a 1, and a 0 ends those of one slot. Both sides have the same type. */
export class ValueMover {
  private readonly children: ValueMover[];
  private readonly width: number;
  private readonly isScalar: boolean;
  private index = 0;
  private at = 0;

  constructor(private readonly vector: Vector) {
    this.children = vector.children.map((child) => new ValueMover(child));
    this.width = widthOf(vector);
    this.isScalar = isScalar(vector.type);
  }

  /** For a table that has been filled anew. */
  rewind(): void {
    this.index = this.at = 0;
    for (const child of this.children) child.rewind();
  }

  /** To be called for every slot, in their order. */
  take(slot: number, out: ByteWriter): void {
    const { slots, count, values } = this.vector;
    for (; this.index < count && slots[this.index] === slot; this.index++) {
      out.byte(1);
      if (this.isScalar) {
        const start = this.at;
        out.append(values.views, start, (this.at = this.endOf(values.views, start)));
      }
      for (const child of this.children) child.take(this.index, out);
    }
    out.byte(0);
  }

  /** Returns where the bytes end. */
  put(slot: number, from: Views, at: number): number {
    const { vector } = this;
    while (from.bytes[at++] === 1) {
      const own = vector.add(slot);
      if (this.isScalar) vector.values.append(from, at, (at = this.endOf(from, at)));
      for (const child of this.children) at = child.put(own, from, at);
    }
    return at;
  }

  private endOf({ words }: Views, start: number): number {
    return start + (this.width || LENGTH_BYTES + words.getInt32(start, true));
  }
}
