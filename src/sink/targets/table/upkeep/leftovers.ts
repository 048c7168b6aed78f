// Sweeps what Penstock wrote for commits that never happened, as after a crash. Files from the
// stream are never swept: they may be waiting in a log.
import { hasCode } from '../../../../base/errors.js';
import { DAY } from '../../../../base/units.js';
import { currentSnapshot } from '../../../../formats/iceberg/metadata.js';
import type { Upload } from '../../../../stores/store.js';
import { type Access, listObjects } from '../../../commit/access.js';
import { plainUri } from '../catalog/uris.js';
import { isOwnMetadata, mergedAt } from '../snapshot-names.js';
import { ignoreMissing } from '../snapshot-store.js';
import type { IcebergTable } from '../table.js';
import { ownFolderOf, type Trash } from './trash.js';
import { deleteOwn, manifestsOf, mayDeleteFiles, type Named, strike } from './unnamed.js';

const WEEK = 7 * DAY;

export class Leftovers {
  private sweptWeek: number | undefined;

  constructor(
    private readonly table: IcebergTable,
    private readonly sink: Access,
    private readonly trash: Trash,
  ) {}

  get isDue(): boolean {
    return this.week !== this.sweptWeek;
  }

  /** It reads the whole table, so only the first daemon to mark the week does it. */
  async sweep(signal: AbortSignal): Promise<void> {
    const { store, retry } = this.sink;
    const folder = `${ownFolderOf(this.table)}swept/`;
    const mark = folder + String((this.sweptWeek = this.week));
    if ((await retry(() => store.create(mark, Buffer.alloc(0)))) === 'exists') return;
    await this.abortUploads(this.table.access);
    await this.abortUploads(this.sink);
    await this.deleteFiles(signal);
    for await (const { key } of listObjects(this.sink, folder)) {
      if (key < mark) await retry(() => store.delete(key), 'chore');
    }
  }

  /** Tables have their turns at different times. */
  private get week(): number {
    const share = (parseInt(this.table.uuid.slice(0, 2), 16) || 0) / 256;
    return Math.floor(this.sink.clock.now() / WEEK + share);
  }

  private async abortUploads({ store, retry, clock }: Access): Promise<void> {
    const before = clock.now() - DAY;
    const stale = await retry(async () => {
      const found: Upload[] = [];
      for await (const upload of store.listUploads()) {
        if ((mergedAt(this.table, upload.key) ?? before) < before) found.push(upload);
      }
      return found;
    }, 'chore');
    for (const upload of stale) await retry(() => store.abortUpload(upload), 'chore');
  }

  private async deleteFiles(signal: AbortSignal): Promise<void> {
    const { table } = this;
    // A commit of such a file asserts an earlier snapshot, so even a frozen process cannot make it.
    const newest = currentSnapshot(table.metadata)?.['timestamp-ms'] ?? -Infinity;
    const before = Math.min(newest, table.access.clock.now()) - WEEK;
    const oldIn = async (kind: 'data' | 'metadata'): Promise<Named<string>> => {
      const old: Named<string> = new Map();
      const { retry } = table.access;
      // A table bucket allows no listing, and sweeps itself.
      const access = {
        ...table.access,
        retry: <T>(call: () => Promise<T>) => retry(call, 'chore'),
      };
      try {
        for await (const { key, modifiedAt } of listObjects(access, `${table.folderFor(kind)}/`)) {
          if (signal.aborted) break;
          const isOwn =
            kind === 'data' ? mergedAt(table, key) !== undefined : isOwnMetadata(table, key);
          if (isOwn && modifiedAt < before) old.set(plainUri(key), key);
        }
      } catch (error) {
        if (!hasCode(error, 'store.denied')) throw error;
      }
      return old;
    };
    const [data, others] = [await oldIn('data'), await oldIn('metadata')];
    if (data.size + others.size === 0 || signal.aborted) return;

    const { metadata, records } = await this.trash.look();
    if (!records || !mayDeleteFiles(metadata)) return;
    const expired = records.flatMap(({ snapshots }) => snapshots);
    for (const snapshots of [metadata.snapshots, expired]) {
      const areExpired = snapshots === expired;
      const { all } = await manifestsOf(table, snapshots, areExpired);
      for (const one of snapshots) others.delete(plainUri(one['manifest-list']));
      for (const path of all.keys()) others.delete(path);
      await strike(table, data, [...all.values()], areExpired ? ignoreMissing : undefined);
    }
    await deleteOwn(table, [...data.values(), ...others.values()]);
  }
}
