const DEFAULT_CAPACITY = 16 * 1024;

/** Up to this length, a loop beats a call into the runtime. */
const SMALL_COPY = 32;

/**
 * A growable buffer that is filled, read and reset many times. A hot loop may `reserve`, write
 * into `buffer` itself and set `length`. Any call that adds bytes may replace `buffer`.
 */
export class ByteWriter {
  buffer: Buffer;
  length = 0;

  constructor(capacity = DEFAULT_CAPACITY) {
    this.buffer = Buffer.allocUnsafeSlow(capacity);
  }

  /** Makes room for `count` more bytes, and returns the buffer that has it. */
  reserve(count: number): Buffer {
    if (this.length + count > this.buffer.length) {
      this.resize(Math.max(this.length + count, this.buffer.length * 2));
    }
    return this.buffer;
  }

  byte(value: number): void {
    this.reserve(1)[this.length++] = value;
  }

  /** Appends `source[start, end)`. */
  copy(source: Uint8Array, start = 0, end = source.length): void {
    const count = end - start;
    const buffer = this.reserve(count);
    let at = this.length;
    this.length = at + count;
    if (count > SMALL_COPY) Buffer.prototype.copy.call(source, buffer, at, start, end);
    else for (let from = start; from < end; from++) buffer[at++] = source[from]!;
  }

  /** Appends text as UTF-8. */
  text(value: string): void {
    this.length += this.reserve(value.length * 3).write(value, this.length);
  }

  /** What has been written; valid until the next write or reset. */
  view(): Buffer {
    return this.buffer.subarray(0, this.length);
  }

  /** Empties the writer, and lets go of its memory if an outlier grew it past `maxCapacity`. */
  reset(maxCapacity = Infinity): void {
    this.length = 0;
    if (this.buffer.length > maxCapacity) this.resize(Math.min(maxCapacity, DEFAULT_CAPACITY));
  }

  private resize(capacity: number): void {
    const resized = Buffer.allocUnsafeSlow(capacity);
    this.buffer.copy(resized, 0, 0, this.length);
    this.buffer = resized;
  }
}
