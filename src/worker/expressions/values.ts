import type { PenstockError } from '../../base/errors.js';
import { JSON_NUMBER } from '../../base/json/numbers.js';
import type { JsonNode } from '../../base/json/view.js';
import type { Row } from '../row.js';
import { Decimal } from './decimal.js';
import type { Tree } from './tree.js';

/** What each type is while an expression runs. Undefined is null. */
export interface Forms {
  /** Any JSON, whose type only the record tells. Null is a node, or MISSING. */
  any: JsonNode;
  boolean: boolean;
  number: Decimal | undefined;
  text: string | undefined;
  /** Milliseconds since 1970. */
  time: number | undefined;
  /** The time at which the day starts. */
  date: number | undefined;
}

export type Type = keyof Forms;
export type Evaluate<Of extends Type> = (row: Row) => Forms[Of];

/** A compiled expression. Parts pass each other their own forms, and only the last is written. */
export type Value = { [Of in Type]: { type: Of; evaluate: Evaluate<Of> } }[Type] & {
  /** It is a choice, of which one side is a time. */
  choosesTime?: boolean;
};

export const isTime = (value: Value | undefined): boolean =>
  value?.type === 'time' || value?.type === 'date' || value?.choosesTime === true;

/** Compiles the parts of one expression, each to the type that its place needs. */
export interface Parts {
  /** The result goes into the record, so the types of its numbers matter. */
  readonly isStored: boolean;
  value(tree: Tree): Value;
  as<Of extends Type>(type: Of, tree: Tree): Evaluate<Of>;
  convert<Of extends Type>(type: Of, value: Value, tree: Tree): Evaluate<Of>;
  /** The part as it is written. */
  source(tree: Tree): string;
  mistake(tree: Tree, why: string): PenstockError;
}

export function constantOf(tree: Tree): unknown {
  return tree.kind === 'constant' ? JSON.parse(tree.json) : undefined;
}

export function numberIn(tree: Tree): Decimal | undefined {
  const isNumber = tree.kind === 'constant' && JSON_NUMBER.test(tree.json);
  return isNumber ? Decimal.parse(tree.json) : undefined;
}

/** Applies `change` to what is not null. */
export function mapped<From, To>(
  evaluate: (row: Row) => From | undefined,
  change: (value: From, row: Row) => To,
): (row: Row) => To | undefined {
  return (row) => {
    const value = evaluate(row);
    return value === undefined ? undefined : change(value, row);
  };
}

/** The same for two values. */
export function combined<A, B, To>(
  first: (row: Row) => A | undefined,
  second: (row: Row) => B | undefined,
  combine: (a: A, b: B, row: Row) => To,
): (row: Row) => To | undefined {
  return (row) => {
    const a = first(row);
    const b = second(row);
    return a === undefined || b === undefined ? undefined : combine(a, b, row);
  };
}
