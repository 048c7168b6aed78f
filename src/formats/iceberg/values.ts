// Single values, as bounds and partitions hold them. A type is a primitive's name.
import { readSigned } from '../columns/plain.js';
import type { Serialized } from './data-file.js';

/**
 * A number for int, date, float and double. A bigint for long, time and timestamps, and for a
 * decimal's unscaled value. Bytes for uuid, fixed and binary.
 */
export type IcebergValue = boolean | number | bigint | string | Uint8Array;

type Encoding = 'boolean' | 'int' | 'long' | 'float' | 'double' | 'decimal' | 'string' | 'bytes';

const ENCODINGS: Partial<Record<string, Encoding>> = {
  boolean: 'boolean',
  int: 'int',
  date: 'int',
  long: 'long',
  time: 'long',
  timestamp: 'long',
  timestamptz: 'long',
  float: 'float',
  double: 'double',
  string: 'string',
};

export function encodingOf(type: string): Encoding {
  return ENCODINGS[type] ?? (type.startsWith('decimal') ? 'decimal' : 'bytes');
}

const word = Buffer.alloc(8);

/** Whole numbers may be numbers or bigints, and a string may be its UTF-8 bytes. */
export function serialize(type: string, value: IcebergValue): Serialized {
  switch (encodingOf(type)) {
    case 'boolean':
      return word.toString('base64', 0, word.writeUInt8(value ? 1 : 0));
    case 'int':
      return word.toString('base64', 0, word.writeInt32LE(Number(value)));
    case 'long':
      return word.toString('base64', 0, word.writeBigInt64LE(BigInt(value as bigint)));
    case 'float':
      return word.toString('base64', 0, word.writeFloatLE(Number(value)));
    case 'double':
      return word.toString('base64', 0, word.writeDoubleLE(Number(value)));
    case 'decimal':
      return twosComplement(BigInt(value as bigint)).toString('base64');
    default:
      return Buffer.from(value as Uint8Array).toString('base64');
  }
}

/** Also reads what was written before an int became a long, or a float a double. */
export function deserialize(type: string, serialized: Serialized): IcebergValue {
  const bytes = Buffer.from(serialized, 'base64');
  switch (encodingOf(type)) {
    case 'boolean':
      return bytes[0] !== 0;
    case 'int':
      return bytes.readInt32LE();
    case 'long':
      return bytes.length === 4 ? BigInt(bytes.readInt32LE()) : bytes.readBigInt64LE();
    case 'float':
    case 'double':
      return bytes.length === 4 ? bytes.readFloatLE() : bytes.readDoubleLE();
    case 'decimal':
      return readSigned(bytes);
    case 'string':
      return bytes.toString();
    case 'bytes':
      return bytes;
  }
}

/** Negative if `a` is first. Text goes by its bytes, -0 is before 0, and NaN is last. */
export function compare(type: string, a: Serialized, b: Serialized): number {
  if (a === b) return 0;
  const encoding = encodingOf(type);
  if (encoding === 'string' || encoding === 'bytes') {
    return Buffer.compare(Buffer.from(a, 'base64'), Buffer.from(b, 'base64'));
  }
  const [x, y] = [deserialize(type, a), deserialize(type, b)];
  if (x < y) return -1;
  if (x > y) return 1;
  const rank = (value: IcebergValue): number =>
    Number.isNaN(value) ? 1 : Object.is(value, -0) ? -1 : 0;
  return rank(x) - rank(y);
}

/** Big-endian, in the fewest bytes unless `length` is given. */
export function twosComplement(value: bigint, length?: number): Buffer {
  if (length === undefined) for (length = 1; BigInt.asIntN(8 * length, value) !== value;) length++;
  const digits = BigInt.asUintN(8 * length, value).toString(16);
  return Buffer.from(digits.padStart(2 * length, '0'), 'hex');
}

/** How many bytes hold every decimal of a precision. */
export function decimalBytes(precision: number): number {
  return twosComplement(10n ** BigInt(precision) - 1n).length;
}
