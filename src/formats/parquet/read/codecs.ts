import { brotliDecompressSync, gunzipSync } from 'node:zlib';
import type { CompressionCodec } from 'hyparquet';
import { loadAddon } from '../../../base/addons.js';
import type { Room } from './file.js';

/** @param size What the page's header says of the result. */
export type DecompressPage = (bytes: Buffer, size: number, room: Room) => Buffer;
export type Decompressors = Partial<Record<CompressionCodec, DecompressPage>>;

export async function openDecompressors(): Promise<Decompressors> {
  const { uncompressSync } = await loadAddon(() => import('snappy'));
  const { default: zstd } = await loadAddon(() => import('zstd-napi/binding.js'));
  const context = new zstd.DCtx();
  return {
    UNCOMPRESSED: (bytes) => bytes,
    SNAPPY: (bytes) => uncompressSync(bytes, { asBuffer: true, copyOutputData: true }) as Buffer,
    GZIP: (bytes, size) => gunzipSync(bytes, { maxOutputLength: size }),
    BROTLI: (bytes, size) => brotliDecompressSync(bytes, { maxOutputLength: size }),
    ZSTD(bytes, size, room) {
      const page = room(size);
      return page.subarray(0, context.decompress(page, bytes));
    },
  };
}
