import type { ParquetType } from 'hyparquet';
import { LENGTH_BYTES, readSigned, type PlainValues } from '../../columns/plain.js';

/** A value that `<` orders as Parquet does. Bytes are Latin-1 text. */
export type Comparable = number | bigint | string;

/** The least and the greatest of some values, of which there is at least one. */
type Extremes = (values: PlainValues) => [Comparable, Comparable];

/** One of the few ways that Parquet stores a value. */
export interface PhysicalType {
  name: ParquetType;
  /** In bytes, or 0 if it varies. */
  width: number;
  /** Undefined if readers agree on no order. Each type has its own loop, which V8 can make tight. */
  extremes?: Extremes;
  /** Set if it has such values: counts them. */
  nans?: (values: PlainValues) => number;
  /** Set if a table holds the values in another form. */
  convert?: (values: PlainValues, out: PlainValues) => void;
}

/** Longer byte arrays are rounded outwards in the statistics, which takes one byte more to see. */
export const BOUND_BYTES = 64;

export const NANOS_A_DAY = 86_400_000_000_000n;
export const JULIAN_DAY_OF_1970 = 2_440_588;

/** A NaN among the cells comes out as both. */
function extremesOf(cells: Float64Array | Float32Array | Int32Array): [number, number] {
  let least = Infinity;
  let greatest = -Infinity;
  for (let i = 0; i < cells.length; i++) {
    const cell = cells[i]!;
    if (cell < least) least = cell;
    if (cell > greatest) greatest = cell;
    if (cell !== cell) return [cell, cell];
  }
  return [least, greatest];
}

function nansOf(cells: Float64Array | Float32Array): number {
  let count = 0;
  for (let i = 0; i < cells.length; i++) if (cells[i] !== cells[i]) count++;
  return count;
}

export const BOOLEAN: PhysicalType = {
  name: 'BOOLEAN',
  width: 1,
  extremes: (values) => [Number(!values.view().includes(0)), Number(values.view().includes(1))],
};

export const INT32: PhysicalType = {
  name: 'INT32',
  width: 4,
  extremes: ({ buffer, length }) => extremesOf(new Int32Array(buffer.buffer, 0, length / 4)),
};

export const FLOAT: PhysicalType = {
  name: 'FLOAT',
  width: 4,
  extremes: ({ buffer, length }) => extremesOf(new Float32Array(buffer.buffer, 0, length / 4)),
  nans: ({ buffer, length }) => nansOf(new Float32Array(buffer.buffer, 0, length / 4)),
};

export const DOUBLE: PhysicalType = {
  name: 'DOUBLE',
  width: 8,
  extremes: ({ buffer, length }) => extremesOf(new Float64Array(buffer.buffer, 0, length / 8)),
  nans: ({ buffer, length }) => nansOf(new Float64Array(buffer.buffer, 0, length / 8)),
};

export const INT64: PhysicalType = {
  name: 'INT64',
  width: 8,
  extremes({ words, length }) {
    const isLess = (a: number, b: number): boolean => {
      const high = words.getInt32(a + 4, true) - words.getInt32(b + 4, true);
      return high === 0 ? words.getUint32(a, true) < words.getUint32(b, true) : high < 0;
    };
    let least = 0;
    let greatest = 0;
    for (let at = 8; at < length; at += 8) {
      if (isLess(greatest, at)) greatest = at;
      else if (isLess(at, least)) least = at;
    }
    return [words.getBigInt64(least, true), words.getBigInt64(greatest, true)];
  },
};

/** Iceberg's Java readers order them as two signed longs, and others as bytes. */
export const UUID: PhysicalType = { name: 'FIXED_LEN_BYTE_ARRAY', width: 16 };

export function fixedBytes(width: number): PhysicalType {
  // Bounds of a fixed length cannot be cut.
  if (width > BOUND_BYTES) return { name: 'FIXED_LEN_BYTE_ARRAY', width };
  return orderedBytes(width, 0, (bytes) => bytes.toString('latin1'));
}

/** Big-endian and signed, as decimals are. */
export function fixedInteger(width: number): PhysicalType {
  return orderedBytes(width, 0x80, readSigned);
}

function orderedBytes(
  width: number,
  signBit: number,
  read: (bytes: Buffer) => Comparable,
): PhysicalType {
  return {
    name: 'FIXED_LEN_BYTE_ARRAY',
    width,
    extremes({ words, buffer, length }) {
      const isLess = (a: number, b: number): boolean => {
        let difference = (words.getUint8(a) ^ signBit) - (words.getUint8(b) ^ signBit);
        for (let i = 1; difference === 0 && i < width; i++) {
          difference = words.getUint8(a + i) - words.getUint8(b + i);
        }
        return difference < 0;
      };
      let least = 0;
      let greatest = 0;
      for (let at = width; at < length; at += width) {
        if (isLess(greatest, at)) greatest = at;
        else if (isLess(at, least)) least = at;
      }
      const valueAt = (at: number): Comparable => read(buffer.subarray(at, at + width));
      return [valueAt(least), valueAt(greatest)];
    },
  };
}

/** Impala's timestamp: the nanosecond of the day, then the Julian day. */
export function int96(nanosPerCount: bigint): PhysicalType {
  return {
    name: 'INT96',
    width: 12,
    convert({ words, length }, out) {
      for (let at = 0; at < length; at += 8) {
        const nanos = words.getBigInt64(at, true) * nanosPerCount;
        const ofDay = ((nanos % NANOS_A_DAY) + NANOS_A_DAY) % NANOS_A_DAY;
        const to = out.extend(8);
        out.words.setBigInt64(to, ofDay, true);
        out.int32(Number((nanos - ofDay) / NANOS_A_DAY) + JULIAN_DAY_OF_1970);
      }
    },
  };
}

export const BYTE_ARRAY: PhysicalType = {
  name: 'BYTE_ARRAY',
  width: 0,
  extremes({ words, buffer, length }) {
    let least = 0;
    let greatest = 0;
    // Most values are told from both by their first four bytes.
    let leastStart = startOf(words, 0);
    let greatestStart = leastStart;
    for (let at = 0; at < length; at += LENGTH_BYTES + words.getInt32(at, true)) {
      const start = startOf(words, at);
      if (start >= greatestStart && areInOrder(words, greatest, at)) {
        greatest = at;
        greatestStart = start;
      } else if (start <= leastStart && areInOrder(words, at, least)) {
        least = at;
        leastStart = start;
      }
    }
    const read = (at: number): string => {
      const start = at + LENGTH_BYTES;
      const kept = Math.min(words.getInt32(at, true), BOUND_BYTES + 1);
      return buffer.toString('latin1', start, start + kept);
    };
    return [read(least), read(greatest)];
  },
};

/** The first four bytes of a byte array, filled up with zeros, as a number that orders alike. */
function startOf(words: DataView, at: number): number {
  const length = words.getInt32(at, true);
  if (length >= 4) return words.getInt32(at + LENGTH_BYTES) ^ 0x80000000;
  let start = 0;
  for (let i = 0; i < length; i++) start |= words.getUint8(at + LENGTH_BYTES + i) << (24 - 8 * i);
  return start ^ 0x80000000;
}

function areInOrder(words: DataView, a: number, b: number): boolean {
  const aLength = words.getInt32(a, true);
  const bLength = words.getInt32(b, true);
  const end = LENGTH_BYTES + Math.min(aLength, bLength);
  let i = LENGTH_BYTES;
  while (i + 4 <= end && words.getInt32(a + i) === words.getInt32(b + i)) i += 4;
  for (; i < end; i++) {
    const difference = words.getUint8(a + i) - words.getUint8(b + i);
    if (difference !== 0) return difference < 0;
  }
  return aLength < bLength;
}
