// Between Iceberg's types and those of columns.
import { PenstockError } from '../../base/errors.js';
import type { ColumnType, Numbered, ScalarType, StructType } from '../columns/types.js';
import type { Field, IcebergStruct, IcebergType } from './metadata.js';

/** Marks a struct's `extra`, since Iceberg has no type for JSON. */
const EXTRA_DOC = 'The members that have no column, as JSON';

const PRIMITIVES: Record<string, ScalarType> = {
  boolean: { kind: 'boolean' },
  int: { kind: 'int' },
  long: { kind: 'long' },
  float: { kind: 'float' },
  double: { kind: 'double' },
  date: { kind: 'date' },
  time: { kind: 'time' },
  timestamp: { kind: 'timestamp', local: true, nanos: false },
  timestamptz: { kind: 'timestamp', local: false, nanos: false },
  string: { kind: 'string' },
  binary: { kind: 'binary' },
  uuid: { kind: 'uuid' },
};

/** Throws `table.unsupported` for a type of a later format version. */
export function scalarOf(name: string): ScalarType {
  if (Object.hasOwn(PRIMITIVES, name)) return PRIMITIVES[name]!;
  const [, precision, scale] = /^decimal\(\s*(\d+)\s*,\s*(\d+)\s*\)$/.exec(name) ?? [];
  if (precision) return { kind: 'decimal', precision: Number(precision), scale: Number(scale) };
  const length = /^fixed\[\s*(\d+)\s*\]$/.exec(name)?.[1];
  if (length) return { kind: 'fixed', length: Number(length) };
  throw new PenstockError('table.unsupported', `Penstock cannot write the type ${name}`);
}

export function primitiveOf(type: ScalarType): string {
  if (type.kind === 'decimal') return `decimal(${type.precision},${type.scale})`;
  if (type.kind === 'fixed') return `fixed[${type.length}]`;
  if (type.kind === 'timestamp') return type.local ? 'timestamp' : 'timestamptz';
  return type.kind === 'json' ? 'string' : type.kind;
}

export function columnsOf({ fields }: IcebergStruct): StructType {
  const extra = fields.find(({ doc, type }) => doc === EXTRA_DOC && type === 'string')?.name;
  return {
    kind: 'struct',
    fields: fields.map(({ name, type, id, required }) => ({
      name,
      type: columnOf(type, id, required),
    })),
    ...(extra !== undefined && { extra }),
  };
}

function columnOf(type: IcebergType, id: number, isRequired: boolean): ColumnType {
  const own: Numbered = { id, ...(isRequired && { isRequired }) };
  if (typeof type === 'string') return { ...scalarOf(type), ...own };
  if (type.type === 'struct') return { ...columnsOf(type), ...own };
  if (type.type === 'list') {
    const element = columnOf(type.element, type['element-id'], type['element-required']);
    return { kind: 'list', element, ...own };
  }
  if (typeof type.key !== 'string') {
    throw new PenstockError('table.unsupported', 'Penstock cannot write a map with nested keys');
  }
  const element = columnOf(type.value, type['value-id'], type['value-required']);
  const key = type.key === 'string' ? {} : { key: scalarOf(type.key) };
  return { kind: 'map', element, keyId: type['key-id'], ...key, ...own };
}

/** Every column has an id. Fields keep what `earlier` says of them, such as their docs. */
export function structOf({ fields, extra }: StructType, earlier?: IcebergStruct): IcebergStruct {
  const known = new Map(earlier?.fields.map((field) => [field.name, field]));
  return {
    type: 'struct',
    fields: fields.map(({ name, type }): Field => {
      const old = known.get(name);
      return {
        ...old,
        id: type.id!,
        name,
        required: type.isRequired ?? false,
        type: typeOf(type, old?.type),
        ...(name === extra && { doc: EXTRA_DOC }),
      };
    }),
  };
}

function typeOf(type: ColumnType, earlier: IcebergType | undefined): IcebergType {
  const old = typeof earlier === 'object' ? earlier : undefined;
  if (type.kind === 'struct') return structOf(type, old?.type === 'struct' ? old : undefined);
  if (type.kind !== 'list' && type.kind !== 'map') return primitiveOf(type);
  const { id = 0, isRequired = false } = type.element;
  if (type.kind === 'list') {
    const element = typeOf(type.element, old?.type === 'list' ? old.element : undefined);
    return { type: 'list', 'element-id': id, 'element-required': isRequired, element };
  }
  return {
    type: 'map',
    'key-id': type.keyId!,
    key: type.key ? primitiveOf(type.key) : 'string',
    'value-id': id,
    'value-required': isRequired,
    value: typeOf(type.element, old?.type === 'map' ? old.value : undefined),
  };
}

/** For rows that may lack any of a table's columns. */
export function withoutRequired(columns: StructType): StructType {
  const fields = columns.fields.map(({ name, type }) => ({
    name,
    type: { ...type, isRequired: false },
  }));
  return { ...columns, fields };
}

/** The type with what version 2 lacks turned into text, which loses nothing. */
export function storable(type: ColumnType): ColumnType {
  if (type.kind === 'struct') {
    return { ...type, fields: type.fields.map((one) => ({ ...one, type: storable(one.type) })) };
  }
  if (type.kind === 'list' || type.kind === 'map') {
    return { ...type, element: storable(type.element) };
  }
  const isLacking = type.kind === 'json' || (type.kind === 'timestamp' && type.nanos);
  return isLacking ? { kind: 'string' } : type;
}
