import { deflateRawSync } from 'node:zlib';
import type { Message } from 'node-rdkafka';
import { KiB, MiB, MINUTE, SECOND } from '../../base/units.js';
import { MAX_UNPACKED_BYTES } from '../../base/bytes/kernels.js';
import { outsideGroup } from './client.js';
import { buffersOf, sizeOf } from './messages.js';
import type { Properties } from '../wire/properties.js';

/**
 * How a librdkafka client fetches, which is fixed once it is made. It unpacks a whole response at
 * once, however large that turns out, so only the size of a fetch bounds its memory.
 *
 * - `careful` takes a batch at a time. Every partition starts there.
 * - `wide` is for a backlog of ordinary records.
 * - `patient` is for tiered storage: Kafka 3.6 and 3.7 cancel a remote read when the fetch's wait ends.
 */
export type FetchMode = 'careful' | 'wide' | 'patient';

export const PATIENT_WAIT_MS = 2 * MINUTE;
/** The least that librdkafka takes. A broker always sends one whole batch. */
const LEAST_FETCH_BYTES = 1000;
const FETCH_BYTES = { wide: 64 * KiB, patient: MiB };

const SAMPLE_BYTES = 4 * KiB;
const ORDINARY_RATIO = 32;
const ORDINARY_HEADERS = 1000;

export function modeProperties(
  mode: FetchMode,
  given: Properties,
  prefetchBytes = MiB,
): Properties {
  const bytes = String(mode === 'careful' ? LEAST_FETCH_BYTES : FETCH_BYTES[mode]);
  const sizes = { 'fetch.max.bytes': bytes, 'max.partition.fetch.bytes': bytes };
  const properties: Properties = {
    ...sizes,
    // The queue is limited by the bytes of values alone, and only between fetches.
    'queued.max.messages.kbytes': String(Math.ceil(prefetchBytes / 2 / KiB)),
    'queued.min.messages': '50000',
    // This also limits what zstd unpacks into, which librdkafka triples until the batch fits.
    'receive.message.max.bytes': String(3 * MAX_UNPACKED_BYTES + MiB),
    ...outsideGroup(given),
    ...(mode !== 'wide' && { 'fetch.min.bytes': '1' }),
    ...(mode === 'careful' && {
      ...sizes,
      'queued.min.messages': '4',
      'fetch.queue.backoff.ms': '3',
    }),
    ...(mode === 'patient' && {
      'fetch.wait.max.ms': String(PATIENT_WAIT_MS),
      'socket.timeout.ms': String(PATIENT_WAIT_MS + SECOND),
    }),
  };
  // It limits no record that is read, but librdkafka refuses a fetch size below it.
  const fitting = Math.max(LEAST_FETCH_BYTES, Math.min(Number(properties['fetch.max.bytes']), MiB));
  return { ...properties, 'message.max.bytes': String(fitting) };
}

/**
 * The size of the largest record, if a few fetched bytes could make many like it; else 0. Small
 * records cannot, since each takes some bytes of its own.
 */
export function inflatedSize(records: Message[]): number {
  let largest = records[0]!;
  let size = 0;
  for (const record of records) {
    if (sizeOf(record) > size) size = sizeOf((largest = record));
  }
  if (size < SAMPLE_BYTES) return 0;
  if ((largest.headers?.length ?? 0) > ORDINARY_HEADERS) return size;
  const field = buffersOf(largest).reduce((a, b) => (b.length > a.length ? b : a), Buffer.alloc(0));
  const start = Math.max(0, field.length - SAMPLE_BYTES) >> 1;
  const sample = field.subarray(start, start + SAMPLE_BYTES);
  return deflateRawSync(sample).length * ORDINARY_RATIO < sample.length ? size : 0;
}
