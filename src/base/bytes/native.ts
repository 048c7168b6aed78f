import type { LibraryHandle } from 'koffi';
import { loadAddon } from '../addons.js';
import type { Decompress, IsalKernels, SystemHints } from './kernels.js';
import { liblz4Decompress } from './liblz4.js';
import { KERNEL_LIBRARIES } from './libraries.js';
import { portableKernels, portableLz4 } from './portable.js';

interface Kernels extends IsalKernels, SystemHints {
  decompressLz4: Decompress;
  /** Which library does each job. */
  names: Record<'checksums' | 'deflate' | 'lz4', string>;
}

const LIBC_FILES = process.platform === 'linux' ? ['libc.so.6', 'libc.so'] : [];

/** Binds the first of `files` that loads and has every function that `bind` asks for. */
async function bindFirst<T>(
  files: string[],
  bind: (library: LibraryHandle) => T | Promise<T>,
): Promise<T | undefined> {
  for (const file of files) {
    try {
      const { default: koffi } = await import('koffi');
      return await bind(koffi.load(file));
    } catch {
      // Absent or too old. The start-up log names what is used in its place.
    }
  }
  return undefined;
}

/** The system's ISA-L and liblz4 where they are installed and wanted, else npm's and Node's. */
export async function loadKernels(choice: 'system' | 'portable'): Promise<Kernels> {
  const isal = await bindFirst(choice === 'system' ? KERNEL_LIBRARIES.isal : [], async (library) =>
    (await import('./isal.js')).isalKernels(library),
  );
  const lz4 = await bindFirst(choice === 'system' ? KERNEL_LIBRARIES.lz4 : [], liblz4Decompress);
  const hints = await bindFirst(LIBC_FILES, async (library) =>
    (await import('./libc.js')).linuxHints(library),
  );
  return {
    ...(hints ?? { giveBack: () => {}, useHugePages: () => {}, setLowWater: () => {} }),
    ...(isal ?? (await portableKernels())),
    decompressLz4: lz4 ?? (await portableLz4()),
    names: {
      checksums: isal ? 'ISA-L' : '@node-rs/crc32, hash-wasm',
      deflate: isal ? 'ISA-L' : 'node:zlib',
      lz4: lz4 ? 'liblz4' : 'lz4-napi',
    },
  };
}

/** Each thread loads its own, so no state is shared. */
export const kernels = await loadAddon(() =>
  loadKernels(process.env.PENSTOCK_KERNELS === 'portable' ? 'portable' : 'system'),
);
