// Merges data files into one. It reads and writes only through the functions that it is given.
import { sum } from '../../base/collections.js';
import { MiB } from '../../base/units.js';
import type { Table } from '../columns/table.js';
import type { BuildingContext, Grouping } from '../format.js';
import { openDecompressors } from '../parquet/read/codecs.js';
import { GroupCopier } from '../parquet/read/copy.js';
import { ParquetFile, type Source } from '../parquet/read/file.js';
import { openCodec } from '../parquet/write/codecs.js';
import { footerOf, MAGIC, type Note } from '../parquet/write/footer.js';
import { keepWriter, takeWriter } from '../parquet/write/idle.js';
import { batchBytesOf, MAX_ROW_GROUP_ROWS } from '../parquet/write/row-group.js';
import type { DataFile, FileMetrics } from './data-file.js';
import { DeletedRows, openRows } from './file-rows.js';
import type { FileTerms } from './file-terms.js';
import { metricsOf } from './metrics.js';

/** Smaller row groups are joined, since readers pay for each. */
const COPIED_GROUP_BYTES = MiB;

export type Input = Pick<DataFile, 'path' | 'size' | 'records'>;

export interface RewritePlan extends FileTerms {
  /** The new file's `StructType`, as JSON. */
  columns: string;
  /** The source holds the position deletes and then the files, one after another. */
  deletes: Input[];
  files: Input[];
}

export type Rewritten = FileMetrics & { records: number };

/** `write` must be done with the pieces when it returns. Rows may change their order. */
export type Merge = (
  plan: RewritePlan,
  source: Source,
  write: (pieces: Uint8Array[]) => void,
) => Rewritten;

export async function openMerge(
  { groupBytes }: Pick<Grouping, 'groupBytes'>,
  { compression, level }: Pick<BuildingContext, 'compression' | 'level'>,
): Promise<Merge> {
  const codec = await openCodec(compression, level);
  const decompressors = await openDecompressors();

  return ({ columns, deletes, files, ...terms }, source, write) => {
    let offset = 0;
    function next({ path, size, records }: Input): ParquetFile {
      const start = offset;
      offset += size;
      const file = new ParquetFile(path, size, (at, length) => source(start + at, length));
      const rows = sum(file.metadata.row_groups, (group) => Number(group.num_rows));
      if (rows !== records) throw file.explain(`it has ${rows} rows, not ${records}`);
      return file;
    }

    const writer = takeWriter(columns, false, codec);
    const { table } = writer;
    const groups: Note = [];
    let openBytes = 0;
    function encode(isLast: boolean): void {
      openBytes += bytesOf(table);
      if (table.rows > 0) writer.addPages();
      const isFull = openBytes >= groupBytes || writer.rows >= MAX_ROW_GROUP_ROWS;
      if (writer.rows === 0 || !(isFull || isLast)) return;
      writer.finishGroup();
      const { pieces, note } = writer.drain();
      write(pieces);
      groups.push(...note);
      openBytes = 0;
    }

    const deleted = new DeletedRows(files);
    for (const input of deletes) deleted.add(next(input), decompressors);
    write([MAGIC]);
    for (const input of files) {
      const file = next(input);
      const reader = openRows(file, table, terms, deleted.of(input.path), decompressors);
      const copier = input.size >= COPIED_GROUP_BYTES ? GroupCopier.of(file, writer) : undefined;
      for (const [group, { columns: chunks }] of file.metadata.row_groups.entries()) {
        const size = sum(chunks, ({ meta_data }) => Number(meta_data?.total_compressed_size));
        if (copier && size >= COPIED_GROUP_BYTES && !reader.hasDeletes(group)) {
          groups.push(copier.copy(group, (bytes) => write([bytes])));
        } else {
          for (const rows of reader.read(group)) {
            if (bytesOf(rows) >= batchBytesOf(rows)) encode(false);
          }
        }
      }
    }
    encode(true);
    table.clear();
    write([footerOf(writer.elements, groups), MAGIC]);
    keepWriter(columns, writer);
    return { ...metricsOf(writer.elements, groups), records: sum(groups, ({ rows }) => rows) };
  };
}

/** As a block would hold its rows. */
function bytesOf({ used, rows }: Table): number {
  return rows + sum(used, ({ values, count }) => values.length + (count === rows ? 0 : 4 * count));
}
