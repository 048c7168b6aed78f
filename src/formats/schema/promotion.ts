import type { JsonDocument } from '../../base/json/document.js';
import { type JsonNode, Kind } from '../../base/json/view.js';
import { isScalar, MAX_DECIMAL_DIGITS, storedName } from '../columns/types.js';
import type { ColumnType, ScalarType } from '../columns/types.js';
import { numeralOf } from '../columns/values.js';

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
  if (!wider || wider === column) return undefined;
  return column.mayWiden === false && !keepsFiles(column, wider) ? undefined : wider;
}

/** Whether a table's column can go from one type to the other with no file rewritten. */
export function keepsFiles(from: ScalarType, to: ScalarType): boolean {
  if (from.kind === 'decimal' && to.kind === 'decimal') {
    return from.scale === to.scale && from.precision <= to.precision;
  }
  const pair = `${from.kind} ${to.kind}`;
  return storedName(from) === storedName(to) || pair === 'int long' || pair === 'float double';
}

/** Whether a wider column of numbers could hold a value that this one cannot. */
export function isWidenedFor(json: JsonDocument, node: JsonNode, type: ColumnType): boolean {
  if (json.kind(node) !== Kind.Number) return false;
  const number = numeralOf(json, node);
  const scale = Math.max(number.writtenScale, type.kind === 'decimal' ? type.scale : 0);
  const isDouble = type.kind !== 'decimal' && !json.isInteger(node) && number.isDouble();
  return isDouble || number.integerDigits + scale <= MAX_DECIMAL_DIGITS;
}
