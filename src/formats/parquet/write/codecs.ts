import { gzipSync } from 'node:zlib';
import type { CompressionCodec } from 'hyparquet';
import { loadAddon } from '../../../base/addons.js';
import type { ByteWriter } from '../../../base/bytes/byte-writer.js';
import { freeNow } from '../../../base/bytes/free-now.js';
import type { Compression } from '../../format.js';

export interface Codec {
  name: CompressionCodec;
  /** Appends the page, compressed. */
  compress(page: Uint8Array, out: ByteWriter): void;
}

export async function openCodec(compression: Compression, level: number): Promise<Codec> {
  switch (compression) {
    case 'none':
      return { name: 'UNCOMPRESSED', compress: (page, out) => out.copy(page) };
    case 'gzip':
      return { name: 'GZIP', compress: (page, out) => out.copy(gzipSync(page, { level })) };
    case 'snappy': {
      const { compressSync } = await loadAddon(() => import('snappy'));
      return {
        name: 'SNAPPY',
        compress(page, out) {
          const compressed = compressSync(page, { copyOutputData: true });
          out.reserve(compressed.length).set(compressed, out.length);
          out.length += compressed.length;
          freeNow(compressed);
        },
      };
    }
    case 'zstd': {
      const { default: zstd } = await loadAddon(() => import('zstd-napi/binding.js'));
      const context = new zstd.CCtx();
      return {
        name: 'ZSTD',
        compress(page, out) {
          const room = out.reserve(zstd.compressBound(page.length)).subarray(out.length);
          out.length += context.compress(room, page, level);
        },
      };
    }
  }
}
