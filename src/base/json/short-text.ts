import * as Char from './chars.js';

const { BACKSLASH, LOWER_U, hexValue } = Char;

/** Up to here, a loop is faster than the runtime's decoder. */
const MAX_BYTES = 96;
const REPLACEMENT = 0xfffd;

/** By length, room for a string's code units. */
const rooms = Array.from({ length: MAX_BYTES + 1 }, (_, length) => Array.from({ length }, () => 0));
const units = new Uint16Array(MAX_BYTES);

/**
 * The text of the inside of a valid JSON string, if it is short and has only `\u` escapes and sound
 * characters of up to three bytes, but for U+FFFD.
 */
export function shortText(words: DataView, start: number, end: number): string | undefined {
  if (end - start > MAX_BYTES) return undefined;
  let count = 0;
  for (let at = start; at < end;) {
    let unit = words.getUint8(at);
    if (unit === BACKSLASH) {
      if (words.getUint8(at + 1) !== LOWER_U) return undefined;
      unit = 0;
      for (let i = at + 2; i < at + 6; i++) unit = (unit << 4) | hexValue(words.getUint8(i));
      at += 6;
    } else if (unit < 0x80) {
      at++;
    } else {
      // The closing quote is no continuation, so this never reads past it.
      const size = unit < 0xe0 ? 2 : 3;
      if (unit < 0xc2 || unit > 0xef) return undefined;
      unit &= size === 2 ? 0x1f : 0x0f;
      for (let i = at + 1; i < at + size; i++) {
        const byte = words.getUint8(i);
        if ((byte & 0xc0) !== 0x80) return undefined;
        unit = (unit << 6) | (byte & 0x3f);
      }
      if (size === 3 && (unit < 0x800 || unit >> 11 === 0x1b)) return undefined;
      at += size;
    }
    if (unit === REPLACEMENT) return undefined;
    units[count++] = unit;
  }
  const room = rooms[count]!;
  for (let i = 0; i < count; i++) room[i] = units[i]!;
  return String.fromCharCode(...room);
}
