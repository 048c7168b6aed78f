import { PenstockError } from '../../base/errors.js';
import { WINDOW_RECORDS, type RecordWindow } from '../../kafka/batches/window.js';
import type { ByteWriter } from '../../base/bytes/byte-writer.js';
import { viewsOf } from '../../base/bytes/views.js';
import * as Char from '../../base/json/chars.js';
import { Kind, MISSING } from '../../base/json/view.js';
import { ifJson } from '../decoder.js';
import { binaryValue, hasControl, isBinary, startsAsBinary } from './binary.js';
import type { Encoder, OutputRecord } from '../encoder.js';

const { CR, LF, SPACE } = Char;

/** Up to here, one loop is faster than three searches by the runtime. */
const SHORT_LINE = 256;

/** One value, one line. */
export class LinesEncoder implements Encoder {
  private readonly lineEnds = new Int32Array(WINDOW_RECORDS);

  /** `writesDecoded`: an untouched value is written as its decoder's JSON, not as it came. */
  constructor(private readonly writesDecoded: boolean) {}

  encode(record: OutputRecord, out: ByteWriter): string {
    this.writeLine(record, out);
    return '';
  }

  /** Terminators are put in last, so that one search for each forbidden byte covers every value. */
  encodeAll(records: RecordWindow, out: ByteWriter): boolean {
    const { bytes, count } = records;
    const { lineEnds } = this;
    const start = out.length;
    // A record's framing is longer than a terminator.
    const buffer = out.reserve(records.byteLength);
    const source = viewsOf(bytes);
    let at = start;
    for (let i = 0; i < count; i++) {
      const from = records.valueStart(i);
      const length = records.valueLength(i);
      out.put(at, source, from, length);
      at = endOfText(out, at, at + length);
      if (at < 0) return false;
      lineEnds[i] = at;
      buffer[at++] = SPACE;
    }
    out.length = at - 1;
    if (!endLine(out, start)) return false;
    for (let i = 0; i < count; i++) buffer[lineEnds[i]!] = LF;
    return true;
  }

  private writeLine(record: OutputRecord, out: ByteWriter): void {
    const start = out.length;
    if (record.form === 'bytes' && (record.edited || !this.writesDecoded)) {
      out.copy(record.bytes, record.start, record.end);
    } else if (record.json.kind(record.root()) === Kind.String) {
      record.json.writeText(record.root(), out);
    } else {
      return writeJsonLine(record, out);
    }

    const { length } = out;
    const end = endOfText(out, start, length);
    if (end >= 0) {
      out.length = end;
      if (endLine(out, start)) return;
    }
    const { buffer } = out;
    if (end < 0 || isBinary(out.words, start, end))
      throw binaryValue(buffer.subarray(start, length));
    out.length = start;
    if (!isJsonContainer(record)) {
      throw new PenstockError(
        'record.line-break',
        'The value has a line break in it and is not JSON, so it cannot be one line. ' +
          'Use `format: envelope`',
      );
    }
    writeJsonLine(record, out);
  }
}

/**
 * Leaves out a terminator that the value brought with it, or returns -1 if the value is binary.
 * Only a value that would lose bytes here is worth reading in full.
 */
function endOfText({ buffer, words }: ByteWriter, start: number, end: number): number {
  if (end === start) return end;
  if (startsAsBinary(words, start, end)) return -1;
  if (buffer[end - 1] !== LF) return end;
  if (isBinary(words, start, end)) return -1;
  return end - start > 1 && buffer[end - 2] === CR ? end - 2 : end - 1;
}

/** Adds the terminator, and returns whether the line has no other break and no zero byte. */
function endLine(out: ByteWriter, start: number): boolean {
  const buffer = out.reserve(1);
  const end = out.length++;
  const isPlain = end - start <= SHORT_LINE && !hasControl(out.words, start, end);
  const isClean = isPlain || (lacks(buffer, 0, start, end) && lacks(buffer, CR, start, end));
  buffer[end] = LF;
  return isPlain || (isClean && buffer.indexOf(LF, start) === end);
}

/** The search is stopped at the line's end by the byte that it looks for. */
function lacks(buffer: Buffer, byte: number, start: number, end: number): boolean {
  buffer[end] = byte;
  return buffer.indexOf(byte, start) === end;
}

function writeJsonLine(record: OutputRecord, out: ByteWriter): void {
  record.json.write(record.root(), out);
  out.byte(LF);
}

function isJsonContainer(record: OutputRecord): boolean {
  // The root of a CSV value is its decoder's JSON, not its own text.
  if (record.schema && !record.edited) return false;
  const root = ifJson((one) => one.root(), record);
  return root !== MISSING && record.json.kind(root) >= Kind.Array;
}
