import { combineCrc32, crc32 } from '../base/bytes/checksums.js';
import { deflateBlock } from '../base/bytes/deflate.js';
import type { FileFrame } from './layout-contract.js';

/** Deflate, with no name, no time and an unknown system. */
const GZIP_HEADER = Buffer.from([0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff]);
const FINAL_EMPTY_BLOCK = Buffer.from([3, 0]);

/** One member for the whole file, because many readers stop after the first. */
export function gzipMember(preamble: Buffer = Buffer.alloc(0)): FileFrame {
  let crc = crc32(preamble);
  let length = preamble.length;
  return {
    head: Buffer.concat([GZIP_HEADER, deflateBlock(preamble, 1)]),
    add(block) {
      crc = combineCrc32(crc, block.crc32, block.rawBytes);
      length += block.rawBytes;
    },
    tail() {
      const trailer = Buffer.alloc(8);
      trailer.writeUInt32LE(crc >>> 0, 0);
      trailer.writeUInt32LE(length % 2 ** 32, 4);
      return Buffer.concat([FINAL_EMPTY_BLOCK, trailer]);
    },
  };
}
