import { KEPT_BUFFER_BYTES } from '../../../base/record-limits.js';
import { MiB } from '../../../base/units.js';
import { Table } from '../../columns/table.js';
import type { StructType } from '../../columns/types.js';
import type { PageCodec } from './codecs.js';
import { RowGroupWriter } from './row-group.js';
import { Workspace } from './workspace.js';

/** What an idle workspace may hold. More is the work of an outlier. */
const KEPT_WORKSPACE_BYTES = 48 * MiB;

/**
 * Kept for the next job, because V8 answers every few MiB of new buffers with a full collection.
 * A thread's pipelines share it, so that its memory does not grow with their number.
 */
let idle: { columns: string; writer: RowGroupWriter } | undefined;

/** @param columns A `StructType`, as JSON. */
export function takeWriter(columns: string, isInt96: boolean, codec: PageCodec): RowGroupWriter {
  const last = idle;
  idle = undefined;
  const workspace = last?.writer.workspace ?? new Workspace(codec);
  workspace.builder.codec = codec;
  if (last?.columns === columns && last.writer.isInt96 === isInt96) return last.writer;
  const table = new Table(JSON.parse(columns) as StructType, false);
  return new RowGroupWriter(table, isInt96, workspace);
}

/** Not after a job that failed, which leaves its writer in no state to go on. */
export function keepWriter(columns: string, writer: RowGroupWriter): void {
  const isOutlier =
    writer.table.capacity > KEPT_BUFFER_BYTES || writer.workspace.capacity > KEPT_WORKSPACE_BYTES;
  if (!isOutlier) idle = { columns, writer };
}
