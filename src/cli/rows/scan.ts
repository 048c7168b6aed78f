// The rows of a table's current snapshot.
import { groupBy } from '../../base/collections.js';
import { PenstockError } from '../../base/errors.js';
import { LENGTH_BYTES } from '../../formats/columns/plain.js';
import { Table } from '../../formats/columns/table.js';
import { DeletedRows, openRows } from '../../formats/iceberg/file-rows.js';
import { requireParquet, termsOf } from '../../formats/iceberg/file-terms.js';
import { partitionOf } from '../../formats/iceberg/manifest-partitions.js';
import { currentSchema, currentSnapshot, type Schema } from '../../formats/iceberg/metadata.js';
import { columnsOf } from '../../formats/iceberg/types.js';
import { compare, serialize, type IcebergValue } from '../../formats/iceberg/values.js';
import { openDecompressors } from '../../formats/parquet/read/codecs.js';
import { readFiles } from '../../sink/targets/table/read-files.js';
import { DeleteIndex, type LiveFile, liveFiles } from '../../sink/targets/table/snapshot-files.js';
import type { IcebergTable } from '../../sink/targets/table/table.js';
import { successorsOf } from '../../sink/targets/table/upkeep/widened.js';
import { withFetched } from '../../formats/parquet/read/fetched.js';

export interface Scan {
  /** By their names at the top level. The default is all. */
  columns?: string[];
  /** By column, the least and the greatest value of interest. It skips files, and never rows. */
  ranges?: Record<string, [IcebergValue, IcebergValue]>;
}

export interface RowBatch {
  /** Valid until the next batch. */
  rows: Table;
}

type Planned = LiveFile & { deletes: LiveFile[] };

/**
 * A partition at a time, each from its oldest file. Rejects with `table.unreadable` before the
 * first batch if equality deletes apply, and with `table.file-missing` if the snapshot expires.
 */
export async function* scanTable(table: IcebergTable, scan: Scan = {}): AsyncGenerator<RowBatch> {
  const { metadata } = table;
  const schema = currentSchema(metadata);
  const fields = schema.fields.filter(({ name }) => scan.columns?.includes(name) ?? true);
  const batch = new Table(columnsOf({ type: 'struct', fields }), false);
  const planned = await plan(table, schema, scan);
  const decompressors = await openDecompressors();

  for (const files of groupBy(planned, partitionOf).values()) {
    const deleted = new DeletedRows(files);
    const deletes = [...new Set(files.flatMap((file) => file.deletes))];
    const terms = termsOf(metadata, schema, files[0]!, successorsOf(metadata));
    for await (const { file, bytes } of readFiles(table, [...deletes, ...files])) {
      const { path, content } = file;
      yield* withFetched(path, bytes, function* (stored): Generator<RowBatch> {
        if (content !== 'data') return deleted.add(stored, decompressors);
        const reader = openRows(stored, batch, terms, deleted.of(path), decompressors);
        for (const rows of reader.readAll()) {
          yield { rows };
          rows.clear();
        }
      });
    }
  }
}

async function plan(table: IcebergTable, schema: Schema, { ranges }: Scan): Promise<Planned[]> {
  const planned: Planned[] = [];
  const deleteFiles = new DeleteIndex();
  for await (const file of liveFiles(table, currentSnapshot(table.metadata))) {
    if (file.content !== 'data') {
      deleteFiles.add(file);
    } else if (!ranges || mayMatch(file, schema, ranges)) {
      const deletes = deleteFiles.of([file]);
      if (deletes.some(({ content }) => content === 'equality-deletes')) {
        const message = `${table.title} has equality deletes, which Penstock cannot apply; read it with Spark or DuckDB, or compact it first`;
        throw new PenstockError('table.unreadable', message);
      }
      [file, ...deletes].forEach(requireParquet);
      planned.push({ ...file, columns: [], deletes });
    }
  }
  return planned.sort((a, b) => a.sequence - b.sequence || (a.path < b.path ? -1 : 1));
}

export function mayMatch(
  { columns }: LiveFile,
  schema: Schema,
  ranges: NonNullable<Scan['ranges']>,
): boolean {
  return Object.entries(ranges).every(([name, [least, greatest]]) => {
    const { id, type } = schema.fields.find((field) => field.name === name) ?? {};
    const { lower, upper } = columns.find((column) => column.id === id) ?? {};
    if (typeof type !== 'string' || lower === undefined || upper === undefined) return true;
    return (
      compare(type, lower, serialize(type, greatest)) <= 0 &&
      compare(type, serialize(type, least), upper) <= 0
    );
  });
}

/** For each row, its value of a string, int or long at the top level. A long may be rounded. */
export function cellsOf(rows: Table, name: string): (string | number | null)[] {
  const cells = new Array<string | number | null>(rows.rows).fill(null);
  const vector = rows.root.children.find((child) => child.name === name);
  if (!vector) return cells;
  const { type, slots, values, count } = vector;
  const { buffer } = values;
  for (let index = 0, end = 0; index < count; index++) {
    const slot = slots[index]!;
    if (type.kind === 'int') cells[slot] = buffer.readInt32LE(4 * index);
    else if (type.kind === 'long') cells[slot] = Number(buffer.readBigInt64LE(8 * index));
    else if (type.kind === 'string') {
      const start = end + LENGTH_BYTES;
      cells[slot] = buffer.toString('utf8', start, (end = start + buffer.readInt32LE(end)));
    }
  }
  return cells;
}
