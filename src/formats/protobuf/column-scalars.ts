// Protobuf's scalars and times, straight into the columns that surely hold them.
import { isUtf8 } from 'node:buffer';
import { Views } from '../../base/bytes/views.js';
import type { Vector } from '../columns/table.js';
import { decimalWidth } from '../columns/types.js';
import { ByNumber, type ProtoInput } from './input.js';
import { NANOS_A_SECOND } from './scalars.js';
import { SCALARS, Wire, type ProtoEnum, type ProtoMessage, type ProtoType } from './types.js';
import type { ScalarKind, Times } from './types.js';

/** Counts of seconds up to this are in the years that every timestamp column holds. */
const SURE_SECONDS = 9e9;
const SECONDS_TAG = (1 << 3) | Wire.Varint;
const NANOS_TAG = (2 << 3) | Wire.Varint;
const UNSIGNED_DIGITS = 20;

/** Reads the value after a tag into its parent's `slot`. False if the record must go the way of JSON. */
export type Read = (input: ProtoInput, slot: number) => boolean;

export function scalarReader(
  type: Exclude<ProtoType, ProtoMessage>,
  vector: Vector,
): Read | undefined {
  if (type.kind === 'enum')
    return vector.type.kind === 'string' ? enumReader(type, vector) : undefined;
  switch (`${type.kind} ${vector.type.kind}`) {
    case 'string string':
    case 'bytes binary': {
      const isText = type.kind === 'string';
      return (input, slot) => {
        const end = input.sizedEnd();
        const { views, position: start } = input;
        input.position = end;
        vector.add(slot);
        return vector.values.bytes(views, start, end) || !isText || isUtf8(views.range(start, end));
      };
    }
    case 'bool boolean':
      return (input, slot) => (vector.add(slot), vector.values.byte(input.bool() ? 1 : 0), true);
    case 'float float':
      return (input, slot) => (vector.add(slot), vector.values.float(input.float()), true);
    case 'double double':
      return (input, slot) => (vector.add(slot), vector.values.double(input.double()), true);
    case 'int32 int':
      return (input, slot) => (vector.add(slot), vector.values.int32(input.int32()), true);
    case 'int64 long':
      return (input, slot) => putLong(vector, slot, input.varint(), input.high);
    default:
      return integerReader(type.kind, vector);
  }
}

function integerReader(kind: ScalarKind, vector: Vector): Read | undefined {
  const column = vector.type;
  switch (`${SCALARS[kind].column.kind} ${column.kind}`) {
    case 'int int':
      return (input, slot) => (vector.add(slot), vector.values.int32(input.integer(kind)), true);
    case 'int long':
    case 'long long':
      return (input, slot) => putLong(vector, slot, input.integer(kind), input.high);
    case 'decimal long':
      return (input, slot) =>
        putLong(vector, slot, input.integer(kind), input.high) && input.high >= 0;
    case 'decimal decimal': {
      if (column.kind !== 'decimal' || column.scale > 0 || column.precision < UNSIGNED_DIGITS)
        break;
      const zeros = decimalWidth(column) - 8;
      return (input, slot) => {
        const low = input.integer(kind);
        vector.add(slot);
        const { values } = vector;
        for (let count = 0; count < zeros; count++) values.byte(0);
        const at = values.extend(8);
        values.words.setInt32(at, input.high);
        values.words.setInt32(at + 4, low);
        return true;
      };
    }
  }
  return undefined;
}

function putLong(vector: Vector, slot: number, low: number, high: number): true {
  vector.add(slot);
  const { values } = vector;
  const at = values.extend(8);
  values.words.setInt32(at, low, true);
  values.words.setInt32(at + 4, high, true);
  return true;
}

function enumReader({ names }: ProtoEnum, vector: Vector): Read {
  const known = new ByNumber<Views>();
  for (const [number, name] of names) known.set(number >>> 0, new Views(Buffer.from(name)));
  return (input, slot) => {
    const number = input.varint();
    vector.add(slot);
    const name = known.get(number >>> 0) ?? new Views(Buffer.from(String(number)));
    vector.values.bytes(name, 0, name.length);
    return true;
  };
}

export function timestampReader(vector: Vector, { cutsNanos }: Times): Read | undefined {
  const column = vector.type;
  if (column.kind !== 'timestamp' || column.local) return undefined;
  const step = column.nanos ? 1 : 1000;
  return (input, slot) => {
    const end = input.sizedEnd();
    let seconds = 0;
    let nanos = 0;
    while (input.position < end) {
      const tag = input.tag();
      if (tag === SECONDS_TAG) seconds = input.withHigh(input.varint());
      else if (tag === NANOS_TAG) nanos = input.varint();
      else return false;
    }
    if (input.position > end || nanos < 0 || nanos >= NANOS_A_SECOND) return false;
    if (cutsNanos) nanos -= nanos % 1000;
    if (nanos % step !== 0 || Math.abs(seconds) >= SURE_SECONDS) return false;
    vector.add(slot);
    vector.values.int64(seconds, NANOS_A_SECOND / step, nanos / step);
    return true;
  };
}
