// Buffers that pass from one row group to the next, because V8 answers every few MiB of new ones
// with a full collection.
import { MiB } from '../../../base/units.js';

const KEPT_BYTES = 24 * MiB;
const KEPT_COUNT = 256;

/** The shortest first. */
const spare: Buffer[] = [];
let spareBytes = 0;

/** Has at least this length. */
export function takeBuffer(length: number): Buffer {
  const at = spare.findIndex((one) => one.length >= length);
  // A column's next page or chunk is about as long as this one.
  if (at < 0 || spare[at]!.length > 4 * length)
    return Buffer.allocUnsafeSlow(Math.ceil(length * 1.25));
  spareBytes -= spare[at]!.length;
  return spare.splice(at, 1)[0]!;
}

export function keepBuffer(buffer: Buffer): void {
  spare.splice(spare.findLastIndex((one) => one.length < buffer.length) + 1, 0, buffer);
  spareBytes += buffer.length;
  while (spareBytes > KEPT_BYTES || spare.length > KEPT_COUNT) spareBytes -= spare.shift()!.length;
}
