// Parquet files of Iceberg tables, written by the product's builder.
import { closeText, openText } from '../../src/formats/columns/segments.js';
import { ByteWriter } from '../../src/base/bytes/byte-writer.js';
import { openBuilder } from '../../src/formats/iceberg/builder.js';
import type { DataFile, FileMetrics } from '../../src/formats/iceberg/data-file.js';
import type { IcebergStruct, IcebergType, Schema } from '../../src/formats/iceberg/metadata.js';
import { openRows } from '../../src/formats/iceberg/file-rows.js';
import type { FileTerms } from '../../src/formats/iceberg/file-terms.js';
import { openMerge } from '../../src/formats/iceberg/rewrite.js';
import { Table } from '../../src/formats/columns/table.js';
import { openDecompressors } from '../../src/formats/parquet/read/codecs.js';
import { ParquetFile, sourceOfBytes } from '../../src/formats/parquet/read/file.js';
import { jsonLines } from '../../src/formats/parquet/read/json-lines.js';
import { fileKey } from '../../src/sink/commit/file-name.js';
import { rewriterOf } from '../../src/sink/targets/table/rewriter.js';
import type { IcebergTable } from '../../src/sink/targets/table/table.js';
import { collect } from './collect.js';
import { columnsOf } from '../../src/formats/iceberg/types.js';
import { openTimeReader } from '../../src/formats/time/reader.js';

/** `[type]` is a list and `[key, value]` a map. A name or a primitive that ends in `!` is required. */
export type Written = string | Written[] | { [name: string]: Written };

/** Numbers the fields depth first, from 1. */
export function schemaOf(columns: Record<string, Written>): Schema {
  let lastId = 0;
  const isRequired = (one: unknown): boolean => typeof one === 'string' && one.endsWith('!');
  const structOf = (fields: Record<string, Written>): IcebergStruct => ({
    type: 'struct',
    fields: Object.entries(fields).map(([name, type]) => ({
      id: ++lastId,
      name: name.replace('!', ''),
      required: isRequired(name) || isRequired(type),
      type: typeOf(type),
    })),
  });
  function typeOf(type: Written): IcebergType {
    if (typeof type === 'string') return type.replace('!', '');
    if (!Array.isArray(type)) return structOf(type);
    const [first, value] = type as [Written, Written?];
    if (!value) {
      const element = { 'element-id': ++lastId, 'element-required': isRequired(first) };
      return { type: 'list', ...element, element: typeOf(first) };
    }
    const ids = { 'key-id': ++lastId, 'value-id': ++lastId, 'value-required': isRequired(value) };
    return { type: 'map', ...ids, key: typeOf(first), value: typeOf(value) };
  }
  return { ...structOf(columns), 'schema-id': 0 };
}

export const build = await openBuilder(
  {
    declared: undefined,
    isClosed: false,
    groupBytes: 2 ** 30,
    openBuilder: () => Promise.reject(new Error()),
  },
  { compression: 'zstd', level: 1, openTimes: () => openTimeReader('kafka', 'UTC') },
);

/** Each of `groups` makes a row group. A row that is a string is its JSON. */
export function buildFile(schema: IcebergStruct, ...groups: unknown[][]) {
  const columns = JSON.stringify(columnsOf(schema));
  const pieces: Buffer[] = [];
  const notes: unknown[] = [];
  for (const [index, rows] of groups.entries()) {
    const block = new ByteWriter();
    for (const row of rows) {
      const start = openText(block);
      block.text(typeof row === 'string' ? row : JSON.stringify(row));
      closeText(block, start);
    }
    const earlier = index === groups.length - 1 ? notes : undefined;
    const job = {
      columns,
      buffers: [block.view()],
      size: block.length,
      isFirst: index === 0,
      earlier,
    };
    const group = build(job);
    pieces.push(Buffer.concat(group.pieces));
    notes.push(group.note);
  }
  return {
    bytes: Buffer.concat(pieces),
    metrics: notes.at(-1) as FileMetrics,
    records: groups.flat().length,
  };
}

export const merge = await openMerge({ groupBytes: 2 ** 22 }, { compression: 'zstd', level: 1 });

/** The product's `Rewrite`, with no disk and no worker. */
export const rewriteInMemory = rewriterOf(async (plan, inputs, upload) => {
  const pieces: Buffer[] = [];
  const source = sourceOfBytes(Buffer.concat(await collect(inputs)));
  const result = merge(plan, source, (some) => pieces.push(Buffer.concat(some)));
  const bytes = Buffer.concat(pieces);
  if (result.records > 0) await upload.write([bytes], bytes.length);
  return result;
});

export const NO_TERMS: FileTerms = { successors: {}, nameMapping: undefined, constants: new Map() };

const decompressors = await openDecompressors();

/** A file's rows as lines of JSON, under a table's schema. */
export function linesOf(bytes: Buffer, schema: IcebergStruct, terms?: Partial<FileTerms>) {
  const file = new ParquetFile('f.parquet', bytes.length, sourceOfBytes(bytes));
  const table = new Table(columnsOf(schema), false);
  const reader = openRows(file, table, { ...NO_TERMS, ...terms }, undefined, decompressors);
  Array.from(reader.readAll());
  return jsonLines(table).toString().split('\n').slice(0, -1);
}

const DELETES: IcebergStruct = {
  type: 'struct',
  fields: [
    { id: 2147483546, name: 'file_path', required: true, type: 'string' },
    { id: 2147483545, name: 'pos', required: true, type: 'long' },
  ],
};

export function buildDeletes(path: string, positions: number[]) {
  return buildFile(
    DELETES,
    positions.map((pos) => ({ file_path: path, pos })),
  );
}

/** Puts a file in a table's folder, under a name such as the stream gives. */
export async function storeFile(
  table: IcebergTable,
  { bytes, metrics, records }: ReturnType<typeof buildFile>,
  own: Partial<DataFile> = {},
): Promise<DataFile> {
  const { store, clock } = table.access;
  const name = { partition: 0, firstOffset: 0, logId: clock.token(8), claim: 0, counter: 0 };
  const path = own.path ?? fileKey(table.folderFor('data'), name, '.parquet');
  await store.create(path, bytes);
  const place = { path, specId: 0, partition: [], size: bytes.length };
  return { content: 'data', format: 'PARQUET', records, ...place, ...metrics, ...own };
}
