// Decides which rows stay when changes meet a table: the latest of each key, unless it is a delete.
import { groupBy, sum } from '../../../base/collections.js';
import type { FileEncoding } from '../file-writer.js';
import { rowsOf } from '../row-bits.js';
import { type DeleteList, Masks, type NewDeletes, writeDeletes } from './delete-lists.js';
import type { Drawer } from './drawer.js';
import { findDonors, type Needs } from './donors.js';
import type { KeyEntry } from './key-index.js';
import { KeyEntries } from './key-set.js';
import {
  areComparable,
  type IndexedFile,
  isOfOldKeys,
  Lookup,
  placeInLog,
  slicesOf,
} from './lookup.js';

/** Changes from before it are passed over. */
type Mark = Pick<KeyEntry, 'position' | 'origin'>;

export interface Marks {
  /** By source table. */
  truncated: Map<string, Mark>;
  /** By old key. */
  moved: Map<string, Mark>;
}

/** The source of rows that name none. */
const ANY_SOURCE = 0;
/** More than a table has room for. */
const MAX_MARKS = 1024;

export interface ResolveTask {
  /** Those of one table partition have the same `group`. */
  files: (IndexedFile & { group: number })[];
  lists: DeleteList[];
  marks: Marks;
  /** Set for a replay: by their file's place, the stored rows that it takes out. */
  taken?: Map<number, Uint8Array> | undefined;
  /** The names of new scratch files begin with it. */
  prefix: string;
}

export interface ResolvedKeys {
  /** The stored files that a truncate or a replay has left no row in, by their place. */
  emptied: number[];
  /** By group. They name none of those. */
  deletes: Map<number, NewDeletes>;
  /** For each file whose rows lack values, if any stays. */
  needs: Needs[];
  /** The new ones, the last at the end. */
  marks: Marks;
  /** Changes that came after a later one of their key had been committed. */
  late: number;
  /** How many of a replay's rows to take out were still there. */
  takenOut: number;
}

export function resolve(drawer: Drawer, encoding: FileEncoding, task: ResolveTask): ResolvedKeys {
  const { files, lists, prefix, taken } = task;
  const lookup = new Lookup(drawer, files, taken !== undefined);
  const masks = new Masks(drawer, files, lists);
  const copyMasks = (): Uint8Array[] => masks.bits.map((bits) => bits.slice());
  const before = copyMasks();
  const early = passMarked(lookup, masks, task.marks);
  const marks = { moved: oldKeys(lookup, masks, task.marks), truncated: truncate(lookup, masks) };
  const mayEmpty = taken !== undefined || files.some(({ removes }) => removes === 'all');
  const untruncated = files.some(({ lacks }) => lacks) ? copyMasks() : [];
  let takenOut = 0;
  for (const [place, bits] of taken ?? []) {
    for (const row of rowsOf(bits)) takenOut += Number(masks.delete(place, row));
  }
  passMoved(lookup, masks);
  passRough(lookup, masks);
  const late = early + keepLatest(lookup, masks);

  // Otherwise upkeep drops such files, since taking one away would void a merge that has it.
  const isEmptied = (place: number): boolean =>
    mayEmpty && files[place]!.rank === 0 && masks.counts[place] === files[place]!.records;
  const held = [...files.keys()].filter((at) => !files[at]!.removes && !files[at]!.lacks);
  const deletes = new Map<number, NewDeletes>();
  const staying = held.filter((place) => !isEmptied(place));
  for (const [group, places] of groupBy(staying, (place) => files[place]!.group)) {
    const rows = places.map((place) => {
      return { path: files[place]!.path, rows: rowsOf(masks.bits[place]!, before[place]) };
    });
    const made = writeDeletes(drawer, encoding, `${prefix}-${group}`, rows);
    if (made) deletes.set(group, made);
  }
  const needs = findDonors(lookup, masks.bits, untruncated, taken);
  return { emptied: held.filter(isEmptied), deletes, needs, marks, late, takenOut };
}

function isBefore(entry: Mark, mark: Mark | undefined): boolean {
  return (
    mark !== undefined &&
    areComparable(entry, mark) &&
    placeInLog(entry.position) < placeInLog(mark.position)
  );
}

/**
 * In the move's own partition a row is a repeat, and the move will come again. Where moves have
 * positions, a row with none is of the snapshot that they follow.
 */
function isEndedBy(row: Mark, move: Mark | undefined): boolean {
  if (!move || move.origin === row.origin || Number.isNaN(move.position)) return false;
  return Number.isNaN(row.position) || isBefore(row, move);
}

function keyText({ views, keyStart, end }: KeyEntry): string {
  return Buffer.from(views.range(keyStart, end)).toString('base64');
}

/** Passes over the changes from before the table's marks, and returns how many. */
function passMarked(lookup: Lookup, masks: Masks, { truncated, moved }: Marks): number {
  if (truncated.size + moved.size === 0) return 0;
  const ofAll = truncated.get(String(ANY_SOURCE));
  const lastMove = Math.max(...[...moved.values()].map(({ position }) => placeInLog(position)));
  const isMovedAway = (entry: KeyEntry): boolean => {
    if (moved.size === 0 || lookup.files[entry.file]!.removes) return false;
    if (placeInLog(entry.position) >= lastMove) return false;
    return isEndedBy(entry, moved.get(keyText(entry)));
  };
  let late = 0;
  const changes = lookup.partsOf(({ rank }) => rank > 0);
  lookup.each(changes, masks.bits, (entry) => {
    const isTruncated = isBefore(entry, ofAll) || isBefore(entry, truncated.get(`${entry.source}`));
    if ((isTruncated || isMovedAway(entry)) && masks.delete(entry.file, entry.row)) late++;
  });
  return late;
}

/** The keys that rows have left, unless the table knows of a later time. */
function oldKeys(lookup: Lookup, masks: Masks, { moved }: Marks): Marks['moved'] {
  const fresh: Marks['moved'] = new Map();
  lookup.each(lookup.partsOf(isOfOldKeys), masks.bits, (entry) => {
    const [key, { position, origin }] = [keyText(entry), entry];
    if (Number.isNaN(position) || isBefore(entry, fresh.get(key) ?? moved.get(key))) return;
    fresh.set(key, { position, origin });
    if (fresh.size > 2 * MAX_MARKS) {
      for (const old of [...fresh.keys()].slice(0, MAX_MARKS)) fresh.delete(old);
    }
  });
  return fresh;
}

/** Removes what each source table had before its last truncate. */
function truncate(lookup: Lookup, masks: Masks): Marks['truncated'] {
  const bySource = new Map<number, KeyEntries>();
  const truncates = lookup.partsOf(({ removes }) => removes === 'all');
  lookup.each(truncates, masks.bits, (entry) => {
    const last = bySource.get(entry.source) ?? new KeyEntries(1);
    if (!last.has(0) || lookup.isLater(entry, last.get(0))) last.set(0, entry);
    bySource.set(entry.source, last);
  });
  const all = [...bySource.values()].map((last) => last.get(0));
  const ofAll = all.filter(({ source }) => source === ANY_SOURCE);
  const ending = new Map(all.map((one) => [one.source, [one, ...ofAll]])).set(ANY_SOURCE, all);
  const others = lookup.partsOf(({ removes }) => all.length > 0 && removes !== 'all');
  lookup.each(others, masks.bits, (entry) => {
    const own = ending.get(entry.source) ?? ofAll;
    if (own.some((one) => lookup.isLater(one, entry))) masks.delete(entry.file, entry.row);
  });
  const placed = all.filter(({ position }) => !Number.isNaN(position));
  return new Map(placed.map(({ source, position, origin }) => [`${source}`, { position, origin }]));
}

/** Otherwise arrival would decide between a move and a snapshot's row that has no position. */
function passMoved(lookup: Lookup, masks: Masks): void {
  const unplaced = lookup.partsOf(
    ({ rank, removes, index, records }) => rank > 0 && !removes && index.exact < records,
  );
  if (unplaced.length === 0) return;
  for (const slice of slicesOf(lookup.partsOf(isOfOldKeys))) {
    const moves = lookup.latestIn(slice, masks.bits, () => {});
    lookup.match(unplaced, masks.bits, moves, (entry, id) => {
      if (isEndedBy(entry, moves.get(id))) masks.delete(entry.file, entry.row);
    });
  }
}

/**
 * A rough change ends all that its partition had before it, whatever their positions. Otherwise
 * one of those might beat a change that came after it.
 */
function passRough(lookup: Lookup, masks: Masks): void {
  const isChange = ({ rank, removes }: IndexedFile): boolean => rank > 0 && removes !== 'all';
  const changes = lookup.files.filter(isChange);
  const exact = sum(changes, ({ index }) => index.exact);
  if (exact === 0 || exact === sum(changes, ({ records }) => records)) return;
  const lose = ({ file, row }: KeyEntry): unknown => masks.delete(file, row);
  const all = lookup.partsOf(({ removes }) => removes !== 'all');
  const mixed = lookup.partsOf((file) => isChange(file) && file.index.exact < file.records);
  for (const slice of slicesOf(mixed)) {
    const keys = lookup.latestIn(slice, masks.bits, lose, ({ position }) => !(position >= 0));
    lookup.match(all, masks.bits, keys, (entry, id) => {
      const rough = keys.get(id);
      if (rough.origin === entry.origin && lookup.isLater(rough, entry)) lose(entry);
    });
  }
}

/** Returns how many changes lost to a stored row. */
function keepLatest(lookup: Lookup, masks: Masks): number {
  const lose = ({ file, row }: KeyEntry): boolean => masks.delete(file, row);
  const changes = lookup.partsOf(({ rank, removes }) => rank > 0 && removes !== 'all');
  let settled = lookup.partsOf(({ rank }) => rank === 0);
  let late = 0;
  for (const slice of slicesOf(changes)) {
    const keys = lookup.latestIn(slice, masks.bits, lose);
    lookup.match(settled, masks.bits, keys, (entry, id) => {
      const change = keys.get(id);
      if (lookup.isLater(change, entry)) lose(entry);
      else if (lose(change) && lookup.files[entry.file]!.rank === 0) late++;
    });
    settled = [...settled, ...slice];
  }
  return late;
}
