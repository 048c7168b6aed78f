// Tells binary values from text in any encoding that keeps ASCII, such as GBK and Latin-1.
import { PenstockError } from '../../base/errors.js';
import * as Char from '../../base/json/chars.js';

// A local constant compiles to an immediate, where an imported one is loaded on every use.
const { SPACE } = Char;

/**
 * A bit for each control character that text does without: 00, 04 to 06, 08 and 10 to 1A, which
 * take in the tags of Protobuf's first fields. The others lay text out, colour it or part fields.
 */
const BINARY_CONTROLS = 0b0000_0111_1111_1111_0000_0001_0111_0001;
const WORD = 4;
const UTF16_MARK = { little: 0xfeff, big: 0xfffe };
const REGISTRY_HEADER_BYTES = 5;

/** Whether any of the four bytes is below a space. */
function wordHasControl(word: number): boolean {
  return (((word - 0x20202020) | 0) & ~word & 0x80808080) !== 0;
}

/** Where the first control character is, or `end`. */
function nextControl(words: DataView, start: number, end: number): number {
  let at = start;
  while (at + WORD <= end && !wordHasControl(words.getInt32(at, true))) at += WORD;
  while (at < end && words.getUint8(at) >= SPACE) at++;
  return at;
}

export function hasControl(words: DataView, start: number, end: number): boolean {
  return nextControl(words, start, end) < end;
}

export function isBinary(words: DataView, start: number, end: number): boolean {
  for (let at = nextControl(words, start, end); at < end; at = nextControl(words, at + 1, end)) {
    if ((BINARY_CONTROLS >> words.getUint8(at)) & 1) return true;
  }
  return false;
}

/** Binary formats show themselves in their first four bytes, which cost one read. */
export function startsAsBinary(words: DataView, start: number, end: number): boolean {
  if (end - start < WORD) return isBinary(words, start, end);
  const head = words.getInt32(start, true);
  const mark = head & 0xffff;
  if (mark === UTF16_MARK.little || mark === UTF16_MARK.big) return true;
  return wordHasControl(head) && isBinary(words, start, start + WORD);
}

export function binaryValue(value: Buffer): PenstockError {
  const isFramed = value.length > REGISTRY_HEADER_BYTES && value[0] === 0 && value[1] === 0;
  return new PenstockError(
    'record.binary',
    'The value is binary, not text, so it cannot be a line. Use `format: envelope`' +
      (isFramed
        ? ", or `decode: avro`, `decode: protobuf` or `decode: json` if it has a Schema Registry's header"
        : ''),
  );
}
