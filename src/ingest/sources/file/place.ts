import type { Fingerprint } from '../../../kafka/batches/chunk.js';
import { crc64 } from '../../../base/bytes/checksums.js';
import type { Splitting } from '../../source.js';
import { recordEnds } from './record-ends.js';
import type { TextFile } from './text-file.js';

/** Each read repeats this much of the last, to notice a file that was emptied and has grown again. */
export const OVERLAP_BYTES = 4096;

/** The checksum of a file's first `length` bytes, which appending never changes. */
export class Prefix {
  length = 0;
  private crc = 0n;

  /** `bytes` start at `at`, and may overlap what is known. */
  extend(at: number, bytes: Buffer): void {
    const added = bytes.subarray(this.length - at);
    this.crc = crc64(added, this.crc);
    this.length += added.length;
  }

  get fingerprint(): Fingerprint {
    return { offset: this.length, hash: this.crc.toString(16).padStart(16, '0') };
  }
}

/** Where reading goes on. */
export interface FilePlace {
  start: number;
  /** Complete lines before `start`. */
  lines: number;
  /** What came before `start` on its line was taken as a record, though it had no line end. */
  isMidLine: boolean;
  prefix: Prefix;
  /** The last bytes that were read, and so belong to the file that `prefix` describes. */
  overlap: Buffer;
}

/** Reads the file up to a stored position, to count its lines and to prove that it is the same. */
export async function findPlace(
  file: TextFile,
  from: number,
  expected: Fingerprint | undefined,
  { delimiter }: Splitting,
  signal: AbortSignal,
): Promise<FilePlace | 'truncated' | 'replaced'> {
  const checked = expected?.offset ?? 0;
  const until = Math.max(from, checked);
  if ((await file.stat()).size < until) return 'truncated';

  const ends = recordEnds(await file.encoding(), delimiter);
  const prefix = new Prefix();
  let start = 0;
  let lines = 0;
  let beforeStart: Buffer = Buffer.alloc(0);
  let beforeEnd = beforeStart;
  for await (const { at, bytes } of file.blocks(0, until)) {
    signal.throwIfAborted();
    if (expected && checked > at && checked <= at + bytes.length) {
      prefix.extend(at, bytes.subarray(0, checked - at));
      if (prefix.fingerprint.hash !== expected.hash) return 'replaced';
    }
    prefix.extend(at, bytes);
    for (let end = 0; (end = ends.next(bytes, end)) >= 0 && at + end <= from; lines++) {
      start = at + end;
    }
    if (start > at) beforeStart = lastBytes(beforeEnd, bytes.subarray(0, start - at));
    beforeEnd = lastBytes(beforeEnd, bytes);
  }
  if (prefix.length < until) return 'truncated';
  // Otherwise a position inside a line, after a seek or a chunk that was cut short, means all of it.
  const isMidLine = start < from && checked === from;
  const overlap = isMidLine ? beforeEnd : beforeStart;
  return { start: isMidLine ? from : start, lines, isMidLine, prefix, overlap };
}

function lastBytes(earlier: Buffer, later: Buffer): Buffer {
  return Buffer.concat([earlier, later.subarray(-OVERLAP_BYTES)]).subarray(-OVERLAP_BYTES);
}
