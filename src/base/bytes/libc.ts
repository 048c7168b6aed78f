import koffi, { type LibraryHandle } from 'koffi';
import { MiB } from '../units.js';
import type { GiveBack, SetLowWater } from './kernels.js';

const MADV_DONTNEED = 4;
const SOL_SOCKET = 1;
const SO_RCVLOWAT = 18;
const M_TRIM_THRESHOLD = -1;
const M_MMAP_THRESHOLD = -3;
/** A multiple of every page size. */
const ALIGNMENT = 64n * 1024n;

export function linuxGiveBack(library: LibraryHandle): GiveBack {
  const madvise = library.func('int madvise(uintptr_t, size_t, int)');
  return (bytes) => {
    const address = koffi.address(bytes);
    // The pages at either end may hold something else too.
    const start = ((address + ALIGNMENT - 1n) / ALIGNMENT) * ALIGNMENT;
    const end = ((address + BigInt(bytes.length)) / ALIGNMENT) * ALIGNMENT;
    if (end > start) madvise(start, end - start, MADV_DONTNEED);
  };
}

export function linuxSetLowWater(library: LibraryHandle): SetLowWater {
  const setsockopt = library.func('int setsockopt(int, int, int, const void *, uint32_t)');
  const value = new Int32Array(1);
  return (fd, bytes) => {
    value[0] = bytes;
    setsockopt(fd, SOL_SOCKET, SO_RCVLOWAT, value, value.byteLength);
  };
}

/**
 * Left alone, glibc raises both limits with each large buffer that is freed. Every thread, V8's
 * compilers among them, then keeps the most that it ever took, and a long run slowly grows.
 */
export function fixMallocLimits(library: LibraryHandle): void {
  const mallopt = library.func('int mallopt(int, int)');
  mallopt(M_TRIM_THRESHOLD, MiB);
  // Above a page of Parquet, of which each would else be mapped anew.
  mallopt(M_MMAP_THRESHOLD, 2 * MiB);
}
