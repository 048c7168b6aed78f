import { asJsonNumber } from '../../../base/json/from-text.js';
import { Kind, MISSING } from '../../../base/json/view.js';
import { valueFits } from '../../../formats/columns/scalars.js';
import { isTimeType } from '../../../formats/columns/types.js';
import type { Scope } from '../../fields/scope.js';
import { Comparer } from '../comparisons.js';
import { Conditions } from '../conditions.js';
import { fieldTypeReader } from '../field-types.js';
import type { Tree } from '../tree.js';
import { isTime, type Evaluate, type Value } from '../values.js';
import { commonZero, resultsOf } from '../zeros.js';
import type { Builtins, Call } from './call.js';

/** One of `trees`, which `choose` picks. Whichever it is, it gets a type that suits them all. */
function oneOf(
  { parts, scope, converter }: Call,
  trees: Tree[],
  choose: (readers: Evaluate<'any'>[]) => Evaluate<'any'>,
): Value {
  const values = trees.map((tree) => parts.value(tree));
  const read = choose(values.map((value, at) => parts.convert('any', value, trees[at]!)));
  const evaluate = parts.isStored
    ? converter.widened(withTimeOfFields(read, trees, scope), commonZero(trees, scope))
    : read;
  return { type: 'any', evaluate, choosesTime: values.some(isTime) };
}

/** A time that stands in for a field's takes its type, as in `coalesce(paid_at, now())`. */
function withTimeOfFields(read: Evaluate<'any'>, trees: Tree[], scope: Scope): Evaluate<'any'> {
  const { json } = scope;
  const fields = trees.filter((tree) => tree.kind === 'field');
  if (fields.length === 0 || fields.length === trees.length) return read;
  const readers = fields.map(({ path }) => fieldTypeReader(path, scope));
  return (row) => {
    const node = read(row);
    if (!row.schema || node === MISSING || json.kind(node) !== Kind.String) return node;
    const types = readers.map((typeIn) => typeIn(row));
    return row.typed(
      node,
      types.find((type) => type && isTimeType(type) && valueFits(json, node, type)),
    );
  };
}

/** Its arguments are a condition and its value in turn, and then the value for any other record. */
export function choice(call: Call): Value {
  const { trees, parts, scope } = call;
  const conditions = new Conditions(parts, scope);
  const tests = Array.from({ length: trees.length >> 1 }, (_, at) => conditions.of(trees[2 * at]!));
  return oneOf(call, resultsOf(trees), (readers) => (row) => {
    let at = 0;
    while (at < tests.length && !tests[at]!(row)) at++;
    return readers[at]?.(row) ?? MISSING;
  });
}

export const CHOICES: Builtins = {
  'if(condition, a, b)': choice,

  'coalesce(a, b, ...)': (call) =>
    oneOf(call, call.trees, (readers) => (row) => {
      for (const read of readers) {
        const node = read(row);
        if (!row.json.isAbsent(node)) return node;
      }
      return MISSING;
    }),

  'nullif(a, b)'(call) {
    const first = call.parts.value(call.trees[0]!);
    const [a, b] = [call.parts.convert('any', first, call.trees[0]!), call.any(1)];
    const equal = new Comparer(call.scope.json, call.parts.source(call.trees[0]!)).between('==');
    const { json } = call.scope;
    return {
      type: 'any',
      choosesTime: isTime(first),
      evaluate(row) {
        const [node, other] = [a(row), b(row)];
        if (json.isAbsent(node) || json.isAbsent(other)) return node;
        // `nullif(qty, '')` is meant for feeds that mix numbers with blanks.
        const isWord = json.kind(other) === Kind.String && !asJsonNumber(json.text(other));
        const isEqual = isWord ? json.text(node) === json.text(other) : equal(node, other);
        return isEqual ? MISSING : node;
      },
    };
  },
};
