// What this daemon wrote for commits whose outcome it has not yet seen.
import { deleteAll } from './snapshot-store.js';
import type { IcebergTable } from './table.js';

/** The rest are left to the sweep for leftovers. */
const MAX_OPEN_ATTEMPTS = 64;

export interface Attempt {
  sequence: number;
  list: string;
  /** The adopted files that it names. */
  files: string[];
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

  /**
   * Deletes what failed attempts wrote, but for the files in `reused`. Call it in the table's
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
    const needed = new Set([...reused, ...this.open.flatMap(({ files }) => files)]);
    const files = [...this.uncommitted].filter((path) => !needed.has(path));
    for (const path of files) this.uncommitted.delete(path);
    await deleteAll(this.table, [...lists, ...files]);
  }

  private forget({ files }: Attempt): void {
    for (const path of files) this.uncommitted.delete(path);
  }
}
