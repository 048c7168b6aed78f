import { randomInt } from 'node:crypto';
import { areEqual } from '../../../base/bytes/views.js';
import { PlainValues, sizeAt } from '../../columns/plain.js';
import { longer } from '../../columns/table.js';

const FIRST_SLOTS = 64;
const GROWTH = 4;
const WORD = 4;
export const MIN_VALUE_BYTES = WORD;
const GOLDEN_RATIO = 0x9e3779b1;
/** So that no producer can choose values that collide. It has no effect on the file. */
const SEED = randomInt(2 ** 30);

/** The distinct values of a column chunk, in the order they came. */
export class Dictionary {
  readonly values = new PlainValues();
  count = 0;
  /** An index plus one, or 0. The first `mask + 1` are in use, and at most half of those taken. */
  private slots = new Int32Array(FIRST_SLOTS);
  private mask = FIRST_SLOTS - 1;
  // By index, each value's hash and where it is in `values`.
  private hashes = new Int32Array(FIRST_SLOTS / 2);
  private starts = new Int32Array(FIRST_SLOTS / 2);

  /** Fills `indexes` with those of the page's values, adding the ones that are new. */
  encode(page: PlainValues, width: number, indexes: Int32Array): void {
    const { words } = page;
    for (let i = 0, at = 0; i < indexes.length; i++) {
      const size = sizeAt(words, at, width);
      indexes[i] = this.indexOf(page, at, size);
      at += size;
    }
  }

  capacity(): number {
    const { values, slots, hashes, starts } = this;
    return values.buffer.length + slots.byteLength + hashes.byteLength + starts.byteLength;
  }

  /** Keeps its memory. */
  clear(): void {
    this.count = 0;
    this.values.reset();
    this.resize(FIRST_SLOTS);
  }

  private indexOf(page: PlainValues, at: number, size: number): number {
    const { slots, mask, values, hashes, starts } = this;
    const { words } = page;
    const hash = hashOf(words, at, size);
    let slot = hash & mask;
    for (; slots[slot] !== 0; slot = (slot + 1) & mask) {
      const index = slots[slot]! - 1;
      // Values that vary in size begin with it, so a shorter one is never read past its end.
      if (hashes[index] === hash && areEqual(words, at, values.words, starts[index]!, size)) {
        return index;
      }
    }
    const index = this.count++;
    slots[slot] = index + 1;
    hashes[index] = hash;
    starts[index] = values.length;
    values.copy(page.buffer, at, at + size);
    if (2 * this.count > mask) this.resize((mask + 1) * GROWTH);
    return index;
  }

  private resize(slotCount: number): void {
    if (slotCount > this.slots.length) {
      this.slots = new Int32Array(slotCount);
      this.hashes = longer(this.hashes, slotCount / 2);
      this.starts = longer(this.starts, slotCount / 2);
    }
    const slots = this.slots.fill(0, 0, slotCount);
    const mask = (this.mask = slotCount - 1);
    for (let index = 0; index < this.count; index++) {
      let slot = this.hashes[index]! & mask;
      while (slots[slot] !== 0) slot = (slot + 1) & mask;
      slots[slot] = index + 1;
    }
  }
}

/** The last word may overlap the one before it. */
function hashOf(words: DataView, at: number, size: number): number {
  const last = at + size - WORD;
  let hash = SEED;
  for (let i = at; i < last; i += WORD) hash = mix(hash ^ words.getInt32(i, true));
  return mix(mix(hash ^ words.getInt32(last, true)));
}

function mix(bits: number): number {
  const product = Math.imul(bits, GOLDEN_RATIO);
  return product ^ (product >>> 15);
}
