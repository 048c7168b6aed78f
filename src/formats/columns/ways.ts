import type { ColumnType } from './types.js';

/** How a column's values are read. Any other kind is left to the general rules. */
export const Way = {
  Other: 0,
  String: 1,
  Long: 2,
  Int: 3,
  Double: 4,
  Boolean: 5,
  Count: 6,
  Number: 7,
  Time: 8,
  Struct: 9,
  List: 10,
} as const;

const WAYS: Partial<Record<string, number>> = {
  string: Way.String,
  long: Way.Long,
  int: Way.Int,
  double: Way.Double,
  boolean: Way.Boolean,
  float: Way.Number,
  decimal: Way.Number,
  date: Way.Time,
  time: Way.Time,
  timestamp: Way.Time,
  struct: Way.Struct,
  list: Way.List,
};

export function wayOf(type: ColumnType): number {
  return type.kind === 'timestamp' && type.unit ? Way.Count : (WAYS[type.kind] ?? Way.Other);
}
