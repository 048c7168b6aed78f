// Reading a table's files: by field id, and without the rows that were deleted.
import { unlessThrown } from '../../base/errors.js';
import { LENGTH_BYTES } from '../columns/plain.js';
import { Table } from '../columns/table.js';
import type { StructType } from '../columns/types.js';
import type { Decompressors } from '../parquet/read/codecs.js';
import { fieldsOf, type StoredField } from '../parquet/read/fields.js';
import type { ParquetFile } from '../parquet/read/file.js';
import { RowReader } from '../parquet/read/rows.js';
import type { DataFile } from './data-file.js';
import { type FileTerms, NAME_MAPPING } from './file-terms.js';

const POSITION_DELETES: StructType = {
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

export function openRows(
  file: ParquetFile,
  table: Table,
  { nameMapping, ...terms }: FileTerms,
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
    const table = new Table(POSITION_DELETES, false);
    const reader = new RowReader(file, table, { root: fieldsOf(file) }, decompressors);
    const [paths, positions] = table.root.children;
    for (const { rows } of reader.readAll()) {
      const { buffer } = paths!.values;
      for (let row = 0, end = 0; row < rows; row++) {
        const start = end + LENGTH_BYTES;
        end = start + buffer.readInt32LE(end);
        const position = Number(positions!.values.words.getBigInt64(8 * row, true));
        this.remove(buffer.toString('utf8', start, end), position);
      }
      table.clear();
    }
  }

  private remove(path: string, position: number): void {
    const records = this.records.get(path) ?? 0;
    if (position < 0 || position >= records) return;
    let bits = this.bits.get(path);
    if (!bits) this.bits.set(path, (bits = new Uint8Array(Math.ceil(records / 8))));
    bits[Math.floor(position / 8)]! |= 1 << (position % 8);
  }
}
