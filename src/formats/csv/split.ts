import { KEPT_BUFFER_BYTES } from '../../base/record-limits.js';
import { ByteWriter } from '../../base/bytes/byte-writer.js';
import { NO_VIEWS, viewsOf } from '../../base/bytes/views.js';
import * as Char from '../../base/json/chars.js';
import { stops as wordStops } from '../../base/json/runs.js';

// Local constants compile to immediates, where imported ones are loaded on every use.
const { LF, QUOTE, SPACE } = Char;
const { firstStop } = wordStops;
const ONES = 0x01010101;
const TOP_BITS = 0x80808080 | 0;

/** Finds the fields of a value where they lie. A quote counts only at the start of a field. */
export class Splitter {
  /** Of the last value. */
  fieldCount = 0;
  rowCount = 0;
  /** No field holds more than white space. */
  isBlank = true;

  /** The field that was selected is these bytes from `start` to `end`. */
  bytes: Buffer = Buffer.alloc(0);
  views = NO_VIEWS;
  start = 0;
  end = 0;

  private source = NO_VIEWS;
  /** Each field's start and end. The end is inverted if the field has doubled quotes. */
  private readonly bounds: Int32Array;
  private hasDoubled = false;
  private readonly undoubled = new ByteWriter();

  /** @param maxFields Fields past these are only counted, since a value may have millions. */
  constructor(
    private readonly delimiter: Buffer,
    private readonly quoting: boolean,
    maxFields: number,
  ) {
    this.bounds = new Int32Array(2 * maxFields);
  }

  /** Splits bytes that have no line break at their end. Returns what is wrong with them, if anything. */
  split(bytes: Buffer, start: number, end: number): string | undefined {
    const { bounds, quoting } = this;
    const step = this.delimiter.length;
    if (bytes !== this.source.bytes) this.source = viewsOf(bytes);
    let count = 0;
    let isBlank = true;
    this.rowCount = 1;
    for (let at = start; at <= end; count++) {
      let from = at;
      let close = -1;
      if (quoting && at < end && (bytes[at] === QUOTE || bytes[at] === SPACE)) {
        const open = this.afterSpaces(bytes, at, end);
        close = open < end && bytes[open] === QUOTE ? this.closingQuote(bytes, open, end) : -1;
        if (close < 0 && bytes[at] === QUOTE) return 'quoted field unterminated';
        // After spaces, as in `1, "Ann, Jr"`, only a pair around the whole field counts.
        if (close >= 0 && open > at && !this.endsField(bytes, close + 1, end)) close = -1;
        if (close >= 0) [from, at] = [open + 1, close + 1];
      }
      const stop = this.nextStop(bytes, at, end);
      if (close >= 0 && hasText(bytes, at, stop)) {
        return `field ${count + 1} goes on after its closing quote`;
      }
      const to = close < 0 ? stop : close;
      if (2 * count < bounds.length) {
        bounds[2 * count] = from;
        bounds[2 * count + 1] = close >= 0 && this.hasDoubled ? ~to : to;
      }
      isBlank &&= !hasText(bytes, from, to);
      const isBreak = stop < end && bytes[stop] === LF;
      if (isBreak) this.rowCount++;
      at = stop + (isBreak ? 1 : step);
    }
    this.fieldCount = count;
    this.isBlank = isBlank;
    return undefined;
  }

  /** Takes a field in hand, without its quotes. */
  select(index: number): this {
    this.views = this.source;
    this.bytes = this.source.bytes as Buffer;
    this.start = this.bounds[2 * index]!;
    this.end = this.bounds[2 * index + 1]!;
    if (this.end < 0) this.undouble(this.bytes, this.start, ~this.end);
    return this;
  }

  /** The field in hand, one character a byte, so that any bytes pass through unchanged. */
  latin1(): string {
    return this.bytes.toString('latin1', this.start, this.end);
  }

  private undouble(bytes: Buffer, start: number, end: number): void {
    this.undoubled.reset(KEPT_BUFFER_BYTES);
    const buffer = this.undoubled.reserve(end - start);
    let to = 0;
    for (let at = start; at < end; at++) if ((buffer[to++] = bytes[at]!) === QUOTE) at++;
    this.views = viewsOf((this.bytes = buffer));
    this.start = 0;
    this.end = to;
  }

  /** The next delimiter or line feed, or else `end`. */
  private nextStop(bytes: Buffer, from: number, end: number): number {
    const { words } = this.source;
    const first = this.delimiter[0]!;
    for (let at = from; at < end; at++) {
      for (; at + 4 < end; at += 4) {
        const word = words.getInt32(at, true);
        const stops = placesOf(first, word) | placesOf(LF, word);
        if (stops === 0) continue;
        at += firstStop(stops);
        break;
      }
      if (bytes[at] === first ? this.isDelimiter(bytes, at, end) : bytes[at] === LF) return at;
    }
    return end;
  }

  private isDelimiter(bytes: Buffer, at: number, end: number): boolean {
    const { delimiter } = this;
    if (at + delimiter.length > end) return false;
    for (let i = 0; i < delimiter.length; i++) if (bytes[at + i] !== delimiter[i]) return false;
    return true;
  }

  private afterSpaces(bytes: Buffer, from: number, end: number): number {
    let at = from;
    while (at < end && bytes[at] === SPACE && !this.isDelimiter(bytes, at, end)) at++;
    return at;
  }

  private closingQuote(bytes: Buffer, open: number, end: number): number {
    this.hasDoubled = false;
    for (let at = open + 1; at < end; at++) {
      if (bytes[at] !== QUOTE) continue;
      if (++at === end || bytes[at] !== QUOTE) return at - 1;
      this.hasDoubled = true;
    }
    return -1;
  }

  private endsField(bytes: Buffer, from: number, end: number): boolean {
    const at = this.afterSpaces(bytes, from, end);
    return at === end || this.isDelimiter(bytes, at, end);
  }
}

/** Sets the top bit of the word's first byte that is this one, and of none before it. */
export function placesOf(byte: number, word: number): number {
  const differences = word ^ Math.imul(byte, ONES);
  return (differences - ONES) & ~differences & TOP_BITS;
}

/** Wide and no-break spaces count as none, in UTF-8 or Latin-1. */
function hasText(bytes: Buffer, start: number, end: number): boolean {
  for (let at = start; at < end; at++) if (bytes[at]! > SPACE && bytes[at]! < 0x7f) return true;
  if (start === end) return false;
  return (['latin1', 'utf8'] as const).every((as) => /\S/.test(bytes.toString(as, start, end)));
}
