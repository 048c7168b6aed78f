import { release } from 'node:os';
import { isMainThread } from 'node:worker_threads';
import koffi, { type LibraryHandle } from 'koffi';
import { unlessThrown } from '../errors.js';
import { MiB } from '../units.js';
import type { SystemHints } from './kernels.js';

const MADV_DONTNEED = 4;
const MADV_HUGEPAGE = 14;
const SOL_SOCKET = 1;
const SO_RCVLOWAT = 18;
const M_TRIM_THRESHOLD = -1;
const M_MMAP_THRESHOLD = -3;
/** A multiple of every page size. */
const ALIGNMENT = 64n * 1024n;

export function linuxHints(library: LibraryHandle): SystemHints {
  const madvise = library.func('int madvise(uintptr_t, size_t, int)');
  const setsockopt = library.func('int setsockopt(int, int, int, const void *, uint32_t)');
  const advise = (bytes: Uint8Array, advice: number): void => {
    const address = koffi.address(bytes);
    // The pages at either end may hold something else too.
    const start = ((address + ALIGNMENT - 1n) / ALIGNMENT) * ALIGNMENT;
    const end = ((address + BigInt(bytes.length)) / ALIGNMENT) * ALIGNMENT;
    if (end > start) madvise(start, end - start, advice);
  };
  // Before 5.10, a socket whose buffer could not reach the mark might never wake its reader.
  const [major = 0, minor = 0] = release().split('.').map(Number);
  const hasLowWater = major > 5 || (major === 5 && minor >= 10);
  if (isMainThread) fixMallocLimits(library);
  return {
    giveBack: (bytes) => advise(bytes, MADV_DONTNEED),
    useHugePages: (bytes) => advise(bytes, MADV_HUGEPAGE),
    setLowWater(fd, bytes): void {
      if (hasLowWater) setsockopt(fd, SOL_SOCKET, SO_RCVLOWAT, Int32Array.of(bytes), 4);
    },
  };
}

/**
 * Left alone, glibc raises both limits with each large buffer that is freed. Every thread, V8's
 * compilers among them, then keeps the most that it ever took, and a long run slowly grows.
 */
function fixMallocLimits(library: LibraryHandle): void {
  // musl has neither the habit nor the function.
  const mallopt = unlessThrown(() => library.func('int mallopt(int, int)'));
  // Above what `discard` frees at a time, which is wanted again at once.
  mallopt?.(M_TRIM_THRESHOLD, 4 * MiB);
  // Above a page of Parquet, of which each would else be mapped anew.
  mallopt?.(M_MMAP_THRESHOLD, 2 * MiB);
}
