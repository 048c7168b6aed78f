import { PenstockError } from '../../base/errors.js';
import { MiB } from '../../base/units.js';
import { crc64 } from '../../base/bytes/checksums.js';
import type { StoredObject } from '../../stores/store.js';
import { type Access, mapAhead, piecesOf, resuming } from './access.js';

const OBJECTS_AHEAD = 16;
const MAX_AHEAD_BYTES = MiB;

interface Contents {
  key: string;
  bytes: AsyncIterable<Buffer>;
}

/** Small objects are fetched ahead, since they cost a round trip and little else. */
export function readInOrder(
  access: Access,
  objects: AsyncIterable<StoredObject> | Iterable<StoredObject>,
): AsyncGenerator<Contents> {
  return mapAhead(objects, OBJECTS_AHEAD, async ({ key, size }) => {
    if (size > MAX_AHEAD_BYTES) return { key, bytes: readResuming(access, key) };
    return { key, bytes: again(await access.retry(() => piecesOf(access.store.read(key)))) };
  });
}

// eslint-disable-next-line @typescript-eslint/require-await
async function* again(pieces: Buffer[]): AsyncGenerator<Buffer> {
  yield* pieces;
}

/** A read that starts over after a failure, and passes over the bytes that it has given out. */
function readResuming(access: Access, key: string): AsyncGenerator<Buffer> {
  const { store } = access;
  const given = { size: 0, crc64: 0n };
  return resuming(access, async function* () {
    const expected = given.crc64;
    let [left, checksum] = [given.size, 0n];
    for await (const piece of store.read(key)) {
      const skipped = Math.min(left, piece.length);
      left -= skipped;
      checksum = crc64(piece.subarray(0, skipped), checksum);
      if (left === 0 && checksum !== expected) break;
      const rest = piece.subarray(skipped);
      given.size += rest.length;
      given.crc64 = crc64(rest, given.crc64);
      if (rest.length > 0) yield rest;
    }
    if (left === 0 && checksum === expected) return;
    const problem = 'was damaged on the way, or replaced, after a part of it had been passed on';
    throw new PenstockError('store.checksum', `${store.url}/${key} ${problem}`);
  });
}
