import { constants, deflateRawSync, gunzipSync } from 'node:zlib';
import { errnoOf } from '../errors.js';
import { OUTLIER_BYTES } from './byte-writer.js';
import { combineCrc64 } from './crc-combine.js';
import { tooLarge, type IsalKernels, type Decompress, type Deflate } from './kernels.js';

export async function portableKernels(): Promise<IsalKernels> {
  const [{ crc32, crc32c }, { createCRC64 }] = await Promise.all([
    import('@node-rs/crc32'),
    import('hash-wasm'),
  ]);
  const hasher = await createCRC64();
  return {
    crc32c: (bytes) => crc32c(bytes),
    crc32: (bytes) => crc32(bytes),
    crc64: (bytes, seed) =>
      combineCrc64(seed, BigInt(`0x${hasher.init().update(bytes).digest('hex')}`), bytes.length),
    deflateFast: zlibDeflate(1),
    gunzip: zlibGunzip,
  };
}

export function zlibDeflate(level: number): Deflate {
  return (bytes, output) =>
    output.take(deflateRawSync(bytes, { level, finishFlush: constants.Z_FULL_FLUSH }));
}

export const GZIP_MAX_RATIO = 1032;

export const zlibGunzip: Decompress = (input, output, limit) => {
  try {
    // With room for the size that the trailer gives, zlib has no pieces to join.
    const stated = input.readUInt32LE(input.length - 4);
    const chunkSize = Math.max(Math.min(stated, input.length * GZIP_MAX_RATIO, limit) + 1, 16_384);
    output.take(gunzipSync(input, { maxOutputLength: limit, chunkSize }));
  } catch (error) {
    throw errnoOf(error) === 'ERR_BUFFER_TOO_LARGE' ? tooLarge(limit) : error;
  }
};

export async function portableLz4(): Promise<Decompress> {
  const { decompressFrameSync } = await import('lz4-napi');
  return (input, output, limit) => {
    for (const frame of splitLz4Frame(input, limit)) output.take(decompressFrameSync(frame));
  };
}

const LZ4_MAGIC = 0x184d2204;
const LZ4_MAX_RATIO = 255;
const Lz4Flag = {
  dictionary: 1,
  contentChecksum: 4,
  contentSize: 8,
  blockChecksums: 16,
  independent: 32,
};

/**
 * lz4-napi takes no size limit and accepts a cut-off frame, so walk the block lengths first. It also
 * holds its output twice over, so a large frame of the kind that Kafka's clients write becomes several.
 */
function splitLz4Frame(frame: Buffer, limit: number): Buffer[] {
  if (frame.readUInt32LE(0) !== LZ4_MAGIC) throw new Error('it is not an lz4 frame');
  const flags = frame.readUInt8(4);
  const sizeIf = (flag: number, size: number): number => (flags & flag ? size : 0);
  const maxBlock = 1 << (8 + 2 * ((frame.readUInt8(5) >> 4) & 7));
  let at = 7 + sizeIf(Lz4Flag.contentSize, 8) + sizeIf(Lz4Flag.dictionary, 4);
  const canSplit = (flags & ~Lz4Flag.blockChecksums & 0x3f) === Lz4Flag.independent;
  const starts = [at];
  let mostBytes = 0;
  for (let header; (header = frame.readUInt32LE(at)) !== 0;) {
    // Every block but the last is taken to be as full as it can be.
    if (mostBytes > limit) throw tooLarge(limit);
    if (canSplit && mostBytes >= starts.length * OUTLIER_BYTES) starts.push(at);
    const length = header & 0x7fffffff;
    const isStored = header !== length;
    mostBytes += isStored ? length : Math.min(maxBlock, length * LZ4_MAX_RATIO);
    at += 4 + length + sizeIf(Lz4Flag.blockChecksums, 4);
  }
  if (at + 4 + sizeIf(Lz4Flag.contentChecksum, 4) !== frame.length) {
    throw new Error('the frame has the wrong length');
  }
  if (starts.length === 1) return [frame];
  const [head, tail] = [frame.subarray(0, starts[0]), frame.subarray(at)];
  return starts.map((start, i) =>
    Buffer.concat([head, frame.subarray(start, starts[i + 1] ?? at), tail]),
  );
}
