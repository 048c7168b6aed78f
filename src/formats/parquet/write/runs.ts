// Parquet's hybrid of run lengths and bit packing, for levels and for indexes into a dictionary.
import type { ByteWriter } from '../../../base/bytes/byte-writer.js';

/** Cells are packed this many at a time. */
const GROUP = 8;
/** A shorter run saves less than its header and the next one take. */
const SHORTEST_RUN_BITS = 64;

export function writeVarint(value: number, out: ByteWriter): void {
  for (; value >= 0x80; value >>>= 7) out.byte((value & 0x7f) | 0x80);
  out.byte(value);
}

export function writeRun(cell: number, count: number, width: number, out: ByteWriter): void {
  writeVarint(count << 1, out);
  for (let shift = 0; shift < width; shift += 8) out.byte((cell >> shift) & 0xff);
}

/** @param width The bits of a cell, at most 24. */
export function writeHybrid(
  cells: Int32Array,
  count: number,
  width: number,
  out: ByteWriter,
): void {
  const shortest = Math.max(GROUP, Math.ceil(SHORTEST_RUN_BITS / width));
  let packedFrom = 0;
  for (let at = 0; at + shortest <= count;) {
    const cell = cells[at]!;
    let end = at + 1;
    // Two looks rule out most groups, with a branch that is seldom taken.
    if (((cells[at + shortest - 1]! ^ cell) | (cells[at + 3]! ^ cell)) === 0) {
      while (end < count && cells[end] === cell) end++;
    }
    if (end - at < shortest) {
      at += GROUP;
      continue;
    }
    writePacked(cells, packedFrom, at, width, out);
    writeRun(cell, end - at, width, out);
    packedFrom = at = end;
  }
  writePacked(cells, packedFrom, count, width, out);
}

function writePacked(
  cells: Int32Array,
  from: number,
  to: number,
  width: number,
  out: ByteWriter,
): void {
  if (from === to) return;
  const groups = Math.ceil((to - from) / GROUP);
  writeVarint((groups << 1) | 1, out);
  const size = groups * width;
  const buffer = out.reserve(size + 4);
  const { words, length: start } = out;
  let bits = 0;
  let used = 0;
  let at = start;
  for (let i = from; i < to; i++) {
    bits |= cells[i]! << used;
    used += width;
    // A whole word is stored each time, and its finished bytes are kept.
    words.setInt32(at, bits, true);
    at += used >> 3;
    bits >>>= used & ~7;
    used &= 7;
  }
  out.length = start + size;
  for (at += Number(used > 0); at < out.length; at++) buffer[at] = 0;
}
