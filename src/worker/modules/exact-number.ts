import { MINUS } from '../../base/json/chars.js';
import { digitsValue, JSON_NUMBER, survivesDouble } from '../../base/json/numbers.js';

/** Making a bigint takes more than linear time. */
const MAX_BIGINT_DIGITS = 1000;
const LONGEST_SAFE_INTEGER = String(Number.MIN_SAFE_INTEGER).length;

/**
 * A decimal that a double would round. It is written back digit for digit, wherever it is put.
 * Arithmetic on it uses the nearest double.
 */
export class ExactNumber extends Number {
  readonly text: string;

  constructor(text: string) {
    super(text);
    // Libraries that clone, such as lodash, pass the original in place of its text.
    this.text = String(text);
    if (!JSON_NUMBER.test(this.text)) throw new TypeError(`${text} is not a JSON number`);
    Object.freeze(this);
  }

  override toString(): string {
    return this.text;
  }

  /** `JSON.stringify` can keep the digits only as text. `stringifyJson` keeps them as a number. */
  toJSON(): string {
    return this.text;
  }
}

/** A whole number of 17 to 19 digits, as ids are. V8 computes this in one machine word. */
export function longId(words: DataView, start: number, end: number): bigint | undefined {
  if (end - start < 17 || end - start > 19 || words.getUint8(start) === MINUS) return undefined;
  const high = BigInt(digitsValue(words, start, end - 16) | 0);
  const middle = BigInt(digitsValue(words, end - 16, end - 8) | 0);
  const low = BigInt(digitsValue(words, end - 8, end) | 0);
  return BigInt.asUintN(64, (high * 100_000_000n + middle) * 100_000_000n + low);
}

/** The plainest type that gives this JSON number back unrounded. */
export function exactValue(text: string, isInteger: boolean): number | bigint | ExactNumber {
  if (!isInteger) return survivesDouble(text) ? Number(text) : new ExactNumber(text);
  if (text.length <= LONGEST_SAFE_INTEGER && Number.isSafeInteger(Number(text)))
    return Number(text);
  return text.length <= MAX_BIGINT_DIGITS ? BigInt(text) : new ExactNumber(text);
}
