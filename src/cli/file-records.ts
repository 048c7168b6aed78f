// What commands say of the files that a log lists.
import { sum } from '../base/collections.js';
import { counted, offsetSpan } from '../base/terminal.js';
import type { FileRecord } from '../sink/commit/entry.js';

export function contentsOf({ records, firstOffset, lastOffset }: FileRecord): string {
  return `${counted(records, 'record')}, ${offsetSpan(firstOffset, lastOffset + 1)}`;
}

export function countedIn(files: FileRecord[], noun: 'record' | 'row'): string {
  const count = sum(files, ({ records }) => records);
  return counted(count, noun);
}

/** The offsets `[from, until)` that they all lie within. */
export function offsetsOf(files: FileRecord[]): { from: number; until: number } {
  return {
    from: files.reduce((least, file) => Math.min(least, file.firstOffset), Infinity),
    until: files.reduce((most, file) => Math.max(most, file.lastOffset + 1), 0),
  };
}
