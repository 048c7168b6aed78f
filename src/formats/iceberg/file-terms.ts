import { PenstockError } from '../../base/errors.js';
import { PlainValues } from '../columns/plain.js';
import { decimalWidth } from '../columns/types.js';
import type { DataFile } from './data-file.js';
import { type IcebergStruct, specOf, type TableMetadata } from './metadata.js';
import { scalarOf } from './types.js';
import { deserialize, serialize } from './values.js';

export const NAME_MAPPING = 'schema.name-mapping.default';

/** What reading the files of one partition needs of their table. It crosses threads. */
export interface FileTerms {
  successors: Record<number, number>;
  /** As JSON. */
  nameMapping: string | undefined;
  /** By id, the columns that the partition fixes. Files from Hive's folders lack them. */
  constants: Map<number, Uint8Array>;
}

export function termsOf(
  metadata: TableMetadata,
  { fields }: IcebergStruct,
  { specId, partition }: DataFile,
  successors: Record<number, number>,
): FileTerms {
  const constants = new Map<number, Uint8Array>();
  for (const [index, field] of specOf(metadata, specId)?.fields.entries() ?? []) {
    const { id, type } = fields.find((one) => one.id === field['source-id']) ?? {};
    const value = partition[index];
    if (field.transform !== 'identity' || typeof type !== 'string' || value == null) continue;
    constants.set(id!, plainOf(type, value));
  }
  return { successors, nameMapping: metadata.properties[NAME_MAPPING], constants };
}

function plainOf(name: string, serialized: string): Uint8Array {
  const type = scalarOf(name);
  const value = deserialize(name, serialized);
  const bytes = Buffer.from(serialize(name, value), 'base64');
  const plain = new PlainValues();
  if (type.kind === 'string' || type.kind === 'binary') plain.int32(bytes.length);
  if (type.kind === 'decimal') plain.unscaled(value as bigint, decimalWidth(type));
  else plain.copy(bytes);
  return new Uint8Array(plain.view());
}

export function requireParquet({ format, path }: DataFile): void {
  if (format.toLowerCase() === 'parquet') return;
  throw new PenstockError('table.unreadable', `cannot read ${path}: it is ${format}, not Parquet`);
}
