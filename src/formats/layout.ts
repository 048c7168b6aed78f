import { gzipMember } from './gzip-member.js';
import type { FileFrame, FileLayout } from './layout-contract.js';
import { type PlannedOutput, writingOf } from './settings.js';

const COMPRESSION_EXTENSIONS = { none: '', snappy: '', gzip: '.gz', zstd: '.zst' };

const NO_BYTES = Buffer.alloc(0);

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
