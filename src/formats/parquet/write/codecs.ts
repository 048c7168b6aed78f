import { gzipSync } from 'node:zlib';
import type { CompressionCodec } from 'hyparquet';
import { loadAddon } from '../../../base/addons.js';
import type { ByteWriter } from '../../../base/bytes/byte-writer.js';
import type { Compression } from '../../format.js';
import { writeVarint } from './runs.js';

export interface PageCodec {
  name: CompressionCodec;
  /** Appends the page, compressed. */
  compress: (page: Uint8Array, out: ByteWriter) => void;
  /** Appends it as it is, in the codec's format. Set for one that is chosen for its speed. */
  store?: (page: Uint8Array, out: ByteWriter) => void;
}

/** Snappy's tag for a literal whose length, less one, follows in four bytes. */
const LONG_LITERAL = 63 << 2;
/** Up to here the tag itself holds it. */
const SHORT_LITERAL_BYTES = 60;

function storeAsSnappy(page: Uint8Array, out: ByteWriter): void {
  writeVarint(page.length, out);
  out.byte(page.length <= SHORT_LITERAL_BYTES ? (page.length - 1) << 2 : LONG_LITERAL);
  if (page.length > SHORT_LITERAL_BYTES) {
    out.length = out.reserve(4).writeUInt32LE(page.length - 1, out.length);
  }
  append(page, out);
}

function append(bytes: Uint8Array, out: ByteWriter): void {
  out.reserve(bytes.length).set(bytes, out.length);
  out.length += bytes.length;
}

export async function openCodec(compression: Compression, level: number): Promise<PageCodec> {
  switch (compression) {
    case 'none':
      return { name: 'UNCOMPRESSED', compress: append };
    case 'gzip':
      return { name: 'GZIP', compress: (page, out) => out.take(gzipSync(page, { level })) };
    case 'snappy': {
      const { compressSync } = await loadAddon(() => import('snappy'));
      return {
        name: 'SNAPPY',
        store: storeAsSnappy,
        compress: (page, out) => out.take(compressSync(page, { copyOutputData: true })),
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
