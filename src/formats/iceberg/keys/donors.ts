// A change may leave out values that stayed the same. Each is in the last earlier row that has it.
import { hasBit } from '../row-bits.js';
import type { KeyEntry } from './key-index.js';
import { Entries, KeySet } from './key-set.js';
import { type Lookup, type Part, slicesOf } from './lookup.js';

/** How often a value is followed from a key to the one before, within one commit. */
const MAX_MOVES = 16;

/** What one file's rows lack. */
export interface Needs {
  file: number;
  /** The rows that do not stay. */
  mask: Uint8Array;
  /** By the donor's file: a row, the id of its column, and the donor's row, again and again. */
  byDonor: Map<number, number[]>;
  /** The rows that found no donor for a value. */
  orphans: Set<number>;
}

/** One value that a row lacks. */
interface Need {
  own: Needs;
  row: number;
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
  const needs = new Map<number, Needs>();
  for (const slice of slicesOf(lookup.partsOf(({ lacks }) => lacks))) {
    search.ofSlice(
      lookup.latestIn(slice, lost, () => {}),
      (file) => {
        if (!needs.has(file)) {
          needs.set(file, { file, mask: lost[file]!, byDonor: new Map(), orphans: new Set() });
        }
        return needs.get(file)!;
      },
    );
  }
  for (let moves = 0; moves < MAX_MOVES && search.moved.length > 0; moves++) search.followMoves();
  for (const { own, row } of search.moved) own.orphans.add(row);
  return [...needs.values()];
}

class Search {
  moved: Moved[] = [];
  private readonly all: Part[];

  constructor(
    private readonly lookup: Lookup,
    private readonly absent: Uint8Array[],
    private readonly taken: Map<number, Uint8Array> | undefined,
  ) {
    this.all = lookup.partsOf(({ removes }) => removes !== 'all');
  }

  ofSlice(keys: KeySet, needsOf: (file: number) => Needs): void {
    const { lookup } = this;
    const lacksOf = (id: number): number[] => lookup.files[keys.get(id).file]!.lacks!;
    const byColumn = new Map<number, Entries>();
    const donorsOf = (column: number): Entries =>
      byColumn.get(column) ?? byColumn.set(column, new Entries(keys.size)).get(column)!;
    lookup.match(this.all, this.absent, keys, (entry, id) => {
      for (const column of lacksOf(id)) this.offer(donorsOf(column), id, column, entry);
    });
    for (let id = 0; id < keys.size; id++) {
      const { file, row } = keys.get(id);
      for (const column of lacksOf(id)) {
        this.settle({ own: needsOf(file), row, column }, donorsOf(column), id);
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
    const [moves, donors] = [new Entries(moved.length), new Entries(moved.length)];
    const byKey: number[][] = [];
    const oldKeys = lookup.partsOf(({ removes, isMove }) => removes && isMove);
    lookup.each(oldKeys, [], (entry, hash) => {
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
      else need.own.orphans.add(need.row);
    }
  }

  private offer(donors: Entries, id: number, column: number, entry: KeyEntry): void {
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

  private settle(need: Need, donors: Entries, id: number): void {
    const { own, row, column } = need;
    const donor = donors.has(id) ? donors.get(id) : undefined;
    const file = donor && this.lookup.files[donor.file]!;
    if (!donor || file!.removes) own.orphans.add(row);
    else if (file!.lacks?.includes(column)) this.moved.push({ ...need, by: changeOf(donor) });
    else if (!own.byDonor.get(donor.file)?.push(row, column, donor.row)) {
      own.byDonor.set(donor.file, [row, column, donor.row]);
    }
  }
}

function changeOf({ origin, offset }: KeyEntry): string {
  return `${origin} ${offset}`;
}
