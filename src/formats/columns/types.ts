import { sum } from '../../base/collections.js';

export const PLAIN_KINDS = [
  'string',
  'boolean',
  'int',
  'long',
  'float',
  'double',
  'date',
  'time',
  'binary',
  'json',
] as const;

export const MAX_DECIMAL_DIGITS = 38;

/** Digits after the second that each unit counts. */
export const UNIT_DIGITS = { s: 0, ms: 3, us: 6, ns: 9 } as const;
export type TimeUnit = keyof typeof UNIT_DIGITS;

export interface DecimalType {
  kind: 'decimal';
  precision: number;
  scale: number;
}

export interface TimestampType {
  kind: 'timestamp';
  /** A wall-clock time in no zone, not an instant. */
  local: boolean;
  /** Kept to the nanosecond, not the microsecond. */
  nanos: boolean;
  /** What a number counts. Without it, the column's values are text. */
  unit?: TimeUnit;
}

/** Only a table that another engine made has these. */
type FixedType = { kind: 'uuid' } | { kind: 'fixed'; length: number };

export type ScalarType =
  { kind: (typeof PLAIN_KINDS)[number] } | DecimalType | TimestampType | FixedType;

export type TimeType = { kind: 'date' } | { kind: 'time' } | TimestampType;

export interface Column<Type = ColumnType> {
  name: string;
  type: Type;
}

export interface StructType {
  kind: 'struct';
  fields: Column[];
  /** The name of the JSON field that gathers the members which can have no column. */
  extra?: string;
  /** Names that no field may get, such as those of a table's partition fields. */
  reserved?: string[] | undefined;
  /** Its names keep changing, so every new one goes in `extra`. No store keeps this. */
  isFull?: boolean;
}

/** What a sink's schema adds to the type of each of its fields. */
export interface Numbered {
  id?: number;
  /** Of a map's keys. */
  keyId?: number;
  /** No committed file has the field yet, so its type may still widen. */
  isTentative?: boolean;
  /** It is never null where its parent is not. */
  isRequired?: boolean;
  /** Set for a table's scalars: whether its files may be rewritten to give it a wider type. */
  mayWiden?: boolean;
}

/** Plain data, so it crosses threads. */
export type ColumnType = Numbered &
  (
    | ScalarType
    | StructType
    | { kind: 'list'; element: ColumnType }
    | { kind: 'map'; element: ColumnType; key?: ScalarType }
  );

export const NO_COLUMNS: StructType = { kind: 'struct', fields: [] };

export function elementOf(type: ColumnType | undefined): ColumnType | undefined {
  return type?.kind === 'list' || type?.kind === 'map' ? type.element : undefined;
}

const indexes = new WeakMap<Column[], Map<string, ColumnType>>();

/** The type of a struct's field, or of a map's values. */
export function memberOf(type: ColumnType | undefined, name: string): ColumnType | undefined {
  if (type?.kind !== 'struct') return type?.kind === 'map' ? type.element : undefined;
  const { fields } = type;
  let index = indexes.get(fields);
  if (!index) indexes.set(fields, (index = new Map(fields.map((one) => [one.name, one.type]))));
  return index.get(name);
}

/** The type at the end of a path. A name after a list is its element's, as after `split`. */
export function typeAt(
  root: ColumnType | undefined,
  steps: readonly (string | number)[],
): ColumnType | undefined {
  return steps.reduce((type: ColumnType | undefined, step) => {
    if (typeof step === 'number') return elementOf(type);
    return memberOf(type?.kind === 'list' ? type.element : type, step);
  }, root);
}

/** The named fields in a type, at any depth. */
export function fieldCount(type: ColumnType | undefined): number {
  if (type?.kind !== 'struct') return type ? fieldCount(elementOf(type)) : 0;
  return sum(type.fields, (field) => 1 + fieldCount(field.type));
}

export function isScalar(type: ColumnType): type is ScalarType {
  return type.kind !== 'struct' && type.kind !== 'list' && type.kind !== 'map';
}

export function isTimeType(type: ColumnType): type is TimeType {
  return type.kind === 'date' || type.kind === 'time' || type.kind === 'timestamp';
}

/** The type as a user writes it. */
export function typeName(type: ColumnType): string {
  switch (type.kind) {
    case 'decimal':
      return `decimal(${type.precision},${type.scale})`;
    case 'fixed':
      return `fixed(${type.length})`;
    case 'timestamp':
      return `${type.local ? 'local-' : ''}timestamp${type.unit ? `(${type.unit})` : ''}`;
    default:
      return type.kind;
  }
}

/** The type as files hold it. A timestamp's unit only says how numbers are read. */
export function storedName(type: ColumnType): string {
  if (type.kind !== 'timestamp') return typeName(type);
  return typeName({ ...type, unit: type.nanos ? 'ns' : undefined });
}

/** The fewest bytes that hold a decimal of this precision, with its sign. */
export function decimalWidth({ precision }: DecimalType): number {
  return Math.ceil((precision * Math.log2(10) + 1) / 8);
}

/** The types that a value had before it became JSON. It travels with the record to the encoder. */
export interface SourceSchema {
  readonly type: ColumnType;
}
