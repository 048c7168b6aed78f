import { PenstockError } from '../errors.js';
import { MiB } from '../units.js';
import type { ByteWriter } from './byte-writer.js';

/** Of one batch's records. */
export const MAX_UNPACKED_BYTES = 256 * MiB;

/** The work that ISA-L does where it is installed. */
export interface IsalKernels {
  crc32c: (bytes: Uint8Array) => number;
  crc32: (bytes: Uint8Array) => number;
  crc64: (bytes: Uint8Array, seed: bigint) => bigint;
  deflateFast: Deflate;
  gunzip: Decompress;
}

/** Appends raw deflate blocks, fully flushed and never final. */
export type Deflate = (bytes: Uint8Array, output: ByteWriter) => void;

/** What only Linux is told. Elsewhere these do nothing. */
export interface SystemHints {
  /** Frees the pages under `bytes`, which may then read as anything. */
  giveBack: (bytes: Uint8Array) => void;
  /** For memory that is used from its start, and through which much is copied. */
  useHugePages: (bytes: Uint8Array) => void;
  /** A socket will not count as readable until it has so many bytes, or has ended. */
  setLowWater: (fd: number, bytes: number) => void;
}

/** Fills an empty writer. Throws on damaged input, and `tooLarge` rather than go far past `limit`. */
export type Decompress = (input: Buffer, output: ByteWriter, limit: number) => void;

export function tooLarge(limit: number): PenstockError {
  return new PenstockError('batch.too-large', `it unpacks to over ${limit / MiB} MiB, the limit`);
}

/** The free end of `output`, grown as needed, for a decompressor that cannot tell its size. */
export function roomToExpand(output: ByteWriter, limit: number): Buffer {
  if (output.length > limit) throw tooLarge(limit);
  // With room for a whole block, liblz4 and zstd skip their own buffers.
  const wanted = Math.min(256 * 1024, limit + 1 - output.length);
  const buffer = output.reserve(wanted);
  const isAllRoom = output.length === 0 && buffer.length <= limit;
  return isAllRoom ? buffer : buffer.subarray(output.length, limit + 1);
}
