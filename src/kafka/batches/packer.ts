import { type ByteWriter, copyShared } from '../../base/bytes/byte-writer.js';
import { crc32c } from '../../base/bytes/checksums.js';
import { sum } from '../../base/collections.js';
import type { Chunk, ChunkMemory } from './chunk.js';
import type { Header } from './header.js';
import { Attribute, Field, HEADER_BYTES, MAGIC, PREFIX_BYTES } from './layout.js';

type Bytes = Buffer | string | null | undefined;

/** node-rdkafka's form of a header: an object with one entry. */
type ClientHeader = Record<string, Bytes>;

/** The part of a node-rdkafka message, or of an envelope, that a batch holds. */
interface PackableMessage {
  offset: number;
  timestamp?: number;
  key?: Bytes;
  value: Bytes;
  headers?: readonly (Header | ClientHeader)[];
}

type HeaderFields = [name: Bytes, value: Bytes];

const NO_TIMESTAMP = -1;
const NO_HEADERS: HeaderFields[] = [];
const MAX_OFFSET_DELTA = 2 ** 31 - 1;
/** Zigzag encoding of anything smaller stays within a 32-bit integer. */
const SMALL = 2 ** 30;
const BYTE_LOOP_MAX = 32;

/**
 * Lays out one partition's messages, at least one and in offset order, as uncompressed v2 record
 * batches in borrowed memory: one batch, unless their offsets lie further apart than it can say.
 */
export function packChunk(
  messages: readonly PackableMessage[],
  memory: Pick<ChunkMemory, 'borrow'>,
): Chunk {
  const last = messages.at(-1);
  if (!last) throw new RangeError('A chunk needs at least one message');
  const batches = splitAtGaps(messages).map(measure);
  const loan = memory.borrow(sum(batches, ({ size }) => size));
  let at = 0;
  for (const batch of batches) batch.write(loan.bytes.subarray(at, (at += batch.size)));
  return { lease: loan.lease, to: last.offset + 1, aborted: [], release: () => loan.release() };
}

/** The same, at the end of `out`. Returns the offset after them. */
export function appendBatches(messages: readonly PackableMessage[], out: ByteWriter): number {
  for (const batch of splitAtGaps(messages).map(measure)) {
    batch.write(out.reserve(batch.size).subarray(out.length, (out.length += batch.size)));
  }
  return messages.at(-1)!.offset + 1;
}

function splitAtGaps(messages: readonly PackableMessage[]): (readonly PackableMessage[])[] {
  const parts: PackableMessage[][] = [];
  let first = 0;
  for (let i = 1; i < messages.length; i++) {
    if (messages[i]!.offset - messages[first]!.offset <= MAX_OFFSET_DELTA) continue;
    parts.push(messages.slice(first, i));
    first = i;
  }
  return [...parts, messages.slice(first)];
}

/** A batch is measured first, so that exactly its size can be borrowed. */
function measure(messages: readonly PackableMessage[]): { size: number; write(to: Buffer): void } {
  const baseOffset = messages[0]!.offset;
  // Differences between times that a double cannot hold would be rounded a second time.
  const areExact = messages.every((message) => Math.abs(timestampOf(message)) < 2 ** 52);
  const baseTimestamp = areExact ? timestampOf(messages[0]!) : 0;
  const allHeaders = messages.map(({ headers }) => headers?.map(fieldsOf) ?? NO_HEADERS);
  let size = HEADER_BYTES;
  const lengths = messages.map((message, index) => {
    const headers = allHeaders[index]!;
    let length = 1 + varintSize(timestampOf(message) - baseTimestamp);
    length += varintSize(message.offset - baseOffset);
    length += fieldSize(message.key) + fieldSize(message.value) + varintSize(headers.length);
    for (const [key, value] of headers) length += fieldSize(key) + fieldSize(value);
    size += varintSize(length) + length;
    return length;
  });

  function write(bytes: Buffer): void {
    let at = HEADER_BYTES;
    messages.forEach((message, index) => {
      at = writeVarint(bytes, at, lengths[index]!);
      bytes[at++] = 0;
      at = writeVarint(bytes, at, timestampOf(message) - baseTimestamp);
      at = writeVarint(bytes, at, message.offset - baseOffset);
      at = writeField(bytes, writeField(bytes, at, message.key), message.value);
      const headers = allHeaders[index]!;
      at = writeVarint(bytes, at, headers.length);
      for (const [key, value] of headers) at = writeField(bytes, writeField(bytes, at, key), value);
    });
    const areShared = messages.some(({ offset }, i) => i > 0 && offset === messages[i - 1]!.offset);
    const attributes = areShared ? Attribute.sharedOffsets : 0;
    const offsets = { baseOffset, lastOffset: messages.at(-1)!.offset, count: messages.length };
    writeHeader(bytes, { ...offsets, baseTimestamp, attributes });
  }
  return { size, write };
}

export interface BatchHeader {
  baseOffset: number;
  lastOffset: number;
  count: number;
  baseTimestamp: number;
  maxTimestamp?: number;
  attributes?: number;
  transaction?: { producerId: bigint; epoch: number; sequence: number };
}

/** Fills in the header of a batch whose records are in place. */
export function writeHeader(batch: Buffer, header: BatchHeader): void {
  const { baseOffset, maxTimestamp = -1, attributes = 0, transaction } = header;
  // -1 means "none" in the fields that are not set below.
  batch.fill(0xff, 0, HEADER_BYTES);
  batch.writeBigInt64BE(BigInt(baseOffset), Field.baseOffset);
  batch.writeInt32BE(batch.length - PREFIX_BYTES, Field.length);
  batch.writeInt8(MAGIC, Field.magic);
  batch.writeInt16BE(attributes | (transaction ? Attribute.transactional : 0), Field.attributes);
  batch.writeInt32BE(header.lastOffset - baseOffset, Field.lastOffsetDelta);
  batch.writeBigInt64BE(BigInt(header.baseTimestamp), Field.baseTimestamp);
  batch.writeBigInt64BE(BigInt(maxTimestamp), Field.maxTimestamp);
  batch.writeInt32BE(header.count, Field.recordCount);
  if (transaction) {
    batch.writeBigInt64BE(transaction.producerId, Field.producerId);
    batch.writeInt16BE(transaction.epoch, Field.producerEpoch);
    batch.writeInt32BE(transaction.sequence, Field.baseSequence);
  }
  batch.writeUInt32BE(crc32c(batch.subarray(Field.attributes)), Field.crc);
}

function timestampOf(message: PackableMessage): number {
  return message.timestamp ?? NO_TIMESTAMP;
}

function fieldsOf(header: Header | ClientHeader): HeaderFields {
  if ('name' in header && 'value' in header) return [header.rawName ?? header.name, header.value];
  return entryOf(header);
}

export function entryOf<Value>(header: Record<string, Value>): [name: string, value: Value] {
  // node-rdkafka makes its object by assignment, so the value of a header named `__proto__`
  // becomes that object's prototype.
  return Object.entries(header)[0] ?? ['__proto__', Object.getPrototypeOf(header) as Value];
}

function fieldSize(field: Bytes): number {
  if (field === null || field === undefined) return 1;
  const length = lengthOf(field);
  return varintSize(length) + length;
}

function lengthOf(field: Buffer | string): number {
  return typeof field === 'string' ? Buffer.byteLength(field) : field.length;
}

export function writeField(bytes: Buffer, start: number, field: Bytes): number {
  if (field === null || field === undefined) return writeVarint(bytes, start, -1);
  const length = lengthOf(field);
  const at = writeVarint(bytes, start, length);
  if (typeof field === 'string') bytes.write(field, at);
  else if (length > BYTE_LOOP_MAX) copyShared(field, bytes, at);
  else for (let i = 0; i < length; i++) bytes[at + i] = field[i]!;
  return at + length;
}

const scratch = Buffer.alloc(10);

function varintSize(value: number): number {
  return writeVarint(scratch, 0, value);
}

/** Writes a zigzag varint and returns where it ends. */
export function writeVarint(bytes: Buffer, at: number, value: number): number {
  if (Math.abs(value) >= SMALL) return writeLongVarint(bytes, at, value);
  let rest = (value << 1) ^ (value >> 31);
  for (; rest >= 0x80; rest >>= 7) bytes[at++] = rest | 0x80;
  bytes[at] = rest;
  return at + 1;
}

function writeLongVarint(bytes: Buffer, at: number, value: number): number {
  // The greatest 64-bit integers round up to 2^63 as doubles.
  const exact = value < 2 ** 63 ? BigInt(value) : 2n ** 63n - 1n;
  let rest = (exact << 1n) ^ (exact >> 63n);
  for (; rest >= 0x80n; rest >>= 7n) bytes[at++] = Number(rest & 0x7fn) | 0x80;
  bytes[at] = Number(rest);
  return at + 1;
}
