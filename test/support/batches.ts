// Builds Kafka v2 record batches from the protocol's description, sharing no code with src/.
import { gzipSync } from 'node:zlib';
import { crc32, crc32c } from '@node-rs/crc32';
import { compressFrameSync } from 'lz4-napi';
import { compressSync as snappy } from 'snappy';
import zstd from 'zstd-napi';

type Bytes = string | Uint8Array | null;

export interface TestRecord {
  /** Default: the one after the record before. */
  offset?: number;
  timestamp?: number | bigint;
  key?: Bytes;
  value: Bytes;
  headers?: [string | Uint8Array, Bytes][];
}

interface BatchOptions {
  baseOffset?: number;
  /** Default: the last record's. Compaction can leave it greater. */
  lastOffset?: number;
  codec?: TestCodec;
  logAppendTime?: number;
  /** Makes the batch transactional. */
  producerId?: number | bigint;
  control?: boolean;
}

export const DEFAULT_TIMESTAMP = Date.UTC(2024, 0, 15, 10, 30);

export function int(value: number | bigint, size: 1 | 2 | 4 | 8) {
  const bytes = Buffer.alloc(8);
  bytes.writeBigInt64BE(BigInt(value));
  return bytes.subarray(8 - size);
}

function xerial(bytes: Buffer) {
  const parts = [Buffer.from('\x82SNAPPY\0', 'latin1'), int(1, 4), int(1, 4)];
  for (let at = 0; at < bytes.length; at += 32_768) {
    const block = Buffer.from(snappy(bytes.subarray(at, at + 32_768)));
    parts.push(int(block.length, 4), block);
  }
  return Buffer.concat(parts);
}

const codecs = {
  none: [0, (bytes) => bytes],
  gzip: [1, (bytes) => gzipSync(bytes)],
  snappy: [2, (bytes) => snappy(bytes)],
  'snappy-xerial': [2, xerial],
  lz4: [3, (bytes) => compressFrameSync(bytes)],
  zstd: [4, (bytes) => zstd.compress(bytes)],
  'zstd-unsized': [4, (bytes) => zstd.compress(bytes, { contentSizeFlag: false })],
} satisfies Record<string, [number, (bytes: Buffer) => Buffer]>;

type TestCodec = keyof typeof codecs;
export const CODECS = Object.keys(codecs) as TestCodec[];

export function compress(codec: TestCodec, bytes: Buffer): Buffer {
  return codecs[codec][1](bytes);
}

function varint(value: number | bigint) {
  const bytes: number[] = [];
  let rest = value < 0 ? -2n * BigInt(value) - 1n : 2n * BigInt(value);
  for (; rest > 127n; rest /= 128n) bytes.push(Number(rest % 128n) + 128);
  return Buffer.from([...bytes, Number(rest)]);
}

function sized(field: Bytes = null) {
  if (field === null) return varint(-1);
  const bytes = Buffer.from(field);
  return Buffer.concat([varint(bytes.length), bytes]);
}

/** Makes the length and CRC of one batch right again, after a test has changed it. */
export function reseal(batch: Buffer) {
  batch.writeInt32BE(batch.length - 12, 8);
  batch.writeUInt32BE(crc32c(batch.subarray(21)), 17);
  return batch;
}

/** One batch. A bare string, buffer or null stands for a record with that value. */
export function buildBatch(input: (TestRecord | Bytes)[], options: BatchOptions = {}): Buffer {
  const records = input.map((record): TestRecord =>
    record === null || typeof record === 'string' || record instanceof Uint8Array
      ? { value: record }
      : record,
  );
  const { codec = 'none', logAppendTime, producerId, control } = options;
  const baseOffset = options.baseOffset ?? records[0]?.offset ?? 0;
  const times = records.map((record) => BigInt(record.timestamp ?? DEFAULT_TIMESTAMP));
  const baseTime = times[0] ?? -1n;

  let offset = baseOffset - 1;
  const body = records.map(({ key, value, headers = [], ...record }, index) => {
    offset = record.offset ?? offset + 1;
    return sized(
      Buffer.concat([
        int(0, 1),
        varint(times[index]! - baseTime),
        varint(offset - baseOffset),
        sized(key),
        sized(value),
        varint(headers.length),
        ...headers.flat().map((field) => sized(field)),
      ]),
    );
  });

  const flags =
    (logAppendTime === undefined ? 0 : 8) |
    (producerId === undefined ? 0 : 16) |
    (control ? 32 : 0);
  return reseal(
    Buffer.concat([
      int(baseOffset, 8),
      int(0, 4), // length
      int(0, 4), // leader epoch
      int(2, 1), // magic
      int(0, 4), // CRC
      int(codecs[codec][0] | flags, 2),
      int((options.lastOffset ?? offset) - baseOffset, 4),
      int(baseTime, 8),
      int(logAppendTime ?? times.reduce((a, b) => (a > b ? a : b), -1n), 8),
      int(producerId ?? -1, 8),
      int(-1, 2), // producer epoch
      int(-1, 4), // base sequence
      int(records.length, 4),
      body.length === 0 ? Buffer.alloc(0) : compress(codec, Buffer.concat(body)),
    ]),
  );
}

/** A message of Kafka before 0.11. A compressed one wraps the record. */
export function buildOldMessage(
  offset: number,
  { key = null, value }: TestRecord,
  { magic = 1, isCompressed = false } = {},
): Buffer {
  if (isCompressed) {
    value = gzipSync(buildOldMessage(magic === 0 ? offset : 0, { key, value }, { magic }));
    key = null;
  }
  const field = (bytes: Bytes) =>
    bytes === null ? [int(-1, 4)] : [int(Buffer.byteLength(bytes), 4), Buffer.from(bytes)];
  const body = Buffer.concat([
    int(magic, 1),
    int(Number(isCompressed), 1),
    ...(magic === 0 ? [] : [int(DEFAULT_TIMESTAMP, 8)]),
    ...field(key),
    ...field(value),
  ]);
  return Buffer.concat([int(offset, 8), int(body.length + 4, 4), int(crc32(body), 4), body]);
}

/** The control batch that ends a producer's transaction. */
export function buildMarker(
  offset: number,
  producerId: number | bigint,
  outcome: 'commit' | 'abort',
) {
  const key = Buffer.concat([int(0, 2), int(outcome === 'commit' ? 1 : 0, 2)]);
  return buildBatch([{ offset, key, value: Buffer.alloc(6) }], { producerId, control: true });
}
