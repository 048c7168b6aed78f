import { PenstockError } from '../../../base/errors.js';
import { MISSING } from '../../../base/json/view.js';
import { MAX_DECIMAL_DIGITS, type ColumnType } from '../../../formats/columns/types.js';
import { cast as castJson } from '../../steps/convert.js';
import { Decimal, Origin } from '../decimal.js';
import type { TreeOf } from '../tree.js';
import { mapped, type Value } from '../values.js';
import { numberValue, type Call } from './call.js';
import { toDate, toTimestamp } from './times.js';

const TYPES = 'string, bigint, double, decimal(10, 2), boolean, date or timestamp';

export function cast(call: Call, tree: TreeOf<'cast'>): Value {
  const { json } = call.scope;
  const { type, sizes } = tree;
  const name = call.parts.source(tree.parts[0]);
  if (type === 'decimal' && sizes.length > 0) return toDecimal(call, tree, name);

  switch (sizes.length === 0 && type) {
    case 'string':
    case 'varchar':
    case 'boolean': {
      const read = call.any(0);
      const change = castJson(json, name, type === 'boolean' ? type : 'string');
      return {
        type: 'any',
        evaluate(row) {
          const node = read(row);
          return node === MISSING ? node : change(node);
        },
      };
    }
    case 'int':
    case 'integer':
    case 'bigint':
      return numberValue(
        mapped(call.number(0), (number) => {
          const whole = number.whole();
          if (!whole)
            throw badCast(`${name} has a fraction. Drop it with round, floor or truncate`);
          const { units } = whole;
          if (typeof units === 'number' || BigInt.asIntN(64, units) === units) {
            return whole.from(Origin.Whole);
          }
          throw badCast(`${name} is too large for 64 bits. Cast it to decimal(38, 0)`);
        }),
      );
    case 'double':
      return numberValue(mapped(call.number(0), (number) => number.from(Origin.Double)));
    case 'date':
      return toDate(call);
    case 'timestamp':
      return toTimestamp(call);
    default:
      throw call.parts.mistake(tree, `a cast is to ${TYPES}`);
  }
}

function toDecimal(call: Call, tree: TreeOf<'cast'>, name: string): Value {
  const [precision = 0, scale = 0] = tree.sizes;
  if (precision < 1 || precision > MAX_DECIMAL_DIGITS || scale > precision) {
    const why = `a decimal has 1 to ${MAX_DECIMAL_DIGITS} digits, those after the point included`;
    throw call.parts.mistake(tree, why);
  }
  const column: ColumnType = { kind: 'decimal', precision, scale };
  const limit = Decimal.parse(`1e${precision}`).units;
  const read = mapped(call.number(0), (number, row) => {
    const rounded = number.rounded(scale, 'nearest');
    if (rounded.units >= limit || rounded.units <= -limit) {
      throw badCast(`${name} is too large for decimal(${precision},${scale})`);
    }
    return row.typed(rounded.addTo(row.json), column);
  });
  return { type: 'any', evaluate: (row) => read(row) ?? MISSING };
}

function badCast(why: string): PenstockError {
  return new PenstockError('record.bad-cast', why);
}
