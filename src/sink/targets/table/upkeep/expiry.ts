// Which snapshots a table no longer needs, and the commit that removes them.
import { DAY } from '../../../../base/units.js';
import {
  ancestryOf,
  type Ref,
  type Snapshot,
  type TableMetadata,
} from '../../../../formats/iceberg/metadata.js';
import type { TableUpdate } from '../../../../formats/iceberg/updates.js';
import { Cursor } from '../cursor.js';
import { numberIn } from '../snapshot-draft.js';
import type { IcebergTable } from '../table.js';
import type { Trash } from './trash.js';
import { mayDeleteFiles } from './unnamed.js';

/** Java's default age. A snapshot on no branch may be staged, and wait to be published. */
const KEEP_OFF_BRANCH_MS = 5 * DAY;
const MAX_WAITING = 25;
const MAX_IN_COMMIT = 200;

type Branch = Ref & { 'min-snapshots-to-keep'?: number; 'max-snapshot-age-ms'?: number };

/** Oldest first, so that what stays of a branch has no gap. */
export function expirable(metadata: TableMetadata, keep: number, now: number): Snapshot[] {
  // Without the snapshots before it, a rollback would look like expiry.
  if (!mayDeleteFiles(metadata) || Cursor.of(metadata).isDetached) return [];
  const tableCount = numberIn(metadata, 'history.expire.min-snapshots-to-keep', 0);
  const tableAge = numberIn(metadata, 'history.expire.max-snapshot-age-ms', 0);
  const isYounger = (one: Snapshot, ms: number): boolean =>
    ms > 0 && one['timestamp-ms'] >= now - ms;
  const byId = new Map<unknown, Snapshot>(metadata.snapshots.map((s) => [s['snapshot-id'], s]));
  const [kept, onBranch] = [new Set<Snapshot | undefined>(), new Set<Snapshot>()];
  for (const ref of Object.values<Branch>(metadata.refs)) {
    kept.add(byId.get(ref['snapshot-id']));
    if (ref.type === 'tag') continue;
    const count = Math.max(keep, ref['min-snapshots-to-keep'] ?? tableCount);
    const line = ancestryOf(metadata, ref['snapshot-id']);
    const young = line.findLastIndex((one) =>
      isYounger(one, ref['max-snapshot-age-ms'] ?? tableAge),
    );
    for (const one of line) onBranch.add(one);
    for (const one of line.slice(0, Math.max(count, young + 1))) kept.add(one);
  }
  return metadata.snapshots
    .filter((one) => !kept.has(one))
    .filter((one) => onBranch.has(one) || !isYounger(one, Math.max(tableAge, KEEP_OFF_BRANCH_MS)))
    .sort((a, b) => a['sequence-number'] - b['sequence-number']);
}

/** None until a batch is due, since each costs a commit. */
export function nextBatch({ metadata, access }: IcebergTable, keep: number): Snapshot[] {
  const enough = Math.min(MAX_WAITING, Math.ceil(keep / 4));
  if (metadata.snapshots.length < keep + enough) return [];
  const due = expirable(metadata, keep, access.clock.now());
  return due.length < enough ? [] : due.slice(0, MAX_IN_COMMIT);
}

export async function expire(
  table: IcebergTable,
  batch: Snapshot[],
  keep: number,
  trash: Trash,
): Promise<void> {
  const record = await trash.announce(batch);
  const chosen = new Set(batch.map((one) => one['snapshot-id']));
  await table.change((metadata): TableUpdate | undefined => {
    const ids = expirable(metadata, keep, table.access.clock.now())
      .map((one) => one['snapshot-id'])
      .filter((id) => chosen.has(id));
    if (ids.length === 0) return undefined;
    return {
      // One that was moved back may name a snapshot of the batch.
      requirements: Object.entries(metadata.refs).map(([ref, { 'snapshot-id': id }]) => ({
        type: 'assert-ref-snapshot-id',
        ref,
        'snapshot-id': id,
      })),
      updates: [{ action: 'remove-snapshots', 'snapshot-ids': ids }],
    };
  });
  await trash.confirm(record);
}
