import { Kind, MISSING, type JsonNode } from '../../base/json/view.js';
import { parseFieldPath } from '../fields/field-path.js';
import { fieldReader } from '../fields/fields.js';
import type { Reach, Scope } from '../fields/scope.js';
import { Comparer, type Operator } from './comparisons.js';
import { patternOf } from './patterns.js';
import { asSqlWord, type Tree, type TreeOf } from './tree.js';
import { isTime, mapped, type Evaluate, type Parts, type Value } from './values.js';

type Test = Evaluate<'boolean'>;

/** The operators that still hold with their sides swapped, and what they then are. */
const MIRRORS: Partial<Record<Operator, Operator>> = {
  '==': '==',
  '!=': '!=',
  '<': '>',
  '<=': '>=',
  '>': '<',
  '>=': '<=',
};

/** Compiles what is true or false. A field is tested where it lies, with nothing made of it. */
export class Conditions {
  constructor(
    private readonly parts: Parts,
    private readonly scope: Scope,
  ) {}

  /** By halves, so that thousands of terms need no deep stack. */
  joined(kind: 'and' | 'or', trees: Tree[]): Test {
    if (trees.length === 1) return this.of(trees[0]!);
    const left = this.joined(kind, trees.slice(0, trees.length >> 1));
    const right = this.joined(kind, trees.slice(trees.length >> 1));
    return kind === 'and' ? (row) => left(row) && right(row) : (row) => left(row) || right(row);
  }

  of(tree: Tree): Test {
    if (tree.kind !== 'field') return this.parts.as('boolean', tree);
    const comparer = this.comparerOf(tree);
    return this.holds(tree, undefined, (node) => comparer.isTrue(node));
  }

  exists({ path }: TreeOf<'field'>): Test {
    const read = fieldReader(parseFieldPath(path), { ...this.scope, watch: undefined });
    return (row) => read(row) !== MISSING;
  }

  comparison(tree: TreeOf<'comparison'>): Test {
    const { operator } = tree;
    // On the left, as alone, `TRUE` has always been a field.
    const [left, right] = [tree.parts[0], asSqlWord(tree.parts[1])];
    if (left.kind === 'constant' && right.kind === 'constant') {
      const why = 'both sides are constants. Write a field with no quotes, or as value["odd name"]';
      throw this.parts.mistake(left, why);
    }
    if (operator === 'matches') return this.matches(left, right);
    const mirror = left.kind === 'constant' ? MIRRORS[operator] : undefined;
    if (mirror) return this.compare(right, mirror, left);

    const value = this.computed(left);
    // `status == paid` would find no field `paid`, and quietly drop every record.
    const takesWord = left.kind !== 'constant' && value?.type !== 'number' && !isTime(value);
    if (takesWord && right.kind === 'field' && parseFieldPath(right.path).isBare) {
      const { path } = right;
      throw this.parts.mistake(right, `write '${path}' for text, or value.${path} for a field`);
    }
    return this.compare(left, operator, right, value);
  }

  private compare(left: Tree, operator: Operator, right: Tree, value = this.computed(left)): Test {
    const { json } = this.scope;
    const comparer = this.comparerOf(left);
    const other = this.computed(right);
    const isNull = right.kind === 'constant' && right.json === 'null';
    if ((isTime(value) || isTime(other)) && !isNull) {
      if (!MIRRORS[operator]) throw this.parts.mistake(left, `${operator} is not for times`);
      const [a, b] = [this.milliseconds(left, value), this.milliseconds(right, other)];
      const compare = comparer.between(operator);
      return (row) => compare(a(row), b(row));
    }
    if (right.kind === 'constant') {
      const constant = json.addJsonText(right.json);
      // `a == null` asks whether `a` is there, as `exists` does.
      const reach = json.kind(constant) === Kind.Null ? 'under' : 'exact';
      return this.holds(left, value, comparer.against(operator, constant), reach);
    }
    const [a, b] = [this.reader(left, value), this.reader(right, other)];
    const compare = comparer.between(operator);
    return (row) => compare(a(row), b(row));
  }

  private matches(left: Tree, right: Tree): Test {
    const { json } = this.scope;
    const comparer = this.comparerOf(left);
    const pattern = patternOf(right, this.parts);
    const test = (node: JsonNode): boolean =>
      !json.isAbsent(node) && pattern.test(comparer.textOf(node));
    return this.holds(left, this.computed(left), test);
  }

  private holds(
    tree: Tree,
    value: Value | undefined,
    test: (node: JsonNode) => boolean,
    reach?: Reach,
  ): Test {
    const read = this.reader(tree, value, reach);
    const once = this.scope.json.remembered(test);
    return (row) => once(read(row));
  }

  /** Undefined for a field or a constant. */
  private computed(tree: Tree): Value | undefined {
    return tree.kind === 'field' || tree.kind === 'constant' ? undefined : this.parts.value(tree);
  }

  private reader(tree: Tree, value: Value | undefined, reach: Reach = 'exact'): Evaluate<'any'> {
    if (tree.kind === 'field') return fieldReader(parseFieldPath(tree.path), this.scope, reach);
    return this.parts.convert('any', value ?? this.parts.value(tree), tree);
  }

  private milliseconds(tree: Tree, value = this.parts.value(tree)): Evaluate<'any'> {
    const time = this.parts.convert('time', value, tree);
    const read = mapped(time, (count) => this.scope.json.addJsonText(`${count}`));
    return (row) => read(row) ?? MISSING;
  }

  private comparerOf(tree: Tree): Comparer {
    return new Comparer(this.scope.json, this.parts.source(tree));
  }
}
