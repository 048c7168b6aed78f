// Records of expired snapshots, whose files stay a while for readers. They lie in the sink's store.
// `expiring-*` is written before the commit, so that a crash loses none. Whoever then sees the
// snapshots gone writes `gone-*` in its place, and the wait starts there, however late the commit was.
import { z } from 'zod';
import { PenstockError, unlessThrown } from '../../../../base/errors.js';
import type { TableMetadata } from '../../../../formats/iceberg/metadata.js';
import { OWN_FOLDER } from '../../../../stores/keys.js';
import { type Access, listObjects, mapAhead, readObject } from '../../../commit/access.js';
import { WIDTH } from '../snapshot-store.js';
import type { IcebergTable } from '../table.js';
import { deleteFilesOf, type ExpiredSnapshot, mayDeleteFiles } from './unnamed.js';

const MAX_EMPTIED_AT_ONCE = 8;
const NAME = /\/(expiring|gone)-(\d{15})-\w+\.json$/;

const id = z
  .string()
  .regex(/^-?\d+$/)
  .transform(BigInt);
const storedSchema = z.object({
  version: z.literal(1),
  snapshots: z.array(
    z.object({
      'snapshot-id': id,
      'parent-snapshot-id': id.optional(),
      'sequence-number': z.int(),
      'manifest-list': z.string(),
    }),
  ),
});

export interface TrashRecord {
  key: string;
  isGone: boolean;
  at: number;
  snapshots: ExpiredSnapshot[];
}

export function ownFolderOf(table: IcebergTable): string {
  return `${OWN_FOLDER}tables/${encodeURIComponent(table.uuid)}/`;
}

export class Trash {
  /** Records never change. */
  private known = new Map<string, TrashRecord>();
  private nextLookAt = -Infinity;

  constructor(
    private readonly table: IcebergTable,
    private readonly sink: Access,
    private readonly graceMs: number,
  ) {}

  announce(snapshots: ExpiredSnapshot[]): Promise<TrashRecord> {
    return this.write(false, snapshots);
  }

  /** Starts the wait for those of its snapshots that the table has lost, and forgets the others. */
  async confirm(record: TrashRecord): Promise<void> {
    const gone = goneOf(record, this.table.metadata);
    if (gone.length > 0) {
      const { at } = await this.write(true, gone);
      this.nextLookAt = Math.min(this.nextLookAt, at + this.graceMs);
    }
    await this.remove(record);
  }

  get isDue(): boolean {
    return this.sink.clock.now() >= this.nextLookAt;
  }

  /** Deletes the files of snapshots that have had their time. */
  async empty(signal: AbortSignal): Promise<void> {
    const { table, graceMs } = this;
    const now = this.sink.clock.now();
    this.nextLookAt = now + graceMs / 4;
    const { metadata, records } = await this.look();
    if (!records || !mayDeleteFiles(metadata)) return;
    for (const record of records.filter(({ isGone }) => !isGone)) {
      const isWhole = goneOf(record, metadata).length === record.snapshots.length;
      if (isWhole || record.at + graceMs <= now) await this.confirm(record);
    }
    // Oldest first, in every daemon: what two records name then goes with the later.
    const gone = records.filter(({ isGone }) => isGone);
    const waiting = new Set(records);
    for (const [index, record] of gone.entries()) {
      if (record.at + graceMs > now || index >= MAX_EMPTIED_AT_ONCE || signal.aborted) {
        this.nextLookAt = Math.min(this.nextLookAt, record.at + graceMs);
        return;
      }
      waiting.delete(record);
      const spared = [...waiting].flatMap(({ snapshots }) => snapshots);
      await deleteFilesOf(table, metadata, goneOf(record, metadata), spared);
      await this.remove(record);
    }
  }

  /**
   * The table, and then the records, so that a snapshot that expires meanwhile is in one of them.
   * No records if another daemon is at work on them.
   */
  async look(): Promise<{ metadata: TableMetadata; records?: TrashRecord[] }> {
    const { store, retry } = this.sink;
    await this.table.refresh();
    const { metadata } = this.table;
    const read = async ({ key }: { key: string }): Promise<TrashRecord | undefined> => {
      if (this.known.has(key)) return this.known.get(key);
      const bytes = await retry(() => readObject(store, key));
      if (!bytes) return undefined;
      const json = unlessThrown((): unknown => JSON.parse(bytes.toString()));
      const { snapshots } = storedSchema.safeParse(json).data ?? {};
      const [, state, at] = NAME.exec(key) ?? [];
      if (snapshots && state) return { key, isGone: state === 'gone', at: Number(at), snapshots };
      const message = `${store.url}/${key} is damaged, or from a newer Penstock; no expired file is deleted while it is there`;
      throw new PenstockError('table.damaged', message);
    };
    const records: TrashRecord[] = [];
    for await (const record of mapAhead(listObjects(this.sink, this.folder), WIDTH, read)) {
      if (!record) return { metadata };
      records.push(record);
    }
    this.known = new Map(records.map((record) => [record.key, record]));
    return { metadata, records };
  }

  private get folder(): string {
    return `${ownFolderOf(this.table)}trash/`;
  }

  private async write(isGone: boolean, links: ExpiredSnapshot[]): Promise<TrashRecord> {
    const { store, retry, clock } = this.sink;
    const at = Math.floor(clock.now());
    const name = [isGone ? 'gone' : 'expiring', String(at).padStart(15, '0'), clock.token(16)];
    const key = `${this.folder}${name.join('-')}.json`;
    const snapshots = links.map((one) => ({
      'snapshot-id': String(one['snapshot-id']),
      'parent-snapshot-id': one['parent-snapshot-id']?.toString(),
      'sequence-number': one['sequence-number'],
      'manifest-list': one['manifest-list'],
    }));
    await retry(() => store.create(key, Buffer.from(JSON.stringify({ version: 1, snapshots }))));
    return { key, isGone, at, snapshots: links };
  }

  private async remove({ key }: TrashRecord): Promise<void> {
    await this.sink.retry(() => this.sink.store.delete(key), 'chore');
  }
}

/** A snapshot that is newer than `metadata` is not in it either. */
function goneOf({ snapshots }: TrashRecord, metadata: TableMetadata): ExpiredSnapshot[] {
  const kept = new Set(metadata.snapshots.map((one) => one['snapshot-id']));
  const last = metadata['last-sequence-number'];
  return snapshots.filter((one) => !kept.has(one['snapshot-id']) && one['sequence-number'] <= last);
}
