// Keeps the files that may be merged soon in manifests of their own, so that neither planning nor
// a commit reads more as the table ages.
import { groupBy } from '../../../../base/collections.js';
import { MiB, MINUTE } from '../../../../base/units.js';
import type { ManifestFile } from '../../../../formats/iceberg/manifest-list.js';
import {
  compareTuples,
  partitioningOf,
  partitionOf,
} from '../../../../formats/iceberg/manifest-partitions.js';
import type { ManifestEntry } from '../../../../formats/iceberg/manifest.js';
import { type Draft, manifestTargetOf } from '../snapshot-draft.js';
import { holding } from '../snapshot-files.js';
import { mergedAt, type Shelf, shelfOf } from '../snapshot-names.js';
import type { IcebergTable } from '../table.js';
import { BUSY, nextMerge } from './tiers.js';

/** Shares of the target size. A backlog's files are not written twice; upkeep's own grow on. */
const SETTLED_FROM_STREAM = 0.25;
const SETTLED_FROM_UPKEEP = 0.9;

/** A file has lain a while after either. */
const QUIET_MS = 15 * MINUTE;
const QUIET_COMMITS = 200;

/** Fewer files are not worth manifests of their own. */
const MIN_FILES_TO_SHELVE = 200;
/** Small, since each is written again when one of its files is merged. */
const FILES_IN_MANIFEST = 1000;
const FILES_IN_SETTLED_MANIFEST = 20_000;
const MAX_SETTLED_BYTES = 8 * MiB;

export function onShelf(list: readonly ManifestFile[], shelf: Shelf): ManifestFile[] {
  return list.filter((one) => one.content === 'data' && shelfOf(one) === shelf);
}

/** The last sequence number of the files that have lain a while. */
export function quietSequence({ metadata, access }: IcebergTable): number {
  const before = access.clock.now() - QUIET_MS;
  return metadata.snapshots.reduce(
    (most, one) => (one['timestamp-ms'] <= before ? Math.max(most, one['sequence-number']) : most),
    metadata['last-sequence-number'] - QUIET_COMMITS,
  );
}

export function isSettled(
  table: IcebergTable,
  file: Pick<ManifestEntry, 'format' | 'size' | 'path'>,
  targetBytes: number,
): boolean {
  if (file.format.toLowerCase() !== 'parquet') return true;
  if (file.size < SETTLED_FROM_STREAM * targetBytes) return false;
  return file.size >= SETTLED_FROM_UPKEEP * targetBytes || mergedAt(table, file.path) === undefined;
}

/** Where the files of open manifests belong. `idle` partitions have no merge due. */
export function sortOut(
  table: IcebergTable,
  files: ManifestEntry[],
  idle: ReadonlySet<string>,
  targetBytes: number,
): Map<Shelf, ManifestEntry[]> {
  const quiet = quietSequence(table);
  const isSmall = (file: ManifestEntry): boolean => !isSettled(table, file, targetBytes);
  const busy = new Set(
    files.filter((one) => one.sequence > quiet && isSmall(one)).map(partitionOf),
  );
  const shelves = groupBy(files, (file): Shelf => {
    if (!isSmall(file)) return 'settled';
    const partition = partitionOf(file);
    return idle.has(partition) && !busy.has(partition) ? 'resting' : 'open';
  });
  const leaving = files.length - (shelves.get('open')?.length ?? 0);
  return leaving < MIN_FILES_TO_SHELVE ? new Map([['open', files]]) : shelves;
}

/** Lists the entries in new manifests, each of a narrow range of partitions. */
export async function shelve(draft: Draft, shelf: Shelf, entries: ManifestEntry[]): Promise<void> {
  if (entries.length === 0) return;
  const most = shelf === 'settled' ? FILES_IN_SETTLED_MANIFEST : FILES_IN_MANIFEST;
  for (const [specId, files] of groupBy(entries, (one) => one.specId)) {
    const partitioning = partitioningOf(draft.metadata, specId);
    const sorted = [...groupBy(files, partitionOf).values()]
      .sort(([a], [b]) => compareTuples(partitioning, a!.partition, b!.partition))
      .flat();
    const each = Math.ceil(sorted.length / Math.ceil(sorted.length / most));
    for (let at = 0; at < sorted.length; at += each) {
      draft.replace([], await draft.write(sorted.slice(at, at + each), shelf));
    }
  }
}

/** The resting manifests to write again with `files`, so that ranges stay apart and few. */
export function neighboursOf(draft: Draft, files: ManifestEntry[]): ManifestFile[] {
  const resting = onShelf(draft.manifests, 'resting');
  const specs = new Set(files.map(({ specId }) => specId));
  const sparse = resting.find(
    ({ specId, counts }) => specs.has(specId) && counts!.existing.files < FILES_IN_MANIFEST / 2,
  );
  return [...new Set([...holding(draft.metadata, resting, files), ...(sparse ? [sparse] : [])])];
}

/** By the tiers of data files, and one merge at a time. */
export async function mergeSettled(draft: Draft): Promise<void> {
  const target = Math.min(manifestTargetOf(draft.metadata), MAX_SETTLED_BYTES);
  const small = onShelf(draft.manifests, 'settled').filter(({ size }) => size < target / 2);
  for (const manifests of groupBy(small, ({ specId }) => specId).values()) {
    const merge = nextMerge(manifests, BUSY, target);
    if (merge) return draft.merge(merge);
  }
}
