import { discard } from './collect.js';
import { NO_VIEWS, Views, viewsOf } from './views.js';

const DEFAULT_CAPACITY = 16 * 1024;
/** From this size on, a second copy of some bytes shows in the process's memory. */
export const OUTLIER_BYTES = 8 * 1024 * 1024;

// Where each way of copying stops being the fastest, as measured on Node 20.
const BYTE_LOOP_MAX = 24;
const WORD_LOOP_MAX = 128;
const SHARED_WORD_LOOP_MAX = 600;
/** The word loop copies this many bytes a turn, and so runs past the end. */
const STRIDE = 16;
/** A source with so many bytes after a range is copied from fastest. */
export const COPY_SLACK = STRIDE;

/** A source this long is likely to be copied from again, so views of it are worth keeping. */
const LONG_SOURCE = 4096;

/**
 * Copies to or from shared memory. There `set` and `copy` move a byte at a time unless both sides
 * are aligned alike, which is over ten times slower than the plain memcpy behind `fill`.
 */
export function copyShared(source: Uint8Array, target: Buffer, at: number): void {
  if (source.length > 0) target.fill(source, at, at + source.length);
}

/** V8 looks up a Buffer's methods on each call. */
const set = Reflect.get(Uint8Array.prototype, 'set');

const copyStride = (from: DataView, start: number, to: DataView, at: number): void => {
  const first = from.getInt32(start, true);
  const second = from.getInt32(start + 4, true);
  const third = from.getInt32(start + 8, true);
  const fourth = from.getInt32(start + 12, true);
  to.setInt32(at, first, true);
  to.setInt32(at + 4, second, true);
  to.setInt32(at + 8, third, true);
  to.setInt32(at + 12, fourth, true);
};

/**
 * A growable buffer that is filled, read and reset many times. A hot loop may `reserve`, write
 * into `buffer` itself and set `length`. Any call that adds bytes may replace `buffer`.
 */
export class ByteWriter {
  buffer: Buffer;
  length = 0;
  /** Views of `buffer`. */
  views: Views;
  words: DataView;
  private lastSource = NO_VIEWS;

  /** `vacate` is given each piece of a replaced buffer, as soon as that piece has been moved. */
  constructor(
    capacity = DEFAULT_CAPACITY,
    private readonly vacate?: (bytes: Buffer) => void,
  ) {
    this.buffer = Buffer.allocUnsafeSlow(capacity);
    this.views = new Views(this.buffer);
    this.words = this.views.words;
  }

  /** Makes room for `count` more bytes, and returns the buffer that has it. */
  reserve(count: number): Buffer {
    if (this.length + count > this.buffer.length) this.grow(count);
    return this.buffer;
  }

  byte(value: number): void {
    const at = this.length;
    if (at >= this.views.length) this.grow(1);
    this.words.setUint8(at, value);
    this.length = at + 1;
  }

  /** Appends `source[start, end)`. */
  copy(source: Uint8Array, start = 0, end = source.length): void {
    const count = end - start;
    const buffer = this.reserve(count);
    let at = this.length;
    this.length = at + count;
    if (source.length >= LONG_SOURCE) this.put(at, this.viewsOf(source), start, count);
    else if (count > BYTE_LOOP_MAX)
      buffer.set(count === source.length ? source : source.subarray(start, end), at);
    else for (let from = start; from < end; from++) buffer[at++] = source[from]!;
  }

  /** As `copy`, and faster for a caller that has the views. */
  append(source: Views, start: number, end: number): void {
    const at = this.length;
    const count = end - start;
    if (count <= STRIDE && start + STRIDE <= source.length && at + STRIDE <= this.views.length) {
      copyStride(source.words, start, this.words, at);
    } else {
      this.reserve(count);
      this.put(at, source, start, count);
    }
    this.length = at + count;
  }

  /** As `copy`, for bytes that the caller gives up: an outlier that comes first is kept as it is. */
  take(bytes: Buffer): void {
    if (this.length === 0 && bytes.length >= OUTLIER_BYTES) {
      this.replace(bytes);
      this.length = bytes.length;
    } else {
      // `copy` would keep views of it, which last until a full collection.
      this.reserve(bytes.length).set(bytes, this.length);
      this.length += bytes.length;
      this.vacate?.(bytes);
      discard(bytes.length);
    }
  }

  /**
   * Copies `count` bytes to `at` and leaves `length` alone. They must have room, and the bytes
   * after them may be overwritten.
   */
  put(at: number, source: Views, start: number, count: number): void {
    const end = start + count;
    const { words } = this;
    const from = source.words;
    const hasSlack = end + STRIDE <= source.length && at + count + STRIDE <= this.views.length;
    if (!hasSlack || count > (source.isShared ? SHARED_WORD_LOOP_MAX : WORD_LOOP_MAX)) {
      return this.putExactly(at, source, start, count);
    }
    for (let i = start, to = at; i < end; i += STRIDE, to += STRIDE) copyStride(from, i, words, to);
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
    this.lastSource = NO_VIEWS;
    if (this.buffer.length > maxCapacity) this.resize(Math.min(maxCapacity, DEFAULT_CAPACITY));
  }

  private viewsOf(bytes: Uint8Array): Views {
    return this.lastSource.bytes === bytes ? this.lastSource : (this.lastSource = viewsOf(bytes));
  }

  private putExactly(at: number, source: Views, start: number, count: number): void {
    const range = source.range(start, start + count);
    if (source.isShared) copyShared(range, this.buffer, at);
    else set.call(this.buffer, range, at);
  }

  private grow(count: number): void {
    this.resize(Math.max(this.length + count, this.buffer.length * 2));
  }

  private resize(capacity: number): void {
    this.replace(Buffer.allocUnsafeSlow(capacity));
  }

  private replace(next: Buffer): void {
    const { buffer, length } = this;
    for (let start = 0, end; start < buffer.length; start = end) {
      // The last piece takes the rest, so that none is too small to be vacated.
      end = start + 2 * OUTLIER_BYTES > buffer.length ? buffer.length : start + OUTLIER_BYTES;
      if (start < length) buffer.copy(next, start, start, Math.min(end, length));
      this.vacate?.(buffer.subarray(start, end));
    }
    this.buffer = next;
    this.views = new Views(next);
    this.words = this.views.words;
  }
}
