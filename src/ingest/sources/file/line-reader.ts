import { KEPT_BUFFER_BYTES, MAX_RECORD_BYTES } from '../../../base/record-limits.js';
import { ByteWriter } from '../../../base/bytes/byte-writer.js';
import { SPACE, TAB } from '../../../base/json/chars.js';
import { writeDecimal } from '../../../formats/digits.js';
import type { BatchBuilder } from '../batch-builder.js';
import type { Splitting } from '../../source.js';
import { Encoding } from './encoding.js';
import { OVERLAP_BYTES, type FilePlace } from './place.js';
import { type RecordEnds, recordEnds } from './record-ends.js';
import { BLOCK_BYTES, type TextFile } from './text-file.js';

/** Turns a file's lines into records. A record's offset is that of its line's last byte. */
export class LineReader {
  /** Read from `place.start` on, and not yet taken. */
  private readonly pending = new ByteWriter();
  /** So much of it is known to have no line end. */
  private searched = 0;
  private ends: RecordEnds;
  private readonly block = Buffer.allocUnsafeSlow(OVERLAP_BYTES + BLOCK_BYTES);

  constructor(
    readonly file: TextFile,
    readonly place: FilePlace,
    readonly splitting: Splitting,
    private encoding: Encoding,
  ) {
    this.ends = recordEnds(encoding, splitting.delimiter);
  }

  get readTo(): number {
    return this.place.start + this.pending.length;
  }

  /** Reads one block, short of `until`. `changed`: what was read before is no longer there. */
  async read(until: number): Promise<'more' | 'end' | 'changed'> {
    const { file, place } = this;
    const known = place.overlap.length;
    const from = this.readTo - known;
    const wanted = Math.max(0, Math.min(BLOCK_BYTES, until - this.readTo));
    const bytes = await file.read(from, this.block.subarray(0, known + wanted));
    if (!bytes.subarray(0, known).equals(place.overlap)) return 'changed';
    if (bytes.length === known) return 'end';
    // A read is not atomic: it may have begun in the old contents and ended in new ones.
    const head = bytes.subarray(0, OVERLAP_BYTES);
    if (!head.equals(await file.read(from, Buffer.allocUnsafe(head.length)))) return 'changed';
    this.pending.copy(bytes, known);
    place.overlap = Buffer.from(bytes.subarray(-OVERLAP_BYTES));
    return 'more';
  }

  /** Adds the complete lines to the batch and, if `isFinal`, what follows them. */
  take(batch: BatchBuilder, isFinal: boolean): 'too-long' | undefined {
    const { place } = this;
    const bytes = this.pending.view();
    if (place.start === 0) this.adopt(Encoding.of(bytes));
    let start = 0;
    let end = this.ends.next(bytes, this.searched);
    // Only the first line can be longer than a block.
    if ((end < 0 ? bytes.length : end) > MAX_RECORD_BYTES) return 'too-long';
    for (; end >= 0; start = end, end = this.ends.next(bytes, end)) {
      this.add(batch, bytes, start, end);
      place.lines++;
      place.isMidLine = false;
    }
    if (isFinal && start < bytes.length) {
      this.add(batch, bytes, start, bytes.length);
      place.isMidLine = true;
      start = bytes.length;
    }

    const rest = bytes.length - start;
    this.searched = rest - (rest % this.encoding.unit);
    if (start === 0) return;
    place.prefix.extend(place.start, bytes.subarray(0, start));
    place.start += start;
    this.pending.reset(KEPT_BUFFER_BYTES);
    this.pending.copy(bytes, start);
  }

  /** A file that was empty when it was opened shows its byte-order mark only later. */
  private adopt(encoding: Encoding): void {
    if (encoding === this.encoding) return;
    this.encoding = encoding;
    this.ends = recordEnds(encoding, this.splitting.delimiter);
    this.searched = 0;
  }

  private add(batch: BatchBuilder, bytes: Buffer, lineStart: number, lineEnd: number): void {
    const { place, encoding } = this;
    let text = bytes;
    let start = place.start + lineStart === 0 ? encoding.mark.length : lineStart;
    let end = encoding.textEnd(bytes, start, lineEnd);
    // Only the line end of a record that was taken without it, or only a byte-order mark.
    if (start === end && (place.isMidLine || start === lineEnd)) return;
    if (encoding.decoder) {
      text = Buffer.from(encoding.decoder.decode(bytes.subarray(start, end)));
      start = 0;
      end = text.length;
    }
    if (!this.splitting.isRaw && isBlank(text, start, end)) return;

    const { out } = batch;
    batch.begin(place.start + lineEnd - 1, end - start);
    out.length = writeDecimal(out.buffer, out.length, place.lines + 1);
    batch.startValue();
    out.copy(text, start, end);
    batch.end();
  }
}

function isBlank(bytes: Buffer, start: number, end: number): boolean {
  for (let at = start; at < end; at++) if (bytes[at] !== SPACE && bytes[at] !== TAB) return false;
  return true;
}
