import { hasCode, PenstockError } from '../../../base/errors.js';
import { MINUTE } from '../../../base/units.js';
import type { DataFile } from '../../../formats/iceberg/data-file.js';
import { currentSchema, specOf, type TableMetadata } from '../../../formats/iceberg/metadata.js';
import { mapAhead } from '../../commit/access.js';
import type { FileRecord } from '../../commit/entry.js';
import { Cursor, type Folded } from './cursor.js';
import { type Applied, applyChanges, type Incoming } from './keys/apply.js';
import type { TableKeys } from './keys/table-keys.js';
import type { Rewrite } from './rewriter.js';
import { MAX_UNCOMMITTED_MS, snapshotChange } from './snapshot.js';
import { type IcebergTable, type Plan, SEEK_CURE } from './table.js';
import { successorsOf } from './upkeep/widened.js';

/** Other engines sweep away files that no snapshot names, though only after days. */
const SEEN_LASTS_MS = 10 * MINUTE;
const HEADS_AT_ONCE = 16;

/** One entry's files for one table. */
export interface Fold {
  entry: Folded;
  files: FileRecord[];
  /** When they were last known to exist. */
  seenAt: number;
  /** With none that are gone, the table has them all. */
  resolve(gone: FileRecord[]): void;
  reject(error: unknown): void;
}

export interface FoldTools {
  /** The cursor's. */
  property: string;
  rewrite: Rewrite;
  keysOf: (table: IcebergTable) => TableKeys;
  onTrouble: (error: unknown) => void;
}

export function rolledBack({ title }: IcebergTable): PenstockError {
  return new PenstockError(
    'table.rolled-back',
    `${title} was set back to an earlier snapshot, which lacks rows that it had been given. ${SEEK_CURE}`,
  );
}

export function asDataFile({ key: path, size, records, table }: FileRecord): DataFile {
  const { specId, partition, columns, splits } = table!;
  const format = 'PARQUET';
  return { content: 'data', path, size, records, format, specId, partition, columns, splits };
}

/** Adds the files of entries to a table in one snapshot, but for those that its cursor has passed. */
export async function foldInto(
  table: IcebergTable,
  folds: Fold[],
  { property, rewrite, keysOf, onTrouble }: FoldTools,
): Promise<void> {
  const waiting = new Set(folds);
  /** What stood in the way of each fold when it was last looked at. */
  const obstacles = new Map<Fold, string>();
  const widened = new Map<string, { copy: DataFile; at: number }>();
  let added: DataFile[] = [];
  let applied: Applied | undefined;

  /** A file that was written before a column was widened is written again. */
  async function dataFileOf(file: FileRecord, metadata: TableMetadata): Promise<DataFile> {
    const data = asDataFile(file);
    const { widenings, role } = file.table!;
    const successors = successorsOf(metadata);
    const { length } = Object.keys(successors);
    // A key is never widened.
    if (length <= widenings || role?.removes) return data;
    const key = `${length} ${data.path}`;
    const at = table.access.clock.now();
    const earlier = widened.get(key);
    if (earlier && at - earlier.at < MAX_UNCOMMITTED_MS) return earlier.copy;
    const copy = (await rewrite(table, [data], [], currentSchema(metadata), successors))!;
    widened.set(key, { copy, at });
    return copy;
  }

  /**
   * The table in hand may be old: a rival may have folded the entry since, and compaction may have
   * removed its files. So a fold fails only if a later version has the same obstacle.
   */
  function refuse(fold: Fold, why: FileRecord[] | 'rolled back'): undefined {
    const obstacle = why === 'rolled back' ? why : why.map(({ key }) => key).join();
    if (obstacles.get(fold) !== obstacle) return void obstacles.set(fold, obstacle);
    waiting.delete(fold);
    if (why === 'rolled back') fold.reject(rolledBack(table));
    else fold.resolve(why);
  }

  /** Undefined for a fold that this version of the table need not or cannot take. */
  async function filesOf(fold: Fold, metadata: TableMetadata): Promise<DataFile[] | undefined> {
    const cursor = Cursor.of(metadata);
    if (cursor.has(fold.entry)) {
      waiting.delete(fold);
      return void fold.resolve([]);
    }
    if (cursor.isRolledBack(fold.entry)) return refuse(fold, 'rolled back');
    const gone = await goneOf(table, fold, metadata);
    if (gone.length > 0) return refuse(fold, gone);
    const files: DataFile[] = [];
    for (const file of fold.files) {
      try {
        files.push(await dataFileOf(file, metadata));
      } catch (error) {
        // Made again, its rows that do not fit are dead letters.
        if (hasCode(error, 'table.lossy-cast')) return refuse(fold, [file]);
        throw error;
      }
    }
    return files;
  }

  const plan: Plan = async (metadata) => {
    applied = undefined;
    const entries = new Map<string, Folded>();
    const incoming: Incoming[] = [];
    for (const fold of waiting) {
      // A new claim finishes the entry that the last one here may still be waiting with.
      if (entries.has(fold.entry.logId)) continue;
      const own = await filesOf(fold, metadata);
      if (own) entries.set(fold.entry.logId, fold.entry);
      for (const [place, file] of own?.entries() ?? []) {
        incoming.push({ file, role: fold.files[place]!.table!.role, rank: entries.size });
      }
    }
    if (entries.size === 0) return undefined;
    // The same list keeps its manifest.
    const files = incoming.map(({ file }) => file);
    const isSame = (file: DataFile, place: number): boolean => file.path === added[place]!.path;
    if (files.length !== added.length || !files.every(isSame)) added = files;
    if (incoming.some(({ role }) => role)) {
      applied = await applyChanges(keysOf(table), metadata, incoming);
    }
    const own = applied?.plan ?? { operation: 'append', added };
    const { change, snapshot } = await snapshotChange(table, metadata, own);
    const value = Cursor.of(metadata).after(property, [...entries.values()], snapshot);
    const updates = { ...applied?.properties, [property]: value };
    return {
      requirements: [...change.requirements, ...(applied?.requirements ?? [])],
      updates: [...change.updates, { action: 'set-properties', updates }],
    };
  };

  // Keys are read with the table's types, and a conflict would waste their search.
  if (folds.some(({ files }) => files.some((file) => file.table!.role))) await table.refresh();
  // Those that were committed are settled by the cursor, like any other.
  while (waiting.size > 0) {
    if ([...waiting].some((fold) => obstacles.has(fold))) await table.refresh();
    await table.change(plan);
    if (applied) for (const warning of keysOf(table).note(applied)) onTrouble(warning);
  }
}

/** Files that the table cannot take: they were deleted, or their partition spec was. */
async function goneOf(
  { access }: IcebergTable,
  fold: Fold,
  metadata: TableMetadata,
): Promise<FileRecord[]> {
  const gone = fold.files.filter(({ table }) => !specOf(metadata, table!.specId));
  const now = access.clock.now();
  if (gone.length > 0 || now - fold.seenAt < SEEN_LASTS_MS) return gone;
  const looks = mapAhead(fold.files, HEADS_AT_ONCE, async (file) =>
    (await access.retry(() => access.store.head(file.key))) ? undefined : file,
  );
  for await (const file of looks) if (file) gone.push(file);
  if (gone.length === 0) fold.seenAt = now;
  return gone;
}
