import { gzipSync } from 'node:zlib';
import type { CompressionCodec } from 'hyparquet';
import type { CParameter } from 'zstd-napi/binding.js';
import { loadAddon } from '../../../base/addons.js';
import type { ByteWriter } from '../../../base/bytes/byte-writer.js';
import type { Compression } from '../../format.js';
import { writeVarint } from './runs.js';

export interface PageCodec {
  name: CompressionCodec;
  /** Appends the page, compressed. */
  compress: (page: Uint8Array, out: ByteWriter) => void;
  /** The same with no search for repeats. Set for a codec that is chosen for its speed. */
  quick?: PageCodec['compress'] | undefined;
}

/** Snappy's tag for a literal whose length, less one, follows in four bytes. */
const LONG_LITERAL = 63 << 2;
/** Up to here the tag itself holds it. */
const SHORT_LITERAL_BYTES = 60;

/** `ZSTD_c_literalCompressionMode`, for which the add-on has no name. */
const ZSTD_HUFFMAN_MODE = 1002 as CParameter;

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
        quick: storeAsSnappy,
        compress: (page, out) => out.take(compressSync(page, { copyOutputData: true })),
      };
    }
    case 'zstd': {
      const { default: zstd } = await loadAddon(() => import('zstd-napi/binding.js'));
      const atLevel = (own: number): PageCodec['compress'] => {
        const context = new zstd.CCtx();
        context.setParameter(zstd.CParameter.compressionLevel, own);
        // Levels below 1 would leave the bytes as they are.
        context.setParameter(ZSTD_HUFFMAN_MODE, 1);
        return (page, out) => {
          const room = out.reserve(zstd.compressBound(page.length)).subarray(out.length);
          out.length += context.compress2(room, page);
        };
      };
      const quick = level === 1 ? atLevel(zstd.minCLevel()) : undefined;
      return { name: 'ZSTD', compress: atLevel(level), quick };
    }
  }
}
