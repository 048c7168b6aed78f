import { compareDecimals, parseDecimal } from '../json/numbers.js';

const JSON_NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d+)?$/i;
/** Making a bigint takes more than linear time. */
const MAX_BIGINT_DIGITS = 1000;

/**
 * A decimal that a double would round. It is written back digit for digit, wherever it is put.
 * Arithmetic on it uses the nearest double.
 */
export class ExactNumber extends Number {
  constructor(readonly text: string) {
    super(text);
    if (!JSON_NUMBER.test(text)) throw new TypeError(`${text} is not a JSON number`);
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

/** The plainest type that gives this JSON number back unrounded. */
export function exactValue(text: string, isInteger: boolean): number | bigint | ExactNumber {
  const double = Number(text);
  if (isInteger) {
    if (Number.isSafeInteger(double)) return double;
    return text.length <= MAX_BIGINT_DIGITS ? BigInt(text) : new ExactNumber(text);
  }
  const printed = String(double);
  if (printed === text) return double;
  const rounded = parseDecimal(printed);
  const isHeld = rounded && compareDecimals(rounded, parseDecimal(text)!) === 0;
  return isHeld ? double : new ExactNumber(text);
}
