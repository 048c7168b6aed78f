// Partition transforms, on values as columns hold them.
import { DAY } from '../../base/units.js';
import { LENGTH_BYTES, PlainValues, readSigned } from '../columns/plain.js';
import type { ScalarType } from '../columns/types.js';
import type { Serialized } from './data-file.js';
import { murmur3 } from './murmur.js';
import { serialize, twosComplement } from './values.js';

/** An int, or else the serialized value with a character for each byte. */
export type PartitionValue = number | string | null;

export type PartitionTransform = (
  values: PlainValues,
  start: number,
  end: number,
) => PartitionValue;

const MICROS_AN_HOUR = 3_600_000_000;
/** A long whose high half is smaller is exact as a double. */
const SAFE_HIGH = 2 ** 20;

const scratch = new PlainValues();

/** Undefined if the transform is unknown, or not for this type. */
export function transformOf(text: string, type: ScalarType): PartitionTransform | undefined {
  const [, name = text, width] = /^(bucket|truncate)\[([1-9]\d*)\]$/.exec(text) ?? [];
  if (width) return name === 'bucket' ? bucket(type, Number(width)) : truncate(type, Number(width));
  if (name === 'void') return () => null;
  if (name === 'identity') {
    return (values, start, end) =>
      values.buffer.toString('latin1', serializedStart(type, values, start, end), end);
  }
  if (name === 'hour') return type.kind === 'timestamp' ? hourOf : undefined;
  if (type.kind !== 'date' && type.kind !== 'timestamp') return undefined;
  const dayOf = (values: PlainValues, start: number): number =>
    type.kind === 'date'
      ? values.words.getInt32(start, true)
      : Math.floor(hourOf(values, start) / 24);
  if (name === 'day') return dayOf;
  if (name !== 'month' && name !== 'year') return undefined;
  let [lastDay, months] = [0, 0];
  return (values, start) => {
    const day = dayOf(values, start);
    if (day !== lastDay) {
      const date = new Date((lastDay = day) * DAY);
      months = (date.getUTCFullYear() - 1970) * 12 + date.getUTCMonth();
    }
    return name === 'month' ? months : Math.floor(months / 12);
  };
}

export function serialized(value: PartitionValue): Serialized | null {
  if (typeof value === 'number') return serialize('int', value);
  return value && Buffer.from(value, 'latin1').toString('base64');
}

function hourOf({ words }: PlainValues, start: number): number {
  const high = words.getInt32(start + 4, true);
  if (Math.abs(high) < SAFE_HIGH) {
    const micros = high * 2 ** 32 + words.getUint32(start, true);
    const hour = Math.floor(micros / MICROS_AN_HOUR);
    // The division may round an hour's last microsecond up.
    return hour * MICROS_AN_HOUR > micros ? hour - 1 : hour;
  }
  const hour = BigInt(MICROS_AN_HOUR);
  return Number(roundedDown(words.getBigInt64(start, true), hour) / hour);
}

/** A byte array is serialized with no length, and a decimal in the fewest bytes. */
function serializedStart(
  { kind }: ScalarType,
  { words }: PlainValues,
  start: number,
  end: number,
): number {
  if (kind === 'string' || kind === 'binary') return start + LENGTH_BYTES;
  let at = start;
  if (kind !== 'decimal') return at;
  while (at + 1 < end && words.getInt8(at) === words.getInt8(at + 1) >> 7) at++;
  return at;
}

function bucket(type: ScalarType, count: number): PartitionTransform | undefined {
  if (type.kind === 'boolean' || type.kind === 'float' || type.kind === 'double') return undefined;
  if (type.kind !== 'int' && type.kind !== 'date') {
    return (values, start, end) =>
      (murmur3(values.words, serializedStart(type, values, start, end), end) & 0x7fffffff) % count;
  }
  // As a long, so that a promotion moves no row.
  return ({ words }, start) => {
    scratch.reset();
    scratch.long(words.getInt32(start, true));
    return (murmur3(scratch.words, 0, 8) & 0x7fffffff) % count;
  };
}

function truncate(type: ScalarType, width: number): PartitionTransform | undefined {
  switch (type.kind) {
    case 'int':
      return ({ words }, start) => (Math.floor(words.getInt32(start, true) / width) * width) | 0;
    case 'long':
      return ({ words }, start) => {
        scratch.reset();
        scratch.bigint(roundedDown(words.getBigInt64(start, true), BigInt(width)));
        return scratch.view().toString('latin1');
      };
    case 'decimal':
      return ({ buffer }, start, end) => {
        const whole = readSigned(buffer.subarray(start, end));
        return twosComplement(roundedDown(whole, BigInt(width))).toString('latin1');
      };
    case 'binary':
      return ({ buffer }, start, end) =>
        buffer.toString(
          'latin1',
          start + LENGTH_BYTES,
          Math.min(end, start + LENGTH_BYTES + width),
        );
    case 'string':
      return ({ buffer }, start, end) => {
        let at = start + LENGTH_BYTES;
        for (let left = width; at < end; at++) if ((buffer[at]! & 0xc0) !== 0x80 && !left--) break;
        return buffer.toString('latin1', start + LENGTH_BYTES, at);
      };
    default:
      return undefined;
  }
}

function roundedDown(value: bigint, step: bigint): bigint {
  return value - (((value % step) + step) % step);
}
