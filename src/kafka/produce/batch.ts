import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import type { Address } from '../../base/address.js';
import { ByteWriter } from '../../base/bytes/byte-writer.js';
import type { TopicPartition } from '../../base/partition.js';
import { sum } from '../../base/collections.js';
import { KiB, MiB } from '../../base/units.js';
import { CODECS, HEADER_BYTES } from '../batches/layout.js';
import { type BatchHeader, writeHeader, writeVarint } from '../batches/packer.js';
import type { Brokers } from '../wire/brokers.js';
import { PRODUCE } from '../wire/versions.js';
import { type PartitionReply, WireReader, WireWriter } from '../wire/wire.js';
import { Frame, frameEnd, MAX_VARINT_BYTES, writeFrame } from './frame.js';

export type BatchCompression = (typeof CODECS)[number];

const ALL_REPLICAS = -1;
const REQUEST_SLACK_BYTES = 4 * KiB;

const COMPRESS: Record<BatchCompression, (records: Buffer) => Promise<Buffer>> = {
  none: (records) => Promise.resolve(records),
  gzip: (records) => promisify(gzip)(records, { level: 1 }),
  snappy: async (records) => (await import('snappy')).compress(records),
  lz4: async (records) => (await import('lz4-napi')).compressFrame(records),
  zstd: async (records) => (await import('zstd-napi')).compress(records, { compressionLevel: 1 }),
};

/** The messages for one partition, in order: each is the frame at `starts[i]` of `buffers[i]`. */
export interface PartitionMessages extends TopicPartition {
  buffers: Buffer[];
  starts: number[];
}

interface BatchPlan extends Pick<BatchHeader, 'transaction'> {
  /** The index of the first message. */
  first: number;
  /** Passed only by a batch of one message. */
  maxBytes: number;
  compression: BatchCompression;
}

export interface Batch extends TopicPartition {
  bytes: Buffer;
  count: number;
  /** Before compression. */
  rawBytes: number;
  maxTimestamp: number;
}

export interface ProduceReply extends PartitionReply {
  offset: number;
  /** The broker's time, if the topic has put it in place of each record's. */
  appendTime: number;
  logStartOffset: number;
}

/** Frames for messages that Penstock makes itself. */
export function ownFrames(pairs: [key: string, value: Buffer][], partition = 0): Buffer {
  const out = new ByteWriter(256);
  for (const [key, value] of pairs) {
    const fields = { key: Buffer.from(key), value, start: 0, end: value.length, headers: [] };
    writeFrame({ route: partition, timestamp: Date.now(), ...fields }, out);
  }
  return out.view();
}

/** Each is lent to a codec's thread for a while. Fresh buffers would cost garbage collections. */
const spareWriters: ByteWriter[] = [];
const MAX_SPARE_WRITERS = 8;
const MAX_SPARE_BYTES = 2 * MiB;
/** A record's attributes, timestamp and offset. */
const lead = Buffer.alloc(1 + 2 * MAX_VARINT_BYTES);

/** Lays messages out as a v2 record batch. */
export async function buildBatch(messages: PartitionMessages, plan: BatchPlan): Promise<Batch> {
  const { topic, partition, buffers, starts } = messages;
  const { first, maxBytes, compression, transaction } = plan;
  const baseTimestamp = buffers[first]!.readDoubleLE(starts[first]! + Frame.timestamp);
  let maxTimestamp = baseTimestamp;
  let count = 0;
  const records = spareWriters.pop() ?? new ByteWriter();
  for (; first + count < starts.length; count++) {
    const frames = buffers[first + count]!;
    const start = starts[first + count]!;
    const end = frameEnd(frames, start);
    const timestamp = frames.readDoubleLE(start + Frame.timestamp);
    const leadLength = writeVarint(lead, writeVarint(lead, 1, timestamp - baseTimestamp), count);
    const length = leadLength + end - start - Frame.body;
    if (count > 0 && HEADER_BYTES + records.length + MAX_VARINT_BYTES + length > maxBytes) break;
    records.length = writeVarint(records.reserve(MAX_VARINT_BYTES), records.length, length);
    records.copy(lead, 0, leadLength);
    records.copy(frames, start + Frame.body, end);
    maxTimestamp = Math.max(maxTimestamp, timestamp);
  }

  const rawBytes = HEADER_BYTES + records.length;
  const plain = records.view();
  const packed = await COMPRESS[compression](plain);
  // Or a batch that does not compress could outgrow its limit.
  const codec = packed.length < plain.length ? CODECS.indexOf(compression) : 0;
  const bytes = Buffer.concat([Buffer.alloc(HEADER_BYTES), codec > 0 ? packed : plain]);
  records.reset(MAX_SPARE_BYTES);
  if (spareWriters.length < MAX_SPARE_WRITERS) spareWriters.push(records);
  const offsets = { baseOffset: 0, lastOffset: count - 1, count };
  writeHeader(bytes, { ...offsets, baseTimestamp, maxTimestamp, attributes: codec, transaction });
  return { topic, partition, bytes, count, rawBytes, maxTimestamp };
}

/** Sends batches once. Those of a topic must be next to each other. */
export async function produce(
  brokers: Brokers,
  leader: Address,
  transactionalId: string | null,
  batches: Batch[],
): Promise<ProduceReply[]> {
  const request = new WireWriter(sum(batches, ({ bytes }) => bytes.length) + REQUEST_SLACK_BYTES);
  request.string(transactionalId).int16(ALL_REPLICAS).int32(brokers.waitMs);
  request.partitions(batches, ({ bytes }) => request.bytes(bytes));
  const reply = new WireReader(await brokers.ask(leader, PRODUCE, request.finish()));
  return reply.partitions(() => ({
    offset: reply.int64(),
    appendTime: reply.int64(),
    logStartOffset: reply.int64(),
  }));
}
