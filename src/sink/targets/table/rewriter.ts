import type { DataFile } from '../../../formats/iceberg/data-file.js';
import type { Schema } from '../../../formats/iceberg/metadata.js';
import type { IcebergTable } from './table.js';

/**
 * Merges files of one partition into a new one, which is visible but in no snapshot. Undefined if
 * no row is left. Rejects with `table.lossy-cast` if a value does not survive, and with
 * `table.unreadable` for a file that Penstock cannot read.
 * @param successors The id of each widened column's next one.
 */
export type Rewrite = (
  table: IcebergTable,
  files: DataFile[],
  positionDeletes: DataFile[],
  schema: Schema,
  successors: Record<number, number>,
) => Promise<DataFile | undefined>;
export const rewriter: (scratch: unknown) => Rewrite = () => () =>
  Promise.reject(new Error('not yet'));
