import { constants } from 'node:fs';
import type { FileHandle } from 'node:fs/promises';
import pLimit from 'p-limit';
import { errnoOf, PenstockError } from '../../base/errors.js';
import { sum } from '../../base/collections.js';
import { KiB, MiB } from '../../base/units.js';
import { copyShared } from '../../base/bytes/byte-writer.js';
import type { UploadPart } from '../store.js';
import { withFile } from './disk.js';

/** The largest page size, so that a direct write and a cached one never share a page. */
export const DIRECT_ALIGNMENT = 64 * KiB;
const DIRECT_WRITES_AT_ONCE = 4;
const DIRECT_BUFFER_BYTES = 2 * MiB;

declare const WebAssembly: { Memory: new (size: { initial: number }) => { buffer: ArrayBuffer } };

/** Shared by all stores, since it is outside the memory budget and pipelines can be many. */
const spareBuffers: Buffer[] = [];

/**
 * Writes aligned parts past the page cache. Nothing here reads them again, and filling the cache
 * with them takes more CPU than anything else that an unchanged record needs.
 */
export class PartWriter {
  private readonly inTurn = pLimit(DIRECT_WRITES_AT_ONCE);
  private mayWriteDirectly = constants.O_DIRECT !== undefined;

  async write(path: string, part: UploadPart): Promise<void> {
    const isAligned = part.position % DIRECT_ALIGNMENT === 0 && part.size % DIRECT_ALIGNMENT === 0;
    if (isAligned && this.mayWriteDirectly) {
      try {
        return await this.inTurn(() => this.writeDirectly(path, part));
      } catch (error) {
        // Some file systems have no direct writes, and a limit on address space leaves no buffer.
        if (errnoOf(error) !== 'EINVAL' && !(error instanceof RangeError)) throw error;
        this.mayWriteDirectly = false;
      }
    }
    await withFile(path, 'r+', (file) => writeAll(path, file, part.buffers, part.position));
  }

  private async writeDirectly(path: string, { buffers, position }: UploadPart): Promise<void> {
    const buffer = spareBuffers.pop() ?? alignedBuffer();
    await withFile(path, constants.O_WRONLY | constants.O_DIRECT, async (file) => {
      for (const filled of gathered(buffers, buffer)) {
        await writeAll(path, file, [filled], position);
        position += filled.length;
      }
    }).finally(() => spareBuffers.push(buffer));
  }
}

/** A WebAssembly memory is the one buffer that Node lets start at a page. Its own are 64 KiB. */
function alignedBuffer(): Buffer {
  return Buffer.from(new WebAssembly.Memory({ initial: DIRECT_BUFFER_BYTES / (64 * KiB) }).buffer);
}

/** Fills `buffer` again and again from `views`. */
function* gathered(views: readonly Uint8Array[], buffer: Buffer): Generator<Buffer> {
  let filled = 0;
  for (let view of views) {
    while (view.length > 0) {
      const count = Math.min(view.length, buffer.length - filled);
      copyShared(view.subarray(0, count), buffer, filled);
      view = view.subarray(count);
      filled = (filled + count) % buffer.length;
      if (filled === 0) yield buffer;
    }
  }
  if (filled > 0) yield buffer.subarray(0, filled);
}

async function writeAll(
  path: string,
  file: FileHandle,
  views: readonly Uint8Array[],
  position: number,
): Promise<void> {
  const { bytesWritten } = await file.writev(views, position);
  if (bytesWritten === sum(views, (view) => view.length)) return;
  // libuv goes on after a short write, and hides the error that ends a later one.
  throw new PenstockError('store.io', `the disk of ${path} is out of space, or failing`, {
    retryable: true,
  });
}
