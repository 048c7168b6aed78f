// Avro files as Iceberg uses them: fields go by their ids, and some longs need all 64 bits.
// avsc's own containers drop the ids from the schema, and work only as streams.
import { deflateRawSync, inflateRawSync } from 'node:zlib';
import avro from 'avsc';
import { loadAddon } from '../../base/addons.js';
import { md5 } from '../../base/bytes/checksums.js';
import { KiB } from '../../base/units.js';

export interface AvroField {
  name: string;
  type: AvroSchema;
  'field-id'?: number;
  default?: null;
}

export interface AvroObject {
  type: string;
  fields?: AvroField[];
  items?: AvroSchema;
  [attribute: string]: unknown;
}

export type AvroSchema = string | AvroSchema[] | AvroObject;

/** Lets the thread do other work. */
export type Pause = () => Promise<void>;

export const required = (id: number, name: string, type: AvroSchema): AvroField => ({
  name,
  type,
  'field-id': id,
});

export const optional = (id: number, name: string, type: AvroSchema): AvroField => ({
  ...required(id, name, ['null', type]),
  default: null,
});

export const record = (name: string, fields: AvroField[]): AvroObject => ({
  type: 'record',
  name,
  fields,
});

export const list = (id: number, items: AvroSchema): AvroObject => ({
  type: 'array',
  items,
  'element-id': id,
});

const BIG_LONG = avro.types.LongType.__with({
  fromBuffer: (bytes: Buffer) => bytes.readBigInt64LE(),
  toBuffer(value: bigint) {
    const bytes = Buffer.allocUnsafe(8);
    bytes.writeBigInt64LE(value);
    return bytes;
  },
  fromJSON: BigInt,
  toJSON: Number,
  isValid: (value: unknown) => typeof value === 'bigint',
  compare: (a: bigint, b: bigint) => Math.sign(Number(a - b)),
});

const PARTITION_ID = 102;
/** Snapshot ids, and all in a partition. Other longs count things, and are faster as numbers. */
const BIG_IDS = new Set([1, 503, PARTITION_ID]);

export const partitionKey = (fieldId: number | undefined): string => `p${fieldId}`;

/** Its records have the names that `ours` gives to the same ids, whatever their writer chose. */
export function compile(schema: AvroSchema, ours: AvroSchema = schema): avro.Type {
  const names = new Map(fieldsIn(ours).map((field) => [field['field-id'], field.name]));
  let records = 0;
  const convert = (one: AvroSchema, parentId?: number, isBig = false): unknown => {
    if (Array.isArray(one)) return one.map((branch) => convert(branch, parentId, isBig));
    if (typeof one === 'string') return one === 'long' && isBig ? BIG_LONG : one;
    if (one.items) return { type: 'array', items: convert(one.items) };
    if (!one.fields) return one.type === 'long' ? convert('long', parentId, isBig) : one;
    const own = `record${records++}`;
    const fields = one.fields.map(({ name, type, 'field-id': id }) => ({
      name: parentId === PARTITION_ID ? partitionKey(id) : (names.get(id) ?? `_${id ?? name}`),
      type: convert(type, id, isBig || BIG_IDS.has(id!)),
    }));
    return { type: 'record', name: own, fields };
  };
  return avro.Type.forSchema(convert(schema) as avro.Schema, { omitRecordMethods: true });
}

/** At any depth. */
export function fieldsIn(schema: AvroSchema): AvroField[] {
  if (typeof schema === 'string') return [];
  if (Array.isArray(schema)) return schema.flatMap(fieldsIn);
  if (schema.items) return fieldsIn(schema.items);
  return schema.fields?.flatMap((field) => [field, ...fieldsIn(field.type)]) ?? [];
}

export interface ReadPosition {
  bytes: Buffer;
  at: number;
}

export function take<T>(cursor: ReadPosition, type: avro.Type, resolver?: avro.Resolver): T {
  const decoded = type.decode(cursor.bytes, cursor.at, resolver);
  if (decoded.offset < 0) throw new Error('it is cut short');
  cursor.at = decoded.offset;
  return decoded.value as T;
}

const MAGIC = Buffer.from('Obj\x01', 'latin1');
const SYNC = { type: 'fixed', name: 'sync', size: 16 };
const META = avro.Type.forSchema({ type: 'map', values: 'bytes' });
const MARKER = avro.Type.forSchema(SYNC as avro.Schema);
const BLOCK = compile(
  record('block', [
    required(-1, 'count', 'long'),
    required(-2, 'data', 'bytes'),
    required(-3, 'sync', SYNC),
  ]),
);

const BLOCK_BYTES = 128 * KiB;
const BLOCKS_BETWEEN_PAUSES = 4;

/** `encode` gives a record's bytes, in pieces. */
export async function writeAvro<Item>(
  schema: AvroSchema,
  properties: Record<string, string>,
  items: readonly Item[],
  encode: (item: Item) => Buffer[],
  pause: Pause,
): Promise<Buffer> {
  const all = { ...properties, 'avro.schema': JSON.stringify(schema), 'avro.codec': 'deflate' };
  const meta = META.toBuffer(
    Object.fromEntries(Object.entries(all).map(([key, text]) => [key, Buffer.from(text)])),
  );
  const sync = md5([meta]);
  const file = [MAGIC, meta, sync];
  for (let next = 0, blocks = 1; next < items.length; blocks++) {
    if (blocks % BLOCKS_BETWEEN_PAUSES === 0) await pause();
    const pieces: Buffer[] = [];
    const first = next;
    for (let size = 0; size < BLOCK_BYTES && next < items.length; next++) {
      for (const piece of encode(items[next]!)) {
        pieces.push(piece);
        size += piece.length;
      }
    }
    const data = deflateRawSync(Buffer.concat(pieces), { level: 2 });
    file.push(BLOCK.toBuffer({ count: next - first, data, sync }));
  }
  return Buffer.concat(file);
}

async function expand(codec: string, data: Buffer): Promise<Buffer> {
  if (codec === 'null') return data;
  if (codec === 'deflate') return inflateRawSync(data);
  if (codec === 'snappy') {
    const { uncompressSync } = await loadAddon(() => import('snappy'));
    // A checksum follows.
    return uncompressSync(data.subarray(0, -4), { asBuffer: true }) as Buffer;
  }
  if (codec !== 'zstandard') throw new Error(`Penstock has no codec ${codec}`);
  // A stream, because Java's frames do not state their size.
  const { DecompressStream } = await loadAddon(() => import('zstd-napi'));
  return Buffer.concat((await new DecompressStream().end(data).toArray()) as Buffer[]);
}

/** `readerFor` gets the text of the writer's schema, and returns what takes one record. */
export async function readAvro<Item>(
  bytes: Buffer,
  readerFor: (schema: string) => (cursor: ReadPosition) => Item,
  pause: Pause,
): Promise<Item[]> {
  if (!MAGIC.equals(bytes.subarray(0, MAGIC.length))) throw new Error('it is not Avro');
  const file = { bytes, at: MAGIC.length };
  const meta = take<Partial<Record<string, Buffer>>>(file, META);
  const marker = take<Buffer>(file, MARKER);
  const read = readerFor(String(meta['avro.schema']));
  const items: Item[] = [];
  for (let unpaused = 0; file.at < bytes.length;) {
    const { count, data, sync } = take<{ count: number; data: Buffer; sync: Buffer }>(file, BLOCK);
    if (!sync.equals(marker)) throw new Error('a block is damaged');
    const block = { bytes: await expand(String(meta['avro.codec'] ?? 'null'), data), at: 0 };
    for (let left = count; left > 0; left--) {
      const start = block.at;
      items.push(read(block));
      unpaused += block.at - start;
      if (unpaused < BLOCKS_BETWEEN_PAUSES * BLOCK_BYTES) continue;
      unpaused = 0;
      await pause();
    }
  }
  return items;
}
