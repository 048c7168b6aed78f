// A change may leave out values that stayed the same. Each is in the last earlier row that has it.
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
 */
export function findDonors(lookup: Lookup, lost: Uint8Array[], absent: Uint8Array[]): Needs[] {
  const search = new Search(lookup, absent);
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
    const rows = lookup.partsOf(({ removes }) => !removes);
    lookup.match(rows, this.absent, keys, (entry, id) => {
      for (const place of byKey[id]!) {
        const isEarlier = lookup.isLater(moves.get(place), entry);
        if (isEarlier) this.offer(donors, place, moved[place]!.column, entry);
      }
    });
    for (const [place, need] of moved.entries()) this.settle(need, donors, place);
  }

  private offer(donors: Entries, id: number, column: number, entry: KeyEntry): void {
    const { lacks, isMove } = this.lookup.files[entry.file]!;
    if (!isMove && lacks?.includes(column)) return;
    if (!donors.has(id) || this.lookup.isLater(entry, donors.get(id))) donors.set(id, entry);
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
