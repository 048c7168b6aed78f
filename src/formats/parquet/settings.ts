import { z } from 'zod';
import { size } from '../../base/quantities.js';
import {
  columnsSetting,
  entriesOf,
  parseScalarType,
  SCALAR_TYPE_NAMES,
} from '../columns/settings.js';
import type { Complain, DeclaredFields } from '../columns/settings.js';
import type { Column, ColumnType } from '../columns/types.js';
import { ColumnNames, MAX_COLUMN_DEPTH, MAX_NAME_LENGTH } from '../columns/limits.js';

type Path = PropertyKey[];

function readType(written: unknown, path: Path, complain: Complain): ColumnType {
  const scalar = parseScalarType(written);
  if (scalar) return scalar;

  const entries = entriesOf(written);
  if (path.length >= MAX_COLUMN_DEPTH) {
    complain(path, `columns nest at most ${MAX_COLUMN_DEPTH} deep; use the type json here`);
  } else if (Array.isArray(written) && written.length === 1) {
    return { kind: 'list', element: readType(written[0], [...path, 0], complain) };
  } else if (entries.length === 1 && entries[0]?.[0] === '*') {
    return { kind: 'map', element: readType(entries[0][1], [...path, '*'], complain) };
  } else if (entries.length > 0) {
    return { kind: 'struct', fields: readFields(entries, complain, path) };
  } else {
    complain(path, `expected nested fields, [type], { '*': type } or ${SCALAR_TYPE_NAMES}`);
  }
  return { kind: 'json' };
}

function readFields(entries: DeclaredFields, complain: Complain, path: Path = []): Column[] {
  const names = new ColumnNames();
  return entries.map(([name, written]) => {
    if (!names.claim(name)) {
      complain(
        [...path, name],
        `a column needs a name that differs from others by more than case, of up to ${MAX_NAME_LENGTH} characters`,
      );
    }
    return { name, type: readType(written, [...path, name], complain) };
  });
}

export const parquetSettings = z.strictObject({
  schema: columnsSetting(readFields)
    .optional()
    .describe(
      'Parquet columns by name, such as `id: long`. Without it, types come from Avro, Protobuf or the CSV ' +
        'columns, or are inferred.',
    ),
  undeclared: z
    .enum(['dead-letter', 'infer'])
    .default('dead-letter')
    .describe('What a field that `schema` lacks makes: a dead letter, or one more column.'),
  rowGroupSize: size
    .prefault('24MiB')
    .describe('The size of a Parquet row group before it is encoded and compressed.'),
  timestamps: z
    .enum(['int64', 'int96'])
    .optional()
    .describe('How Parquet stores timestamps. The default is `int64`; Hive 2 and 3 need `int96`.'),
});

export type ParquetSettings = z.output<typeof parquetSettings>;
