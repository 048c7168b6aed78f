import { PenstockError } from '../../base/errors.js';
import { MAX_JSON_NODES } from '../../base/record-limits.js';
import type { JsonDocument } from '../../base/json/document.js';
import * as View from '../../base/json/view.js';
import type { JsonNode } from '../../base/json/view.js';
import { Scalars, Type, type Answer } from './scalars.js';

// Local constants compile to immediates, where imported ones are loaded on every use.
const { jsonName, Kind, KIND_NAMES, MISSING } = View;

// prettier-ignore
export type Operator =
  '==' | '!=' | '<' | '<=' | '>' | '>=' | 'in' | 'not in' | 'contains' | 'startsWith' | 'endsWith';

type Test = (node: JsonNode) => boolean;
type Comparison = (left: JsonNode, right: JsonNode) => boolean;

/**
 * Makes the tests of one field. One that has no answer throws: to call `"abc" == 0` false would drop
 * good records, or skip a mask, with no word.
 */
export class Comparer {
  private readonly scalars: Scalars;
  private readonly text: (scalar: JsonNode) => string;
  private readonly sharedList: (list: JsonNode) => (node: JsonNode) => Answer;

  constructor(
    private readonly json: JsonDocument,
    private readonly field: string,
  ) {
    this.scalars = new Scalars(json);
    this.text = json.remembered((scalar) => json.text(scalar));
    this.sharedList = json.remembered((list) => this.searcher(list));
  }

  isTrue(node: JsonNode): boolean {
    if (this.json.isAbsent(node)) return false;
    const flag = this.scalars.as(node, Type.Boolean);
    if (flag === MISSING) this.refuse(node, 'true or false');
    return this.json.kind(flag) === Kind.True;
  }

  /** A number's text is its digits as they were written. */
  textOf(node: JsonNode): string {
    if (this.scalars.typeOf(node) === Type.Container) this.refuse(node, 'text');
    return this.text(node);
  }

  against(operator: Operator, constant: JsonNode): Test {
    if (this.json.kind(constant) === Kind.Array && (operator === 'in' || operator === 'not in')) {
      const search = this.searcher(constant);
      const wanted = operator === 'in';
      return (node) => (search(node) ?? this.refuse(node, 'any item of the list')) === wanted;
    }
    const compare = this.comparison(operator, false);
    const { json } = this;
    if (json.kind(constant) !== Kind.String || (operator !== '==' && operator !== '!=')) {
      return (node) => compare(node, constant);
    }
    // The commonest test of all.
    const text = jsonName(json.text(constant));
    const wanted = operator === '==';
    return (node) =>
      node !== MISSING &&
      json.kind(node) === Kind.String &&
      !json.isEscaped(node) &&
      !json.isEscaped(constant)
        ? json.equals(node, text) === wanted
        : compare(node, constant);
  }

  between(operator: Operator): Comparison {
    const { json } = this;
    const compare = this.comparison(operator, true);
    return (a, b) => {
      const memo = json.memoFor(compare, a) && json.memoFor(compare, b);
      if (!memo) return compare(a, b);
      const pair = a * MAX_JSON_NODES + b;
      if (!memo.has(pair)) memo.set(pair, compare(a, b));
      return memo.get(pair) as boolean;
    };
  }

  private comparison(operator: Operator, areFields: boolean): Comparison {
    const { json } = this;
    const present =
      (compare: Comparison): Comparison =>
      (a, b) =>
        !json.isAbsent(a) && !json.isAbsent(b) && compare(a, b);
    const equal: Comparison = (a, b) => this.equal(a, b) ?? this.refuse(a, this.kindOf(b));
    const includes = present((a, b) => this.textOf(a).includes(this.textOf(b)));
    const contains: Comparison = (whole, part) => {
      if (whole === MISSING || json.kind(whole) !== Kind.Array) return includes(whole, part);
      const isShared = areFields && json.memoFor(this, whole);
      const answer = isShared ? this.sharedList(whole)(part) : this.hasItem(whole, part);
      return answer ?? this.refuse(part, 'any item of the array');
    };
    const comparisons: Record<Operator, Comparison> = {
      '==': equal,
      '!=': (a, b) => !equal(a, b),
      '<': present((a, b) => this.order(a, b, areFields) < 0),
      '<=': present((a, b) => this.order(a, b, areFields) <= 0),
      '>': present((a, b) => this.order(a, b, areFields) > 0),
      '>=': present((a, b) => this.order(a, b, areFields) >= 0),
      in: (a, b) => contains(b, a),
      'not in': (a, b) => !contains(b, a),
      contains,
      startsWith: present((a, b) => this.textOf(a).startsWith(this.textOf(b))),
      endsWith: present((a, b) => this.textOf(a).endsWith(this.textOf(b))),
    };
    return comparisons[operator];
  }

  /** Quotes ask for the order of text. Two fields cannot, so "10" comes after "9". */
  private order(a: JsonNode, b: JsonNode, areFields: boolean): number {
    const { scalars } = this;
    const type = Math.max(scalars.typeOf(a), scalars.typeOf(b));
    let difference = areFields || type !== Type.Text ? scalars.order(a, b, Type.Number) : NaN;
    if (Number.isNaN(difference) && type === Type.Text) difference = scalars.order(a, b, type);
    return Number.isNaN(difference) ? this.refuse(a, this.kindOf(b)) : difference;
  }

  private equal(a: JsonNode, b: JsonNode): Answer {
    const { json, scalars } = this;
    if (json.isAbsent(a) || json.isAbsent(b)) return json.isAbsent(a) && json.isAbsent(b);
    const kind = json.kind(a);
    if (kind < Kind.Array || kind !== json.kind(b)) {
      const difference = scalars.order(a, b);
      return Number.isNaN(difference) ? undefined : difference === 0;
    }
    if (json.count(a) !== json.count(b)) return false;
    let answer: Answer = true;
    for (let i = 0; i < json.count(a); i++) {
      if (kind === Kind.Object && !this.equal(json.nameAt(a, i), json.nameAt(b, i))) return false;
      const isEqual = this.equal(json.valueAt(a, i), json.valueAt(b, i));
      if (isEqual === false) return false;
      answer &&= isEqual;
    }
    return answer;
  }

  /** A list may mix types, so there is no answer only if no item gives one. */
  private hasItem(list: JsonNode, node: JsonNode): Answer {
    const { json } = this;
    let hasAnswer = false;
    let hasDoubt = false;
    for (let i = json.count(list) - 1; i >= 0; i--) {
      const item = json.valueAt(list, i);
      const answer = this.equal(item, node);
      if (answer) return true;
      if (answer === undefined) hasDoubt = true;
      else if (!json.isAbsent(item)) hasAnswer = true;
    }
    return hasDoubt && !hasAnswer ? undefined : false;
  }

  /** As `hasItem`, for a list that is searched many times. */
  private searcher(list: JsonNode): (node: JsonNode) => Answer {
    const { json, scalars } = this;
    const all = Array.from({ length: json.count(list) }, (_, i) => json.valueAt(list, i));
    const items = all.filter((item) => !json.isAbsent(item));
    const search = scalars.searcher(items);
    return (node) => {
      if (json.isAbsent(node)) return items.length < all.length;
      const isScalar = scalars.typeOf(node) !== Type.Container;
      return isScalar && items.length > 0
        ? search(node)
        : items.length > 0 && this.hasItem(list, node);
    };
  }

  private kindOf(node: JsonNode): string {
    return KIND_NAMES[this.json.kind(node)]!;
  }

  private refuse(node: JsonNode, other: string): never {
    const hint = this.json.kind(node) === Kind.Array ? '. Use `split` or `contains`' : '';
    throw new PenstockError(
      'record.wrong-type',
      `The condition on ${this.field} has no answer: here, ${this.kindOf(node)} cannot be ` +
        `compared with ${other}${hint}`,
    );
  }
}
