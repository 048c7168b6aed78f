import type { ByteWriter } from '../bytes/byte-writer.js';
import * as Char from './chars.js';

const { BACKSLASH, LOWER_U, QUOTE, SPACE } = Char;

const LONGEST_ESCAPE = 6;
const CONTROL_ESCAPES = Array.from({ length: SPACE }, (_, byte) =>
  Buffer.from(JSON.stringify(String.fromCharCode(byte)).slice(1, -1)),
);

/** By the letter after a backslash, the byte that it stands for. */
const UNESCAPED = new Uint8Array(128);
for (const letter of '"\\/bfnrt') {
  UNESCAPED[letter.charCodeAt(0)] = (JSON.parse(`"\\${letter}"`) as string).charCodeAt(0);
}

/** ASCII that stands for itself in a string. */
export function isPlain(code: number): boolean {
  return code >= SPACE && code < 0x80 && code !== QUOTE && code !== BACKSLASH;
}

/**
 * Appends bytes as a JSON string, and returns whether all were plain. Bytes above 127 pass as they
 * are, UTF-8 or not.
 */
export function writeQuoted(
  bytes: Uint8Array,
  start: number,
  end: number,
  out: ByteWriter,
): boolean {
  let buffer = out.reserve(2 * (end - start) + 2);
  const from = out.length;
  let to = from;
  let bits = 0;
  buffer[to++] = QUOTE;
  for (let at = start; at < end; at++) {
    const byte = bytes[at]!;
    bits |= byte;
    if (byte >= SPACE) {
      if (byte === QUOTE || byte === BACKSLASH) buffer[to++] = BACKSLASH;
      buffer[to++] = byte;
    } else {
      out.length = to;
      out.copy(CONTROL_ESCAPES[byte]!);
      buffer = out.reserve(2 * (end - at));
      to = out.length;
    }
  }
  buffer[to++] = QUOTE;
  out.length = to;
  return bits < 0x80 && to - from === end - start + 2;
}

/** Whether `writeQuoted` would put at most `limit` bytes between the quotes. */
export function isShorterQuoted(bytes: Uint8Array, limit: number): boolean {
  if (bytes.length * LONGEST_ESCAPE <= limit) return true;
  let length = 0;
  for (let at = 0; at < bytes.length && length <= limit; at++) {
    const byte = bytes[at]!;
    length += CONTROL_ESCAPES[byte]?.length ?? (byte === QUOTE || byte === BACKSLASH ? 2 : 1);
  }
  return length <= limit;
}

/** Appends what the inside of a valid JSON string stands for. */
export function writeUnescaped(bytes: Buffer, start: number, end: number, out: ByteWriter): void {
  // No escape is shorter than what it stands for.
  const buffer = out.reserve(end - start);
  let to = out.length;
  for (let at = start; at < end; at++) {
    if (bytes[at] !== BACKSLASH) {
      buffer[to++] = bytes[at]!;
    } else if (bytes[++at] !== LOWER_U) {
      buffer[to++] = UNESCAPED[bytes[at]!]!;
    } else {
      let code = hexAt(bytes, at + 1);
      at += 4;
      const mayPair = code >> 10 === 0x36 && bytes[at + 1] === BACKSLASH;
      if (mayPair && bytes[at + 2] === LOWER_U && hexAt(bytes, at + 3) >> 10 === 0x37) {
        code = 0x10000 + ((code & 0x3ff) << 10) + (hexAt(bytes, at + 3) & 0x3ff);
        at += 6;
      }
      to = putCodePoint(code, buffer, to);
    }
  }
  out.length = to;
}

/** The digits are known to be hexadecimal. A letter has the bit of 64, and is 9 more than its low bits. */
function hexAt(bytes: Buffer, at: number): number {
  let code = 0;
  for (let i = at; i < at + 4; i++) code = code * 16 + (bytes[i]! & 0xf) + 9 * (bytes[i]! >> 6);
  return code;
}

/** Unlike `Buffer.from`, this keeps lone surrogates distinct from each other. Returns its end. */
function putCodePoint(code: number, buffer: Buffer, at: number): number {
  const following = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  buffer[at++] = (following === 0 ? 0 : 0xff80 >> following) | (code >> (6 * following));
  for (let i = following - 1; i >= 0; i--) buffer[at++] = 0x80 | ((code >> (6 * i)) & 0x3f);
  return at;
}

/** Negative, zero or positive. For short ranges, this beats a call into the runtime. */
export function compareBytes(
  a: Uint8Array,
  aStart: number,
  aEnd: number,
  b: Uint8Array,
  bStart: number,
  bEnd: number,
): number {
  const shared = Math.min(aEnd - aStart, bEnd - bStart);
  for (let i = 0; i < shared; i++) {
    const difference = a[aStart + i]! - b[bStart + i]!;
    if (difference !== 0) return difference;
  }
  return aEnd - aStart - (bEnd - bStart);
}
