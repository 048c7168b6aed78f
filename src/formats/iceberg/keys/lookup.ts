// Finds the rows of a table that have certain keys, and says which of two is the later.
import { sum } from '../../../base/collections.js';
import { KiB, MiB } from '../../../base/units.js';
import { hasBit } from '../row-bits.js';
import type { DeleteTarget } from './delete-lists.js';
import type { Drawer } from './drawer.js';
import { IndexReader, type KeyEntry, type KeyIndex, type IndexSegment } from './key-index.js';
import { KeySet } from './key-set.js';

/** These bound a task's memory. Each slice costs one more pass over the table's hashes. */
const SLICE_ROWS = 512 * KiB;
const SLICE_BYTES = 16 * MiB;

export interface IndexedFile extends DeleteTarget {
  index: KeyIndex;
  /** 0 if the table has it. New files count up, and those of one log entry have the same. */
  rank: number;
  /** Set if its rows are not for the table, but remove others. */
  removes?: 'keys' | 'all' | undefined;
  /** The ids of the columns whose values its rows take from the rows that they replace. */
  lacks?: number[] | undefined;
  /** Its rows are of changed keys. The old key and the new have the same offset. */
  isMove?: boolean | undefined;
}

export interface IndexPart {
  file: number;
  segment: IndexSegment;
}

/** By the file's place, the rows to pass over. */
type Skipped = Uint8Array[];

export function isOfOldKeys({ removes, isMove }: IndexedFile): boolean {
  return Boolean(removes && isMove);
}

export function slicesOf(parts: IndexPart[]): IndexPart[][] {
  const slices: IndexPart[][] = [];
  let [rows, bytes] = [Infinity, Infinity];
  for (const part of parts) {
    rows += part.segment.rows;
    bytes += part.segment.entryBytes;
    if (rows <= SLICE_ROWS && bytes <= SLICE_BYTES) {
      slices.at(-1)!.push(part);
    } else {
      slices.push([part]);
      ({ rows, entryBytes: bytes } = part.segment);
    }
  }
  return slices;
}

/** A stored position is negative if it is rough. */
export function placeInLog(position: number): number {
  return position < 0 ? -1 - position : position;
}

/** Whether the positions of two changes say which came first. */
export function areComparable(
  a: Pick<KeyEntry, 'position' | 'origin'>,
  b: Pick<KeyEntry, 'position' | 'origin'>,
): boolean {
  const least = Math.min(a.position, b.position);
  return least >= 0 || (least < 0 && a.origin !== b.origin);
}

export class Lookup {
  private readonly reader: IndexReader;

  /** @param isReplay The new files are of records that were read before, so arrival tells nothing. */
  constructor(
    drawer: Drawer,
    readonly files: IndexedFile[],
    private readonly isReplay = false,
  ) {
    this.reader = new IndexReader(drawer);
  }

  partsOf(isWanted: (file: IndexedFile) => unknown): IndexPart[] {
    return this.files.flatMap((one, file) =>
      isWanted(one) ? one.index.segments.map((segment) => ({ file, segment })) : [],
    );
  }

  /** By the source's position where that tells, and else by arrival. */
  isLater(a: KeyEntry, b: KeyEntry): boolean {
    const byOffset = this.isReplay && a.origin === b.origin;
    const ahead = byOffset
      ? a.offset - b.offset
      : Number(areComparable(a, b) && placeInLog(a.position) - placeInLog(b.position));
    if (ahead !== 0) return ahead > 0;
    const own = this.files[a.file]!;
    const other = this.files[b.file]!;
    // One record may move a row away from a key, and another row to it.
    const order =
      (this.isReplay ? other.rank - own.rank : own.rank - other.rank) ||
      a.offset - b.offset ||
      Number(!own.removes) - Number(!other.removes) ||
      a.file - b.file ||
      a.row - b.row;
    return order > 0;
  }

  each(parts: IndexPart[], skipped: Skipped, take: (entry: KeyEntry, hash: number) => void): void {
    for (const part of parts) {
      const { rows } = part.segment;
      const { wanted } = this.load(part);
      for (let place = 0; place < rows; place++) wanted[place] = place;
      this.visit(part, rows, skipped, take);
    }
  }

  /** The latest of each key. `lose` is given the others. */
  latestIn(
    slice: IndexPart[],
    skipped: Skipped,
    lose: (entry: KeyEntry) => void,
    isWanted?: (entry: KeyEntry) => boolean,
  ): KeySet {
    const keys = new KeySet(
      sum(slice, ({ segment }) => segment.rows),
      sum(slice, ({ segment }) => segment.entryBytes),
    );
    this.each(slice, skipped, (entry, hash) => {
      if (isWanted?.(entry) === false) return;
      const id = keys.find(hash, entry);
      if (id < 0) return keys.add(hash, entry);
      const earlier = keys.get(id);
      if (!this.isLater(entry, earlier)) return lose(entry);
      lose(earlier);
      keys.set(id, entry);
    });
    return keys;
  }

  /** Gives out each row that has one of the keys, with that key's number. */
  match(
    parts: IndexPart[],
    skipped: Skipped,
    keys: KeySet,
    take: (entry: KeyEntry, id: number) => void,
  ): void {
    if (keys.size === 0) return;
    const confirm = (entry: KeyEntry, hash: number): void => {
      const id = keys.find(hash, entry);
      if (id >= 0) take(entry, id);
    };
    for (const part of parts) {
      const { hashes, wanted } = this.load(part);
      this.visit(part, keys.sift(hashes, part.segment.rows, wanted), skipped, confirm);
    }
  }

  private load({ file, segment }: IndexPart): IndexReader {
    this.reader.load(file, this.files[file]!.index, segment);
    return this.reader;
  }

  private visit(
    { file, segment }: IndexPart,
    count: number,
    skipped: Skipped,
    take: (entry: KeyEntry, hash: number) => void,
  ): void {
    const { wanted } = this.reader;
    const bits = skipped[file];
    let kept = 0;
    for (let at = 0; at < count; at++) {
      if (!bits || !hasBit(bits, segment.first + wanted[at]!)) wanted[kept++] = wanted[at]!;
    }
    this.reader.visit(kept, take);
  }
}
