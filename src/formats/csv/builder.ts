import { KEPT_BUFFER_BYTES } from '../../base/record-limits.js';
import { MiB } from '../../base/units.js';
import { ByteWriter } from '../../base/bytes/byte-writer.js';
import { crc32 } from '../../base/bytes/checksums.js';
import { deflateBlock } from '../../base/bytes/deflate.js';
import { LF } from '../../base/json/chars.js';
import { JsonDocument } from '../../base/json/document.js';
import { BlockReader } from '../columns/segments.js';
import type { StructType } from '../columns/types.js';
import type { BuildingContext, EncodedGroup, GroupBuilder, GroupJob } from '../format.js';
import { gzipMember } from '../gzip-member.js';
import type { FileFrame } from '../layout-contract.js';
import { schemaChanged } from '../schema/changed.js';
import { LABEL_BYTES } from './encoder.js';
import type { CsvOutputSettings } from './settings.js';
import { CsvTable } from './table.js';

/**
 * Short rows under a header that has since grown wide could swell a thousandfold. Past this they
 * are read again, and then count at their full size.
 */
const MAX_PADDING_BYTES = 8 * MiB;

type Note = Parameters<FileFrame['add']>[0];

/** Puts rows under their file's header. zstd is left to the sink, which has the whole file. */
export function csvBuilder(
  settings: CsvOutputSettings,
  { compression, level }: BuildingContext,
): GroupBuilder {
  const json = new JsonDocument();
  const blocks = new BlockReader();
  const out = new ByteWriter();
  let last: { columns: string; table: CsvTable } | undefined;

  /** Returns whether the table holds it. */
  function takeRow(table: CsvTable): boolean {
    const length = blocks.nextLength();
    blocks.take(length < 0 ? -length : length + LABEL_BYTES - 4);
    const { bytes, at } = blocks;
    if (length < 0) {
      const root = json.parse(bytes, at + length, at);
      if (!table.match(json, root)) return false;
      table.write(json, root, out);
      return true;
    }
    const start = at - length;
    const width = bytes.readInt32LE(start - 8);
    if (table.stamps[width] !== bytes.readInt32LE(start - 4)) return false;
    out.copy(bytes, start, at);
    table.cells.pad(table.width - width, out);
    return true;
  }

  function gzipped({ isFirst, earlier }: GroupJob): EncodedGroup {
    const note: Note = { rawBytes: out.length, crc32: crc32(out.view()) };
    const frame = gzipMember();
    const pieces = [...(isFirst ? [frame.head] : []), deflateBlock(out.view(), level)];
    if (!earlier) return { pieces, note };
    for (const one of [...(earlier as Note[]), note]) frame.add(one);
    return { pieces: [...pieces, frame.tail()], note: undefined };
  }

  return (job) => {
    const { columns, size } = job;
    if (last?.columns !== columns) {
      last = { columns, table: new CsvTable(settings, JSON.parse(columns) as StructType) };
    }
    const { table } = last;
    out.reset(KEPT_BUFFER_BYTES);
    if (job.isFirst) out.text(table.header);
    const limit = out.length + 2 * size + MAX_PADDING_BYTES;
    blocks.open(job.spoolPath, job.buffers);
    try {
      while (blocks.position < size) {
        if (!takeRow(table) || out.length > limit) throw schemaChanged();
        out.byte(LF);
      }
    } finally {
      blocks.close();
      json.trim();
    }
    if (compression === 'gzip') return gzipped(job);
    return { pieces: [out.view()], note: undefined };
  };
}
