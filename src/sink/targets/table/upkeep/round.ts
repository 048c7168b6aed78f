// Plans one round of merges, from a bounded part of the table.
import { groupBy, sum } from '../../../../base/collections.js';
import { MiB } from '../../../../base/units.js';
import { type ManifestFile, mayHaveLiveFiles } from '../../../../formats/iceberg/manifest-list.js';
import { partitioningOf, partitionOf } from '../../../../formats/iceberg/manifest-partitions.js';
import type { Entry } from '../../../../formats/iceberg/manifest.js';
import { currentSnapshot, type TableMetadata } from '../../../../formats/iceberg/metadata.js';
import { holding, type LiveFile } from '../snapshot-files.js';
import { paced, readList, readLive } from '../snapshot-store.js';
import type { IcebergTable } from '../table.js';
import { readDeletes } from './deletes.js';
import { isSettled, onShelf, quietSequence, sortOut } from './shelves.js';
import { BUSY, nextMerge, QUIET } from './tiers.js';

/** Of open manifests. Those of a table that had no upkeep are worked off over many rounds. */
const MAX_MANIFESTS = 500;
const MAX_MANIFEST_BYTES = 2 * MiB;

const MAX_MERGES = 256;
const MAX_FILES = 4000;
/** In files of the target size. */
const MAX_TARGETS = 8;

export interface Merge {
  inputs: Entry[];
  deletes: LiveFile[];
}

export interface Round {
  metadata: TableMetadata;
  /** By path, each manifest of the snapshot, and whether it was read. */
  manifests: Map<string, boolean>;
  merges: Merge[];
  /** The partitions with no merge due. */
  idle: Set<string>;
  /** Enough files belong in other manifests to commit for that alone. */
  shelves: boolean;
  smallFiles: number;
}

/** Files that a rewrite has failed on: `never` again, or not for now. */
export type Refusal = (path: string) => 'never' | 'later' | undefined;

export async function planRound(
  table: IcebergTable,
  targetBytes: number,
  refusalOf: Refusal,
): Promise<Round> {
  const { metadata } = table;
  const quiet = quietSequence(table);
  const list = (await readList(table, currentSnapshot(metadata))).filter(mayHaveLiveFiles);
  const open = newest(onShelf(list, 'open'));
  const openFiles = await liveIn(table, open);
  const small = openFiles.filter((file) => !isSettled(table, file, targetBytes));
  const partitions = groupBy(small, partitionOf);
  const resting = holding(metadata, onShelf(list, 'resting'), small);
  for (const file of await liveIn(table, resting)) partitions.get(partitionOf(file))?.push(file);
  const deletes = await readDeletes(table, list, small);

  const writable = metadata['partition-specs']
    .map((spec) => spec['spec-id'])
    .filter((id) => !partitioningOf(metadata, id).types.includes(undefined));
  const canMerge = (file: Entry): boolean =>
    writable.includes(file.specId) && !refusalOf(file.path) && deletes.of([file]).every(canApply);
  const due = (files: Entry[]): Entry[] | undefined =>
    nextMerge(files, BUSY, targetBytes) ??
    nextMerge(
      files.filter(({ sequence }) => sequence <= quiet),
      QUIET,
      targetBytes,
    );

  const merges: Merge[] = [];
  const idle = new Set<string>();
  let [count, bytes] = [0, 0];
  const fullestFirst = [...partitions].sort(([, a], [, b]) => b.length - a.length);
  for await (const [partition, all] of paced(table, fullestFirst)) {
    let files = all.filter(canMerge);
    let inputs = due(files);
    if (!inputs && !all.some(({ path }) => refusalOf(path) === 'later')) idle.add(partition);
    for (; inputs; inputs = due(files)) {
      if (merges.length >= MAX_MERGES || count >= MAX_FILES || bytes >= MAX_TARGETS * targetBytes) {
        break;
      }
      // In the order of their arrival, which keeps the bounds of row groups narrow.
      inputs.sort((a, b) => a.sequence - b.sequence);
      merges.push({ inputs, deletes: deletes.of(inputs) });
      count += inputs.length;
      bytes += sum(inputs, ({ size }) => size);
      const taken = new Set(inputs);
      files = files.filter((file) => !taken.has(file));
    }
  }
  const read = new Set([...open, ...resting]);
  return {
    metadata,
    manifests: new Map(list.map((one) => [one.path, read.has(one)])),
    merges,
    idle,
    shelves:
      (sortOut(table, openFiles, idle, targetBytes).get('open')?.length ?? 0) < openFiles.length,
    smallFiles: sum(partitions, ([partition, files]) =>
      idle.has(partition) && files.length === 1 ? 0 : files.length,
    ),
  };
}

function canApply({ content, format }: LiveFile): boolean {
  return content === 'position-deletes' && format.toLowerCase() === 'parquet';
}

function newest(manifests: ManifestFile[]): ManifestFile[] {
  let bytes = 0;
  const last = manifests.findIndex(({ size }) => (bytes += size) >= MAX_MANIFEST_BYTES);
  return manifests.slice(0, Math.min(MAX_MANIFESTS, last < 0 ? Infinity : last + 1));
}

async function liveIn(table: IcebergTable, manifests: ManifestFile[]): Promise<Entry[]> {
  const all: Entry[][] = [];
  for await (const [, entries] of readLive(table, manifests)) all.push(entries);
  return all.flat();
}
