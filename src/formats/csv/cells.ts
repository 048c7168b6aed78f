import { ByteWriter } from '../../base/bytes/byte-writer.js';
import * as Char from '../../base/json/chars.js';
import type { JsonDocument } from '../../base/json/document.js';
import { Kind, type JsonNode } from '../../base/json/view.js';
import type { CsvOutputSettings } from './settings.js';
import * as Split from './split.js';

// Local constants compile to immediates, where imported ones are loaded on every use.
const { BYTE_ORDER_MARK, CR, LF, QUOTE } = Char;
const { Array: ARRAY, String: STRING } = Kind;
const { placesOf } = Split;
const MARK_BYTES = BYTE_ORDER_MARK.readUIntBE(0, 3);
/** For up to this many, a loop beats a call into the runtime. */
const FEW_CELLS = 32;
const HASH = '#'.charCodeAt(0);
const APOSTROPHE = "'".charCodeAt(0);
/** Text that has apostrophes already gets one more, so that the change can be undone. */
const FORMULA = /^(?!-\d+(?:\.\d+)?(?:[eE][+-]?\d+)?$)[' ]*[-=+@\t\r\n＝＋－＠]/;
const MAY_START_FORMULA = new Set(Buffer.from("' -=+@\t\r\n＝"));

/** Writes cells and headers with RFC 4180's quoting. */
export class CsvCells {
  private readonly delimiter: Buffer;
  private readonly nullText: Buffer;
  private readonly nullCell: Buffer;

  constructor(private readonly settings: CsvOutputSettings) {
    this.delimiter = Buffer.from(settings.delimiter);
    this.nullText = Buffer.from(settings.nullText);
    this.nullCell = Buffer.concat([this.delimiter, this.nullText]);
  }

  /** What comes before a file's rows. Excel needs the mark to read them as UTF-8. */
  headerOf(names: string[]): string {
    const { header, spreadsheet } = this.settings;
    const out = new ByteWriter();
    if (spreadsheet) out.copy(BYTE_ORDER_MARK);
    if (!header) return out.view().toString();
    for (const [index, name] of names.entries()) {
      const start = this.begin(index, out);
      out.text(name);
      this.end(index, start, out);
    }
    return `${out.view().toString()}\n`;
  }

  write(index: number, json: JsonDocument, node: JsonNode, out: ByteWriter): void {
    const start = this.begin(index, out);
    if (json.isAbsent(node)) {
      if (this.nullText.length > 0) out.copy(this.nullText);
    } else if (index === 0 || this.settings.spreadsheet || !this.copyIfPlain(json, node, out)) {
      json.writeText(node, out);
      this.end(index, start, out);
    }
  }

  /** Appends null cells to a row that has some. */
  pad(count: number, out: ByteWriter): void {
    const { nullCell } = this;
    const start = out.length;
    const buffer = out.reserve(count * nullCell.length);
    const end = (out.length += count * nullCell.length);
    if (count > FEW_CELLS) return void buffer.fill(nullCell, start, end);
    for (let at = start; at < end;)
      for (let i = 0; i < nullCell.length; i++) buffer[at++] = nullCell[i]!;
  }

  /** Returns where the cell's text is to start. */
  begin(index: number, out: ByteWriter): number {
    const { delimiter } = this;
    if (index > 0) for (let i = 0; i < delimiter.length; i++) out.byte(delimiter[i]!);
    return out.length;
  }

  /** Quotes, in place, the text that runs from `start` to the end of `out`. */
  end(index: number, start: number, out: ByteWriter): void {
    if (this.settings.spreadsheet) defuseFormula(start, out);
    const end = out.length;
    const delimiterStart = this.delimiter[0];
    let buffer = out.buffer;
    let quotes = 0;
    let isSpecial = start === end || (index === 0 && startsOddly(buffer, start, end));
    for (let at = start; at < end; at++) {
      const byte = buffer[at];
      if (byte === QUOTE) quotes++;
      else if (byte === delimiterStart || byte === LF || byte === CR) {
        isSpecial = true;
      }
    }
    const looksNull =
      end - start === this.nullText.length && this.nullText.compare(buffer, start, end) === 0;
    if (quotes === 0 && !isSpecial && !looksNull) return;

    buffer = out.reserve(quotes + 2);
    let to = (out.length += quotes + 2);
    buffer[--to] = QUOTE;
    for (let from = end - 1; from >= start; from--) {
      const byte = buffer[from]!;
      buffer[--to] = byte;
      if (byte === QUOTE) buffer[--to] = QUOTE;
    }
    buffer[start] = QUOTE;
  }

  /** A scalar with no escapes has no quote or line break, so one pass can check and copy it. */
  private copyIfPlain(json: JsonDocument, node: JsonNode, out: ByteWriter): boolean {
    const kind = json.kind(node);
    if (kind >= ARRAY || json.isEscaped(node)) return false;
    const quote = kind === STRING ? 1 : 0;
    const start = json.start(node) + quote;
    const end = json.end(node) - quote;
    if (start === end || end - start === this.nullText.length) return false;
    const delimiter = this.delimiter[0]!;
    const from = json.wordsOf(node);
    out.reserve(end - start);
    const { words } = out;
    let at = start;
    let to = out.length;
    for (; at + 4 <= end; at += 4, to += 4) {
      const word = from.getInt32(at, true);
      if (placesOf(delimiter, word) !== 0) return false;
      words.setInt32(to, word, true);
    }
    for (; at < end; at++, to++) {
      const byte = from.getUint8(at);
      if (byte === delimiter) return false;
      words.setUint8(to, byte);
    }
    out.length = to;
    return true;
  }
}

/** Readers take such a start of a line for a comment, or for the file's byte-order mark. */
function startsOddly(bytes: Buffer, start: number, end: number): boolean {
  const first = bytes[start]!;
  if (first < 0x80) return first === HASH;
  return end - start >= 3 && bytes.readUIntBE(start, 3) === MARK_BYTES;
}

function defuseFormula(start: number, out: ByteWriter): void {
  if (!MAY_START_FORMULA.has(out.buffer[start]!)) return;
  if (!FORMULA.test(out.buffer.toString('utf8', start, out.length))) return;
  out.reserve(1).copyWithin(start + 1, start, out.length++)[start] = APOSTROPHE;
}
