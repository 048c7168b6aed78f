/** The files to try for each of the byte kernels' libraries. The first is Linux's. */
export const KERNEL_LIBRARIES = {
  isal: ['libisal.so.2', 'libisal.2.dylib', '/opt/homebrew/lib/libisal.2.dylib'],
  lz4: ['liblz4.so.1', 'liblz4.1.dylib', '/opt/homebrew/lib/liblz4.1.dylib'],
};
