import koffi, { type LibraryHandle } from 'koffi';
import { PenstockError } from '../base/errors.js';
import type { ChecksumKernels, Deflate } from './kernels.js';

/** The public start of `struct isal_zstream`; the library's private state follows it. */
const STREAM_FIELDS = {
  next_in: 'uintptr_t',
  avail_in: 'uint32_t',
  total_in: 'uint32_t',
  next_out: 'uintptr_t',
  avail_out: 'uint32_t',
  total_out: 'uint32_t',
  hufftables: 'uintptr_t',
  level: 'uint32_t',
  level_buf_size: 'uint32_t',
  level_buf: 'uintptr_t',
  end_of_stream: 'uint16_t',
  flush: 'uint16_t',
};
type Stream = Record<keyof typeof STREAM_FIELDS, number | bigint>;

/** The whole struct takes 82,384 bytes in ISA-L 2.30; the rest is margin for other builds. */
const STREAM_BYTES = 256 * 1024;
/** ISAL_DEF_LVL1_DEFAULT. */
const LEVEL_BUFFER_BYTES = 276 * 1024;
const FULL_FLUSH = 2;
/** `crc32_iscsi` takes its length as a signed int. */
const MAX_INPUT = 2 ** 31 - 1;

function lengthOf(bytes: Uint8Array): number {
  if (bytes.length > MAX_INPUT) throw new RangeError(`ISA-L takes at most ${MAX_INPUT} bytes`);
  return bytes.length;
}

export function isalChecksums(library: LibraryHandle): ChecksumKernels {
  const iscsi = library.func('uint32_t crc32_iscsi(const void *, int, uint32_t)');
  const gzip = library.func('uint32_t crc32_gzip_refl(uint32_t, const void *, uint64_t)');
  const ecma = library.func('uint64_t crc64_ecma_refl(uint64_t, const void *, uint64_t)');
  return {
    crc32c: (bytes) => ~(iscsi(bytes, lengthOf(bytes), 0xffffffff) as number) >>> 0,
    crc32: (bytes) => gzip(0, bytes, bytes.length) as number,
    crc64: (bytes, seed) => BigInt(ecma(seed, bytes, bytes.length) as number | bigint),
  };
}

export function isalDeflate(library: LibraryHandle): Deflate {
  const initialize = library.func('void isal_deflate_stateless_init(void *)');
  const deflate = library.func('int isal_deflate_stateless(void *)');
  const streamType = koffi.struct(STREAM_FIELDS);
  const stream = Buffer.alloc(STREAM_BYTES);
  const levelBuffer = Buffer.alloc(LEVEL_BUFFER_BYTES);
  const readStream = (): Stream => koffi.decode(stream, streamType) as Stream;

  return (bytes, output) => {
    // At worst the input is stored as it is, with five bytes for every 64 KiB.
    const room = lengthOf(bytes) + (bytes.length >>> 10) + 1024;
    const target = output.reserve(room).subarray(output.length);
    initialize(stream);
    koffi.encode(stream, streamType, {
      ...readStream(),
      next_in: koffi.address(bytes),
      avail_in: bytes.length,
      next_out: koffi.address(target),
      avail_out: room,
      level: 1,
      level_buf: koffi.address(levelBuffer),
      level_buf_size: levelBuffer.length,
      end_of_stream: 0,
      flush: FULL_FLUSH,
    } satisfies Stream);
    const status = deflate(stream) as number;
    const { total_in, total_out } = readStream();
    if (status !== 0 || total_in !== bytes.length) {
      throw new PenstockError('system.deflate', `ISA-L could not compress (status ${status})`);
    }
    output.length += Number(total_out);
  };
}
