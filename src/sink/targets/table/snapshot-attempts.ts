// What this daemon wrote for commits whose outcome it has not yet seen.
import {
  ancestryOf,
  type Snapshot,
  type TableMetadata,
} from '../../../formats/iceberg/metadata.js';
import { deleteAll } from './snapshot-store.js';
import type { IcebergTable } from './table.js';

/** The rest are left to the sweep for leftovers. */
const MAX_OPEN_ATTEMPTS = 64;

export interface Attempt {
  snapshot: Snapshot;
  /** The adopted files that it names. */
  files: string[];
}

/**
 * Whether a snapshot was not committed, and never will be. One that is absent may have expired, or
 * may still arrive, so the only proof is another with its sequence number. Catalogs take any number
 * from a snapshot with no parent, so there the other must also have moved `main`.
 */
export function isBeaten(snapshot: Snapshot, metadata: TableMetadata): boolean {
  const { snapshots } = metadata;
  if (snapshots.some((one) => one['manifest-list'] === snapshot['manifest-list'])) return false;
  const rivals = snapshot['parent-snapshot-id'] === undefined ? ancestryOf(metadata) : snapshots;
  return rivals.some((one) => one['sequence-number'] === snapshot['sequence-number']);
}

export class Attempts {
  private static readonly ofTables = new WeakMap<IcebergTable, Attempts>();
  private open: Attempt[] = [];
  /** Files that no attempt names, but for those that are open or have surely failed. */
  private readonly uncommitted = new Set<string>();

  private constructor(private readonly table: IcebergTable) {}

  static of(table: IcebergTable): Attempts {
    if (!this.ofTables.has(table)) this.ofTables.set(table, new Attempts(table));
    return this.ofTables.get(table)!;
  }

  /** Takes a new file, in the table's turn. `clear` deletes it unless it may be committed. */
  adopt(path: string): void {
    this.uncommitted.add(path);
  }

  add(attempt: Attempt): void {
    if (this.open.push(attempt) > MAX_OPEN_ATTEMPTS) this.forget(this.open.shift()!);
  }

  isUncommitted(path: string): boolean {
    return this.uncommitted.has(path);
  }

  /** Deletes what failed attempts wrote, but for the files in `reused`. Call it in the table's turn. */
  async clear(reused: readonly string[] = []): Promise<void> {
    const { metadata } = this.table;
    const isOpen = ({ snapshot }: Attempt): boolean =>
      snapshot['sequence-number'] > metadata['last-sequence-number'];
    const lists: string[] = [];
    for (const attempt of this.open.filter((one) => !isOpen(one))) {
      if (isBeaten(attempt.snapshot, metadata)) lists.push(attempt.snapshot['manifest-list']);
      else this.forget(attempt);
    }
    this.open = this.open.filter(isOpen);
    const needed = new Set([...reused, ...this.open.flatMap(({ files }) => files)]);
    const files = [...this.uncommitted].filter((path) => !needed.has(path));
    for (const path of files) this.uncommitted.delete(path);
    await deleteAll(this.table, [...lists, ...files]);
  }

  private forget({ files }: Attempt): void {
    for (const path of files) this.uncommitted.delete(path);
  }
}
