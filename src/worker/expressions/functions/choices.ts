import { asJsonNumber } from '../../../base/json/from-text.js';
import { Kind, MISSING } from '../../../base/json/view.js';
import { Comparer } from '../comparisons.js';
import { Conditions } from '../conditions.js';
import type { Value } from '../values.js';
import type { Builtins, Call } from './call.js';

/** Its arguments are a condition and its value in turn, and then the value for any other record. */
export function choice(call: Call): Value {
  const { trees, parts, scope } = call;
  const conditions = new Conditions(parts, scope);
  const arms = Array.from({ length: trees.length >> 1 }, (_, arm) => ({
    applies: conditions.of(trees[2 * arm]!),
    evaluate: call.any(2 * arm + 1),
  }));
  const otherwise = trees.length % 2 ? call.any(trees.length - 1) : () => MISSING;
  return {
    type: 'any',
    evaluate(row) {
      for (const { applies, evaluate } of arms) if (applies(row)) return evaluate(row);
      return otherwise(row);
    },
  };
}

export const CHOICES: Builtins = {
  'if(condition, a, b)': choice,

  'coalesce(a, b, ...)'(call) {
    const { json } = call.scope;
    const readers = call.trees.map((_, index) => call.any(index));
    return {
      type: 'any',
      evaluate(row) {
        for (const read of readers) {
          const node = read(row);
          if (!json.isAbsent(node)) return node;
        }
        return MISSING;
      },
    };
  },

  'nullif(a, b)'(call) {
    const [a, b] = [call.any(0), call.any(1)];
    const equal = new Comparer(call.scope.json, call.parts.source(call.trees[0]!)).between('==');
    const { json } = call.scope;
    return {
      type: 'any',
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
