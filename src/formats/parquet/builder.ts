import { deserialize, serialize } from 'node:v8';
import type { SchemaElement } from 'hyparquet';
import { isRecordError, KEPT_BUFFER_BYTES } from '../../base/record-limits.js';
import { KiB, MiB } from '../../base/units.js';
import { JsonDocument } from '../../base/json/document.js';
import { TextReader } from '../columns/from-text.js';
import { TreeReader } from '../columns/from-tree.js';
import { BlockReader } from '../columns/segments.js';
import { Table } from '../columns/table.js';
import type { StructType } from '../columns/types.js';
import type { BuildingContext, Group, GroupBuilder, Grouping, GroupJob } from '../format.js';
import { schemaChanged } from '../schema/changed.js';
import { openCodec } from './write/codecs.js';
import { footerOf, MAGIC, type Note } from './write/footer.js';
import { RowGroupWriter } from './write/row-group.js';
import { Workspace } from './write/workspace.js';

/** The rows that make one page of each column. They stay in the processor's cache. */
const BATCH_BYTES = 512 * KiB;
/** A page has a fixed cost, which thousands of sparse columns would pay too often. */
const BATCH_BYTES_PER_COLUMN = 4 * KiB;
/** Narrow rows still get several groups, which readers skip or share out. */
const MAX_ROW_GROUP_ROWS = 1_000_000;
/** What an idle workspace may hold. More is the work of an outlier. */
const KEPT_WORKSPACE_BYTES = 48 * MiB;

/**
 * Kept for the next job, because V8 answers every few MiB of new buffers with a full collection.
 * A thread's pipelines share it, so that its memory does not grow with their number.
 */
let idle: { columns: string; writer: RowGroupWriter } | undefined;

/** Notes cross threads twice, so they go as bytes. */
const readNote = (bytes: unknown): Note => deserialize(bytes as Uint8Array) as Note;

/** @param describe Makes the note of a file's last job. */
export async function openBuilder(
  { declared, groupBytes }: Grouping,
  isInt96: boolean,
  { compression, level, openTimes }: BuildingContext,
  describe?: (schema: SchemaElement[], groups: Note) => unknown,
): Promise<GroupBuilder> {
  const codec = await openCodec(compression, level);
  const tree = new TreeReader(await openTimes(), declared, true);
  const text = new TextReader(tree);
  const json = new JsonDocument();
  const blocks = new BlockReader();

  function writerFor(columns: string): RowGroupWriter {
    const last = idle;
    // A job that fails leaves its writer in no state to go on.
    idle = undefined;
    const workspace = last?.writer.workspace ?? new Workspace(codec);
    workspace.builder.codec = codec;
    if (last?.columns === columns && last.writer.isInt96 === isInt96) return last.writer;
    const table = new Table(JSON.parse(columns) as StructType, false);
    return new RowGroupWriter(table, isInt96, workspace);
  }

  /** Returns whether the table holds them. */
  function takeRows(table: Table): boolean {
    const length = blocks.nextLength();
    if (length > 0) return blocks.readColumns(length, table);
    blocks.take(-length);
    const { bytes, at } = blocks;
    const { rows } = table;
    if (text.read(table, bytes, at + length, at)) return true;
    table.cutAt(rows);
    try {
      return tree.read(table, json, json.parse(bytes, at + length, at));
    } catch (error) {
      if (isRecordError(error)) return false;
      throw error;
    }
  }

  function writeGroups(writer: RowGroupWriter, size: number): void {
    const { table } = writer;
    // Blocks overshoot a group's size, which must not leave a sliver.
    const share = size / Math.max(1, Math.round(size / groupBytes));
    const batchBytes = Math.max(BATCH_BYTES, table.size * BATCH_BYTES_PER_COLUMN);
    for (let groupEnd = share; blocks.position < size;) {
      const batchEnd = Math.min(blocks.position + batchBytes, groupEnd, size);
      do if (!takeRows(table)) throw schemaChanged();
      while (blocks.position < batchEnd);
      writer.addPages();
      const { position } = blocks;
      if (position < Math.min(groupEnd, size) && writer.rows < MAX_ROW_GROUP_ROWS) continue;
      writer.finishGroup();
      groupEnd = position + share;
    }
  }

  return ({ columns, spoolPath, buffers, size, isFirst, earlier }: GroupJob): Group => {
    const writer = writerFor(columns);
    blocks.open(spoolPath, buffers);
    try {
      writeGroups(writer, size);
    } finally {
      blocks.close();
      text.trim();
      json.trim();
    }
    const { pieces, note } = writer.drain();
    if (isFirst) pieces.unshift(MAGIC);
    const isOutlier =
      writer.table.capacity > KEPT_BUFFER_BYTES || writer.workspace.capacity > KEPT_WORKSPACE_BYTES;
    if (!isOutlier) idle = { columns, writer };
    if (!earlier) return { pieces, note: serialize(note) };
    const groups = [...earlier.flatMap(readNote), ...note];
    pieces.push(footerOf(writer.elements, groups), MAGIC);
    return { pieces, note: describe?.(writer.elements, groups) };
  };
}
