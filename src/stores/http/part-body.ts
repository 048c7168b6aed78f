import { Readable } from 'node:stream';
import { KiB, MiB } from '../../base/units.js';
import { copyShared } from '../../base/bytes/byte-writer.js';
import type { Part } from '../store.js';

/** A part gets the usual timeout once more for each of these. */
const BYTES_PER_TIMEOUT = 4 * MiB;
/** Below this, copying a view costs less than a write and a TLS record of its own. */
const SMALL_VIEW_BYTES = 16 * KiB;
const JOINED_BYTES = 128 * KiB;

export function timeoutFor({ size }: Part, usualMs: number): number {
  return usualMs * (1 + size / BYTES_PER_TIMEOUT);
}

export function bodyOf({ buffers }: Part): Readable {
  return Readable.from(joinSmallViews(buffers));
}

function* joinSmallViews(views: readonly Uint8Array[]): Generator<Uint8Array> {
  let room = Buffer.alloc(0);
  let filled = 0;
  for (const view of views) {
    const isLarge = view.length >= SMALL_VIEW_BYTES;
    if (filled > 0 && (isLarge || filled + view.length > room.length)) {
      yield room.subarray(0, filled);
      room = room.subarray(filled);
      filled = 0;
    }
    if (isLarge) {
      yield view;
    } else {
      if (view.length > room.length) room = Buffer.allocUnsafe(JOINED_BYTES);
      copyShared(view, room, filled);
      filled += view.length;
    }
  }
  if (filled > 0) yield room.subarray(0, filled);
}
