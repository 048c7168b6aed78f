// A snapshot's summary, under the names that other engines show and add to.
import type { DataFile } from '../../../formats/iceberg/data-file.js';
import { partitionOf } from '../../../formats/iceberg/manifest-partitions.js';
import type { Snapshot } from '../../../formats/iceberg/metadata.js';
import { sum } from '../../../base/collections.js';

type File = Omit<DataFile, 'columns'>;

const rowsOf = (content: File['content']) => (file: File) =>
  file.content === content ? file.records : 0;

/** Each measure's name, the word for what a snapshot takes away, and a file's share. */
const MEASURES: [string, 'deleted' | 'removed', (file: File) => number][] = [
  ['data-files', 'deleted', (file) => Number(file.content === 'data')],
  ['records', 'deleted', rowsOf('data')],
  ['files-size', 'removed', (file) => file.size],
  ['delete-files', 'removed', (file) => Number(file.content !== 'data')],
  ['position-deletes', 'removed', rowsOf('position-deletes')],
  ['equality-deletes', 'removed', rowsOf('equality-deletes')],
];

/** A total that the parent lacks stays unknown. */
export function summaryOf(
  parent: Snapshot | undefined,
  added: readonly File[],
  removed: readonly File[],
): Record<string, string> {
  const summary: Record<string, string> = {};
  for (const [name, word, shareOf] of MEASURES) {
    const [more, less] = [sum(added, shareOf), sum(removed, shareOf)];
    if (more > 0) summary[`added-${name}`] = String(more);
    if (less > 0) summary[`${word}-${name}`] = String(less);
    const total = (parent ? Number(parent.summary[`total-${name}`]) : 0) + more - less;
    if (total >= 0) summary[`total-${name}`] = String(total);
  }
  const partitions = new Set([...added, ...removed].map(partitionOf));
  return { ...summary, 'changed-partition-count': String(partitions.size) };
}
