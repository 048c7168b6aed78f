import avsc from 'avsc';
import { MAX_DECIMAL_DIGITS, UNIT_DIGITS } from '../../formats/columns/types.js';
import type { Column, ColumnType } from '../../formats/columns/types.js';
import { ColumnNames, MAX_COLUMN_DEPTH, MAX_COLUMNS } from '../../formats/parquet/limits.js';

/** Above any database's numeric type; printing far longer numbers would take more than linear time. */
const MAX_DECIMAL_SCALE = 16_383;

export interface AvroRecord {
  kind: 'record';
  fields: { name: string; type: AvroType }[];
}

/** A schema with its names resolved, so it has cycles if it is recursive. */
export type AvroType =
  | { kind: 'null' | 'boolean' | 'int' | 'long' | 'float' | 'double' | 'string' | 'date' | 'uuid' }
  | { kind: 'bytes'; size?: number }
  | { kind: 'decimal'; size?: number; precision: number; scale: number }
  | { kind: 'time'; digits: number }
  | { kind: 'timestamp'; digits: number; local: boolean }
  | { kind: 'enum'; symbols: string[] }
  | { kind: 'array' | 'map'; element: AvroType }
  | { kind: 'union'; branches: AvroType[] }
  | AvroRecord;

/** The parts of a schema's JSON that are read here and not through avsc. */
interface Written {
  type?: unknown;
  logicalType?: string;
  precision?: number;
  scale?: number;
  size?: number;
  symbols?: string[];
  fields?: { name: string; type: unknown }[];
}

const PRECISION_DIGITS = { millis: UNIT_DIGITS.ms, micros: UNIT_DIGITS.us, nanos: UNIT_DIGITS.ns };

/** Parses schemas that may use the names of those before them, and returns the last. */
export function parseAvroSchemas(texts: string[]): AvroType {
  const written = new Map<avsc.Type, Written>();
  const prepared = new WeakSet<object>();
  const options = {
    registry: Object.create(null) as Record<string, avsc.Type>,
    wrapUnions: true,
    typeHook(schema: unknown): avsc.Type | undefined {
      if (typeof schema !== 'object' || !schema || Array.isArray(schema)) return undefined;
      if (prepared.has(schema)) return undefined;
      const structure = structureOf(schema);
      prepared.add(structure);
      const type = avsc.Type.forSchema(structure as avsc.Schema, options);
      written.set(type, schema);
      return type;
    },
  };
  const types = texts.map((text) => avsc.Type.forSchema(JSON.parse(text) as avsc.Schema, options));
  return resolve(types.at(-1)!, written, new Map());
}

/**
 * Leaves out what avsc is stricter about than Java, whose producers wrote the data: defaults,
 * which a writer's own schema never needs, and names that are not ASCII.
 */
function structureOf(schema: Written): object {
  return {
    ...schema,
    default: undefined,
    fields: schema.fields?.map(({ type }, index) => ({ name: `field${index}`, type })),
    symbols: schema.symbols?.map((_, index) => `symbol${index}`),
  };
}

function resolve(
  type: avsc.Type,
  written: Map<avsc.Type, Written>,
  records: Map<avsc.Type, AvroRecord>,
): AvroType {
  const inner = (part: unknown): AvroType => resolve(part as avsc.Type, written, records);
  const schema = written.get(type) ?? {};
  const { types } = avsc;
  if (type instanceof types.RecordType) {
    let record = records.get(type);
    if (!record) {
      records.set(type, (record = { kind: 'record', fields: [] }));
      for (const [index, field] of type.fields.entries()) {
        record.fields.push({ name: String(schema.fields![index]!.name), type: inner(field.type) });
      }
    }
    return record;
  }
  if (type instanceof types.ArrayType) return { kind: 'array', element: inner(type.itemsType) };
  if (type instanceof types.MapType) return { kind: 'map', element: inner(type.valuesType) };
  if (type instanceof types.WrappedUnionType) {
    return { kind: 'union', branches: type.types.map(inner) };
  }
  if (type instanceof types.EnumType) return { kind: 'enum', symbols: schema.symbols! };
  return leafType(type.typeName, schema);
}

/** As the specification asks, a logical type that is unknown or misplaced is ignored. */
function leafType(
  name: string,
  { logicalType, size, precision = 0, scale = 0 }: Written,
): AvroType {
  if (name === 'bytes' || name === 'fixed') {
    const fixedSize = name === 'fixed' ? size : undefined;
    if (logicalType === 'uuid' && fixedSize === 16) return { kind: 'uuid' };
    const hasDigits = Number.isInteger(precision) && Number.isInteger(scale) && precision >= 1;
    const hasScale = scale >= 0 && scale <= Math.min(precision, MAX_DECIMAL_SCALE);
    return logicalType === 'decimal' && hasDigits && hasScale
      ? { kind: 'decimal', size: fixedSize, precision, scale }
      : { kind: 'bytes', size: fixedSize };
  }
  const logical = `${name} ${logicalType}`;
  if (logical === 'int date') return { kind: 'date' };
  if (logical === 'int time-millis') return { kind: 'time', digits: PRECISION_DIGITS.millis };
  if (logical === 'long time-micros') return { kind: 'time', digits: PRECISION_DIGITS.micros };
  const timestamp = /^long (local-)?timestamp-(millis|micros|nanos)$/.exec(logical);
  if (!timestamp) return { kind: name } as AvroType;
  const digits = PRECISION_DIGITS[timestamp[2] as keyof typeof PRECISION_DIGITS];
  return { kind: 'timestamp', digits, local: timestamp[1] !== undefined };
}

/** The column type of a schema's values. Whatever columns cannot express is JSON text. */
export function columnTypeOf(root: AvroType): ColumnType {
  const enclosing = new Set<AvroRecord>();
  let columnCount = 0;

  function structOf(record: AvroRecord, depth: number): ColumnType {
    const names = new ColumnNames();
    const canBeStruct =
      !enclosing.has(record) &&
      record.fields.length > 0 &&
      columnCount + record.fields.length <= MAX_COLUMNS &&
      record.fields.every(({ name }) => names.claim(name));
    if (depth > 0 && !canBeStruct) return { kind: 'json' };

    columnCount += record.fields.length;
    enclosing.add(record);
    const fields = record.fields.map(({ name, type }): Column => ({
      name,
      type: typeOf(type, depth + 1),
    }));
    enclosing.delete(record);
    return { kind: 'struct', fields };
  }

  function typeOf(type: AvroType, depth: number): ColumnType {
    if (depth >= MAX_COLUMN_DEPTH) return { kind: 'json' };
    switch (type.kind) {
      case 'record':
        return structOf(type, depth);
      case 'array':
        return { kind: 'list', element: typeOf(type.element, depth + 1) };
      case 'map':
        return { kind: 'map', element: typeOf(type.element, depth + 1) };
      case 'union': {
        const [only, ...others] = type.branches.filter(({ kind }) => kind !== 'null');
        return only && others.length === 0 ? typeOf(only, depth) : { kind: 'json' };
      }
      case 'decimal':
        return type.precision <= MAX_DECIMAL_DIGITS
          ? { kind: 'decimal', precision: type.precision, scale: type.scale }
          : { kind: 'json' };
      case 'timestamp':
        return { kind: 'timestamp', local: type.local, nanos: type.digits === UNIT_DIGITS.ns };
      case 'bytes':
        return { kind: 'binary' };
      case 'null':
      case 'enum':
      case 'uuid':
        return { kind: 'string' };
      default:
        return { kind: type.kind };
    }
  }

  return typeOf(root, 0);
}
