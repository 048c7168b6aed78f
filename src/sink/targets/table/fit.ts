// How the columns that a pipeline wants relate to those that a table has.
import { errorMaker, PenstockError } from '../../../base/errors.js';
import {
  elementOf,
  isScalar,
  memberOf,
  NO_COLUMNS,
  typeName,
} from '../../../formats/columns/types.js';
import type { ColumnType, ScalarType, StructType } from '../../../formats/columns/types.js';
import { areSameNames, keyOf } from '../../../formats/iceberg/keyed.js';
import { currentSchema, specOf, type TableMetadata } from '../../../formats/iceberg/metadata.js';
import { WITH_POSITIONS } from '../../../formats/iceberg/new-table.js';
import { isPositionColumn, METADATA_COLUMNS } from '../../../formats/iceberg/positions.js';
import { transformOf } from '../../../formats/iceberg/transforms.js';
import { columnsOf, storable } from '../../../formats/iceberg/types.js';
import { keepsFiles } from '../../../formats/schema/promotion.js';
import { overlay } from '../../../formats/schema/versions.js';
import { titleOf } from './table.js';
import { canWiden } from './upkeep/widened.js';

type Maybe = ColumnType | undefined;

/** Calls `visit` on each type below the root, with those in the same place of other schemas. */
export function mapTypes(
  columns: StructType,
  others: Maybe[],
  visit: (type: ColumnType, others: Maybe[], path: string) => ColumnType,
): StructType {
  function inside(type: ColumnType, alike: Maybe[], path: string): ColumnType {
    if (isScalar(type)) return type;
    const map = (inner: ColumnType, those: Maybe[], at: string): ColumnType =>
      inside(visit(inner, those, at), those, at);
    if (type.kind !== 'struct') {
      return { ...type, element: map(type.element, alike.map(elementOf), `${path}[]`) };
    }
    const fields = type.fields.map(({ name, type: inner }) => {
      const those = alike.map((one) => memberOf(one, name));
      return { name, type: map(inner, those, path ? `${path}.${name}` : name) };
    });
    return { ...type, fields };
  }
  return inside(columns, others, '') as StructType;
}

/**
 * A table's columns, and those that the pipeline declares for it. Throws if it cannot be written.
 * @param settled Columns that are not to be widened.
 */
export function fitTable(
  name: string,
  metadata: TableMetadata,
  declared = NO_COLUMNS,
  settled?: ReadonlySet<number>,
): { columns: StructType; declared: StructType } {
  const mayWiden = (id: number): boolean => !settled?.has(id) && canWiden(metadata, id);
  const wanted = overlay(declared, WITH_POSITIONS) as StructType;
  try {
    const columns = tableColumns(metadata, declared, mayWiden);
    return { columns, declared: reconciled(wanted, columns, mayWiden) };
  } catch (cause) {
    if (!(cause instanceof PenstockError)) throw cause;
    throw new PenstockError(cause.code, `${titleOf(name)}: ${cause.message}`, { cause });
  }
}

/** Throws unless the table's identifier fields are those of `wanted`, if that is set. */
export function checkTableKey(
  name: string,
  metadata: TableMetadata,
  wanted: readonly string[] | undefined,
): void {
  const own = keyOf(currentSchema(metadata)).map((field) => field.name);
  if (!wanted || areSameNames(own, wanted)) return;
  const message =
    `${titleOf(name)} has ${own.length > 0 ? `the key ${own.join(', ')}` : 'no key'}, and the ` +
    `rows have ${wanted.join(', ')}. Make those its identifier fields, or write to a new table`;
  throw new PenstockError('table.bad-key', message);
}

function tableColumns(
  metadata: TableMetadata,
  declared: StructType,
  mayWiden: (id: number) => boolean,
): StructType {
  const { fields } = specOf(metadata, metadata['default-spec-id'])!;
  const types = new Map<number, ColumnType>();
  const paths = new Set<string>();
  const columns = mapTypes(columnsOf(currentSchema(metadata)), [declared], (type, [own], path) => {
    if (paths.has(path.toLowerCase())) {
      throw new PenstockError('table.unsupported', `two columns are named ${path}, but for case`);
    }
    paths.add(path.toLowerCase());
    if (!path.includes('[]')) types.set(type.id!, type);
    if (!isScalar(type)) return type;
    const isInferred = !own && !isPositionColumn(path) && isExact(type);
    return { ...type, mayWiden: isInferred && mayWiden(type.id!) };
  });
  for (const { transform, name, 'source-id': id } of fields) {
    const type = types.get(id);
    // Iceberg's Java library, up to 1.12, puts a length before such a value, and other readers do not.
    if (transform === 'identity' && type?.kind === 'fixed') {
      const message = `the partition field ${name} has the type fixed, which engines store in two ways; use a bucket of it`;
      throw new PenstockError('table.unsupported', message);
    }
    if (transform === 'void' || (type && isScalar(type) && transformOf(transform, type))) continue;
    const message = `Penstock cannot work out the partition field ${name}, which is by ${transform}`;
    throw new PenstockError('table.unsupported', message);
  }
  // Java cannot load a table in which another column has the name of a partition field.
  return { ...columns, reserved: [...fields.map(({ name }) => name), ...METADATA_COLUMNS] };
}

/** The declared columns, with the table's types where those are wider. */
function reconciled(
  declared: StructType,
  stored: StructType,
  mayWiden: (id: number) => boolean,
): StructType {
  const mismatch = errorMaker('table.mismatch');
  const checkNames = (own: ColumnType, theirs: Maybe): void => {
    if (own.kind !== 'struct' || theirs?.kind !== 'struct') return;
    const names = [...theirs.fields.map(({ name }) => name), ...(theirs.reserved ?? [])];
    const spellings = new Map(names.map((name) => [name.toLowerCase(), name]));
    for (const { name } of own.fields.filter(({ name }) => !memberOf(theirs, name))) {
      const taken = spellings.get(name.toLowerCase());
      if (taken) throw mismatch(`${name} cannot be a column, since the name ${taken} is taken`);
    }
  };
  checkNames(declared, stored);
  return mapTypes(declared, [stored], (own, [theirs], path) => {
    checkNames(own, theirs);
    if (!theirs || (!isScalar(own) && own.kind === theirs.kind)) return own;
    if (isScalar(own) && isScalar(theirs)) {
      if (keepsFiles(theirs, own)) return own;
      // A position is written as a whole number, so its column can be nothing else.
      const mayBeWider = !isPositionColumn(path) || theirs.kind === 'long';
      if (holds(theirs, own) && mayBeWider) return theirs;
      if (isExact(theirs) && holds(own, theirs) && mayWiden(theirs.id!)) return own;
    }
    throw mismatch(`the column ${path} is ${typeName(theirs)}, and cannot become ${typeName(own)}`);
  });
}

/** Makes inferred columns such as the table can have. One whose files must be rewritten gets a new id. */
export function conformed(
  wanted: StructType,
  stored: StructType,
  nextId: () => number,
): StructType {
  return mapTypes(wanted, [stored], (type, [theirs]) => {
    const { id, isTentative } = type;
    const kept = { id, isTentative, isRequired: theirs?.isRequired };
    if (theirs?.kind === 'map') return { ...type, ...kept, key: theirs.key } as ColumnType;
    if (!isScalar(type)) return { ...type, ...kept };
    const own = storable(type) as ScalarType;
    const isWidened = theirs && id === theirs.id && !keepsFiles(theirs as ScalarType, own);
    return {
      ...own,
      ...kept,
      mayWiden: type.mayWiden ?? false,
      ...(isWidened && { id: nextId() }),
    };
  });
}

function isExact({ kind }: ColumnType): boolean {
  return kind === 'int' || kind === 'long' || kind === 'decimal';
}

/** Whether a column of one type takes the usual values of another. */
function holds(wide: ScalarType, narrow: ScalarType): boolean {
  if (keepsFiles(narrow, wide)) return true;
  if (wide.kind === 'uuid') return narrow.kind === 'string';
  if (wide.kind === 'fixed') return narrow.kind === 'binary';
  if (narrow.kind === 'decimal') return wide.kind === 'decimal' && wide.scale >= narrow.scale;
  return isExact(narrow) && (wide.kind === 'double' || wide.kind === 'decimal');
}
