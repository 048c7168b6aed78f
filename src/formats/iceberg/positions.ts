import type { Column, ScalarType } from '../columns/types.js';

/** Every row says where it came from, so that it can be found after any engine's compaction. */
export const POSITION_COLUMNS: Column<ScalarType>[] = [
  { name: '_topic', type: { kind: 'string' } },
  { name: '_partition', type: { kind: 'int' } },
  { name: '_offset', type: { kind: 'long' } },
];

export function isPositionColumn(name: string): boolean {
  return POSITION_COLUMNS.some((column) => column.name === name);
}
