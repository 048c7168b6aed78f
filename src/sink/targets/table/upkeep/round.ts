// Plans one round of merges, from a bounded part of the table.
import { groupBy, sum } from '../../../../base/collections.js';
import { MiB } from '../../../../base/units.js';
import { type ManifestFile, mayHaveLiveFiles } from '../../../../formats/iceberg/manifest-list.js';
import { partitioningOf, partitionOf } from '../../../../formats/iceberg/manifest-partitions.js';
import type { ManifestEntry } from '../../../../formats/iceberg/manifest.js';
import { currentSnapshot, type TableMetadata } from '../../../../formats/iceberg/metadata.js';
import { holding, type LiveFile } from '../snapshot-files.js';
import { paced, readList, readLive } from '../snapshot-store.js';
import type { IcebergTable } from '../table.js';
import { readDeletes } from './deletes.js';
import { isSettled, onShelf, quietSequence, sortOut } from './shelves.js';
import { dueMerge } from './tiers.js';

/** Of open manifests. Those of a table that had no upkeep are worked off over many rounds. */
const MAX_MANIFESTS = 500;
const MAX_MANIFEST_BYTES = 2 * MiB;

const MAX_MERGES = 256;
const MAX_FILES = 4000;
/** In files of the target size. */
const MAX_TARGETS = 8;

export interface MergedFiles {
  inputs: ManifestEntry[];
  deletes: LiveFile[];
}

export interface Round {
  metadata: TableMetadata;
  /** By path, each manifest of the snapshot, and whether it was read. */
  manifests: Map<string, boolean>;
  merges: MergedFiles[];
  /** The partitions with no merge due. */
  idle: Set<string>;
  /** A merge is, or enough files belong in other manifests to commit for that alone. */
  isDue: boolean;
  smallFiles: number;
}

/** Files that a rewrite has failed on: `never` again, or not for now. */
export type FailedRewrites = (path: string) => 'never' | 'later' | undefined;

/** Bounds the work of a round. */
export class RoundLimit {
  private merges = 0;
  private files = 0;
  private bytes = 0;

  constructor(private readonly targetBytes: number) {}

  get isReached(): boolean {
    const { merges, files, bytes, targetBytes } = this;
    return merges >= MAX_MERGES || files >= MAX_FILES || bytes >= MAX_TARGETS * targetBytes;
  }

  add(inputs: readonly { size: number }[]): void {
    this.merges++;
    this.files += inputs.length;
    this.bytes += sum(inputs, ({ size }) => size);
  }
}

/** False once a column of the spec has been dropped. */
export function isWritable(metadata: TableMetadata, specId: number): boolean {
  return !partitioningOf(metadata, specId).types.includes(undefined);
}

export async function planRound(
  table: IcebergTable,
  targetBytes: number,
  refusalOf: FailedRewrites,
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
    .filter((id) => isWritable(metadata, id));
  const canMerge = (file: ManifestEntry): boolean =>
    writable.includes(file.specId) && !refusalOf(file.path) && deletes.of([file]).every(canApply);
  const due = (files: ManifestEntry[]): ManifestEntry[] | undefined =>
    dueMerge(files, quiet, targetBytes);

  const merges: MergedFiles[] = [];
  const idle = new Set<string>();
  const limit = new RoundLimit(targetBytes);
  const fullestFirst = [...partitions].sort(([, a], [, b]) => b.length - a.length);
  for await (const [partition, all] of paced(table, fullestFirst)) {
    let files = all.filter(canMerge);
    let inputs = due(files);
    if (!inputs && !all.some(({ path }) => refusalOf(path) === 'later')) idle.add(partition);
    for (; inputs && !limit.isReached; inputs = due(files)) {
      // In the order of their arrival, which keeps the bounds of row groups narrow.
      inputs.sort((a, b) => a.sequence - b.sequence);
      merges.push({ inputs, deletes: deletes.of(inputs) });
      limit.add(inputs);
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
    isDue:
      merges.length > 0 ||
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

async function liveIn(table: IcebergTable, manifests: ManifestFile[]): Promise<ManifestEntry[]> {
  const all: ManifestEntry[][] = [];
  for await (const [, entries] of readLive(table, manifests)) all.push(entries);
  return all.flat();
}
