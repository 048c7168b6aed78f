import { isUtf8 } from 'node:buffer';
import { Views } from '../../base/bytes/views.js';
import type { Projection } from '../columns/projection.js';
import { digitsOf } from '../columns/scalars.js';
import { NotCovered, StraightReader } from '../columns/straight.js';
import type { Vector } from '../columns/table.js';
import { isDay } from '../columns/times.js';
import { decimalWidth, elementOf, memberOf, type ColumnType } from '../columns/types.js';
import type { AvroInput } from './input.js';
import type { AvroToJson } from './json.js';
import type { AvroRecord, AvroType } from './schema.js';

/** The most bytes of a decimal that a double holds exactly. */
const SMALL_DECIMAL_BYTES = 6;
/** Counts of seconds up to this are in the years that every timestamp column holds. */
const SURE_SECONDS = 9e9;

/** Reads one value into its parent's `slot`. False if the record must go the way of JSON. */
type Read = (input: AvroInput, slot: number) => boolean;

/** Reads the values of one Avro schema into tables. It makes JSON only of unusual fields. */
export class AvroToColumns extends StraightReader<Read> {
  constructor(
    private readonly type: AvroType,
    private readonly columns: ColumnType,
    private readonly toJson: AvroToJson,
  ) {
    super();
  }

  protected planFor(root: Vector): Read {
    if (this.type.kind !== 'record') throw new NotCovered();
    return this.record(this.type, root, this.columns);
  }

  protected readRow(read: Read, bytes: Buffer, start: number, end: number, slot: number): boolean {
    const { input } = this.toJson;
    input.open(bytes, start, end);
    return read(input, slot) && input.remaining === 0;
  }

  /** @param source The column type that the Avro type would have. */
  private compile(type: AvroType, vector: Vector, source: ColumnType | undefined): Read {
    if (type.kind === 'null') return () => true;
    if (this.tree.promotes(vector, source)) throw new NotCovered();
    if (type.kind === 'union') {
      const branches = type.branches.map((branch) => this.compile(branch, vector, source));
      return (input, slot) => input.choose(branches)(input, slot);
    }
    if (type.kind === 'record' && vector.fields) return this.record(type, vector, source);
    if (type.kind === 'array' && vector.type.kind === 'list') {
      return this.list(this.compile(type.element, vector.element, elementOf(source)), vector);
    }
    const general = this.byWayOfJson(type, vector);
    const read = scalarReader(type, vector);
    if (!read) return general;
    return (input, slot) => {
      const { position } = input;
      vector.add(slot);
      if (read(input, slot)) return true;
      vector.count--;
      input.position = position;
      return general(input, slot);
    };
  }

  private record(record: AvroRecord, struct: Vector, source: ColumnType | undefined): Read {
    const vectors = new Map(struct.fields!.all.map(({ name, value }) => [name.text, value]));
    const fields = record.fields.map(({ name, type }) => {
      const vector = vectors.get(name);
      if (!vector || !vectors.delete(name)) throw new NotCovered();
      const read = this.compile(type, vector, memberOf(source, name));
      const projection = struct.parent ? undefined : struct.table.projection;
      return projection?.wants(name) ? this.projecting(read, name, type, projection) : read;
    });
    return (input, slot) => {
      const own = struct.add(slot);
      for (let i = 0; i < fields.length; i++) if (!fields[i]!(input, own)) return false;
      return true;
    };
  }

  private projecting(read: Read, name: string, type: AvroType, projection: Projection): Read {
    const label = Buffer.from(`${JSON.stringify(name)}:`);
    const transcode = this.toJson.compile(type);
    return (input, slot) => {
      const { position } = input;
      projection.next().copy(label);
      this.toJson.writeNext(transcode, projection.out);
      input.position = position;
      return read(input, slot);
    };
  }

  private list(element: Read, list: Vector): Read {
    const entry = list.entry!;
    return (input, slot) => {
      const own = list.add(slot);
      for (let count = input.blockCount(); count > 0; count = input.blockCount()) {
        if ((this.cellsLeft -= count * list.leaves) < 0) return false;
        for (; count > 0; count--) if (!element(input, entry.add(own))) return false;
      }
      return true;
    };
  }

  private byWayOfJson(type: AvroType, vector: Vector): Read {
    const transcode = this.toJson.compile(type);
    return (_, slot) => {
      this.toJson.writeNext(transcode, this.openJson());
      return this.putJson(vector, slot);
    };
  }
}

/** Appends a value that has been begun, or appends nothing and returns false. */
function scalarReader(type: AvroType, vector: Vector): Read | undefined {
  const column = vector.type;
  switch (`${type.kind} ${column.kind}`) {
    case 'string string':
    case 'bytes binary': {
      const size = type.kind === 'bytes' ? type.size : undefined;
      const isText = type.kind === 'string';
      return (input) => {
        const { values } = vector;
        const { views } = input;
        const before = values.length;
        const start = input.take(size ?? input.length());
        const end = input.position;
        if (values.bytes(views, start, end) || !isText) return true;
        if (isUtf8(views.range(start, end))) return true;
        values.length = before;
        return false;
      };
    }
    case 'enum string': {
      const { symbols } = type as { symbols: string[] };
      const choices = symbols.map((symbol) => new Views(Buffer.from(symbol)));
      if (choices.some(({ bytes }, index) => String(bytes) !== symbols[index])) return undefined;
      return (input) => {
        const symbol = input.choose(choices);
        vector.values.bytes(symbol, 0, symbol.bytes.length);
        return true;
      };
    }
    case 'boolean boolean':
      return (input) => {
        const byte = input.byte();
        if (byte <= 1) vector.values.byte(byte);
        return byte <= 1;
      };
    case 'int int':
      return (input) => (vector.values.int32(input.int()), true);
    case 'int long':
      return (input) => (vector.values.long(input.int()), true);
    case 'long long':
      return (input) => {
        const value = input.long();
        if (typeof value === 'number') vector.values.long(value);
        else vector.values.bigint(value);
        return true;
      };
    case 'float float':
      return (input) => (
        vector.values.float(input.views.words.getFloat32(input.take(4), true)),
        true
      );
    case 'double double':
      return (input) => (
        vector.values.double(input.views.words.getFloat64(input.take(8), true)),
        true
      );
    case 'date date':
      return (input) => {
        const day = input.int();
        if (isDay(day)) vector.values.int32(day);
        return isDay(day);
      };
    default:
      return timestampReader(type, vector) ?? decimalReader(type, vector);
  }
}

function timestampReader(type: AvroType, vector: Vector): Read | undefined {
  const column = vector.type;
  if (type.kind !== 'timestamp' || column.kind !== 'timestamp') return undefined;
  if (type.local !== column.local || type.digits > digitsOf(column)) return undefined;
  const factor = 10 ** (digitsOf(column) - type.digits);
  const limit = SURE_SECONDS * 10 ** type.digits;
  return (input) => {
    const count = input.long();
    if (!(count < limit && count > -limit)) return false;
    if (typeof count === 'number') vector.values.int64(count, factor, 0);
    else vector.values.bigint(count * BigInt(factor));
    return true;
  };
}

function decimalReader(type: AvroType, vector: Vector): Read | undefined {
  const column = vector.type;
  if (type.kind !== 'decimal' || column.kind !== 'decimal') return undefined;
  if (type.scale !== column.scale) return undefined;
  const width = decimalWidth(column);
  const limit = 10 ** column.precision;
  return (input) => {
    const length = type.size ?? input.length();
    const start = input.take(length);
    const { bytes } = input;
    // A fixed size is mostly sign.
    const sign = bytes[start]! >= 0x80 ? 0xff : 0;
    let value = -(sign & 1);
    for (let at = start; at < start + length; at++) {
      if (at < start + length - SMALL_DECIMAL_BYTES && bytes[at] !== sign) return false;
      value = value * 256 + bytes[at]!;
    }
    if (length === 0 || Math.abs(value) >= limit) return false;
    vector.values.long(value);
    vector.values.toDecimal(width);
    return true;
  };
}
