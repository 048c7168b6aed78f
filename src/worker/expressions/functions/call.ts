import type { PenstockError } from '../../../base/errors.js';
import type { Scope } from '../../fields/scope.js';
import type { Row } from '../../row.js';
import type { Converter } from '../convert.js';
import { cannotCompute, Decimal } from '../decimal.js';
import type { Tree } from '../tree.js';
import { constantOf, mapped, type Evaluate, type Parts, type Value } from '../values.js';

/** By how each is called, such as `round(number[, decimals])` or `concat(text, ...)`. */
export type Builtins = Record<string, (call: Call) => Value>;

type MayBeNull<Of> = (row: Row) => Of | undefined;

/** A function's arguments, which it compiles to the types that it needs. */
export class Call {
  constructor(
    readonly trees: Tree[],
    readonly parts: Parts,
    readonly scope: Scope,
    readonly converter: Converter,
  ) {}

  has(index: number): boolean {
    return index < this.trees.length;
  }

  any(index: number): Evaluate<'any'> {
    return this.parts.as('any', this.trees[index]!);
  }

  text(index: number): Evaluate<'text'> {
    return this.parts.as('text', this.trees[index]!);
  }

  number(index: number): Evaluate<'number'> {
    return this.parts.as('number', this.trees[index]!);
  }

  time(index: number): Evaluate<'time'> {
    return this.parts.as('time', this.trees[index]!);
  }

  /** A position or a length. */
  count(index: number): MayBeNull<number> {
    const name = this.parts.source(this.trees[index]!);
    return mapped(this.number(index), (number) => {
      const whole = number.whole();
      if (!whole) throw cannotCompute(`${name} is not a whole number`);
      return Number(whole.units);
    });
  }

  fixedText(index: number, wanted: string): string {
    const text = constantOf(this.trees[index]!);
    if (typeof text !== 'string') throw this.mistake(index, `expected ${wanted} in quotes`);
    return text;
  }

  fixedCount(index: number, least: number, most: number): number {
    const count = constantOf(this.trees[index]!) as number;
    if (Number.isInteger(count) && count >= least && count <= most) return count;
    throw this.mistake(index, `expected a whole number from ${least} to ${most}`);
  }

  mistake(index: number, why: string): PenstockError {
    return this.parts.mistake(this.trees[index]!, why);
  }
}

export const textValue = (evaluate: Evaluate<'text'>): Value => ({ type: 'text', evaluate });

export const numberValue = (evaluate: Evaluate<'number'>): Value => ({ type: 'number', evaluate });

export const countValue = (evaluate: MayBeNull<number>): Value =>
  numberValue(mapped(evaluate, (count) => new Decimal(count)));
