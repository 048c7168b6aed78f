const DEFAULT_CAPACITY = 16 * 1024;

// Where each way of copying stops being the fastest, as measured on Node 20.
const BYTE_LOOP_MAX = 24;
const WORD_LOOP_MAX = 80;
const SHARED_SET_MAX = 128;

/** A source this long is likely to be copied from again, so views of it are worth keeping. */
const LONG_SOURCE = 4096;

/** What a fast copy needs of its source. Even `bytes.buffer` is too slow to ask each time. */
class Source {
  readonly memory: ArrayBufferLike;
  readonly byteOffset: number;
  readonly words: DataView;
  readonly isShared: boolean;

  constructor(readonly bytes: Uint8Array) {
    this.memory = bytes.buffer;
    this.byteOffset = bytes.byteOffset;
    this.words = new DataView(this.memory, this.byteOffset, bytes.length);
    this.isShared = this.memory instanceof SharedArrayBuffer;
  }
}

const NO_SOURCE = new Source(new Uint8Array());
const sources = new WeakMap<Uint8Array, Source>();

function sourceOf(bytes: Uint8Array): Source {
  let source = sources.get(bytes);
  if (!source) sources.set(bytes, (source = new Source(bytes)));
  return source;
}

/**
 * Copies to or from shared memory. There `set` and `copy` move a byte at a time unless both sides
 * are aligned alike, which is over ten times slower than the plain memcpy behind `fill`.
 */
export function copyShared(source: Uint8Array, target: Buffer, at: number): void {
  if (source.length > 0) target.fill(source, at, at + source.length);
}

/**
 * A growable buffer that is filled, read and reset many times. A hot loop may `reserve`, write
 * into `buffer` itself and set `length`. Any call that adds bytes may replace `buffer`.
 */
export class ByteWriter {
  buffer: Buffer;
  length = 0;
  private words: DataView;
  private lastSource = NO_SOURCE;

  constructor(capacity = DEFAULT_CAPACITY) {
    this.buffer = Buffer.allocUnsafeSlow(capacity);
    this.words = new DataView(this.buffer.buffer);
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
    if (count >= 4 && source.length >= LONG_SOURCE) this.copyFromLong(source, start, count, at);
    else if (count > BYTE_LOOP_MAX)
      buffer.set(count === source.length ? source : source.subarray(start, end), at);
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
    this.lastSource = NO_SOURCE;
    if (this.buffer.length > maxCapacity) this.resize(Math.min(maxCapacity, DEFAULT_CAPACITY));
  }

  private copyFromLong(bytes: Uint8Array, start: number, count: number, at: number): void {
    if (this.lastSource.bytes !== bytes) this.lastSource = sourceOf(bytes);
    const source = this.lastSource;
    if (count <= WORD_LOOP_MAX) {
      const from = source.words;
      const to = this.words;
      const last = count - 4;
      for (let i = 0; i < last; i += 4) to.setInt32(at + i, from.getInt32(start + i, true), true);
      to.setInt32(at + last, from.getInt32(start + last, true), true);
      return;
    }
    const range = new Uint8Array(source.memory, source.byteOffset + start, count);
    if (source.isShared && count > SHARED_SET_MAX) copyShared(range, this.buffer, at);
    else this.buffer.set(range, at);
  }

  private resize(capacity: number): void {
    const resized = Buffer.allocUnsafeSlow(capacity);
    this.buffer.copy(resized, 0, 0, this.length);
    this.buffer = resized;
    this.words = new DataView(resized.buffer);
  }
}
