// Makes the next snapshot of a table's main branch.
import { groupBy } from '../../../base/collections.js';
import { PenstockError } from '../../../base/errors.js';
import { DAY } from '../../../base/units.js';
import type { DataFile } from '../../../formats/iceberg/data-file.js';
import {
  encodeList,
  type ManifestFile,
  mayHaveLiveFiles,
} from '../../../formats/iceberg/manifest-list.js';
import { addedEntry, countsOf, type ManifestEntry } from '../../../formats/iceberg/manifest.js';
import {
  currentSchema,
  currentSnapshot,
  type Schema,
  type Snapshot,
  type TableMetadata,
} from '../../../formats/iceberg/metadata.js';
import type { TableUpdate } from '../../../formats/iceberg/updates.js';
import { Attempts } from './snapshot-attempts.js';
import { Draft, manifestTargetOf, numberIn } from './snapshot-draft.js';
import { metadataPath, shelfOf } from './snapshot-names.js';
import { paced, pauseOf, readList, readManifest, writeNew } from './snapshot-store.js';
import { summaryOf } from './snapshot-summary.js';
import type { IcebergTable } from './table.js';

interface Heading {
  operation: 'append' | 'replace' | 'overwrite' | 'delete';
  summary?: Record<string, string> | undefined;
  /** One that the same commit adds and makes current, with the id that it will have. */
  schema?: Schema | undefined;
}

export interface SnapshotPlan extends Heading {
  added: readonly DataFile[];
  /** Paths of data files and delete files. */
  removed?: ReadonlySet<string> | undefined;
  /** Paths of added files that are of no use if the commit fails, and are then deleted. */
  made?: readonly string[] | undefined;
}

export interface SnapshotChange {
  change: TableUpdate;
  snapshot: Snapshot;
}

/** A file that has waited longer is not committed, since the sweep may take it for a leftover. */
export const MAX_UNCOMMITTED_MS = DAY;

/** The manifests that were last written for an array of files. */
const reusable = new WeakMap<readonly DataFile[], { at: number; manifests: ManifestFile[] }>();

/**
 * Writes the manifests and the list, for a plan of `IcebergTable.change`. Another call with the
 * same `added` array reuses its manifests. Rejects with `table.not-live` if a file to remove is gone.
 */
export async function snapshotChange(
  table: IcebergTable,
  metadata: TableMetadata,
  plan: SnapshotPlan,
): Promise<SnapshotChange> {
  const { added, removed = new Set(), made = [] } = plan;
  const attempts = Attempts.of(table);
  const now = table.access.clock.now();
  const last = reusable.get(added);
  const earlier = last && now - last.at < MAX_UNCOMMITTED_MS ? last.manifests : [];
  for (const path of made) attempts.adopt(path);
  await attempts.clear([...earlier.map(({ path }) => path), ...made]);
  const reuses = earlier.length > 0 && earlier.every(({ path }) => attempts.isUncommitted(path));

  const draft = await openDraft(table, metadata, plan, reuses ? earlier[0]!.snapshotId : undefined);
  const { id, sequence } = draft;
  const gone = await removeFiles(draft, removed);
  await mergeSmall(draft);
  const entries: ManifestEntry[] = [];
  for await (const file of paced(table, reuses ? [] : added))
    entries.push(addedEntry(file, id, sequence));
  const fresh = reuses
    ? earlier.map((manifest) => ({ ...manifest, sequence, minSequence: sequence }))
    : await draft.write(entries, 'open');
  if (reuses) draft.written.push(...fresh.map(({ path }) => path));
  else reusable.set(added, { at: now, manifests: fresh });
  draft.replace([], fresh);
  for (const path of made) draft.written.push(path);
  return closeDraft(draft, plan, added, gone);
}

export async function openDraft(
  table: IcebergTable,
  metadata: TableMetadata,
  { schema = currentSchema(metadata) }: Heading,
  id = BigInt.asUintN(63, BigInt(`0x${table.access.clock.token(16)}`)) || 1n,
): Promise<Draft> {
  const manifests = await readList(table, currentSnapshot(metadata));
  for (const manifest of manifests)
    manifest.counts ??= countsOf(await readManifest(table, manifest));
  return new Draft(table, metadata, id, schema, manifests.filter(mayHaveLiveFiles));
}

export async function closeDraft(
  { table, metadata, id, sequence, manifests, written }: Draft,
  { operation, summary, schema = currentSchema(metadata) }: Heading,
  added: readonly Omit<DataFile, 'columns'>[],
  removed: readonly ManifestEntry[],
): Promise<SnapshotChange> {
  const parent = currentSnapshot(metadata);
  // Clocks differ, and Java refuses a history that is out of order.
  const earliest = Math.max(metadata['last-updated-ms'], (parent?.['timestamp-ms'] ?? 0) + 1);
  const list = metadataPath(table, 'list');
  const snapshot: Snapshot = {
    'snapshot-id': id,
    ...(parent && { 'parent-snapshot-id': parent['snapshot-id'] }),
    'sequence-number': sequence,
    'timestamp-ms': Math.max(Math.floor(table.access.clock.now()), earliest),
    'manifest-list': list,
    summary: { operation, ...summaryOf(parent, added, removed), ...summary },
    'schema-id': schema['schema-id'],
  };
  await writeNew(table, list, await encodeList(manifests, snapshot, pauseOf(table)));
  Attempts.of(table).add({ snapshot, files: written });
  const change: TableUpdate = {
    requirements: [assertMain(metadata)],
    updates: [
      { action: 'add-snapshot', snapshot },
      {
        action: 'set-snapshot-ref',
        ...metadata.refs.main,
        'ref-name': 'main',
        type: 'branch',
        'snapshot-id': id,
      },
    ],
  };
  return { change, snapshot };
}

export function assertMain(metadata: TableMetadata): TableUpdate['requirements'][number] {
  const id = metadata['current-snapshot-id'] ?? null;
  return { type: 'assert-ref-snapshot-id', ref: 'main', 'snapshot-id': id };
}

/** Their entries stay for this snapshot, as deleted: other engines find conflicts by them. */
export async function removeFiles(
  draft: Draft,
  paths: ReadonlySet<string>,
  only?: ManifestFile['content'],
): Promise<ManifestEntry[]> {
  const left = new Set(paths);
  const gone: ManifestEntry[] = [];
  const isOpen = (manifest: ManifestFile): number => Number(shelfOf(manifest) === 'open');
  for (const manifest of draft.manifests.toSorted((a, b) => isOpen(b) - isOpen(a))) {
    if (left.size === 0) break;
    if (only && manifest.content !== only) continue;
    const entries = await draft.carry([manifest]);
    const found = entries.filter(({ path }) => paths.has(path));
    if (found.length === 0) continue;
    for (const entry of found) {
      left.delete(entry.path);
      gone.push(Object.assign(entry, { status: 'deleted', snapshotId: draft.id }));
    }
    draft.replace([manifest], await draft.write(entries, shelfOf(manifest)));
  }
  const [missing] = left;
  if (missing === undefined) return gone;
  const message = `cannot remove ${missing} from ${draft.table.title}, which no longer holds it`;
  throw new PenstockError('table.not-live', message);
}

/**
 * As Java does: neighbours are packed from the oldest on, and the newest pack waits until it has
 * enough of them. One pack a commit bounds the work.
 */
async function mergeSmall(draft: Draft): Promise<void> {
  const { metadata } = draft;
  if (metadata.properties['commit.manifest-merge.enabled']?.toLowerCase() === 'false') return;
  const enough = numberIn(metadata, 'commit.manifest.min-count-to-merge', 100);
  const target = manifestTargetOf(metadata);
  const open = draft.manifests.filter((one) => shelfOf(one) === 'open').reverse();
  for (const group of groupBy(open, ({ specId, content }) => `${specId} ${content}`).values()) {
    let pack: ManifestFile[] = [];
    let bytes = 0;
    for (const manifest of group) {
      if (bytes + manifest.size > target) {
        if (pack.length > 1) return draft.merge(pack);
        [pack, bytes] = [[], 0];
      }
      pack.push(manifest);
      bytes += manifest.size;
    }
    if (pack.length >= Math.max(2, enough)) return draft.merge(pack);
  }
}
