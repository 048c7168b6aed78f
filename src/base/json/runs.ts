// Skips runs of like bytes four at a time, read as a little-endian word, so the first is the lowest.

export const TOP_BITS = 0x80808080 | 0;
// Local constants are compiled in. An exported one, or a `function`, is checked on each use.
const TOPS = TOP_BITS;

// These set the top bit of the first byte that ends a run, and of none before it.

/** A quote, a backslash or a control character. Flipping one bit puts the quote beside those. */
const stringStops = (word: number): number => {
  const quotesAndControls = (word ^ 0x02020202) - 0x21212121;
  const backslashes = (word ^ 0x5c5c5c5c) - 0x01010101;
  return (quotesAndControls | backslashes) & ~word & TOPS;
};

/** The same, or a byte above 127. */
const plainStops = (word: number): number => {
  return (((word ^ 0x02020202) - 0x21212121) | ((word ^ 0x5c5c5c5c) - 0x01010101) | word) & TOPS;
};

const digitStops = (word: number): number => {
  return ((word - 0x30303030) | (word + 0x46464646)) & TOPS;
};

const firstStop = (stops: number): number => {
  return (31 - Math.clz32(stops & (0 - stops))) >> 3;
};

/** For other readers of JSON. */
export const stops = { stringStops, digitStops, firstStop };

/**
 * Skips the bytes of a string that need no thought, as far as whole words reach. With `alsoStops`
 * as TOP_BITS, a byte above 127 needs thought too.
 */
export function endOfRun(
  words: DataView,
  start: number,
  lastWord: number,
  alsoStops: number,
): number {
  let at = start;
  for (; at <= lastWord; at += 4) {
    const word = words.getInt32(at, true);
    const stops = stringStops(word) | (word & alsoStops);
    if (stops !== 0) return at + firstStop(stops);
  }
  return at;
}

/** As `endOfRun` with TOP_BITS. It reads two words a turn, since the loop costs as much as a test. */
export function endOfPlainRun(words: DataView, start: number, lastPair: number): number {
  let at = start;
  for (; at <= lastPair; at = (at + 8) | 0) {
    const first = plainStops(words.getInt32(at, true));
    if (first !== 0) return (at + firstStop(first)) | 0;
    const second = plainStops(words.getInt32((at + 4) | 0, true));
    if (second !== 0) return (at + 4 + firstStop(second)) | 0;
  }
  return at;
}

/** Skips digits, as far as whole words reach. */
export function endOfDigitRun(words: DataView, start: number, lastWord: number): number {
  let at = start;
  for (; at <= lastWord; at = (at + 4) | 0) {
    const stops = digitStops(words.getInt32(at, true));
    if (stops !== 0) return (at + firstStop(stops)) | 0;
  }
  return at;
}
