import { PenstockError } from '../../../base/errors.js';
import { Kind } from '../../../base/json/view.js';
import { MAX_DECIMAL_DIGITS } from '../../../formats/columns/types.js';
import type { Rounding } from '../decimal.js';
import { combined, mapped } from '../values.js';
import { countValue, numberValue, type Builtins } from './call.js';

function rounder(rounding: Rounding): Builtins[string] {
  return (call) => {
    const decimals = call.has(1) ? call.fixedCount(1, -MAX_DECIMAL_DIGITS, MAX_DECIMAL_DIGITS) : 0;
    return numberValue(mapped(call.number(0), (number) => number.rounded(decimals, rounding)));
  };
}

/** `sign` is 1 for the greatest. By way of a sum, the one chosen gets the scale of them all. */
function extreme(sign: number): Builtins[string] {
  return (call) => {
    const [first, ...others] = call.trees.map((_, index) => call.number(index));
    return numberValue((row) => {
      let best = first!(row);
      for (const evaluate of others) {
        const other = evaluate(row);
        if (!best || !other) return undefined;
        const gain = other.minus(best);
        best = best.plus(sign * Number(gain.units) > 0 ? gain : gain.minus(gain));
      }
      return best;
    });
  };
}

export const NUMBERS: Builtins = {
  'round(number[, decimals])': rounder('nearest'),
  'truncate(number[, decimals])': rounder('toward-zero'),
  'floor(number)': rounder('down'),
  'ceil(number)': rounder('up'),
  'abs(number)': (call) =>
    numberValue(mapped(call.number(0), (number) => (number.units < 0 ? number.negated() : number))),
  'mod(a, b)': (call) =>
    numberValue(combined(call.number(0), call.number(1), (a, b) => a.remainder(b))),
  'least(a, b, ...)': extreme(-1),
  'greatest(a, b, ...)': extreme(1),

  'cardinality(array)'(call) {
    const { json } = call.scope;
    const read = call.any(0);
    const name = call.parts.source(call.trees[0]!);
    return countValue((row) => {
      const node = read(row);
      if (json.isAbsent(node)) return undefined;
      if (json.kind(node) >= Kind.Array) return json.count(node);
      throw new PenstockError('record.wrong-type', `${name} is not an array or an object`);
    });
  },
};
