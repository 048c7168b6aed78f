import { randomInt } from 'node:crypto';
import { areEqual } from '../../../base/bytes/views.js';
import * as Plain from '../../columns/plain.js';
import { longer } from '../../columns/table.js';

// Local constants compile to immediates, where imported ones are loaded on every use.
const { HIGH_MASKS, LENGTH_BYTES, LOW_MASKS } = Plain;
const FIRST_SLOTS = 256;
const GROWTH = 4;
const GOLDEN_RATIO = 0x9e3779b1 | 0;
/** So that no producer can choose values that collide. It has no effect on the file. */
const SEED = randomInt(2 ** 30);
/** Values of up to this many bytes are told apart by their key alone. */
const KEY_BYTES = 8;

// An entry is a key of three cells, and where the value's bytes are in `values`.
const [FIRST, SECOND, LENGTH, START] = [0, 1, 2, 3];
const ENTRY_SHIFT = 2;

const mix = (bits: number): number => {
  const product = Math.imul(bits, GOLDEN_RATIO);
  return product ^ (product >>> 15);
};

const hashOf = (first: number, second: number, length: number): number =>
  mix(mix(first ^ SEED) ^ (second + Math.imul(length, GOLDEN_RATIO)));

/** The last word may overlap the one before it. */
const digestOf = (words: DataView, start: number, end: number): number => {
  let digest = SEED;
  for (let at = start; at < end - 4; at += 4) digest = mix(digest ^ words.getInt32(at, true));
  return mix(digest ^ words.getInt32(end - 4, true));
};

/** The distinct values of a column chunk, in the order they came. */
export class Dictionary {
  readonly values = new Plain.PlainValues();
  count = 0;
  /** An index plus one, or 0. The first `mask + 1` are in use, and at most a quarter of those taken. */
  private slots = new Int32Array(FIRST_SLOTS);
  private mask = FIRST_SLOTS - 1;
  private entries = new Int32Array(FIRST_SLOTS);

  /**
   * Fills `indexes` from `from` up to `to`, and adds the values that are new. The first of them is
   * at `start`. Returns where the next one is.
   */
  encode(
    page: Plain.PlainValues,
    width: number,
    start: number,
    indexes: Int32Array,
    from: number,
    to: number,
  ): number {
    // Keys are read as whole words.
    page.reserve(KEY_BYTES);
    const { words } = page;
    const prefix = width === 0 ? LENGTH_BYTES : 0;
    let { slots, mask, entries } = this;
    let at = start;
    for (let i = from; i < to; i++) {
      const length = width === 0 ? words.getInt32(at, true) : width;
      const own = length < KEY_BYTES ? length : KEY_BYTES;
      at += prefix;
      const first = words.getInt32(at, true) & LOW_MASKS[own]!;
      let second = words.getInt32(at + 4, true) & HIGH_MASKS[own]!;
      if (length > KEY_BYTES) second = digestOf(words, at + 4, at + length);

      let slot = hashOf(first, second, length) & mask;
      let index = slots[slot]! - 1;
      for (; index >= 0; index = slots[(slot = (slot + 1) & mask)]! - 1) {
        const entry = index << ENTRY_SHIFT;
        const differences =
          (entries[entry + FIRST]! ^ first) |
          (entries[entry + SECOND]! ^ second) |
          (entries[entry + LENGTH]! ^ length);
        if (differences !== 0) continue;
        if (length <= KEY_BYTES) break;
        if (areEqual(words, at, this.values.words, entries[entry + START]!, length)) break;
      }
      if (index < 0) {
        index = this.add(slot, first, second, length, prefix);
        this.values.copy(page.buffer, at - prefix, at + length);
        ({ slots, mask, entries } = this);
      }
      indexes[i] = index;
      at += length;
    }
    return at;
  }

  /** As `encode` for a whole page, if it is one value again and again, which the runtime sees fastest. */
  encodeIfAlike(
    page: Plain.PlainValues,
    width: number,
    indexes: Int32Array,
    count: number,
  ): boolean {
    const { buffer, length } = page;
    const step = width || LENGTH_BYTES + page.words.getInt32(0, true);
    // A vector whose values are alike has just the one.
    if (length !== step && length !== step * count) return false;
    if (buffer.compare(buffer, step, length, 0, length - step) !== 0) return false;
    this.encode(page, width, 0, indexes, 0, 1);
    indexes.fill(indexes[0]!, 1, count);
    return true;
  }

  capacity(): number {
    return this.values.buffer.length + this.slots.byteLength + this.entries.byteLength;
  }

  /** Keeps its memory. */
  clear(): void {
    this.count = 0;
    this.values.reset();
    this.resize(FIRST_SLOTS);
  }

  private add(slot: number, first: number, second: number, length: number, prefix: number): number {
    const { entries } = this;
    const index = this.count++;
    const entry = index << ENTRY_SHIFT;
    this.slots[slot] = index + 1;
    entries[entry + FIRST] = first;
    entries[entry + SECOND] = second;
    entries[entry + LENGTH] = length;
    entries[entry + START] = this.values.length + prefix;
    if (4 * this.count > this.mask) this.resize((this.mask + 1) * GROWTH);
    return index;
  }

  private resize(slotCount: number): void {
    if (slotCount > this.slots.length) {
      this.slots = new Int32Array(slotCount);
      this.entries = longer(this.entries, slotCount);
    }
    const { entries } = this;
    const slots = this.slots.fill(0, 0, slotCount);
    const mask = (this.mask = slotCount - 1);
    for (let index = 0, at = 0; index < this.count; index++, at += 1 << ENTRY_SHIFT) {
      let slot = hashOf(entries[at + FIRST]!, entries[at + SECOND]!, entries[at + LENGTH]!) & mask;
      while (slots[slot] !== 0) slot = (slot + 1) & mask;
      slots[slot] = index + 1;
    }
  }
}
