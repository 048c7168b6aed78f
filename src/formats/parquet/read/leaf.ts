// A column of a file, and what its annotations say that its values mean.
import type { SchemaElement } from 'hyparquet';
import { MAX_DECIMAL_DIGITS, type ScalarType } from '../../columns/types.js';

const UNIT_DIGITS = { MILLIS: 3, MICROS: 6, NANOS: 9 };

export interface LeafLevels {
  /** From this level on, a cell has the field. */
  definition: number;
  /** Up to this level, a cell begins a new value of it. */
  repetition: number;
}

export interface Leaf extends LeafLevels {
  /** Among the chunks of a row group. */
  index: number;
  element: SchemaElement;
  /** In bytes, or 0 if it varies. */
  width: number;
}

/** Its values are whole numbers, which count tenths to the power of `scale`. */
export interface Counting {
  of: 'number' | 'date' | 'time' | 'timestamp';
  scale: number;
  isUnsigned?: boolean;
}

export function countingOf(element: SchemaElement): Counting | undefined {
  const { type, logical_type: logical, converted_type: older = '' } = element;
  if (type === 'INT96') return { of: 'timestamp', scale: UNIT_DIGITS.NANOS };
  if (logical?.type === 'DECIMAL') return { of: 'number', scale: logical.scale };
  if (older === 'DECIMAL') return { of: 'number', scale: element.scale ?? 0 };
  if (type !== 'INT32' && type !== 'INT64') return undefined;
  const [name, unit] =
    logical && 'unit' in logical ? [logical.type, logical.unit] : older.split('_');
  if (name === 'TIME' || name === 'TIMESTAMP') {
    const scale = UNIT_DIGITS[unit as keyof typeof UNIT_DIGITS];
    return { of: name === 'TIME' ? 'time' : 'timestamp', scale };
  }
  if (logical?.type === 'DATE' || older === 'DATE') return { of: 'date', scale: 0 };
  const isUnsigned = logical?.type === 'INTEGER' ? !logical.isSigned : name === 'UINT';
  return { of: 'number', scale: 0, isUnsigned };
}

/** A type that holds all its values. */
export function scalarOf(leaf: Leaf): ScalarType {
  const { element, width } = leaf;
  const { type, logical_type: logical } = element;
  const annotation = logical?.type ?? element.converted_type;
  const counting = countingOf(element);
  // It has both the nanoseconds of one timestamp type and the years of the other.
  if (type === 'INT96') return { kind: 'string' };
  if (counting) {
    const { of, scale, isUnsigned } = counting;
    if (of === 'date' || of === 'time') return { kind: of };
    if (of === 'timestamp') {
      const local = logical?.type === 'TIMESTAMP' && !logical.isAdjustedToUTC;
      return { kind: of, local, nanos: scale === UNIT_DIGITS.NANOS };
    }
    if (annotation !== 'DECIMAL' && !isUnsigned) return { kind: width === 4 ? 'int' : 'long' };
    const precision = logical?.type === 'DECIMAL' ? logical.precision : element.precision;
    return { kind: 'decimal', precision: precision ?? MAX_DECIMAL_DIGITS, scale };
  }
  if (type === 'BOOLEAN') return { kind: 'boolean' };
  if (type === 'FLOAT' || type === 'DOUBLE') return { kind: width === 4 ? 'float' : 'double' };
  if (width > 0) return annotation === 'UUID' ? { kind: 'uuid' } : { kind: 'fixed', length: width };
  if (annotation === 'JSON') return { kind: 'json' };
  return { kind: ['STRING', 'UTF8', 'ENUM'].includes(annotation ?? '') ? 'string' : 'binary' };
}
