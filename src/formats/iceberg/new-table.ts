// What a table starts with. Its other columns come as the sink's schema grows.
import { PenstockError } from '../../base/errors.js';
import { isScalar, memberOf, NO_COLUMNS, typeName } from '../columns/types.js';
import type { Column, ColumnType, StructType } from '../columns/types.js';
import type { Grouping } from '../format.js';
import { changesFrom, numbered, overlay } from '../schema/versions.js';
import { isSourceColumn } from './keyed.js';
import type { PartitionSpec, Schema } from './metadata.js';
import { countsTime, INSTANT, type PartitionTerm, termText } from './partition-by.js';
import { isPositionColumn, METADATA_COLUMNS, POSITION_COLUMNS } from './positions.js';
import { transformOf } from './transforms.js';
import { storable, structOf } from './types.js';

const FIRST_PARTITION_ID = 1000;
const NAMES_SHOWN = 20;
const SUFFIXES: Record<string, string> = { identity: '', truncate: '_trunc' };

/** The column that a term names. */
interface Source {
  path: string[];
  type: ColumnType;
}

export const WITH_POSITIONS: StructType = { kind: 'struct', fields: POSITION_COLUMNS };

/** Refuses declared columns that no table can have, or that do not suit `partitionBy` or `key`. */
export function checkDeclared(
  { declared = NO_COLUMNS, isClosed }: Pick<Grouping, 'declared' | 'isClosed'>,
  terms: PartitionTerm[] = [],
  key: string[] = [],
): void {
  const refuse = (message: string): never => {
    throw new PenstockError('config.combination', message);
  };
  const own = declared.fields.find(({ name }) => isPositionColumn(name.toLowerCase()));
  if (own) refuse(`sink.schema: the column ${own.name} is kept for a record's position`);
  const names = [...declared.fields.map(({ name }) => name), ...terms.map(({ field }) => field)];
  const kept = names.find((name) => METADATA_COLUMNS.includes(name.toLowerCase()));
  if (kept) refuse(`sink: Iceberg keeps the name ${kept} for itself; rename the field`);
  const { retyped } = changesFrom(declared, storable(declared) as StructType);
  const fine = retyped.find((change) => change.includes('(ns) to '))?.replace(/: [^:]*$/, '');
  if (fine) refuse(`sink.schema: Iceberg 2 has no nanoseconds; declare ${fine} as long or string`);
  for (const name of key) {
    const type = memberOf(storable(declared), name);
    const isKept =
      isPositionColumn(name) || isSourceColumn(name) || METADATA_COLUMNS.includes(name);
    if (isKept) refuse(`sink.table.key: ${name} is not a field of the records`);
    const fault = (type ?? isClosed) && unfitForKey(name, type);
    if (fault) refuse(`sink.table.key: ${fault}`);
  }
  const columns = overlay(storable(declared), WITH_POSITIONS) as StructType;
  for (const term of terms) {
    const found = find(columns, term.field);
    const fault = found ? misfit(term, found.type) : isClosed && absence(term, columns, '`schema`');
    if (fault) refuse(`sink.table.partitionBy: ${fault}`);
  }
}

export interface FirstRows {
  /** The columns that they would need. */
  inferred: StructType;
  /** Fields whose values are mostly no times, each with one of those. */
  nonTimes?: ReadonlyMap<string, string> | undefined;
}

/** @param isOneOfMany It goes without the terms that its rows do not suit. */
export function newTable(
  declared: StructType = NO_COLUMNS,
  first: FirstRows,
  terms: PartitionTerm[] = [],
  isOneOfMany = false,
  key: readonly string[] = [],
): { schema: Schema; spec: PartitionSpec } {
  const { inferred } = first;
  let columns = overlay(declared, WITH_POSITIONS) as StructType;
  const sources = terms.flatMap((term) => {
    const known = find(columns, term.field);
    const source = known ?? inferSource(term.field, terms, first);
    const fault = source
      ? (notTimes(term, source.type, first) ?? misfit(term, source.type))
      : absence(term, inferred, 'the first records');
    if (fault && isOneOfMany) return [];
    if (fault) {
      const cure = 'Mend `sink.table.partitionBy`, or declare the field in `sink.schema`';
      throw new PenstockError('table.partition-field', `${fault}. ${cure}`);
    }
    const { path, type } = source!;
    if (!known) columns = overlay(columns, path.reduceRight(holding, type)) as StructType;
    return [{ term, path }];
  });

  for (const name of key) {
    const type = memberOf(columns, name) ?? memberOf(inferred, name);
    const fault = unfitForKey(name, type);
    if (fault) throw new PenstockError('table.bad-key', `${fault}. Declare it in \`sink.schema\``);
    columns = overlay(columns, holding({ ...type!, isRequired: true }, name)) as StructType;
  }

  let lastId = 0;
  const rankOf = ({ name }: Column): number => Number(isPositionColumn(name));
  columns = { ...columns, fields: columns.fields.toSorted((a, b) => rankOf(a) - rankOf(b)) };
  columns = numbered(columns, NO_COLUMNS, columns, () => ++lastId);
  const taken = new Set([...columns.fields, ...inferred.fields].map(({ name }) => name));
  const fields = sources.map(({ term: { transform }, path }, place) => {
    const kind = transform.replace(/\[.*/, '');
    let name = path.join('.') + (SUFFIXES[kind] ?? `_${kind}`);
    // Only an identity may have the name of a column.
    while (kind !== 'identity' && taken.has(name)) name += '_';
    const source = path.reduce<ColumnType | undefined>(memberOf, columns)!;
    return { 'source-id': source.id!, 'field-id': FIRST_PARTITION_ID + place, name, transform };
  });
  const schema: Schema = { ...structOf(columns), 'schema-id': 0 };
  if (key.length > 0)
    schema['identifier-field-ids'] = key.map((one) => memberOf(columns, one)!.id!);
  return { schema, spec: { 'spec-id': 0, fields } };
}

/** Iceberg's rule for identifier fields. */
function unfitForKey(name: string, type: ColumnType | undefined): string | undefined {
  if (!type) return `the key's field ${name} has no column`;
  if (isScalar(type) && type.kind !== 'float' && type.kind !== 'double') return undefined;
  return `the key's field ${name} cannot be of the type ${typeName(type)}`;
}

/** A dot is a part of a name, or leads into a struct. */
function find(struct: StructType, text: string): Source | undefined {
  const whole = memberOf(struct, text);
  if (whole) return { path: [text], type: whole };
  for (const { name, type } of struct.fields) {
    const inner = type.kind === 'struct' && text.startsWith(`${name}.`);
    const found = inner && find(type, text.slice(name.length + 1));
    if (found) return { path: [name, ...found.path], type: found.type };
  }
  return undefined;
}

function inferSource(field: string, terms: PartitionTerm[], first: FirstRows): Source | undefined {
  const found = find(first.inferred, field);
  const isTime =
    terms.some((term) => term.field === field && countsTime(term)) && !first.nonTimes?.has(field);
  return found && isTime && mayBeTime(found.type) ? { ...found, type: INSTANT } : found;
}

function mayBeTime({ kind }: ColumnType): boolean {
  return kind === 'string' || kind === 'long' || kind === 'double';
}

function notTimes(term: PartitionTerm, type: ColumnType, first: FirstRows): string | undefined {
  const value = countsTime(term) && mayBeTime(type) ? first.nonTimes?.get(term.field) : undefined;
  if (value === undefined) return undefined;
  const [shown, hint] =
    type.kind === 'string'
      ? [JSON.stringify(value), 'a time has up to 6 decimals, and other forms need `time.pattern`']
      : [
          value,
          'a count since 1970 is in `time.unit`, unless its type is one such as timestamp(s)',
        ];
  return `${termText(term)} needs times, and the first records have values such as ${shown} (${hint})`;
}

function holding(type: ColumnType, name: string): ColumnType {
  return { kind: 'struct', fields: [{ name, type }] };
}

function misfit(term: PartitionTerm, type: ColumnType): string | undefined {
  if (isScalar(type) && transformOf(term.transform, type)) return undefined;
  return `${termText(term)} cannot be made of a column of the type ${typeName(type)}`;
}

function absence(term: PartitionTerm, { fields }: StructType, where: string): string {
  const names = fields.map(({ name }) => name).filter((name) => !isPositionColumn(name));
  const known = names.length > 0 ? `, only ${names.slice(0, NAMES_SHOWN).join(', ')}` : '';
  return `${termText(term)} needs the field ${term.field}, and there is none in ${where}${known}`;
}
