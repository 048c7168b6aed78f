// Writes one of a table's files from rows in columns, a row group at a time.
import { sum } from '../../base/collections.js';
import type { Table, Vector } from '../columns/table.js';
import { GroupCopier } from '../parquet/read/copy.js';
import type { ParquetFile } from '../parquet/read/file.js';
import type { PageCodec } from '../parquet/write/codecs.js';
import { footerOf, MAGIC, type Note } from '../parquet/write/footer.js';
import { keepWriter, takeWriter } from '../parquet/write/idle.js';
import {
  batchBytesOf,
  MAX_ROW_GROUP_ROWS,
  type RowGroupWriter,
} from '../parquet/write/row-group.js';
import type { FileMetrics } from './data-file.js';
import { metricsOf } from './metrics.js';

export type Written = FileMetrics & { records: number };

/** Must be done with the pieces when it returns. */
export type Write = (pieces: Uint8Array[]) => void;

export interface FileEncoding {
  codec: PageCodec;
  groupBytes: number;
}

export class FileWriter {
  /** Takes the rows. */
  readonly table: Table;
  private readonly writer: RowGroupWriter;
  private readonly groups: Note = [];
  private openBytes = 0;

  /** @param columns A `StructType`, as JSON. */
  constructor(
    private readonly columns: string,
    private readonly encoding: FileEncoding,
    private readonly write: Write,
  ) {
    this.writer = takeWriter(columns, false, encoding.codec);
    this.table = this.writer.table;
    write([MAGIC]);
  }

  /** To be called between rows, so that `table` stays small. */
  relieve(): void {
    if (bytesOf(this.table) >= batchBytesOf(this.table)) this.encode(false);
  }

  endGroup(): void {
    this.encode(true);
  }

  /** Undefined unless the file's groups can be taken as they are. They overtake an open group. */
  copierOf(file: ParquetFile): ((group: number) => void) | undefined {
    const copier = GroupCopier.of(file, this.writer);
    if (!copier) return undefined;
    return (group) => this.groups.push(copier.copy(group, (bytes) => this.write([bytes])));
  }

  finish(): Written {
    const { writer, groups } = this;
    this.endGroup();
    this.table.clear();
    this.write([footerOf(writer.elements, groups), MAGIC]);
    keepWriter(this.columns, writer);
    return { ...metricsOf(writer.elements, groups), records: sum(groups, ({ rows }) => rows) };
  }

  private encode(endsGroup: boolean): void {
    const { table, writer } = this;
    this.openBytes += bytesOf(table);
    if (table.rows > 0) writer.addPages();
    const isFull = this.openBytes >= this.encoding.groupBytes || writer.rows >= MAX_ROW_GROUP_ROWS;
    if (writer.rows === 0 || !(isFull || endsGroup)) return;
    writer.finishGroup();
    const { pieces, note } = writer.drain();
    this.write(pieces);
    this.groups.push(...note);
    this.openBytes = 0;
  }
}

/** As a block would hold its rows, with alike values spelt out: the next row may differ. */
function bytesOf({ used, rows }: Table): number {
  const bytesIn = ({ values, count, isAlike }: Vector): number =>
    values.length * (isAlike ? count : 1) + (count === rows ? 0 : 4 * count);
  return rows + sum(used, bytesIn);
}
