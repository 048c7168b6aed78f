// Finds the stored rows that a replay takes out, by their position columns.
import { nameOf, type TopicPartition } from '../../base/partition.js';
import { Table } from '../../formats/columns/table.js';
import type { DataFile } from '../../formats/iceberg/data-file.js';
import { openRows } from '../../formats/iceberg/file-rows.js';
import { requireParquet, termsOf } from '../../formats/iceberg/file-terms.js';
import { currentSchema, currentSnapshot } from '../../formats/iceberg/metadata.js';
import { isPositionColumn } from '../../formats/iceberg/positions.js';
import { bitsFor, setBit } from '../../formats/iceberg/row-bits.js';
import { columnsOf } from '../../formats/iceberg/types.js';
import { openDecompressors } from '../../formats/parquet/read/codecs.js';
import { readFiles } from '../../sink/targets/table/read-files.js';
import { liveFiles } from '../../sink/targets/table/snapshot-files.js';
import type { IcebergTable } from '../../sink/targets/table/table.js';
import { withFetched } from '../../formats/parquet/read/fetched.js';
import { mayMatch } from '../rows/scan.js';
import { eachPosition, rangesOf } from '../tables/positions.js';

/** The offsets `[from, until)` of a partition, or `only` some of them. */
export interface Offsets {
  partition: TopicPartition;
  from: number;
  until: number;
  only?: Set<number>;
}

export class TakenRows {
  /** By path. Undefined for a file that has none. */
  private readonly known = new Map<string, Uint8Array | undefined>();

  constructor(
    private readonly table: IcebergTable,
    readonly offsets: Offsets[],
  ) {}

  /** The rows of the records that these new files have rows of. */
  static async ofSameRecords(
    table: IcebergTable,
    within: Offsets[],
    files: DataFile[],
  ): Promise<TakenRows> {
    const found = within.map(({ partition }) => {
      return { partition, from: Infinity, until: 0, only: new Set<number>() };
    });
    await visit(table, files, found, (own, offset) => {
      own.only.add(offset);
      own.from = Math.min(own.from, offset);
      own.until = Math.max(own.until, offset + 1);
    });
    const offsets = found.filter(({ only }) => only.size > 0);
    return new TakenRows(table, offsets);
  }

  /** By path, a bit for each such row of the current snapshot, deleted or not. */
  async find(): Promise<Map<string, Uint8Array>> {
    const { table, offsets, known } = this;
    const schema = currentSchema(table.metadata);
    const ranges = offsets.map((own) => rangesOf([own], own.until - 1));
    const files: DataFile[] = [];
    for await (const file of liveFiles(table, currentSnapshot(table.metadata))) {
      const mayHave = ranges.some((range) => mayMatch(file, schema, range));
      if (file.content === 'data' && mayHave) files.push({ ...file, columns: [] });
    }
    const unread = files.filter(({ path }) => !known.has(path));
    const found = new Map<string, Uint8Array>();
    await visit(table, unread, offsets, ({ from, until, only }, offset, file, row) => {
      if (offset < from || offset >= until || only?.has(offset) === false) return;
      if (!found.has(file.path)) found.set(file.path, bitsFor(file.records));
      setBit(found.get(file.path)!, row);
    });
    for (const { path } of unread) known.set(path, found.get(path));
    return new Map(
      files.flatMap(({ path }) => (known.get(path) ? [[path, known.get(path)!]] : [])),
    );
  }
}

async function visit<Wanted extends Offsets>(
  table: IcebergTable,
  files: DataFile[],
  wanted: Wanted[],
  take: (own: Wanted, offset: number, file: DataFile, row: number) => void,
): Promise<void> {
  const { metadata } = table;
  const schema = currentSchema(metadata);
  const fields = schema.fields.filter(({ name }) => isPositionColumn(name));
  const rows = new Table(columnsOf({ type: 'struct', fields }), false);
  const byName = new Map(wanted.map((own) => [nameOf(own.partition), own]));
  const decompressors = await openDecompressors();
  files.forEach(requireParquet);
  for await (const { file, bytes } of readFiles(table, files)) {
    const terms = termsOf(metadata, schema, file, {});
    let first = 0;
    for await (const batch of withFetched(file.path, bytes, (stored) =>
      openRows(stored, rows, terms, undefined, decompressors).readAll(),
    )) {
      eachPosition(batch, byName, (own, offset, row) => take(own, offset, file, first + row));
      first += batch.rows;
      batch.clear();
    }
  }
}
