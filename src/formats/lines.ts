import { hasCode, PenstockError } from '../base/errors.js';
import type { ByteWriter } from '../bytes/byte-writer.js';
import * as Char from '../transform/json/chars.js';
import { Kind } from '../transform/json/view.js';
import type { Encoder, OutputRecord } from './encoder.js';

const { CR, LF } = Char;

/** Up to this length, a loop beats two calls of `indexOf`. */
const SHORT_LINE = 160;

/** One value, one line. */
export class LinesEncoder implements Encoder {
  readonly keepsTombstones = false;
  private buffer: Buffer | undefined;
  private words: DataView = new DataView(new ArrayBuffer(0));

  /** `writesDecoded`: an untouched value is written as its decoder's JSON, not as it came. */
  constructor(private readonly writesDecoded: boolean) {}

  encode(record: OutputRecord, out: ByteWriter): string {
    const start = out.length;
    if (record.form === 'bytes' && (record.edited || !this.writesDecoded)) {
      out.copy(record.bytes, record.start, record.end);
    } else if (record.json.kind(record.root()) === Kind.String) {
      record.json.writeText(record.root(), out);
    } else {
      return writeJsonLine(record, out);
    }

    const { buffer } = out;
    if (out.length > start && buffer[out.length - 1] === LF) {
      out.length -= out.length - start > 1 && buffer[out.length - 2] === CR ? 2 : 1;
    }
    if (this.endLine(out, start)) return '';
    out.length = start;
    if (!isJsonContainer(record)) {
      throw new PenstockError(
        'record.line-break',
        'The value has a line break in it and is not JSON, so it cannot be one line. ' +
          'Use `format: envelope`',
      );
    }
    return writeJsonLine(record, out);
  }

  /** Adds the terminator, and returns whether it is the line's only break. */
  private endLine(out: ByteWriter, start: number): boolean {
    const buffer = out.reserve(1);
    const end = out.length++;
    if (end - start <= SHORT_LINE && !this.mayHaveBreak(buffer, start, end)) {
      buffer[end] = LF;
      return true;
    }
    // Each search is stopped at the line's end by the byte that it looks for.
    buffer[end] = CR;
    const hasReturn = buffer.indexOf(CR, start) < end;
    buffer[end] = LF;
    return !hasReturn && buffer.indexOf(LF, start) === end;
  }

  /** Tests four bytes at a time. A tab or another control character is a false alarm. */
  private mayHaveBreak(buffer: Buffer, start: number, end: number): boolean {
    if (end - start < 4) return true;
    if (buffer !== this.buffer) {
      this.buffer = buffer;
      this.words = new DataView(buffer.buffer, buffer.byteOffset);
    }
    const { words } = this;
    let found = controlBits(words.getInt32(end - 4, true));
    for (let at = start; at < end - 4; at += 4) found |= controlBits(words.getInt32(at, true));
    return (found & 0x80808080) !== 0;
  }
}

/** Sets the top bit of some byte if any of the four is CR or below. */
function controlBits(word: number): number {
  return (word - 0x0e0e0e0e) & ~word;
}

function writeJsonLine(record: OutputRecord, out: ByteWriter): string {
  record.json.write(record.root(), out);
  out.byte(LF);
  return '';
}

function isJsonContainer(record: OutputRecord): boolean {
  // The root of a CSV value is its decoder's JSON, not its own text.
  if (record.schema && !record.edited) return false;
  try {
    const kind = record.json.kind(record.root());
    return kind === Kind.Object || kind === Kind.Array;
  } catch (error) {
    if (hasCode(error, 'record.invalid-json')) return false;
    throw error;
  }
}
