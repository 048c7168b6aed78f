// What this daemon wrote for commits whose outcome it has not yet seen.
import { deleteAll } from './snapshot-store.js';
import type { IcebergTable } from './table.js';

/** The rest are left to the sweep for leftovers. */
const MAX_OPEN_ATTEMPTS = 64;

export interface Attempt {
  sequence: number;
  list: string;
  /** The manifests that it wrote or reuses. */
  manifests: string[];
}

export class Attempts {
  private static readonly ofTables = new WeakMap<IcebergTable, Attempts>();
  private open: Attempt[] = [];
  /** Manifests that only attempts which are open or have surely failed name. */
  private readonly uncommitted = new Set<string>();

  private constructor(private readonly table: IcebergTable) {}

  static of(table: IcebergTable): Attempts {
    if (!this.ofTables.has(table)) this.ofTables.set(table, new Attempts(table));
    return this.ofTables.get(table)!;
  }

  add(attempt: Attempt): void {
    for (const path of attempt.manifests) this.uncommitted.add(path);
    if (this.open.push(attempt) > MAX_OPEN_ATTEMPTS) this.forget(this.open.shift()!);
  }

  isUncommitted(manifest: string): boolean {
    return this.uncommitted.has(manifest);
  }

  /**
   * Deletes what failed attempts wrote, but for the manifests in `reused`. Call it in the table's
   * turn. A snapshot that is absent may have been committed and expired, or may still arrive, so
   * the only proof of failure is another snapshot with its sequence number.
   */
  async clear(reused: readonly string[] = []): Promise<void> {
    const { snapshots, 'last-sequence-number': last } = this.table.metadata;
    const lists: string[] = [];
    for (const attempt of this.open.filter(({ sequence }) => sequence <= last)) {
      const winner = snapshots.find((one) => one['sequence-number'] === attempt.sequence);
      if (winner && winner['manifest-list'] !== attempt.list) lists.push(attempt.list);
      else this.forget(attempt);
    }
    this.open = this.open.filter(({ sequence }) => sequence > last);
    const needed = new Set([...reused, ...this.open.flatMap(({ manifests }) => manifests)]);
    const manifests = [...this.uncommitted].filter((path) => !needed.has(path));
    for (const path of manifests) this.uncommitted.delete(path);
    await deleteAll(this.table, [...lists, ...manifests]);
  }

  private forget({ manifests }: Attempt): void {
    for (const path of manifests) this.uncommitted.delete(path);
  }
}
