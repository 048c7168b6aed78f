/** What fast reading needs of some bytes. Even `bytes.buffer` is too slow to ask each time. */
export class Views {
  readonly memory: ArrayBufferLike;
  readonly byteOffset: number;
  readonly length: number = 0;
  /** Reads four bytes for the price of one. */
  readonly words: DataView;
  readonly isShared: boolean;

  constructor(readonly bytes: Uint8Array) {
    this.memory = bytes.buffer;
    this.byteOffset = bytes.byteOffset;
    this.length = bytes.length;
    this.words = new DataView(this.memory, this.byteOffset, bytes.length);
    this.isShared = this.memory instanceof SharedArrayBuffer;
  }

  /** Several times faster than `subarray`. The range must lie inside `bytes`. */
  range(start: number, end: number): Uint8Array {
    return new Uint8Array(this.memory, this.byteOffset + start, end - start);
  }
}

export const NO_VIEWS = new Views(Buffer.alloc(0));

const known = new WeakMap<Uint8Array, Views>();

/** Keep the result for as long as its `bytes` are the ones in hand. */
export function viewsOf(bytes: Uint8Array): Views {
  let views = known.get(bytes);
  if (!views) known.set(bytes, (views = new Views(bytes)));
  return views;
}

/** For short ranges, this beats a call into the runtime. */
export function areEqual(
  a: DataView,
  aStart: number,
  b: DataView,
  bStart: number,
  count: number,
): boolean {
  const last = count - 4;
  if (last < 0) {
    for (let i = 0; i < count; i++)
      if (a.getUint8(aStart + i) !== b.getUint8(bStart + i)) return false;
    return true;
  }
  for (let i = 0; i < last; i += 4) {
    if (a.getInt32(aStart + i, true) !== b.getInt32(bStart + i, true)) return false;
  }
  return a.getInt32(aStart + last, true) === b.getInt32(bStart + last, true);
}
