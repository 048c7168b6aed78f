// The names of the files that Penstock writes for a table, other than the stream's.
// Each has the start of the table's UUID: a table that was renamed shares its folder with the
// next of its old name, and neither may sweep the other's files.
import type { IcebergTable } from './table.js';

/**
 * What upkeep knows of a manifest's files. `settled` ones are never merged. `resting` ones are
 * small, but have nothing to merge with until their partition gets more.
 */
export type Shelf = 'open' | 'resting' | 'settled';

const METADATA_NAME = /\/penstock-(\w{8})-\w{24}-(open|resting|settled|list)\.avro$/;
const MERGED_NAME = /(?:^|\/)merged-(\w{8})-(\d+)-\w{16}\.parquet$/;

const markOf = (table: IcebergTable): string => table.uuid.slice(0, 8);

export function metadataPath(table: IcebergTable, kind: Shelf | 'list'): string {
  const name = `penstock-${markOf(table)}-${table.access.clock.token(24)}-${kind}.avro`;
  return `${table.folderFor('metadata')}/${name}`;
}

/** For a rewritten data file. It has the time, which a listing of uploads does not give. */
export function mergedName(table: IcebergTable): string {
  const { clock } = table.access;
  return `merged-${markOf(table)}-${Math.floor(clock.now())}-${clock.token(16)}.parquet`;
}

export function isOwnMetadata(table: IcebergTable, path: string): boolean {
  return METADATA_NAME.exec(path)?.[1] === markOf(table);
}

/** When the rewrite began. Undefined unless Penstock rewrote the file for this table. */
export function mergedAt(table: IcebergTable, path: string): number | undefined {
  const [, mark, time] = MERGED_NAME.exec(path) ?? [];
  return mark === markOf(table) ? Number(time) : undefined;
}

export function shelfOf({ path }: { path: string }): Shelf {
  return (METADATA_NAME.exec(path)?.[2] ?? 'open') as Shelf;
}
