import { PenstockError } from '../../base/errors.js';
import { MiB } from '../../base/units.js';
import {
  Attribute,
  batchEndOffset,
  batchSize,
  Field,
  HEADER_BYTES,
  MAGIC,
  readInt64,
} from '../batches/layout.js';
import type { AbortedTransaction } from './fetch.js';

/** Whole batches within a partition's fetched bytes: one chunk to be. */
export interface BatchSpan {
  start: number;
  end: number;
  to: number;
  aborted: number[];
  /** Of its last batch. */
  crc: number;
}

/** At half this, handing chunks around costs a twentieth more. */
export const SPAN_BYTES = 2 * MiB;

/**
 * Divides the bytes fetched from `offset` into spans, reading batch headers only and dropping a
 * batch that the broker cut off. A bad header ends the spans with an `error`, and the format of
 * Kafka 0.10 ends them with `isOld`.
 */
export function findSpans(
  records: Buffer,
  offset: number,
  abortedTransactions: readonly AbortedTransaction[],
): { spans: BatchSpan[]; error?: PenstockError; isOld?: boolean } {
  const spans: BatchSpan[] = [];
  const isAbortedBatch = abortFilter(records, abortedTransactions);
  const failing = (why: string): ReturnType<typeof findSpans> => ({
    spans,
    error: new PenstockError('batch.corrupt', `The records from offset ${offset} ${why}`),
  });

  for (let start = 0, end; start + Field.magic < records.length; start = end) {
    const magic = records.readUInt8(start + Field.magic);
    if (magic < MAGIC) return { spans, isOld: true };
    end = start + batchSize(records, start);
    if (magic > MAGIC || end < start + HEADER_BYTES) return failing('have a damaged header');
    if (end > records.length) break;

    const baseOffset = readInt64(records, start);
    const to = batchEndOffset(records, start);
    let span = spans.at(-1);
    // Only the first batch may start before the offset that was asked for.
    if (baseOffset < (span?.to ?? 0) || to <= baseOffset || !Number.isSafeInteger(to)) {
      return failing('are out of order');
    }
    const isAborted = isAbortedBatch(start, to);
    if (to <= offset) continue;

    // By the batch's middle, so that a full reply leaves no third span of one batch.
    if (!span || (start + end) / 2 - span.start > SPAN_BYTES)
      spans.push((span = { start, end, to, aborted: [], crc: 0 }));
    span.end = end;
    span.crc = records.readUInt32BE(start + Field.crc);
    span.to = offset = to;
    if (isAborted) span.aborted.push(baseOffset);
  }
  return { spans };
}

/** The CRC of the first batch in `records`, if that batch starts before `offset`. */
export function crcOfOverlap(records: Buffer, offset: number): number | undefined {
  const overlaps = records.length >= HEADER_BYTES && readInt64(records, 0) < offset;
  return overlaps ? records.readUInt32BE(Field.crc) : undefined;
}

/**
 * A response lists every aborted transaction that overlaps it, even one that began earlier, by
 * producer and first offset. It lasts until that producer's next control batch. The filter must see
 * every batch, in order; `to` is the offset after the batch at `start`.
 */
function abortFilter(
  records: Buffer,
  aborted: readonly AbortedTransaction[],
): (start: number, to: number) => boolean {
  // The next to begin is last.
  const upcoming = aborted.toSorted((a, b) => b.firstOffset - a.firstOffset);
  const aborting = new Set<bigint>();
  return (start, to) => {
    while ((upcoming.at(-1)?.firstOffset ?? Infinity) < to)
      aborting.add(upcoming.pop()!.producerId);
    if (aborting.size === 0) return false;
    const attributes = records.readInt16BE(start + Field.attributes);
    const producerId = records.readBigInt64BE(start + Field.producerId);
    if (attributes & Attribute.control) aborting.delete(producerId);
    return (attributes & Attribute.transactional) !== 0 && aborting.has(producerId);
  };
}
