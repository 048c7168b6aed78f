import { decimalText } from '../formats/columns/numbers.js';
import { ExactNumber } from '../worker/modules/exact-number.js';

/** PostgreSQL's own limits: 131,072 digits before the point and 16,383 after it. */
const FRACTION = /^(-?)(\d{1,147455})(?:\/([1-9]\d{0,16383}))?$/;

/**
 * Conduit gives a PostgreSQL `numeric` as a fraction in a string: 1234.50 is `"2469/2"`. This
 * makes the exact decimal of it, with at least `scale` digits after the point. It never rounds.
 */
export function fractionToDecimal(fraction: string, scale?: number): ExactNumber;
export function fractionToDecimal(fraction: string | null, scale?: number): ExactNumber | null;
export function fractionToDecimal(fraction: string | null, scale = 0): ExactNumber | null {
  if (fraction === null) return null;
  const [, sign, top, bottom = '1'] = FRACTION.exec(fraction) ?? [];
  if (top === undefined) throw new TypeError('Expected a fraction such as "2469/2"');
  // A denominator of n digits is below 2^4n, so a decimal that ends has ended by then.
  const places = Math.max(scale, 4 * bottom.length);
  const shifted = BigInt(top) * 10n ** BigInt(places);
  if (shifted % BigInt(bottom) !== 0n) throw new RangeError('The fraction has no exact decimal');

  const text = decimalText(shifted / BigInt(bottom), places);
  let end = text.length;
  while (end > text.length - places + scale && text[end - 1] === '0') end--;
  return new ExactNumber(sign + text.slice(0, end).replace(/\.$/, ''));
}
