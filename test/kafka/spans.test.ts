import t from 'tap';
import { KiB } from '../../src/base/units.js';
import { findSpans, SPAN_BYTES } from '../../src/kafka/fetch/spans.js';
import { buildBatch } from '../support/batches.js';

/** A reply that the broker cut off at its limit. */
function fullReplyOf(valueBytes: number) {
  const value = Buffer.alloc(valueBytes);
  const batches = Array.from({ length: Math.ceil((2 * SPAN_BYTES) / valueBytes) }, (_, offset) =>
    buildBatch([{ value }], { baseOffset: offset }),
  );
  const whole = Math.floor((2 * SPAN_BYTES) / batches[0]!.length);
  return { records: Buffer.concat(batches).subarray(0, 2 * SPAN_BYTES), whole };
}

await t.test('a full reply is two spans, with no sliver left for a third', async (t) => {
  for (const valueBytes of [16 * KiB, 55 * KiB, 61 * KiB, 300 * KiB, 780 * KiB]) {
    const { records, whole } = fullReplyOf(valueBytes);
    const { spans } = findSpans(records, 0, []);
    t.equal(spans.length, 2, `batches of ${valueBytes} bytes`);
    t.same([spans[0]!.start, spans[1]!.start, spans[1]!.to], [0, spans[0]!.end, whole]);
  }
});
