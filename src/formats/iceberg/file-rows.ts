// Reading a table's files: by field id, and without the rows that were deleted.
import { areEqual } from '../../base/bytes/views.js';
import { sum } from '../../base/collections.js';
import { unlessThrown } from '../../base/errors.js';
import { LENGTH_BYTES, longAt } from '../columns/plain.js';
import { Table } from '../columns/table.js';
import type { StructType } from '../columns/types.js';
import type { Decompressors } from '../parquet/read/codecs.js';
import { fieldsOf, type StoredField } from '../parquet/read/fields.js';
import { ParquetFile, type RandomAccess } from '../parquet/read/file.js';
import { type ColumnChoice, RowReader } from '../parquet/read/rows.js';
import type { DataFile } from './data-file.js';
import { type FileTerms, NAME_MAPPING } from './file-terms.js';
import { bitsFor, setBit } from './row-bits.js';

export type Input = Pick<DataFile, 'path' | 'size' | 'records'>;

export const POSITION_DELETES: StructType = {
  kind: 'struct',
  fields: [
    { name: 'file_path', type: { kind: 'string', id: 2147483546, isRequired: true } },
    { name: 'pos', type: { kind: 'long', id: 2147483545, isRequired: true } },
  ],
};

interface MappedField {
  'field-id'?: number;
  names: string[];
  fields?: MappedField[];
}

export function openFile({ path, size, records }: Input, source: RandomAccess): ParquetFile {
  const file = new ParquetFile(path, size, source);
  const rows = sum(file.metadata.row_groups, (group) => Number(group.num_rows));
  if (rows !== records) throw file.explain(`it has ${rows} rows, not ${records}`);
  return file;
}

export function openRows(
  file: ParquetFile,
  table: Table,
  { nameMapping, ...terms }: FileTerms & Pick<ColumnChoice, 'keepsAlike'>,
  deleted: Uint8Array | undefined,
  decompressors: Decompressors,
): RowReader {
  const root = fieldsOf(file);
  if (root.children.every(({ id }) => id === undefined)) {
    const mapping = unlessThrown(() => JSON.parse(nameMapping!) as MappedField[]);
    if (!Array.isArray(mapping)) {
      throw file.unreadable(`it has no field ids, and its table has no valid ${NAME_MAPPING}`);
    }
    giveIds(root, mapping);
  }
  return new RowReader(file, table, { ...terms, root, deleted }, decompressors);
}

function giveIds({ children }: StoredField, mapping: MappedField[] = []): void {
  const byName = new Map(mapping.flatMap((one) => one.names.map((name) => [name, one])));
  for (const field of children) {
    const mapped = byName.get(field.name);
    field.id = mapped?.['field-id'];
    giveIds(field, mapped?.fields);
  }
}

/** The deleted rows of some data files, as a bit for each row. */
export class DeletedRows {
  private readonly records: Map<string, number>;
  private readonly bits = new Map<string, Uint8Array>();

  constructor(files: Pick<DataFile, 'path' | 'records'>[]) {
    this.records = new Map(files.map(({ path, records }) => [path, records]));
  }

  of(path: string): Uint8Array | undefined {
    return this.bits.get(path);
  }

  /** Takes what a file of position deletes says of these files. */
  add(file: ParquetFile, decompressors: Decompressors): void {
    readDeletes(file, decompressors, (path, position) => {
      const records = this.records.get(path) ?? 0;
      if (position < 0 || position >= records) return;
      let bits = this.bits.get(path);
      if (!bits) this.bits.set(path, (bits = bitsFor(records)));
      setBit(bits, position);
    });
  }
}

/** Goes through a file of position deletes. */
export function readDeletes(
  file: ParquetFile,
  decompressors: Decompressors,
  take: (path: string, position: number) => void,
): void {
  const table = new Table(POSITION_DELETES, false);
  const reader = new RowReader(file, table, { root: fieldsOf(file) }, decompressors);
  const [paths, positions] = table.root.children;
  for (const { rows } of reader.readAll()) {
    const { buffer, words } = paths!.values;
    const numbers = positions!.values.words;
    let path = '';
    for (let row = 0, at = 0, last = 0; row < rows; row++) {
      const length = LENGTH_BYTES + words.getInt32(at, true);
      if (length !== at - last || !areEqual(words, at, words, last, length)) {
        path = buffer.toString('utf8', at + LENGTH_BYTES, at + length);
      }
      last = at;
      at += length;
      take(path, longAt(numbers, 8 * row));
    }
    table.clear();
  }
}
