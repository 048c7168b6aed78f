import { type Clock, unlessAborted } from '../../../base/clock.js';
import { groupBy } from '../../../base/collections.js';
import { SECOND } from '../../../base/units.js';
import { isPassing } from '../../../formats/iceberg/keyed.js';
import type { Complete, TablePublisher } from '../../commit/access.js';
import type { Entry, FileRecord } from '../../commit/entry.js';
import { KEYS_FEATURE, TABLES_FEATURE } from '../../commit/open-record.js';
import { Cursor } from './cursor.js';
import { type Fold, foldInto, type FoldTools, rolledBack } from './fold.js';
import { deleteAll } from './snapshot-store.js';
import { type IcebergTable, replaced } from './table.js';

/** How long decided entries wait for those of other partitions. */
const MAX_GATHER_MS = 10 * SECOND;
/** Enough to tell a table from the one that had its name before. */
export const UUID_DIGITS = 8;

export interface CommitterTools extends FoldTools {
  clock: Clock;
  checkpointMs: number;
  /** How many tables an entry remembers. */
  limit: number;
  /** The one table's name, if the pipeline has no template. */
  onlyName: string | undefined;
  /** Loads it again if the one in hand has another UUID. Undefined if there is none. */
  find: (name: string, uuid: string) => Promise<IcebergTable | undefined>;
  onFolded: (table: IcebergTable) => void;
}

interface Queue {
  folds: Fold[];
  /** Those that are being committed. */
  taken: Fold[];
}

/**
 * Folds this daemon's entries into their tables. Any daemon may fold any entry, as often as it
 * likes: each commit asserts the snapshot that it read, and the cursor says what that holds.
 */
export class Committer {
  private readonly queues = new Map<IcebergTable, Queue>();
  /** Logs whose next entry is on its way. */
  private readonly expected = new Set<string>();
  private readonly since = new WeakMap<Fold, number>();
  private cancelTimer: (() => void) | undefined;

  constructor(private readonly tools: CommitterTools) {}

  /** For one claim, which stops waiting when it ends. What it has asked for still goes on. */
  until(ended: AbortSignal): TablePublisher {
    return {
      publish: (entry, complete) => unlessAborted(this.publish(entry, complete), ended),
      check: (head) => unlessAborted(this.check(head), ended),
    };
  }

  /** Holds others' entries for this log's next. Returns what to call if none will come after all. */
  expect(logId: string): () => void {
    this.expected.add(logId);
    return () => this.arrived(logId);
  }

  waitingSince(table: IcebergTable): number | undefined {
    const { taken = [], folds = [] } = this.queues.get(table) ?? {};
    const oldest = taken[0] ?? folds[0];
    return oldest && this.since.get(oldest);
  }

  /** What the entry after `head` says of tables. Rejects if one has lost what the log gave it. */
  async namesFor(head: Entry, files: FileRecord[]): Promise<Partial<Entry>> {
    const known = new Map(head.tables);
    for (const [name, uuid] of new Map(
      files.flatMap(({ table: t }) => (t ? [[t.name, t.uuid]] : [])),
    )) {
      await this.checkTable(head, name, known.get(name) ?? uuid, uuid);
      // Those that have been quiet the longest are forgotten first.
      known.delete(name);
      known.set(name, uuid.slice(0, UUID_DIGITS));
    }
    const keyed = files.some(({ table }) => table?.role) ? [KEYS_FEATURE] : [];
    const requires = [...new Set([...(head.requires ?? []), TABLES_FEATURE, ...keyed])];
    return { requires, tables: [...known].slice(-this.tools.limit) };
  }

  /** One of many tables may be dropped once it gets no more rows. */
  private async check(head: Entry): Promise<void> {
    const [name, uuid] = head.tables?.find(([name]) => name === this.tools.onlyName) ?? [];
    if (name !== undefined) await this.checkTable(head, name, uuid!, uuid!);
  }

  private async checkTable(head: Entry, name: string, was: string, is: string): Promise<void> {
    const table = await this.tools.find(name, is);
    if (!table?.uuid.startsWith(was) || !table.uuid.startsWith(is)) throw replaced(name);
    if (!Cursor.of(table.metadata).isRolledBack(head)) return;
    // It may have been set forward again.
    await table.refresh();
    if (Cursor.of(table.metadata).isRolledBack(head)) throw rolledBack(table);
  }

  private async publish(entry: Entry, complete: Complete): Promise<FileRecord[]> {
    // By UUID, since a catalog may know one table by two spellings.
    const inTables = entry.files.filter(({ table }) => table?.uuid);
    const byTable = groupBy(inTables, ({ table }) => table!.uuid);
    const seenAt = this.tools.clock.now();
    const parts = await Promise.all(
      [...byTable].map(async ([uuid, files]) => {
        const { name } = files[0]!.table!;
        const table = await this.tools.find(name, uuid);
        if (table?.uuid !== uuid) throw replaced(name);
        return { table, files, gone: await completeAll(table, entry, files, complete) };
      }),
    );
    const outcomes = parts.map(({ table, files, gone }) =>
      gone
        ? Promise.resolve(gone)
        : new Promise<FileRecord[]>((resolve, reject) =>
            this.enqueue(table, { entry, files, seenAt, resolve, reject }),
          ),
    );
    this.arrived(entry.logId);
    const gone = await Promise.all(outcomes);
    for (const [place, { table, files }] of parts.entries()) {
      const passing = files.flatMap(({ key, table }) => (isPassing(table!.role) ? key : []));
      if (gone[place]!.length === 0 && passing.length > 0) await deleteAll(table, passing);
    }
    return gone.flat();
  }

  private enqueue(table: IcebergTable, fold: Fold): void {
    const { clock, checkpointMs } = this.tools;
    const queue = this.queues.get(table) ?? { folds: [], taken: [] };
    this.queues.set(table, queue);
    queue.folds.push(fold);
    this.since.set(fold, clock.now());
    this.cancelTimer ??= clock.after(Math.min(checkpointMs / 2, MAX_GATHER_MS), this.flush);
  }

  private arrived(logId: string): void {
    this.expected.delete(logId);
    if (this.expected.size === 0) this.flush();
  }

  private readonly flush = (): void => {
    this.cancelTimer?.();
    this.cancelTimer = undefined;
    for (const [table, queue] of this.queues) {
      if (queue.taken.length === 0) void this.drain(table, queue);
    }
  };

  private async drain(table: IcebergTable, queue: Queue): Promise<void> {
    while ((queue.taken = queue.folds.splice(0)).length > 0) {
      await foldInto(table, queue.taken, this.tools).catch((error: unknown) => {
        for (const fold of queue.taken) fold.reject(error);
      });
    }
    this.queues.delete(table);
    this.tools.onFolded(table);
  }
}

/** Returns the files that are gone, none if the table has them already, or else undefined. */
async function completeAll(
  table: IcebergTable,
  entry: Entry,
  files: FileRecord[],
  complete: Complete,
): Promise<FileRecord[] | undefined> {
  if (Cursor.of(table.metadata).has(entry)) return [];
  const areThere = await Promise.all(files.map((file) => complete(file, table.access.store)));
  if (areThere.every(Boolean)) return undefined;
  // Once they are folded, compaction may remove them.
  await table.refresh();
  return Cursor.of(table.metadata).has(entry) ? [] : files.filter((_, place) => !areThere[place]);
}
