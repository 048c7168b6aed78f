import { combineCrc32, crc32 } from '../base/bytes/checksums.js';
import { deflateBlock } from '../base/bytes/deflate.js';
import type { FileFrame, FileLayout } from './layout-contract.js';
import { type PlannedOutput, writingOf } from './settings.js';

const COMPRESSION_EXTENSIONS = { none: '', snappy: '', gzip: '.gz', zstd: '.zst' };

const NO_BYTES = Buffer.alloc(0);
/** Deflate, with no name, no time and an unknown system. */
const GZIP_HEADER = Buffer.from([0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff]);
const FINAL_EMPTY_BLOCK = Buffer.from([3, 0]);

export function fileLayout(
  plan: { output: PlannedOutput },
  kind: 'data' | 'dead-letter',
): FileLayout {
  if (kind === 'dead-letter') return { extension: '.jsonl', frame: () => plain() };
  const { compression } = plan.output;
  const { extension, hasHeader, grouping } = writingOf(plan.output);
  const grouped = grouping && { groupBytes: grouping.groupBytes, frame: () => plain() };
  if (grouped && !grouping.isText) return { extension, ...grouped };
  const frame = compression === 'gzip' ? gzipMember : plain;
  return {
    extension: extension + COMPRESSION_EXTENSIONS[compression],
    isSpooled: compression === 'zstd',
    frame: (variant) => frame(hasHeader ? Buffer.from(variant) : NO_BYTES),
    ...grouped,
  };
}

function plain(head = NO_BYTES): FileFrame {
  return { head, add: () => {}, tail: () => NO_BYTES };
}

/** One member for the whole file, because many readers stop after the first. */
export function gzipMember(preamble: Buffer = NO_BYTES): FileFrame {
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
