// Exact arithmetic. Decimal libraries drop the zero of 244.90, round every quotient, and are too
// slow for each record.
import { PenstockError } from '../../base/errors.js';
import * as Char from '../../base/json/chars.js';
import type { JsonDocument } from '../../base/json/document.js';
import { POWERS_OF_TEN } from '../../base/json/numbers.js';
import type { JsonNode } from '../../base/json/view.js';
import { decimalText } from '../../formats/columns/numbers.js';

// Local constants compile to immediates, where imported ones are loaded on every use.
const { DOT, MINUS, ZERO } = Char;

/** A number wherever that is exact, so equal values are `===`. */
type Integer = number | bigint;

/** Of all that went into a number, which together choose the column of a result. */
export const Origin = {
  Whole: 0,
  Decimal: 1,
  /** A field that has no type at its source. */
  Untyped: 2,
  /** A double, or a quotient: the result is stored as the nearest double. */
  Double: 4,
} as const;

export type Rounding = 'nearest' | 'down' | 'up' | 'toward-zero';

const MAX_DIGITS = 1000;
const SAFE_DIGITS = 15;
/** Over twice what a double holds, so that a quotient is as good as rounded once. */
const QUOTIENT_DIGITS = 40;
/** `1 / 2^40` has as many. */
const MAX_INVERSE_SCALE = 40;
const SAFE = Number.MAX_SAFE_INTEGER;
const TOO_LARGE = 10n ** BigInt(MAX_DIGITS);

export function cannotCompute(why: string): PenstockError {
  return new PenstockError('record.cannot-compute', why);
}

const tooLong = (): PenstockError => cannotCompute(`a number has over ${MAX_DIGITS} digits`);

const byZero = (): PenstockError =>
  cannotCompute('it divides by zero. For null, divide by nullif(b, 0)');

function narrowed(value: bigint): Integer {
  const near = Number(value);
  if (Math.abs(near) <= SAFE) return near;
  if (!Number.isFinite(near) && (value < 0 ? -value : value) >= TOO_LARGE) throw tooLong();
  return value;
}

function product(a: Integer, b: Integer): Integer {
  if (b === 1) return a;
  if (typeof a === 'number' && typeof b === 'number' && Math.abs(a * b) <= SAFE) return a * b;
  return narrowed(BigInt(a) * BigInt(b));
}

function sum(a: Integer, b: Integer): Integer {
  if (typeof a === 'number' && typeof b === 'number' && Math.abs(a + b) <= SAFE) return a + b;
  return narrowed(BigInt(a) + BigInt(b));
}

/** Times a power of ten, unless that is not positive. */
function shifted(value: Integer, power: number): Integer {
  if (power <= 0) return value;
  if (power > MAX_DIGITS) throw tooLong();
  return product(value, power <= SAFE_DIGITS ? POWERS_OF_TEN[power]! : 10n ** BigInt(power));
}

function restOf(a: Integer, b: Integer): Integer {
  return typeof a === 'number' && typeof b === 'number' ? a % b : narrowed(BigInt(a) % BigInt(b));
}

/** `b` is positive. Halves go away from zero. */
function quotient(a: Integer, b: Integer, rounding: Rounding): Integer {
  const areSafe = typeof a === 'number' && typeof b === 'number';
  const rest = restOf(a, b);
  const whole = areSafe ? (a - (rest as number)) / b : narrowed(BigInt(a) / BigInt(b));
  if (rest === 0 || rounding === 'toward-zero') return whole;
  const sign = rest < 0 ? -1 : 1;
  const goesAway =
    rounding === 'nearest' ? product(rest, 2 * sign) >= b : sign > 0 === (rounding === 'up');
  return goesAway ? sum(whole, sign) : whole;
}

/** `units / divisor / 10^scale`. Only a quotient has a divisor, so `round(a / b, 2)` rounds once. */
export class Decimal {
  constructor(
    readonly units: Integer,
    readonly scale = 0,
    readonly origin: number = Origin.Whole,
    readonly divisor: Integer = 1,
  ) {}

  /** Of a valid JSON number. */
  static read(bytes: Buffer, start: number, end: number, origin: number): Decimal {
    const first = bytes[start] === MINUS ? start + 1 : start;
    let units = 0;
    let scale = 0;
    let at = first;
    for (const stop = Math.min(end, first + SAFE_DIGITS); at < stop; at++) {
      const digit = bytes[at]! - ZERO;
      if (digit >>> 0 < 10) units = units * 10 + digit;
      else if (digit === DOT - ZERO) scale = end - at - 1;
      else break;
    }
    if (at === end) return new Decimal(first > start ? -units : units, scale, origin);
    if (end - start > 2 * MAX_DIGITS) throw tooLong();
    return Decimal.parse(bytes.toString('latin1', start, end), origin);
  }

  static parse(json: string, origin: number = Origin.Whole): Decimal {
    if (!/[.e]/i.test(json)) return new Decimal(narrowed(BigInt(json)), 0, origin);
    const [, whole, fraction = '', exponent = 0] = /^(-?\d+)(?:\.(\d+))?(?:e(.+))?$/i.exec(json)!;
    const scale = fraction.length - Number(exponent);
    if (scale > MAX_DIGITS) throw tooLong();
    const units = shifted(narrowed(BigInt(whole + fraction)), -scale);
    return new Decimal(units, Math.max(scale, 0), origin);
  }

  plus(other: Decimal): Decimal {
    const scale = Math.max(this.scale, other.scale);
    const origin = this.origin | other.origin;
    const a = shifted(this.units, scale - this.scale);
    const b = shifted(other.units, scale - other.scale);
    if (this.divisor === other.divisor) return new Decimal(sum(a, b), scale, origin, this.divisor);
    const units = sum(product(a, other.divisor), product(b, this.divisor));
    return new Decimal(units, scale, origin, product(this.divisor, other.divisor));
  }

  minus(other: Decimal): Decimal {
    return this.plus(other.negated());
  }

  times(other: Decimal): Decimal {
    const scale = this.scale + other.scale;
    if (scale > MAX_DIGITS) throw tooLong();
    const divisor = product(this.divisor, other.divisor);
    const origin = this.origin | other.origin;
    return new Decimal(product(this.units, other.units), scale, origin, divisor);
  }

  over({ units, scale, origin, divisor }: Decimal): Decimal {
    if (units === 0) throw byZero();
    const top = shifted(product(this.units, units < 0 ? -divisor : divisor), scale);
    const bottom = product(this.divisor, units < 0 ? -units : units);
    return new Decimal(top, this.scale, this.origin | origin | Origin.Double, bottom);
  }

  /** With the sign of this, as in SQL. */
  remainder(other: Decimal): Decimal {
    if (other.units === 0) throw byZero();
    const scale = Math.max(this.scale, other.scale);
    const a = product(shifted(this.units, scale - this.scale), other.divisor);
    const b = product(shifted(other.units, scale - other.scale), this.divisor);
    const divisor = product(this.divisor, other.divisor);
    return new Decimal(restOf(a, b), scale, this.origin | other.origin, divisor);
  }

  /** One over this, if its digits end. To multiply by it is to divide exactly. */
  inverse(): Decimal | undefined {
    const inverse = new Decimal(1).over(this);
    for (let scale = 0; scale <= MAX_INVERSE_SCALE; scale++) {
      const { units } = inverse.rounded(scale, 'nearest');
      const candidate = new Decimal(units, scale);
      if (candidate.compare(inverse) === 0) return candidate;
    }
    return undefined;
  }

  negated(): Decimal {
    return new Decimal(-this.units, this.scale, this.origin, this.divisor);
  }

  from(origin: number): Decimal {
    return new Decimal(this.units, this.scale, origin, this.divisor);
  }

  /** To this many decimals, or to tens and hundreds if that is negative. */
  rounded(decimals: number, rounding: Rounding): Decimal {
    const top = shifted(this.units, decimals - this.scale);
    const units = quotient(top, shifted(this.divisor, this.scale - decimals), rounding);
    if (decimals > 0) return new Decimal(units, decimals, Origin.Decimal);
    return new Decimal(shifted(units, -decimals));
  }

  /** Negative, zero or positive. */
  compare(other: Decimal): number {
    return Number(this.minus(other).units);
  }

  /** Undefined if it has a fraction. */
  whole(): Decimal | undefined {
    if (this.scale === 0 && this.divisor === 1) return this;
    const whole = this.rounded(0, 'down');
    return whole.compare(this) === 0 ? whole : undefined;
  }

  /** A double always has a fraction or an exponent, so that none is taken for a long. */
  addTo(json: JsonDocument): JsonNode {
    const { units, scale } = this;
    if (this.origin & Origin.Double) {
      const double = this.toDouble();
      if (!Number.isFinite(double)) throw cannotCompute('a result is too large for a double');
      const isWhole = Number.isInteger(double) && Math.abs(double) < 1e21;
      return isWhole ? json.addJsonText(`${double}.0`) : json.addNumber(double);
    }
    if (typeof units === 'number') return json.addDecimal(units, scale);
    return json.addJsonText(decimalText(units, scale));
  }

  private toDouble(): number {
    const { units, scale, divisor } = this;
    if (divisor === 1 && (typeof units === 'bigint' || scale > SAFE_DIGITS)) {
      return Number(`${units}e-${scale}`);
    }
    const bottom = shifted(divisor, scale);
    if (typeof units === 'number' && typeof bottom === 'number') return units / bottom;
    const power = QUOTIENT_DIGITS + `${bottom}`.length;
    return Number(`${(BigInt(units) * 10n ** BigInt(power)) / BigInt(bottom)}e-${power}`);
  }
}
