// A change may leave out values that stayed the same. Each is in the last earlier row that has it.
import { PlainValues } from '../../columns/plain.js';
import { hasBit, rowsOf, setBit } from '../row-bits.js';
import type { KeyEntry } from './key-index.js';
import { KeyEntries, KeySet } from './key-set.js';
import { isOfOldKeys, type Lookup, type IndexPart, slicesOf } from './lookup.js';

/** How often a value is followed from a key to the one before, within one commit. */
const MAX_MOVES = 16;

/** What one file's rows lack. */
export interface Needs {
  file: number;
  /** The rows that do not stay. */
  mask: Uint8Array;
  /** By the donor's file, and then by the column's id: a row and its donor's, again and again. */
  byDonor: Map<number, Map<number, Uint32Array>>;
  /** How many rows found no donor for a value. */
  orphans: number;
  /** The first such value. */
  unknown: Pick<Need, 'offset' | 'column'> | undefined;
}

/** The same while it is being found. A mass update may have millions of rows. */
class Finds {
  private readonly orphans: Uint8Array;
  private unknown: Needs['unknown'];
  private readonly byDonor = new Map<number, Map<number, PlainValues>>();

  constructor(
    private readonly file: number,
    private readonly mask: Uint8Array,
  ) {
    this.orphans = new Uint8Array(mask.length);
  }

  add(row: number, column: number, donor: KeyEntry): void {
    if (!this.byDonor.has(donor.file)) this.byDonor.set(donor.file, new Map());
    const byColumn = this.byDonor.get(donor.file)!;
    if (!byColumn.has(column)) byColumn.set(column, new PlainValues());
    byColumn.get(column)!.int32(row);
    byColumn.get(column)!.int32(donor.row);
  }

  miss({ row, offset, column }: Need): void {
    setBit(this.orphans, row);
    this.unknown ??= { offset, column };
  }

  finish(): Needs {
    const byDonor: Needs['byDonor'] = new Map();
    for (const [donor, byColumn] of this.byDonor) {
      const own = byDonor.set(donor, new Map()).get(donor)!;
      for (const [column, pairs] of byColumn) {
        own.set(column, new Uint32Array(new Uint8Array(pairs.view()).buffer));
      }
    }
    const { file, mask, unknown } = this;
    return { file, mask, byDonor, orphans: rowsOf(this.orphans).length, unknown };
  }
}

/** One value that a row lacks. */
interface Need {
  own: Finds;
  row: number;
  offset: number;
  column: number;
}

/** It came with the row from another key, by the change of this origin and offset. */
type Moved = Need & { by: string };

/**
 * @param lost The rows that do not stay.
 * @param absent Those among them that cannot give a value either.
 * @param taken Those that a replay takes out. They give a value only if no other row does.
 */
export function findDonors(
  lookup: Lookup,
  lost: Uint8Array[],
  absent: Uint8Array[],
  taken?: Map<number, Uint8Array>,
): Needs[] {
  const search = new Search(lookup, absent, taken);
  const finds = new Map<number, Finds>();
  const findsOf = (file: number): Finds =>
    finds.get(file) ?? finds.set(file, new Finds(file, lost[file]!)).get(file)!;
  for (const slice of slicesOf(lookup.partsOf(({ lacks }) => lacks))) {
    const keys = lookup.latestIn(slice, lost, () => {});
    search.ofSlice(keys, findsOf);
  }
  for (let moves = 0; moves < MAX_MOVES && search.moved.length > 0; moves++) search.followMoves();
  for (const need of search.moved) need.own.miss(need);
  return [...finds.values()].map((own) => own.finish());
}

class Search {
  moved: Moved[] = [];
  private readonly all: IndexPart[];

  constructor(
    private readonly lookup: Lookup,
    private readonly absent: Uint8Array[],
    private readonly taken: Map<number, Uint8Array> | undefined,
  ) {
    this.all = lookup.partsOf(({ removes }) => removes !== 'all');
  }

  ofSlice(keys: KeySet, findsOf: (file: number) => Finds): void {
    const { lookup } = this;
    const lacksOf = (id: number): number[] => lookup.files[keys.get(id).file]!.lacks!;
    const byColumn = new Map<number, KeyEntries>();
    const donorsOf = (column: number): KeyEntries =>
      byColumn.get(column) ?? byColumn.set(column, new KeyEntries(keys.size)).get(column)!;
    lookup.match(this.all, this.absent, keys, (entry, id) => {
      for (const column of lacksOf(id)) this.offer(donorsOf(column), id, column, entry);
    });
    for (let id = 0; id < keys.size; id++) {
      const { file, row, offset } = keys.get(id);
      // Also a row that lacks nothing reaches the table only by being written again.
      const own = findsOf(file);
      for (const column of lacksOf(id)) {
        this.settle({ own, row, offset, column }, donorsOf(column), id);
      }
    }
  }

  /** Looks under the old keys. Their deletes are a part of the move, so they end no search. */
  followMoves(): void {
    const { lookup } = this;
    const moved = this.moved.splice(0);
    const byChange = new Map<string, number[]>();
    for (const [place, { by }] of moved.entries()) {
      if (!byChange.get(by)?.push(place)) byChange.set(by, [place]);
    }
    const keys = new KeySet(moved.length);
    const [moves, donors] = [new KeyEntries(moved.length), new KeyEntries(moved.length)];
    const byKey: number[][] = [];
    lookup.each(lookup.partsOf(isOfOldKeys), [], (entry, hash) => {
      const places = byChange.get(changeOf(entry));
      if (!places) return;
      byChange.delete(changeOf(entry));
      if (keys.find(hash, entry) < 0) keys.add(hash, entry);
      (byKey[keys.find(hash, entry)] ??= []).push(...places);
      for (const place of places) moves.set(place, entry);
    });
    /** Where the old key's own partition has been read as far as the move. */
    const caughtUp = new Set<number>();
    lookup.match(this.all, this.absent, keys, (entry, id) => {
      const { removes, isMove } = lookup.files[entry.file]!;
      for (const place of byKey[id]!) {
        const move = moves.get(place);
        if (removes && !isMove && entry.position === move.position) caughtUp.add(place);
        if (removes || !lookup.isLater(move, entry)) continue;
        this.offer(donors, place, moved[place]!.column, entry);
      }
    });
    for (const [place, need] of moved.entries()) {
      const isNear = donors.has(place) && donors.get(place).origin === moves.get(place).origin;
      if (isNear || caughtUp.has(place)) this.settle(need, donors, place);
      else need.own.miss(need);
    }
  }

  private offer(donors: KeyEntries, id: number, column: number, entry: KeyEntry): void {
    const { lacks, isMove } = this.lookup.files[entry.file]!;
    if (!isMove && lacks?.includes(column)) return;
    if (!donors.has(id) || this.isBetter(entry, donors.get(id), column)) donors.set(id, entry);
  }

  private isBetter(a: KeyEntry, b: KeyEntry, column: number): boolean {
    const { files } = this.lookup;
    // When a move is repeated, its old key is gone, and its first result has the value.
    const lacks = files[b.file]!.lacks?.includes(column) ?? false;
    const isRepeat = a.position >= 0 && a.position === b.position;
    if (isRepeat && lacks !== (files[a.file]!.lacks?.includes(column) ?? false)) return lacks;
    const isTaken = this.isTaken(b);
    return isTaken === this.isTaken(a) ? this.lookup.isLater(a, b) : isTaken;
  }

  private isTaken({ file, row }: KeyEntry): boolean {
    const bits = this.taken?.get(file);
    return bits !== undefined && hasBit(bits, row);
  }

  private settle(need: Need, donors: KeyEntries, id: number): void {
    const { own, row, column } = need;
    const donor = donors.has(id) ? donors.get(id) : undefined;
    const file = donor && this.lookup.files[donor.file]!;
    if (!donor || file!.removes) own.miss(need);
    else if (file!.lacks?.includes(column)) this.moved.push({ ...need, by: changeOf(donor) });
    else own.add(row, column, donor);
  }
}

function changeOf({ origin, offset }: KeyEntry): string {
  return `${origin} ${offset}`;
}
