import { MAX_DECIMAL_DIGITS, UNIT_DIGITS } from '../columns/types.js';
import type { ColumnType } from '../columns/types.js';
import { MAX_COLUMN_DEPTH } from '../columns/limits.js';
import { SourceStructs } from '../columns/source-structs.js';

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

/** The parts of a schema's JSON that say how its values are written. */
interface Written {
  type?: unknown;
  name?: unknown;
  namespace?: unknown;
  items?: unknown;
  values?: unknown;
  logicalType?: string;
  precision?: number;
  scale?: number;
  size?: number;
  symbols?: string[];
  fields?: { name: string; type: unknown }[];
}

const PRECISION_DIGITS = { millis: UNIT_DIGITS.ms, micros: UNIT_DIGITS.us, nanos: UNIT_DIGITS.ns };

const PRIMITIVES = ['null', 'boolean', 'int', 'long', 'float', 'double', 'bytes', 'string'];

/**
 * Parses schemas that may use the names of those before them, and returns the last. Names,
 * aliases and defaults are not checked: Java, whose producers wrote the data, lets through many
 * that the specification and other libraries refuse, and none changes how a value is read.
 */
export function parseAvroSchemas(texts: string[], onIgnoredDecimal?: () => void): AvroType {
  const named = new Map<string, AvroType>();

  function parse(schema: unknown, namespace: string): AvroType {
    if (Array.isArray(schema)) {
      return { kind: 'union', branches: schema.map((branch) => parse(branch, namespace)) };
    }
    const written = (typeof schema === 'string' ? { type: schema } : (schema ?? {})) as Written;
    const { type } = written;
    if (type === undefined) throw new Error('a type is missing');
    if (typeof type !== 'string') return parse(type, namespace);
    if (PRIMITIVES.includes(type)) return leaf(type, written);
    if (typeof schema === 'object') {
      if (type === 'array') return { kind: type, element: parse(written.items, namespace) };
      if (type === 'map') return { kind: type, element: parse(written.values, namespace) };
      if (/^(record|error|enum|fixed)$/.test(type)) return define(written, namespace);
    }
    const known = named.get(fullName(type, namespace)) ?? named.get(type);
    if (!known) throw new Error(`the type ${type} is not defined`);
    return known;
  }

  function leaf(name: string, written: Written): AvroType {
    const type = leafType(name, written);
    if (written.logicalType === 'decimal' && type.kind === 'bytes') onIgnoredDecimal?.();
    return type;
  }

  function define(written: Written, enclosing: string): AvroType {
    const { type, name, namespace, symbols, size, fields } = written;
    if (typeof name !== 'string') throw new Error(`a ${String(type)} has no name`);
    const full = fullName(name, typeof namespace === 'string' ? namespace : enclosing);
    const add = (defined: AvroType, isWhole: boolean): AvroType => {
      if (!isWhole) throw new Error(`${full} is not a valid ${String(type)}`);
      named.set(full, defined);
      return defined;
    };
    if (type === 'enum') return add({ kind: type, symbols: symbols! }, areNames(symbols));
    if (type === 'fixed') return add(leaf(type, written), Number.isInteger(size) && size! >= 0);

    // Known before its fields are parsed, since they may refer to it.
    const record: AvroRecord = { kind: 'record', fields: [] };
    add(record, Array.isArray(fields) && areNames(fields.map((field) => field.name)));
    const inside = full.slice(0, Math.max(0, full.lastIndexOf('.')));
    record.fields = fields!.map((field) => ({ name: field.name, type: parse(field.type, inside) }));
    return record;
  }

  return texts.map((text) => parse(JSON.parse(text), '')).at(-1)!;
}

function fullName(name: string, namespace: string): string {
  return name.includes('.') || namespace === '' ? name.replace(/^\./, '') : `${namespace}.${name}`;
}

function areNames(names: unknown): boolean {
  return Array.isArray(names) && names.every((name) => typeof name === 'string');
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
  const structs = new SourceStructs();

  function typeOf(type: AvroType, depth: number): ColumnType {
    if (depth >= MAX_COLUMN_DEPTH) return { kind: 'json' };
    switch (type.kind) {
      case 'record':
        return structs.of(type, depth, (field) => typeOf(field.type, depth + 1));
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
      // Spark refuses a file that has a time of day.
      case 'time':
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
