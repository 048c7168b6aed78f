import type { ClientRequest } from 'node:http';
import { Readable } from 'node:stream';
import { KiB, MiB } from '../../base/units.js';
import type { UploadPart } from '../store.js';

/** A part gets the usual timeout once more for each of these. */
const BYTES_PER_TIMEOUT = 4 * MiB;
/** TLS encrypts all of a write into buffers of its own, which each socket then keeps. */
const TLS_WRITE_BYTES = 256 * KiB;

export function timeoutFor({ size }: UploadPart, usualMs: number): number {
  return usualMs * (1 + size / BYTES_PER_TIMEOUT);
}

/** A part's bytes. It is a stream only so that the SDKs pass it on unread. */
export class PartBody extends Readable {
  constructor(private readonly views: readonly Uint8Array[]) {
    super();
  }

  /** Ends the request, unless that is destroyed first. Views that go together take one system call. */
  sendTo(request: ClientRequest): void {
    const writes = inWrites(this.views, request.protocol === 'https:' ? TLS_WRITE_BYTES : Infinity);
    const sendNext = (error?: Error | null): void => {
      if (error || request.destroyed) return;
      const { value: views, done } = writes.next();
      request.cork();
      for (const view of views.slice(0, -1)) request.write(view);
      if (done) request.end(views.at(-1));
      else request.write(views.at(-1), sendNext);
      request.uncork();
    };
    sendNext();
  }
}

/** Cuts the views into writes of `size` bytes, and returns the last. */
function* inWrites(
  views: readonly Uint8Array[],
  size: number,
): Generator<Uint8Array[], Uint8Array[]> {
  let write: Uint8Array[] = [];
  let room = size;
  for (let view of views) {
    while (view.length > room) {
      yield [...write, view.subarray(0, room)];
      view = view.subarray(room);
      write = [];
      room = size;
    }
    write.push(view);
    room -= view.length;
  }
  return write;
}
