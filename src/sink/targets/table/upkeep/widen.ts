import type { Schema, TableMetadata } from '../../../../formats/iceberg/metadata.js';
import type { Rewrite } from '../rewriter.js';
import type { IcebergTable } from '../table.js';

export const successorsOf: (metadata: TableMetadata) => Record<number, number> = () => ({});
export const canWiden: (metadata: TableMetadata, id: number) => boolean = () => false;
export const widen: (
  table: IcebergTable,
  schema: Schema,
  lastId: number,
  successors: Record<number, number>,
  rewrite: Rewrite,
  maxBytes: number,
) => Promise<'done' | 'refused' | 'outdated'> = () => Promise.resolve('refused');
