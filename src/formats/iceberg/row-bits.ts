// A bit for each row of a file.

export function bitsFor(rows: number): Uint8Array {
  return new Uint8Array(Math.ceil(rows / 8));
}

export function hasBit(bits: Uint8Array, row: number): boolean {
  return (bits[row >>> 3]! & (1 << (row & 7))) !== 0;
}

export function setBit(bits: Uint8Array, row: number): void {
  bits[row >>> 3]! |= 1 << (row & 7);
}

/** The rows whose bit is set, and is not in `unless`, in their order. */
export function rowsOf(bits: Uint8Array, unless?: Uint8Array): Uint32Array {
  let rows = new Uint32Array(64);
  let count = 0;
  for (let at = 0; at < bits.length; at++) {
    let byte = unless ? bits[at]! & ~unless[at]! : bits[at]!;
    if (byte === 0) continue;
    if (count + 8 > rows.length) {
      const shorter = rows;
      (rows = new Uint32Array(2 * rows.length)).set(shorter);
    }
    for (; byte !== 0; byte &= byte - 1) rows[count++] = 8 * at + 31 - Math.clz32(byte & -byte);
  }
  return rows.subarray(0, count);
}
