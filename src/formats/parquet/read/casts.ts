// From the way that a file holds values to the way that a column type does. Nothing is rounded.
import { LENGTH_BYTES, type PlainValues, readSigned } from '../../columns/plain.js';
import { timestampText } from '../../columns/times.js';
import { decimalWidth, type ScalarType, UNIT_DIGITS } from '../../columns/types.js';
import { JULIAN_DAY_OF_1970, NANOS_A_DAY } from '../write/physical.js';
import { storageOf } from '../write/storage.js';
import { type Counting, countingOf, type Leaf, scalarOf } from './leaf.js';

/** Beyond it, doubles skip whole numbers. */
const LAST_SURE_DOUBLE = 2n ** 53n;

/** Appends the values, and returns whether all have survived. */
export type Cast = (values: PlainValues, out: PlainValues) => boolean;

/** Appends a count, and returns whether it has survived. */
export type CountWriter = (count: bigint, out: PlainValues) => boolean;

/** Undefined if the type holds no such values. */
export function castOf(leaf: Leaf, to: ScalarType): Cast | 'same' | undefined {
  const { element, width } = leaf;
  const from = countingOf(element);
  const { physical } = storageOf(to, false);
  const isAlike = physical.name === element.type && physical.width === width;
  if (!from) {
    if (element.type === 'FLOAT' && to.kind === 'double') return floatsToDoubles;
    return isAlike && !countingOfType(to) ? 'same' : undefined;
  }
  const own = scalarOf(leaf);
  const isNarrower =
    own.kind === 'decimal' && to.kind === 'decimal' && to.precision < own.precision;
  const { of, scale } = countingOfType(to) ?? {};
  if (isAlike && of === from.of && scale === from.scale && !from.isUnsigned && !isNarrower) {
    return 'same';
  }
  const write = countWriter(from, to);
  if (!write) return undefined;
  const read = countReader(leaf, from);
  return (values, out) => {
    for (let at = 0; at < values.length;) {
      const start = width === 0 ? at + LENGTH_BYTES : at;
      at = start + (width || values.words.getInt32(at, true));
      if (!write(read(values, start, at), out)) return false;
    }
    return true;
  };
}

export function countingOfType(type: ScalarType): Counting | undefined {
  switch (type.kind) {
    case 'int':
    case 'long':
      return { of: 'number', scale: 0 };
    case 'decimal':
      return { of: 'number', scale: type.scale };
    case 'date':
      return { of: 'date', scale: 0 };
    case 'time':
      return { of: 'time', scale: UNIT_DIGITS.us };
    case 'timestamp':
      return { of: 'timestamp', scale: type.nanos ? UNIT_DIGITS.ns : UNIT_DIGITS.us };
    default:
      return undefined;
  }
}

/** Undefined if the type holds no such counts. */
export function countWriter(from: Counting, to: ScalarType): CountWriter | undefined {
  if (to.kind === 'double' && from.of === 'number' && from.scale === 0) {
    return (count, out) => {
      out.double(Number(count));
      return count >= -LAST_SURE_DOUBLE && count <= LAST_SURE_DOUBLE;
    };
  }
  if (to.kind === 'string' && from.of === 'timestamp') {
    return (count, out) => {
      out.string(timestampText(count, from.scale, false) ?? String(count));
      return true;
    };
  }
  const own = countingOfType(to);
  if (own?.of !== from.of) return undefined;
  const write = unscaledWriter(to);
  const factor = 10n ** BigInt(Math.abs(own.scale - from.scale));
  if (own.scale >= from.scale) return (count, out) => write(count * factor, out);
  return (count, out) => count % factor === 0n && write(count / factor, out);
}

function unscaledWriter(to: ScalarType): CountWriter {
  if (to.kind === 'int' || to.kind === 'date') {
    return (count, out) => {
      out.int32(Number(count));
      return BigInt.asIntN(32, count) === count;
    };
  }
  if (to.kind !== 'decimal') {
    return (count, out) => {
      out.bigint(count);
      return BigInt.asIntN(64, count) === count;
    };
  }
  const [width, limit] = [decimalWidth(to), 10n ** BigInt(to.precision)];
  return (count, out) => {
    out.unscaled(count, width);
    return count > -limit && count < limit;
  };
}

function countReader(
  { element: { type } }: Leaf,
  { isUnsigned }: Counting,
): (values: PlainValues, start: number, end: number) => bigint {
  switch (type) {
    case 'INT32':
      return ({ words }, at) =>
        BigInt(isUnsigned ? words.getUint32(at, true) : words.getInt32(at, true));
    case 'INT64':
      return ({ words }, at) =>
        isUnsigned ? words.getBigUint64(at, true) : words.getBigInt64(at, true);
    case 'INT96':
      return ({ words }, at) =>
        BigInt(words.getInt32(at + 8, true) - JULIAN_DAY_OF_1970) * NANOS_A_DAY +
        words.getBigInt64(at, true);
    default:
      return ({ buffer }, start, end) => readSigned(buffer.subarray(start, end));
  }
}

function floatsToDoubles({ words, length }: PlainValues, out: PlainValues): boolean {
  for (let at = 0; at < length; at += 4) out.double(words.getFloat32(at, true));
  return true;
}
