import { PenstockError } from '../../base/errors.js';
import type { TopicPartition } from '../../base/partition.js';
import { meaningOf } from '../wire/refusals.js';
import { NONE, type PartitionReply, WireReader, WireWriter } from '../wire/wire.js';

interface FetchRequest {
  readCommitted: boolean;
  /** How long the broker may wait for the first byte. */
  waitMs?: number;
  maxBytes: number;
  /** Makes it a `FETCH_NEARBY`. */
  rack?: string;
  /** The broker serves them in this order until `maxBytes` is spent. */
  partitions: readonly (TopicPartition & { offset: number })[];
}

export interface AbortedTransaction {
  producerId: bigint;
  firstOffset: number;
}

export interface FetchedPartition extends PartitionReply {
  highWatermark: number;
  lastStableOffset: number;
  logStartOffset: number;
  abortedTransactions: AbortedTransaction[];
  /** In place of records, the ID of the broker to ask for them. */
  preferredReplica: number;
  /** A view of the response. Its last batch may be cut off. */
  records: Buffer;
}

/** The request has no session. */
export function encodeFetch({ waitMs = 0, rack, ...request }: FetchRequest): Buffer {
  const writer = new WireWriter();
  writer
    .int32(NONE) // replica
    .int32(waitMs)
    .int32(waitMs > 0 ? 1 : 0) // fewest bytes
    .int32(request.maxBytes)
    .int8(request.readCommitted ? 1 : 0)
    .int32(0) // session
    .int32(NONE) // session epoch
    .partitions(request.partitions, ({ offset }) =>
      writer
        .int32(NONE) // leader epoch
        .int64(offset)
        .int64(NONE) // log start offset
        .int32(request.maxBytes),
    )
    .int32(0); // forgotten topics
  if (rack !== undefined) writer.string(rack);
  return writer.finish();
}

export function parseFetch(
  body: Buffer,
  hadRack = false,
): { throttleMs: number; partitions: FetchedPartition[] } {
  const reader = new WireReader(body);
  const throttleMs = reader.int32();
  const errorCode = reader.int16();
  if (errorCode !== 0) throw fetchRefused(errorCode);
  reader.skip(4); // session
  const partitions = reader.partitions(() => ({
    highWatermark: reader.int64(),
    lastStableOffset: reader.int64(),
    logStartOffset: reader.int64(),
    abortedTransactions: reader.array(() => ({
      producerId: reader.bigInt64(),
      firstOffset: reader.int64(),
    })),
    preferredReplica: hadRack ? reader.int32() : NONE,
    records: reader.bytes(),
  }));
  reader.expectEnd();
  return { throttleMs, partitions };
}

export function fetchRefused(errorCode: number): PenstockError {
  const message = `The broker refused a fetch with error ${errorCode}: ${meaningOf(errorCode)}`;
  return new PenstockError('kafka.fetch-refused', message, { retryable: true });
}
