import * as Char from '../../base/json/chars.js';
import * as Json from '../../base/json/numbers.js';
import type { ScalarType } from './types.js';

// Local constants compile to immediates, where imported ones are loaded on every use.
const { DOT, LOWER_CASE, LOWER_E, MINUS, PLUS, ZERO, isDigit } = Char;
const { parseDecimal, survivesDouble } = Json;
export const { POWERS_OF_TEN } = Json;
/** As many as a double surely holds. */
const HEAD_DIGITS = 15;
const SPLITTER = 2 ** 27 + 1;
/** Far above the error of `sureDouble`'s sums. */
const DOUBT = 1e-6;

/** Any decimal of this many digits survives a trip through a double, and none of more needs to. */
export const SURE_DOUBLE_DIGITS = HEAD_DIGITS;
const MOST_DOUBLE_DIGITS = 17;
const SURE_DOUBLE_MAGNITUDE = 300;
export const SURE_FLOAT_DIGITS = 6;
const SURE_FLOAT_MAGNITUDE = 37;
// Of the largest 32-bit and 64-bit integers.
export const INT_DIGITS = 10;
export const LONG_DIGITS = 19;

/** Reads JSON numbers from their text, with no rounding. Holds the last one that it read. */
export class Numeral {
  sign = 1;
  /** The value of the first 15 digits, and of any after them, without the point. */
  head = 0.5;
  tail = 0.5;
  /** The digits that are written, and those of them after the point. */
  count = 0;
  fractionDigits = 0;
  hasExponent = false;
  private bytes: Buffer = Buffer.alloc(0);
  private start = 0;
  private digitsEnd = 0;
  private end = 0;

  /** Digits before the point, leading zeros aside. Only `read` sets this and what follows. */
  integerDigits = 0;
  /** Digits after the point, trailing zeros aside. */
  scale = 0;
  /** Digits after the point, trailing zeros included. */
  writtenScale = 0;
  private significant = 0;
  private magnitude = 0;

  /** Enough for `value`, `scaled` and `truncated`. Returns where the number ends, which is by `limit`. */
  scan(bytes: Buffer, start: number, limit: number): number {
    const isNegative = bytes[start] === MINUS;
    let at = isNegative ? start + 1 : start;
    let head = 0;
    let tail = 0;
    let count = 0;
    let point = -1;
    for (; at < limit; at++) {
      const digit = bytes[at]! - ZERO;
      if (digit >= 0 && digit <= 9) {
        if (count++ < HEAD_DIGITS) head = head * 10 + digit;
        else tail = tail * 10 + digit;
      } else if (digit === DOT - ZERO && point < 0) {
        point = count;
      } else {
        break;
      }
    }
    this.digitsEnd = at;
    this.hasExponent = at < limit && (bytes[at]! | LOWER_CASE) === LOWER_E;
    if (this.hasExponent) {
      do at++;
      while (at < limit && (isDigit(bytes[at]!) || bytes[at] === PLUS || bytes[at] === MINUS));
    }
    this.sign = isNegative ? -1 : 1;
    this.head = head;
    this.tail = tail;
    this.count = count;
    this.fractionDigits = point < 0 ? 0 : count - point;
    this.bytes = bytes;
    this.start = start;
    return (this.end = at);
  }

  /** Scans and measures. */
  read(bytes: Buffer, start = 0, end = bytes.length): this {
    this.scan(bytes, start, end);
    const { digitsEnd, fractionDigits } = this;
    const point = fractionDigits === 0 ? digitsEnd : digitsEnd - fractionDigits - 1;
    // The sign and the point come before 0 in ASCII.
    let first = start;
    let stop = digitsEnd;
    while (first < stop && bytes[first]! <= ZERO) first++;
    while (first < stop && bytes[stop - 1]! <= ZERO) stop--;
    const isZero = first === stop;
    const exponent =
      this.hasExponent && !isZero ? Number(bytes.toString('latin1', digitsEnd + 1, end)) : 0;

    this.significant = stop - first - Number(first < point && point < stop);
    this.magnitude = isZero ? 0 : point - first + Number(first > point) + exponent;
    this.integerDigits = Math.max(0, this.magnitude);
    this.scale = Math.max(0, this.significant - this.magnitude);
    this.writtenScale = Math.max(0, fractionDigits - exponent);
    return this;
  }

  /** The nearest double. */
  value(): number {
    if (this.hasExponent || this.count > HEAD_DIGITS) return Number(this.text());
    // Both sides are exact, so this rounds once.
    return (this.sign * this.head) / POWERS_OF_TEN[this.fractionDigits]!;
  }

  /**
   * The nearest double, if that surely gives these digits when it is printed to as many; else NaN.
   * It spares doubles of 16 or 17 digits the trip through text, by working to twice the precision.
   */
  sureDouble(): number {
    const { head, count, fractionDigits } = this;
    if (this.hasExponent || count >= POWERS_OF_TEN.length) return NaN;
    if (count <= HEAD_DIGITS) return this.value();
    const shift = POWERS_OF_TEN[count - HEAD_DIGITS]!;
    const divisor = POWERS_OF_TEN[fractionDigits]!;
    const high = head * shift;
    const low = productError(head, shift) + this.tail;
    const guess = (high + low) / divisor;
    // What the written digits have over the guess, in units of the last of them.
    const rest = high - guess * divisor - productError(guess, divisor) + low;
    const step = rest / divisor;
    const nearest = guess + step * (1 + DOUBT);
    const isSure = nearest === guess + step * (1 - DOUBT);
    const isPrinted = Math.abs(rest - (nearest - guess) * divisor) < 0.5 - DOUBT;
    return isSure && isPrinted ? this.sign * nearest : NaN;
  }

  /** Whether the nearest double prints as this number. */
  isDouble(): boolean {
    if (this.significant > MOST_DOUBLE_DIGITS) return false;
    return this.isWithin(SURE_DOUBLE_DIGITS, SURE_DOUBLE_MAGNITUDE) || survivesDouble(this.text());
  }

  isSafeInteger(): boolean {
    if (this.scale > 0) return false;
    return this.integerDigits <= SURE_DOUBLE_DIGITS || Number.isSafeInteger(this.value());
  }

  isLong(): boolean {
    if (this.scale > 0 || this.integerDigits > LONG_DIGITS) return false;
    if (this.integerDigits < LONG_DIGITS) return true;
    if (!this.hasExponent && this.head < 9e14) return true;
    const value = this.scaled(0);
    return BigInt.asIntN(64, value) === value;
  }

  /** Whether a column of this type holds every digit that was written. */
  fits(type: ScalarType): boolean {
    switch (type.kind) {
      case 'int':
        return this.scale === 0 && (this.integerDigits < INT_DIGITS || isInt32(this.value()));
      case 'long':
        // Written as `1.0` or `1e3`, it was a double, whose digits past 2^53 may be rounded.
        return this.writtenScale > 0 || this.hasExponent ? this.isSafeInteger() : this.isLong();
      case 'double':
        return this.isDouble() || this.isPrintOf(this.value());
      case 'float':
        return this.isFloat();
      case 'decimal':
        return this.scale <= type.scale && this.integerDigits <= type.precision - type.scale;
      default:
        return false;
    }
  }

  /** The number times 10 to the power of `power`, which must leave no fraction. */
  scaled(power: number): bigint {
    const { sign, digits, exponent } = parseDecimal(this.text())!;
    return BigInt(sign) * BigInt(digits.padEnd(exponent + power, '0'));
  }

  /** The same of plain digits, with any fraction cut off. Exact up to 15 written digits. */
  truncated(power: number): number {
    const zeros = power - this.fractionDigits + Math.max(0, this.count - HEAD_DIGITS);
    if (zeros < 0) return Math.floor(this.head / POWERS_OF_TEN[-zeros]!);
    return this.head * (POWERS_OF_TEN[zeros] ?? Infinity);
  }

  private isWithin(digits: number, magnitude: number): boolean {
    return this.significant <= digits && Math.abs(this.magnitude) < magnitude;
  }

  private isFloat(): boolean {
    if (this.isWithin(SURE_FLOAT_DIGITS, SURE_FLOAT_MAGNITUDE)) return true;
    const value = this.value();
    const float = Math.fround(value);
    if (!Number.isFinite(float)) return false;
    return (
      (float === value && this.isDouble()) ||
      this.isPrintOf(float) ||
      this.hasDigitsOf(floatText(float))
    );
  }

  /** Whether `value`, printed to as many digits, gives this number, as C's `%.17g` would. */
  private isPrintOf(value: number): boolean {
    const digits = this.significant;
    return digits <= 100 && this.hasDigitsOf(value.toExponential(Math.max(0, digits - 1)));
  }

  private hasDigitsOf(printed: string): boolean {
    return parseDecimal(printed)?.digits === parseDecimal(this.text())!.digits;
  }

  private text(): string {
    return this.bytes.toString('latin1', this.start, this.end);
  }
}

/** For all who are done with one number before they read the next. */
export const numeral = new Numeral();

/** What `a * b` loses to rounding, by Dekker's halves of 26 bits. */
function productError(a: number, b: number): number {
  const aHigh = a * SPLITTER - (a * SPLITTER - a);
  const bHigh = b * SPLITTER - (b * SPLITTER - b);
  const aLow = a - aHigh;
  const bLow = b - bHigh;
  return aHigh * bHigh - a * b + aHigh * bLow + aLow * bHigh + aLow * bLow;
}

function isInt32(value: number): boolean {
  return (value | 0) === value;
}

/** `unscaled` divided by 10 to the power of `scale`, with exactly `scale` digits after the point. */
export function decimalText(unscaled: bigint, scale: number): string {
  const sign = unscaled < 0n ? '-' : '';
  const digits = String(unscaled < 0n ? -unscaled : unscaled).padStart(scale + 1, '0');
  return scale === 0 ? sign + digits : `${sign}${digits.slice(0, -scale)}.${digits.slice(-scale)}`;
}

/** A short text that reads back as this 32-bit float: 0.1, not 0.10000000149011612. */
export function floatText(float: number): string {
  for (let digits = 6; digits < 9; digits++) {
    const rounded = Number(float.toPrecision(digits));
    if (Math.fround(rounded) === float) return String(rounded);
  }
  return String(Number(float.toPrecision(9)));
}
