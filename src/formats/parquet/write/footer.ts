import { createRequire } from 'node:module';
import type { ColumnMetaData, RowGroup, SchemaElement } from 'hyparquet';
import { ByteWriter as FormatWriter } from 'hyparquet-writer/src/bytewriter.js';
import { writeMetadata } from 'hyparquet-writer/src/metadata.js';
import { BOUND_BYTES } from './physical.js';

const { version } = createRequire(import.meta.url)('../../../../package.json') as {
  version: string;
};

export const MAGIC = Buffer.from('PAR1');

/** The row groups of one job. Jobs run side by side, so a chunk's offsets count from its start. */
export type Note = { rows: number; chunks: ColumnMetaData[] }[];

export function footerOf(schema: SchemaElement[], groups: Note): Uint8Array {
  let offset = BigInt(MAGIC.length);
  const rowGroups = groups.map(({ rows, chunks }): RowGroup => {
    const start = offset;
    const columns = chunks.map((meta) => {
      if (meta.data_page_offset > 0n) meta.dictionary_page_offset = offset;
      meta.data_page_offset += offset;
      offset += meta.total_compressed_size;
      return { file_offset: 0n, meta_data: meta };
    });
    return {
      columns,
      num_rows: BigInt(rows),
      total_byte_size: chunks.reduce((sum, meta) => sum + meta.total_uncompressed_size, 0n),
      total_compressed_size: offset - start,
      file_offset: start,
    };
  });
  const footer = new FormatWriter();
  const metadata = {
    version: 1,
    created_by: `penstock version ${version}`,
    schema,
    row_groups: rowGroups,
    num_rows: rowGroups.reduce((sum, group) => sum + group.num_rows, 0n),
    metadata_length: 0,
  };
  writeMetadata(footer, metadata, BOUND_BYTES);
  return footer.getBytes();
}
