import type { ByteWriter } from '../../base/bytes/byte-writer.js';
import { QUOTE } from '../../base/json/chars.js';
import type { JsonDocument } from '../../base/json/document.js';
import { type JsonNode, Kind, MISSING } from '../../base/json/view.js';

const ALPHABET = Buffer.from('ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/');
/** By character, its six bits, or -1. */
const BITS = new Int8Array(256).map((_, byte) => ALPHABET.indexOf(byte));
const PADDING = 0x3d;
/** Up to this length, a loop beats two calls into the runtime. */
const LOOP_MAX = 128;

/** The standard alphabet, padded. Node's own decoder skips whatever it does not know. */
export function isBase64(json: JsonDocument, node: JsonNode): boolean {
  if (node === MISSING || json.kind(node) !== Kind.String) return false;
  const isEscaped = json.isEscaped(node);
  const bytes = isEscaped ? json.textBytes(node) : json.bytesOf(node);
  const start = isEscaped ? 0 : json.start(node) + 1;
  const end = isEscaped ? bytes.length : json.end(node) - 1;
  const last = unpaddedEnd(bytes, start, end);
  for (let at = start; at < last; at++) if (BITS[bytes[at]!]! < 0) return false;
  return (end - start) % 4 === 0;
}

/** Decodes a string that `isBase64` has accepted. */
export function bytesOfBase64(json: JsonDocument, string: JsonNode): Buffer {
  if (json.isEscaped(string)) return Buffer.from(json.text(string), 'base64');
  const bytes = json.bytesOf(string);
  const start = json.start(string) + 1;
  const end = json.end(string) - 1;
  if (end - start > LOOP_MAX) return Buffer.from(bytes.toString('latin1', start, end), 'base64');
  const last = unpaddedEnd(bytes, start, end);
  const decoded = Buffer.allocUnsafe(((last - start) * 3) >> 2);
  for (let at = start, to = 0, bits = 0, count = 0; at < last; at++) {
    bits = (bits << 6) | BITS[bytes[at]!]!;
    count += 6;
    if (count >= 8) decoded[to++] = bits >> (count -= 8);
  }
  return decoded;
}

function unpaddedEnd(bytes: Buffer, start: number, end: number): number {
  let last = end;
  while (last > start && end - last < 2 && bytes[last - 1] === PADDING) last--;
  return last;
}

/** Appends bytes as a JSON string of base64. */
export function writeBase64(bytes: Buffer, start: number, end: number, out: ByteWriter): void {
  const buffer = out.reserve(4 * Math.ceil((end - start) / 3) + 2);
  let to = out.length;
  buffer[to++] = QUOTE;
  if (end - start > LOOP_MAX) {
    to += buffer.write(bytes.toString('base64', start, end), to, 'latin1');
  } else {
    to = encodeBase64(bytes, start, end, buffer, to);
  }
  buffer[to++] = QUOTE;
  out.length = to;
}

/** Returns where the text ends. The last group comes first, so bytes can be encoded where they lie. */
export function encodeBase64(
  bytes: Buffer,
  start: number,
  end: number,
  target: Buffer,
  to: number,
): number {
  const groups = ((end - start + 2) / 3) | 0;
  for (let group = groups - 1; group >= 0; group--) {
    const from = start + 3 * group;
    const at = to + 4 * group;
    const left = end - from;
    const bits =
      (bytes[from]! << 16) |
      (left > 1 ? bytes[from + 1]! << 8 : 0) |
      (left > 2 ? bytes[from + 2]! : 0);
    target[at] = ALPHABET[bits >> 18]!;
    target[at + 1] = ALPHABET[(bits >> 12) & 63]!;
    target[at + 2] = left > 1 ? ALPHABET[(bits >> 6) & 63]! : PADDING;
    target[at + 3] = left > 2 ? ALPHABET[bits & 63]! : PADDING;
  }
  return to + 4 * groups;
}
