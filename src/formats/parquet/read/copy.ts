// Takes row groups from one file into another as they are.
import type { ColumnMetaData, SchemaElement } from 'hyparquet';
import { deserializeTCompactProtocol } from 'hyparquet/src/thrift.js';
import { PlainValues } from '../../columns/plain.js';
import { Bounds, type Statistics } from '../write/bounds.js';
import type { Note } from '../write/footer.js';
import type { RowGroupWriter } from '../write/row-group.js';
import type { ParquetFile } from './file.js';
import { countingOf } from './leaf.js';

/** Thrift's names for the way to a chunk's statistics, which the library's footer has rounded. */
interface RawFooter {
  field_4: { field_1: { field_3: { field_12?: RawStatistics } }[] }[];
}

interface RawStatistics {
  field_5?: Uint8Array;
  field_6?: Uint8Array;
  field_9?: bigint;
}

export class GroupCopier {
  private raw: RawFooter | undefined;

  private constructor(
    private readonly file: ParquetFile,
    private readonly writer: RowGroupWriter,
  ) {}

  /** Undefined unless the file's columns are the writer's, but for their names. */
  static of(file: ParquetFile, writer: RowGroupWriter): GroupCopier | undefined {
    const { schema } = file.metadata;
    const isAlike =
      schema.length === writer.elements.length &&
      schema[0]!.num_children === writer.elements[0]!.num_children &&
      writer.elements.every((own, at) => at === 0 || formOf(own) === formOf(schema[at]!));
    return isAlike ? new GroupCopier(file, writer) : undefined;
  }

  /** Hands each chunk to `write`. */
  copy(group: number, write: (bytes: Buffer) => void): Note[number] {
    const { file } = this;
    const { num_rows, columns } = file.metadata.row_groups[group]!;
    const { buffer, byteOffset, length } = file.footer;
    const view = new DataView(buffer, byteOffset, length);
    this.raw ??= deserializeTCompactProtocol({ view, offset: 0 }) as unknown as RawFooter;
    const rawColumns = this.raw.field_4[group]!.field_1;
    const chunks = columns.map(({ meta_data: meta, crypto_metadata }, index): ColumnMetaData => {
      if (!meta || crypto_metadata) throw file.unreadable('it is encrypted');
      const { start, bytes } = file.chunk(meta);
      write(bytes);
      const { type, codec, encodings, encoding_stats, num_values } = meta;
      const { total_compressed_size, total_uncompressed_size } = meta;
      return {
        ...{ type, codec, encodings, encoding_stats, num_values },
        ...{ total_compressed_size, total_uncompressed_size },
        path_in_schema: this.writer.columns[index]!.place.path,
        data_page_offset: meta.data_page_offset - BigInt(start),
        statistics: this.statisticsOf(index, meta, rawColumns[index]!.field_3.field_12),
      };
    });
    return { rows: Number(num_rows), chunks };
  }

  private statisticsOf(index: number, meta: ColumnMetaData, raw: RawStatistics = {}): Statistics {
    const { null_count, is_min_value_exact, is_max_value_exact } = meta.statistics ?? {};
    const { field_6: min, field_5: max, field_9: nan_count } = raw;
    const { width, extremes } = this.writer.columns[index]!.type;
    const bounds = new Bounds();
    if (extremes && min && max && (width === 0 || (min.length === width && max.length === width))) {
      const values = new PlainValues();
      for (const bound of [min, max]) {
        if (width === 0) values.int32(bound.length);
        values.copy(bound);
      }
      bounds.add(...extremes(values));
    }
    return {
      null_count,
      ...(nan_count !== undefined && { nan_count }),
      ...(is_min_value_exact === false && { is_min_value_exact }),
      ...(is_max_value_exact === false && { is_max_value_exact }),
      ...bounds.statistics(),
    };
  }
}

/** All that decides how a field's pages are read. */
function formOf(element: SchemaElement): string {
  const { type, repetition_type, field_id } = element;
  const size = type === 'FIXED_LEN_BYTE_ARRAY' ? element.type_length : element.num_children;
  const { of, scale, isUnsigned = false } = countingOf(element) ?? {};
  // Only the repeated group of a list or a map has no id.
  return [type, size ?? 0, repetition_type, field_id, of, scale, isUnsigned].join();
}
