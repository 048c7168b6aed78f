import { DAY, HOUR } from '../../../base/units.js';
import type { DataFile } from '../../../formats/iceberg/data-file.js';
import { primitiveIn } from '../../../formats/iceberg/manifest-partitions.js';
import type { PartitionSpec, Schema } from '../../../formats/iceberg/metadata.js';

const MAX_PART_CHARACTERS = 32;
/** Keys have a limit, and only people read these folders. */
const MAX_FOLDERS = 4;

/** The folders of a partition's files, each after a slash. Partitions may share them. */
export function partitionPath(
  schema: Schema,
  { fields }: PartitionSpec,
  values: DataFile['partition'],
): string {
  const folders = fields.slice(0, MAX_FOLDERS).flatMap(({ name, transform, ...ids }, place) => {
    const value = values[place] ?? null;
    const type = primitiveIn(schema, ids['source-id']);
    const text = value === null ? 'null' : textOf(Buffer.from(value, 'base64'), transform, type);
    return transform === 'void' ? [] : [`/${plain(name).replace(/^[_.]+/, '')}=${plain(text)}`];
  });
  return folders.join('');
}

/** Readers disagree on what a percent sign in a URI means, so nothing is escaped. */
function plain(text: string): string {
  return text.slice(0, MAX_PART_CHARACTERS).replace(/[^\w.-]/g, '_');
}

function textOf(bytes: Buffer, transform: string, type: string | undefined): string {
  if (type === 'string' && !transform.startsWith('bucket')) return bytes.toString();
  if (type === 'long' && bytes.length === 8) return String(bytes.readBigInt64LE());
  const isInt = type === 'int' || type === 'date' || !/^(identity|truncate)/.test(transform);
  if (!isInt) return bytes.toString('hex');
  const count = bytes.readInt32LE();
  const iso = (time: number, length: number): string =>
    new Date(time).toJSON()?.slice(0, length).replace('T', '-') ?? String(count);
  if (transform === 'year') return String(1970 + count);
  if (transform === 'month') return iso(Date.UTC(1970, count), 7);
  if (transform === 'hour') return iso(count * HOUR, 13);
  const isDay = transform === 'day' || (transform === 'identity' && type === 'date');
  return isDay ? iso(count * DAY, 10) : String(count);
}
