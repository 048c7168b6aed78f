import type { Column, ScalarType } from '../columns/types.js';

/** Every row says where it came from, so that it can be found after any engine's compaction. */
export const POSITION_COLUMNS: Column<ScalarType>[] = [
  { name: '_topic', type: { kind: 'string' } },
  { name: '_topic_partition', type: { kind: 'int' } },
  { name: '_offset', type: { kind: 'long' } },
];

export function isPositionColumn(name: string): boolean {
  return POSITION_COLUMNS.some((column) => column.name === name);
}

/** Iceberg's own metadata columns. Spark refuses to read a table's column of such a name. */
export const METADATA_COLUMNS = [
  '_file',
  '_pos',
  '_deleted',
  '_spec_id',
  '_partition',
  '_row_id',
  '_last_updated_sequence_number',
];
