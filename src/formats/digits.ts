const ZERO = 0x30;
const BILLION = 1e9;

/** Writes a safe whole number in decimal, and returns where it ends. */
export function writeDecimal(bytes: Buffer, at: number, value: number): number {
  if (value >= BILLION) {
    const high = Math.floor(value / BILLION);
    return writeDigits(bytes, writeDecimal(bytes, at, high), value - high * BILLION, 9);
  }
  let count = 1;
  for (let limit = 10; limit <= value; limit *= 10) count++;
  return writeDigits(bytes, at, value, count);
}

/** Writes a number under a billion as exactly `count` digits, and returns where they end. */
export function writeDigits(bytes: Buffer, at: number, value: number, count: number): number {
  let rest = value | 0;
  for (let place = at + count - 1; place >= at; place--) {
    const higher = (rest / 10) | 0;
    bytes[place] = ZERO + rest - higher * 10;
    rest = higher;
  }
  return at + count;
}
