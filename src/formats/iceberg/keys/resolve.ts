// Decides which rows stay when changes meet a table: the latest of each key, unless it is a delete.
import { groupBy, sum } from '../../../base/collections.js';
import type { Encoding } from '../file-writer.js';
import { rowsOf } from '../row-bits.js';
import { type DeleteList, Masks, type NewDeletes, writeDeletes } from './delete-lists.js';
import type { Drawer } from './drawer.js';
import { findDonors, type Needs } from './donors.js';
import type { KeyEntry } from './key-index.js';
import { Entries } from './key-set.js';
import { areComparable, type IndexedFile, Lookup, placeInLog, slicesOf } from './lookup.js';

/** Of a truncate. */
export type Floor = Pick<KeyEntry, 'position' | 'origin'>;

export interface ResolveTask {
  /** Those of one table partition have the same `group`. */
  files: (IndexedFile & { group: number })[];
  lists: DeleteList[];
  /** Changes from before it are passed over. */
  floor: Floor | undefined;
  /** Set for a replay: by their file's place, the stored rows that it takes out. */
  taken?: Map<number, Uint8Array> | undefined;
  /** The names of new scratch files begin with it. */
  prefix: string;
}

export interface Resolution {
  /** The stored files that a truncate or a replay has left no row in, by their place. */
  emptied: number[];
  /** By group. They name none of those. */
  deletes: Map<number, NewDeletes>;
  /** For each file whose rows lack values, if any stays. */
  needs: Needs[];
  floor: Floor | undefined;
  /** Changes that came after a later one of their key had been committed. */
  late: number;
  /** How many of a replay's rows to take out were still there. */
  takenOut: number;
}

export function resolve(drawer: Drawer, encoding: Encoding, task: ResolveTask): Resolution {
  const { files, lists, prefix, taken } = task;
  const lookup = new Lookup(drawer, files, taken !== undefined);
  const masks = new Masks(drawer, files, lists);
  const copyMasks = (): Uint8Array[] => masks.bits.map((bits) => bits.slice());
  const before = copyMasks();
  const { floor, late: early } = truncate(lookup, masks, task.floor);
  const mayEmpty = taken !== undefined || files.some(({ removes }) => removes === 'all');
  const untruncated = files.some(({ lacks }) => lacks) ? copyMasks() : [];
  let takenOut = 0;
  for (const [place, bits] of taken ?? []) {
    for (const row of rowsOf(bits)) takenOut += Number(masks.delete(place, row));
  }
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
  return { emptied: held.filter(isEmptied), deletes, needs, floor, late, takenOut };
}

/** Removes what came before the last truncate, whether that is new or the table's. */
function truncate(
  lookup: Lookup,
  masks: Masks,
  floor: Floor | undefined,
): Pick<Resolution, 'floor' | 'late'> {
  let late = 0;
  const isBelow = (entry: Floor, limit: Floor): boolean =>
    areComparable(entry, limit) && placeInLog(entry.position) < placeInLog(limit.position);
  const truncates = lookup.partsOf(({ removes }) => removes === 'all');
  if (floor) {
    const changes = lookup.partsOf(({ rank }) => rank > 0);
    lookup.each(changes, masks.bits, (entry) => {
      if (isBelow(entry, floor) && masks.delete(entry.file, entry.row)) late++;
    });
  }
  const last = new Entries(1);
  lookup.each(truncates, masks.bits, (entry) => {
    if (!last.has(0) || lookup.isLater(entry, last.get(0))) last.set(0, entry);
  });
  if (!last.has(0)) return { floor, late };
  const own = last.get(0);
  const others = lookup.partsOf(({ removes }) => removes !== 'all');
  lookup.each(others, masks.bits, (entry) => {
    if (lookup.isLater(own, entry)) masks.delete(entry.file, entry.row);
  });
  const { position, origin } = own;
  return { floor: Number.isNaN(position) ? floor : { position, origin }, late };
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
