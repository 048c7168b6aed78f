import { deserialize, serialize } from 'node:v8';
import type { SchemaElement } from 'hyparquet';
import { isRecordError } from '../../base/record-limits.js';
import { JsonDocument } from '../../base/json/document.js';
import { TextReader } from '../columns/from-text.js';
import { TreeReader } from '../columns/from-tree.js';
import { BlockReader } from '../columns/segments.js';
import type { Table } from '../columns/table.js';
import type { BuildingContext, EncodedGroup, GroupBuilder, Grouping, GroupJob } from '../format.js';
import { schemaChanged } from '../schema/changed.js';
import { openCodec } from './write/codecs.js';
import { footerOf, MAGIC, type Note } from './write/footer.js';
import { keepWriter, takeWriter } from './write/idle.js';
import { batchBytesOf, MAX_ROW_GROUP_ROWS, type RowGroupWriter } from './write/row-group.js';

export { footerShape } from './footer-shape.js';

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
    const batchBytes = batchBytesOf(table);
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

  return ({ columns, spoolPath, buffers, size, isFirst, earlier }: GroupJob): EncodedGroup => {
    const writer = takeWriter(columns, isInt96, codec);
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
    keepWriter(columns, writer);
    if (!earlier) return { pieces, note: serialize(note) };
    const groups = [...earlier.flatMap(readNote), ...note];
    pieces.push(footerOf(writer.elements, groups), MAGIC);
    return { pieces, note: describe?.(writer.elements, groups) };
  };
}
