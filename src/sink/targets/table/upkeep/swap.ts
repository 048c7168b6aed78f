// Commits a round: merged files take the place of their inputs, if the table still allows it.
import type { DataFile } from '../../../../formats/iceberg/data-file.js';
import type { ManifestFile } from '../../../../formats/iceberg/manifest-list.js';
import { addedEntry, type ManifestEntry } from '../../../../formats/iceberg/manifest.js';
import type { TableMetadata } from '../../../../formats/iceberg/metadata.js';
import type { TableUpdate } from '../../../../formats/iceberg/updates.js';
import { Attempts } from '../snapshot-attempts.js';
import type { Draft } from '../snapshot-draft.js';
import { holding } from '../snapshot-files.js';
import { shelfOf } from '../snapshot-names.js';
import { readLive } from '../snapshot-store.js';
import { closeDraft, MAX_UNCOMMITTED_MS, openDraft, removeFiles } from '../snapshot.js';
import type { IcebergTable } from '../table.js';
import { readDeletes, spentDeletes } from './deletes.js';
import type { MergedFiles, Round } from './round.js';
import { mergeSettled, neighboursOf, shelve, sortOut } from './shelves.js';
import { successorsOf } from './widened.js';

export interface Merged extends MergedFiles {
  /** Undefined if no row was left. */
  output: DataFile | undefined;
}

export interface Swap {
  round: Round;
  merged: Merged[];
  startedAt: number;
  targetBytes: number;
  summary: Record<string, string>;
}

/**
 * Commits what `change` makes of the merges that can still be used. Outputs that are surely not
 * committed are deleted.
 */
export async function commitMerged<One extends Pick<Merged, 'output'>>(
  table: IcebergTable,
  {
    round,
    merged,
    startedAt,
  }: { round: Pick<Round, 'metadata'>; merged: One[]; startedAt: number },
  change: (metadata: TableMetadata, usable: One[]) => Promise<TableUpdate | undefined>,
): Promise<void> {
  const attempts = Attempts.of(table);
  const outputs = merged.flatMap(({ output }) => output?.path ?? []);
  let isFirst = true;
  await table.change(async (metadata) => {
    if (isFirst) for (const path of outputs) attempts.adopt(path);
    isFirst = false;
    await attempts.clear(outputs);
    const isOutdated =
      table.access.clock.now() - startedAt > MAX_UNCOMMITTED_MS ||
      JSON.stringify(successorsOf(metadata)) !== JSON.stringify(successorsOf(round.metadata));
    const usable = merged.filter(
      ({ output }) => !isOutdated && (!output || attempts.isUncommitted(output.path)),
    );
    return change(metadata, usable);
  });
  await table.change(async () => void (await attempts.clear()));
}

export function commitSwap(table: IcebergTable, swap: Swap): Promise<void> {
  return commitMerged(table, swap, (now, merged) => changeFor(table, now, { ...swap, merged }));
}

async function changeFor(
  table: IcebergTable,
  metadata: TableMetadata,
  { round, merged, targetBytes, summary }: Swap,
): Promise<TableUpdate | undefined> {
  const heading = { operation: 'replace', summary } as const;
  const draft = await openDraft(table, metadata, heading);
  const inputs = merged.flatMap((one) => one.inputs);
  const read = await readAgain(draft, round, inputs);
  // Read anew, since a promotion changes how partitions are spelt.
  const live = new Map([...read.values()].flat().map((entry) => [entry.path, entry]));
  const liveOf = (files: ManifestEntry[]): ManifestEntry[] =>
    files.flatMap(({ path }) => live.get(path) ?? []);
  const deletes = await readDeletes(table, draft.manifests, liveOf(inputs));
  const pathsOf = (files: DataFile[]): string =>
    JSON.stringify(files.map(({ path }) => path).sort());
  const valid = merged.filter((one) => {
    const files = liveOf(one.inputs);
    // Deletes may have been added, or taken away by a rollback.
    return (
      files.length === one.inputs.length && pathsOf(deletes.of(files)) === pathsOf(one.deletes)
    );
  });

  const replaced = new Set(valid.flatMap((one) => one.inputs.map(({ path }) => path)));
  const added = valid.flatMap(({ output }) => output ?? []);
  const kept = {
    open: added.map((file) => addedEntry(file, draft.id, draft.sequence)),
    resting: [] as ManifestEntry[],
  };
  const gone: ManifestEntry[] = [];
  const old: ManifestFile[] = [];
  for (const [manifest, entries] of read) {
    const shelf = shelfOf(manifest) === 'open' ? 'open' : 'resting';
    if (shelf === 'resting' && !entries.some(({ path }) => replaced.has(path))) continue;
    old.push(manifest);
    for (const entry of entries) {
      if (replaced.has(entry.path))
        gone.push({ ...entry, status: 'deleted', snapshotId: draft.id });
      else kept[shelf].push({ ...entry, status: 'existing' });
    }
  }
  const shelves = sortOut(table, kept.open, round.idle, targetBytes);
  if (valid.length === 0 && shelves.get('open') === kept.open) return undefined;

  const spent = await spentDeletes(table, draft.manifests, deletes, gone);
  const goneDeletes = await removeFiles(draft, new Set(spent.map(({ path }) => path)), 'deletes');
  draft.replace(old, await draft.write(gone, 'open'));
  const rested = shelves.get('resting') ?? [];
  const neighbours = neighboursOf(draft, rested);
  draft.replace(neighbours, []);
  await mergeSettled(draft);
  await shelve(draft, 'settled', shelves.get('settled') ?? []);
  await shelve(draft, 'resting', [...kept.resting, ...rested, ...(await draft.carry(neighbours))]);
  await shelve(draft, 'open', shelves.get('open') ?? []);
  draft.written.push(...added.map(({ path }) => path));
  return (await closeDraft(draft, heading, added, [...gone, ...goneDeletes])).change;
}

/** What the round read and is still there, and where others may have moved its inputs since. */
async function readAgain(
  { table, metadata, manifests }: Draft,
  round: Round,
  inputs: ManifestEntry[],
): Promise<Map<ManifestFile, ManifestEntry[]>> {
  const data = manifests.filter((one) => one.content === 'data' && shelfOf(one) !== 'settled');
  const fresh = data.filter(({ path }) => !round.manifests.has(path));
  const wanted = [
    ...holding(metadata, fresh, inputs),
    ...data.filter(({ path }) => round.manifests.get(path)),
  ];
  const read = new Map<ManifestFile, ManifestEntry[]>();
  for await (const [manifest, entries] of readLive(table, wanted)) read.set(manifest, entries);
  return read;
}
