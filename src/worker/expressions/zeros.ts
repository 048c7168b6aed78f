// The type of an expression's numbers, found without computing them. It is told by a zero that has
// their scale and origin, so the rules of arithmetic are those of `Decimal`.
import type { Scope } from '../fields/scope.js';
import type { Row } from '../row.js';
import { originOf } from './convert.js';
import { Decimal, Origin } from './decimal.js';
import { fieldTypeReader } from './field-types.js';
import { usualName, type Tree, type TreeOf } from './tree.js';
import { constantOf, numberIn } from './values.js';

type Zero = (row: Row) => Decimal;

const WHOLE = new Decimal(0);
const DOUBLE = WHOLE.from(Origin.Double);

/** Of the narrowest type that holds the numbers of all these. */
export function commonZero(trees: Tree[], scope: Scope): Zero {
  const zeros = trees.map((tree) => zeroOf(tree, scope));
  return (row) => zeros.reduce((common, zero) => common.plus(zero(row)), WHOLE);
}

/** The values among a choice's conditions and values. */
export const resultsOf = (trees: Tree[]): Tree[] =>
  trees.filter((_, at) => at % 2 === 1 || at === trees.length - 1);

function zeroOf(tree: Tree, scope: Scope): Zero {
  switch (tree.kind) {
    case 'constant':
      return fixed(numberIn(tree)?.times(WHOLE) ?? WHOLE);
    case 'field':
      return ofField(tree, scope);
    case 'minus':
      return zeroOf(tree.parts[0], scope);
    case 'arithmetic':
      return ofArithmetic(tree, scope);
    case 'case':
      return commonZero(resultsOf(tree.parts), scope);
    case 'cast':
      return fixed(tree.type === 'double' ? DOUBLE : WHOLE.rounded(tree.sizes[1] ?? 0, 'down'));
    case 'call':
      return ofCall(tree, scope);
    default:
      return fixed(WHOLE);
  }
}

const fixed = (zero: Decimal) => (): Decimal => zero;

function ofField({ path }: TreeOf<'field'>, scope: Scope): Zero {
  const typeIn = fieldTypeReader(path, scope);
  return (row) => {
    const type = typeIn(row);
    return new Decimal(0, type?.kind === 'decimal' ? type.scale : 0, originOf(type));
  };
}

function ofArithmetic({ parts, signs }: TreeOf<'arithmetic'>, scope: Scope): Zero {
  const zeros = parts.map((part, at) =>
    signs[at - 1] === '/' ? fixed(numberIn(part)?.inverse() ?? DOUBLE) : zeroOf(part, scope),
  );
  return (row) =>
    signs.reduce((result, sign, at) => {
      const term = zeros[at + 1]!(row);
      return sign === '*' || sign === '/' ? result.times(term) : result.plus(term);
    }, zeros[0]!(row));
}

function ofCall({ name, parts }: TreeOf<'call'>, scope: Scope): Zero {
  switch (usualName(name)) {
    case 'round':
    case 'truncate':
      return fixed(WHOLE.rounded(parts[1] ? Number(constantOf(parts[1])) : 0, 'down'));
    case 'if':
      return commonZero(resultsOf(parts), scope);
    case 'nullif':
      return zeroOf(parts[0]!, scope);
    case 'abs':
    case 'coalesce':
    case 'greatest':
    case 'least':
    case 'mod':
      return commonZero(parts, scope);
    default:
      return fixed(WHOLE);
  }
}
