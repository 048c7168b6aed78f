// 0.2.0 gave each CSV header and Avro version a file of its own, so a folder's files may overlap.
import { posix } from 'node:path';
import { groupBy } from '../../base/collections.js';
import type { FileRecord } from '../../sink/commit/entry.js';

/** Lost rows of one folder, or of one partition of a table. */
export interface Stretch {
  /** Lost files that overlap count as one, since nothing tells which of them had which row. */
  file: FileRecord;
  /** Files that are visible, and overlap it. */
  others: FileRecord[];
  /** Its offsets that are in none of those. Only the count of rows can say if that is all. */
  ranges: { from: number; until: number }[];
}

export function stretchesOf(lost: FileRecord[], all: FileRecord[]): Stretch[] {
  const inOrder = all.toSorted((a, b) => a.firstOffset - b.firstOffset);
  const byFolder = groupBy(inOrder, ({ key, table, variant }) =>
    table ? `${table.name} ${variant}` : posix.dirname(key),
  );
  const lostKeys = new Set(lost.map(({ key }) => key));
  return [...byFolder.values()].flatMap((files) =>
    joined(files.filter(({ key }) => lostKeys.has(key))).map((file) => {
      const others = files.filter((other) => !lostKeys.has(other.key) && overlap(file, other));
      return { file, others, ranges: rangesBetween(file, others) };
    }),
  );
}

function joined(files: FileRecord[]): FileRecord[] {
  const result: FileRecord[] = [];
  for (const file of files) {
    const last = result.at(-1);
    if (!last || !overlap(last, file)) result.push({ ...file });
    else {
      last.lastOffset = Math.max(last.lastOffset, file.lastOffset);
      last.records += file.records;
    }
  }
  return result;
}

function overlap(a: FileRecord, b: FileRecord): boolean {
  return a.firstOffset <= b.lastOffset && b.firstOffset <= a.lastOffset;
}

function rangesBetween(file: FileRecord, others: FileRecord[]): Stretch['ranges'] {
  const ranges: Stretch['ranges'] = [];
  let from = file.firstOffset;
  for (const { firstOffset, lastOffset } of others) {
    ranges.push({ from, until: firstOffset });
    from = Math.max(from, lastOffset + 1);
  }
  return [...ranges, { from, until: file.lastOffset + 1 }].filter((one) => one.from < one.until);
}
