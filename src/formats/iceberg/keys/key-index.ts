// The index of a data file: for each row, in their order, a hash of its key and an entry.
// A segment has its hashes, then where each block of entries begins, and then the entries.
import { ByteWriter } from '../../../base/bytes/byte-writer.js';
import { NO_VIEWS, type Views } from '../../../base/bytes/views.js';
import { KiB, MiB } from '../../../base/units.js';
import { LENGTH_BYTES, longAt } from '../../columns/plain.js';
import type { Table, Vector } from '../../columns/table.js';
import type { Drawer } from './drawer.js';
import { widthOf } from './values.js';

const SEGMENT_ROWS = 128 * KiB;
const SEGMENT_BYTES = 4 * MiB;
/** A block has 16 entries. */
const BLOCK_BITS = 4;
/** Reading so much that is not wanted costs less than another call. */
const GAP_BYTES = 4 * KiB;

// An entry has its key's length, these, and then the key.
const ORIGIN = 4;
const POSITION = 8;
const OFFSET = 16;
const SOURCE = 24;
const KEY = 28;

export interface IndexSegment {
  /** Its first row. */
  first: number;
  rows: number;
  /** Its place in the index. */
  at: number;
  entryBytes: number;
}

export interface KeyIndex {
  name: string;
  segments: IndexSegment[];
  /** How many rows have an exact position. */
  exact: number;
}

/** A row's entry, where it lies. */
export class KeyEntry {
  views = NO_VIEWS;
  at = 0;
  /** Its file's place in a task's list. */
  file = 0;
  row = 0;

  get keyStart(): number {
    return this.at + KEY;
  }

  get keyLength(): number {
    return this.views.words.getInt32(this.at, true);
  }

  get end(): number {
    return this.at + KEY + this.keyLength;
  }

  /** Stands for its topic and partition. A table's marks keep it. */
  get origin(): number {
    return this.views.words.getInt32(this.at + ORIGIN, true);
  }

  /** As its column has it, and NaN for null. */
  get position(): number {
    return this.views.words.getFloat64(this.at + POSITION, true);
  }

  get offset(): number {
    return this.views.words.getFloat64(this.at + OFFSET, true);
  }

  /** Stands for its source table, and is 0 if the row does not say. */
  get source(): number {
    return this.views.words.getInt32(this.at + SOURCE, true);
  }
}

/** The seed keeps a producer from choosing keys that collide. */
function hashOf({ words }: Views, start: number, end: number, seed: number): number {
  let hash = seed ^ (end - start);
  for (let at = start; at < end; at += 4) {
    let word = 0;
    if (at + 4 <= end) word = words.getInt32(at, true);
    else for (let last = end - 1; last >= at; last--) word = (word << 8) | words.getUint8(last);
    hash = Math.imul(hash ^ word, 0x85ebca6b);
    hash = Math.imul(hash ^ (hash >>> 15), 0xc2b2ae35);
    hash ^= hash >>> 16;
  }
  return hash;
}

/** Reads a top-level scalar row by row. */
class Cells {
  start = 0;
  end = 0;
  private index = 0;
  private hash = 0;
  private readonly width: number;

  constructor(readonly vector: Vector) {
    this.width = widthOf(vector);
  }

  /** Moves on to a row's value. False if it is null. */
  next(row: number): boolean {
    const { slots, count, values, isAlike } = this.vector;
    if (row === 0) this.index = this.start = this.end = 0;
    if (isAlike) {
      this.end = values.length;
      return row < count;
    }
    if (this.index === count || slots[this.index] !== row) return false;
    this.index++;
    this.start = this.end;
    this.end += this.width || LENGTH_BYTES + values.words.getInt32(this.end, true);
    return true;
  }

  nextHash(row: number): number {
    const { values, isAlike } = this.vector;
    if (!this.next(row)) return 0;
    if (row === 0 || !isAlike) this.hash = hashOf(values.views, this.start, this.end, 0);
    return this.hash;
  }

  nextNumber(row: number, otherwise: number): number {
    if (!this.next(row)) return otherwise;
    const { words } = this.vector.values;
    return this.width === 4 ? words.getInt32(this.start, true) : longAt(words, this.start);
  }
}

/** Of the segment that is being written. Kept, since new buffers set off full collections. */
const PARTS = [new ByteWriter(), new ByteWriter(), new ByteWriter()] as const;
const [hashes, blocks, entries] = PARTS;
const KEY_COLUMN = 5;

/** @param batches Have the topic, partition, offset, position and source table, and then the key's columns. */
export function writeIndex(
  drawer: Drawer,
  name: string,
  seed: number,
  batches: Iterable<Table>,
): KeyIndex {
  const index: KeyIndex = { name, segments: [], exact: 0 };
  let [first, at] = [0, 0];
  function endSegment(): void {
    const rows = hashes.length / 4;
    if (rows === 0) return;
    index.segments.push({ first, rows, at, entryBytes: entries.length });
    putWord(blocks, entries.length);
    for (const part of PARTS) {
      drawer.append(name, part.view());
      at += part.length;
      part.reset();
    }
    first += rows;
  }

  try {
    for (const table of batches) {
      const columns = table.root.children.map((vector) => new Cells(vector));
      for (let row = 0; row < table.rows; row++) {
        index.exact += Number(addEntry(columns, row, seed) >= 0);
        if (hashes.length === 4 * SEGMENT_ROWS || entries.length >= SEGMENT_BYTES) endSegment();
      }
      table.clear();
    }
    endSegment();
  } finally {
    for (const part of PARTS) part.reset(2 * SEGMENT_BYTES);
  }
  return index;
}

/** Returns the row's position. */
function addEntry(columns: Cells[], row: number, seed: number): number {
  const at = entries.length;
  if (hashes.length % (4 << BLOCK_BITS) === 0) putWord(blocks, at);
  entries.reserve(KEY);
  entries.length += KEY;
  for (let place = KEY_COLUMN; place < columns.length; place++) {
    const cells = columns[place]!;
    if (cells.next(row)) entries.append(cells.vector.values.views, cells.start, cells.end);
  }
  const { words, views, length: end } = entries;
  const origin = columns[0]!.nextHash(row) + columns[1]!.nextNumber(row, -1);
  const position = columns[3]!.nextNumber(row, NaN);
  words.setInt32(at, end - at - KEY, true);
  words.setInt32(at + ORIGIN, origin, true);
  words.setFloat64(at + POSITION, position, true);
  words.setFloat64(at + OFFSET, columns[2]!.nextNumber(row, -1), true);
  words.setInt32(at + SOURCE, columns[4]!.nextHash(row), true);
  putWord(hashes, hashOf(views, at + KEY, end, seed));
  return position;
}

function putWord(out: ByteWriter, value: number): void {
  out.reserve(4);
  out.words.setInt32(out.length, value, true);
  out.length += 4;
}

/** Reads a segment's hashes, and then only the entries that are asked for. */
export class IndexReader {
  /** By the row's place in the segment. The starts of the blocks follow them. */
  readonly hashes = new Int32Array(SEGMENT_ROWS + (SEGMENT_ROWS >> BLOCK_BITS) + 1);
  /** For the caller to list places, in ascending order. */
  readonly wanted = new Int32Array(SEGMENT_ROWS);
  private readonly bytes = new ByteWriter();
  private readonly entry = new KeyEntry();
  private name = '';
  private segment!: IndexSegment;

  constructor(private readonly drawer: Drawer) {}

  load(file: number, { name }: KeyIndex, segment: IndexSegment): void {
    [this.name, this.segment, this.entry.file] = [name, segment, file];
    this.drawer.read(name, segment.at, new Uint8Array(this.hashes.buffer, 0, this.headBytes));
  }

  /** Gives out the entries of the first `count` that are wanted. Each is good until the next. */
  visit(count: number, take: (entry: KeyEntry, hash: number) => void): void {
    const { hashes, wanted, entry, bytes, segment } = this;
    const startOf = (block: number): number => hashes[segment.rows + block]!;
    for (let from = 0, to; from < count; from = to) {
      const start = startOf(wanted[from]! >> BLOCK_BITS);
      let end = start;
      for (to = from; to < count; to++) {
        const block = wanted[to]! >> BLOCK_BITS;
        if (startOf(block) - end > GAP_BYTES) break;
        end = startOf(block + 1);
      }
      bytes.reserve(end - start);
      entry.views = bytes.views;
      const target = entry.views.range(0, end - start);
      this.drawer.read(this.name, segment.at + this.headBytes + start, target);
      for (let next = from, place = -1; next < to; next++) {
        const own = wanted[next]!;
        if (own >> BLOCK_BITS !== place >> BLOCK_BITS) {
          place = (own >> BLOCK_BITS) << BLOCK_BITS;
          entry.at = startOf(own >> BLOCK_BITS) - start;
        }
        for (; place < own; place++) entry.at = entry.end;
        entry.row = segment.first + own;
        take(entry, hashes[own]!);
      }
    }
  }

  private get headBytes(): number {
    const { rows } = this.segment;
    return 4 * (rows + ((rows - 1) >> BLOCK_BITS) + 2);
  }
}
