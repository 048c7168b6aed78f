import { isScalar, MAX_DECIMAL_DIGITS, storedName } from '../columns/types.js';
import type { ColumnType, ScalarType } from '../columns/types.js';

/** Avro's promotions, less those that lose digits. */
const PROMOTIONS = new Set(['int long', 'int double', 'float double']);

/** The narrowest type that holds all values of two source types, if there is one. */
export function widerOf(a: ScalarType, b: ScalarType): ScalarType | undefined {
  if (storedName(a) === storedName(b) || PROMOTIONS.has(`${b.kind} ${a.kind}`)) return a;
  if (PROMOTIONS.has(`${a.kind} ${b.kind}`)) return b;
  if (a.kind !== 'decimal' || b.kind !== 'decimal') return undefined;
  const scale = Math.max(a.scale, b.scale);
  const precision = scale + Math.max(a.precision - a.scale, b.precision - b.scale);
  if (precision === a.precision && scale === a.scale) return a;
  return precision <= MAX_DECIMAL_DIGITS ? { kind: 'decimal', precision, scale } : undefined;
}

/** The type that a column must take, if its source's type has outgrown it. */
export function promotionOf(
  column: ColumnType,
  source: ColumnType | undefined,
): ScalarType | undefined {
  if (!source || !isScalar(source) || !isScalar(column)) return undefined;
  const wider = widerOf(column, source);
  return wider === column ? undefined : wider;
}
