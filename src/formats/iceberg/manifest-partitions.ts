// Partition tuples in manifests, and their summaries in manifest lists.
import { PenstockError } from '../../base/errors.js';
import { readSigned } from '../columns/plain.js';
import type { DataFile, Serialized } from './data-file.js';
import { type AvroObject, type AvroSchema, optional, record } from './manifest-avro.js';
import {
  currentSchema,
  type IcebergStruct,
  type PartitionSpec,
  type Schema,
  specOf,
  type TableMetadata,
} from './metadata.js';
import { scalarOf } from './types.js';
import {
  compare,
  decimalBytes,
  deserialize,
  encodingOf,
  serialize,
  twosComplement,
  type IcebergValue,
} from './values.js';

export type Tuple = DataFile['partition'];

/** A spec, with what its tuples need. */
export interface Partitioning {
  spec: PartitionSpec;
  /** The newest that has all of its sources, if any has. */
  schema: Schema;
  /** Of each field's values. Undefined where only a manifest can tell. */
  types: (string | undefined)[];
}

export interface FieldSummary {
  hasNull: boolean;
  hasNan: boolean | null;
  lower: Serialized | null;
  upper: Serialized | null;
}

export function primitiveIn({ fields }: IcebergStruct, id: number): string | undefined {
  for (const { id: own, type } of fields) {
    if (typeof type === 'string' && own === id) return type;
    const found = typeof type === 'object' && type.type === 'struct' && primitiveIn(type, id);
    if (found) return found;
  }
  return undefined;
}

/** `current` is for a schema that comes with the same commit. */
export function partitioningOf(
  metadata: TableMetadata,
  specId: number,
  current = currentSchema(metadata),
): Partitioning {
  const spec = specOf(metadata, specId);
  if (!spec) {
    const message = `the table at ${metadata.location} has no partition spec ${specId}`;
    throw new PenstockError('table.damaged', message);
  }
  // The source of an old spec may have been dropped.
  const schemas = [current, ...metadata.schemas.toReversed()];
  const having = (ids: number[]): Schema =>
    schemas.find((one) => ids.every((id) => primitiveIn(one, id))) ?? current;
  const types = spec.fields.map(({ transform, 'source-id': id }) => {
    if (transform === 'day') return 'date';
    if (/^(year|month|hour|bucket\[.*)$/.test(transform)) return 'int';
    if (!/^(identity|void|truncate\[.*)$/.test(transform)) return undefined;
    return primitiveIn(having([id]), id);
  });
  return { spec, types, schema: having(spec.fields.map((field) => field['source-id'])) };
}

function avroTypeOf(type: string, name: string): AvroSchema {
  const scalar = scalarOf(type);
  switch (scalar.kind) {
    case 'date':
      return { type: 'int', logicalType: 'date' };
    case 'time':
      return { type: 'long', logicalType: 'time-micros' };
    case 'timestamp':
      return { type: 'long', logicalType: 'timestamp-micros', 'adjust-to-utc': !scalar.local };
    case 'uuid':
      return { type: 'fixed', name, size: 16, logicalType: 'uuid' };
    case 'fixed':
      return { type: 'fixed', name, size: scalar.length };
    case 'decimal': {
      const { precision, scale } = scalar;
      const size = decimalBytes(precision);
      return { type: 'fixed', name, size, logicalType: 'decimal', precision, scale };
    }
    default:
      return type === 'binary' ? 'bytes' : type;
  }
}

/** The other way. `named` are the file's fixed types, which Avro spells out only once. */
export function typeOfAvro(schema: AvroSchema, named: AvroObject[]): string {
  if (Array.isArray(schema))
    return typeOfAvro(
      schema.find((one) => one !== 'null')!,
      named,
    );
  const one = typeof schema === 'object' ? schema : named.find(({ name }) => name === schema);
  const { type, logicalType, size, precision, scale = 0 } = one ?? { type: schema as string };
  if (logicalType === 'decimal') return `decimal(${Number(precision)},${Number(scale)})`;
  if (logicalType === 'date' || logicalType === 'uuid') return logicalType;
  if (logicalType === 'time-micros') return 'time';
  if (logicalType === 'timestamp-micros')
    return one?.['adjust-to-utc'] ? 'timestamptz' : 'timestamp';
  if (type === 'fixed') return `fixed[${Number(size)}]`;
  return type === 'bytes' ? 'binary' : type === 'null' ? 'string' : type;
}

export function tupleSchema({ fields }: PartitionSpec, types: string[]): AvroObject {
  const escape = (character: string): string =>
    `_x${character.charCodeAt(0).toString(16).toUpperCase()}`;
  const taken = new Set<string>();
  return record(
    'r102',
    fields.map(({ name, 'field-id': id }, index) => {
      let safe = name.replace(/\W/g, escape).replace(/^(?=\d|$)/, '_');
      while (taken.has(safe)) safe += '_';
      taken.add(safe);
      return {
        ...optional(id, safe, avroTypeOf(types[index]!, `fixed_${id}`)),
        ...(safe !== name && { 'iceberg-field-name': name }),
      };
    }),
  );
}

export function toAvro(type: string, serialized: Serialized | null): IcebergValue | null {
  if (serialized === null) return null;
  const value = deserialize(type, serialized);
  if (encodingOf(type) !== 'decimal') return value;
  const { precision } = scalarOf(type) as { precision: number };
  return twosComplement(value as bigint, decimalBytes(precision));
}

/** In today's `type`, so that a partition has one spelling across a promotion. */
export function fromAvro(type: string, value: IcebergValue | null | undefined): Serialized | null {
  if (value === null || value === undefined) return null;
  if (encodingOf(type) === 'decimal') return serialize(type, readSigned(value as Buffer));
  const isUuidText = type === 'uuid' && typeof value === 'string';
  return serialize(type, isUuidText ? Buffer.from(value.replaceAll('-', ''), 'hex') : value);
}

const isNan = (type: string, value: Serialized): boolean =>
  (type === 'float' || type === 'double') && Number.isNaN(deserialize(type, value));

/** Java orders UUIDs by two signed halves, and others by bytes. They agree if the signs do. */
function signsOf(uuid: Serialized): number {
  const bytes = Buffer.from(uuid, 'base64');
  return (bytes[0]! & 0x80) | (bytes[8]! >> 7);
}

/** Null if no bounds are right for every reader. One field cannot go without: that means all null. */
export function summarize(types: string[], tuples: Tuple[]): FieldSummary[] | null {
  const isUnordered = (type: string, index: number): boolean =>
    type === 'uuid' && new Set(tuples.flatMap((tuple) => tuple[index] ?? []).map(signsOf)).size > 1;
  if (types.some(isUnordered)) return null;
  return types.map((type, index) => {
    const summary: FieldSummary = { hasNull: false, hasNan: false, lower: null, upper: null };
    for (const value of new Set(tuples.map((tuple) => tuple[index] ?? null))) {
      if (value === null) summary.hasNull = true;
      else if (isNan(type, value)) summary.hasNan = true;
      else {
        if (summary.lower === null || compare(type, value, summary.lower) < 0)
          summary.lower = value;
        if (summary.upper === null || compare(type, value, summary.upper) > 0)
          summary.upper = value;
      }
    }
    return summary;
  });
}

/** The test is false only for the summaries of a manifest with no file in any of the partitions. */
export function mayHoldAny(
  { types }: Partitioning,
  tuples: Tuple[],
): (summaries: FieldSummary[] | null) => boolean {
  const tests = types.map((type, index) => {
    if (type === undefined || type === 'uuid') return () => true;
    const values = [...new Set(tuples.map((tuple) => tuple[index] ?? null))];
    const present = values.filter((value) => value !== null);
    const sorted = present.filter((one) => !isNan(type, one)).sort((a, b) => compare(type, a, b));
    return ({ hasNull, hasNan, lower, upper }: FieldSummary): boolean => {
      if (hasNull && present.length < values.length) return true;
      if (hasNan !== false && sorted.length < present.length) return true;
      // Bounds are optional, and old writers let NaN into them.
      if (lower === null || upper === null || isNan(type, lower)) return sorted.length > 0;
      let [from, to] = [0, sorted.length];
      while (from < to) {
        const middle = (from + to) >>> 1;
        if (compare(type, sorted[middle]!, lower) < 0) from = middle + 1;
        else to = middle;
      }
      return from < sorted.length && compare(type, sorted[from]!, upper) <= 0;
    };
  });
  return (summaries) => tests.every((test, at) => !summaries?.[at] || test(summaries[at]));
}

/** Nulls are first. */
export function compareTuples({ types }: Partitioning, a: Tuple, b: Tuple): number {
  for (const [index, type = 'binary'] of types.entries()) {
    const [x = null, y = null] = [a[index], b[index]];
    const order =
      x === null || y === null ? Number(y === null) - Number(x === null) : compare(type, x, y);
    if (order !== 0) return order;
  }
  return 0;
}

/** The same for files of one partition, and for no others. */
export function partitionOf({ specId, partition }: Pick<DataFile, 'specId' | 'partition'>): string {
  return `${specId} ${partition.map((value) => value ?? '-').join(' ')}`;
}
