// An expression as it was parsed. It is plain data, so the plan takes it to the workers.
import { conceal } from '../../base/secrets.js';
import { SettingError } from '../../base/setting-error.js';
import type { Operator } from './comparisons.js';

const QUOTED_LENGTH = 200;

export type Sign = '+' | '-' | '*' | '/' | '%';

/** `at` and `end` are its place in the text. */
export type Tree = { at: number; end: number } & (
  | { kind: 'constant'; json: string }
  | { kind: 'field'; path: string }
  | { kind: 'and' | 'or'; parts: Tree[] }
  | { kind: 'not'; parts: [Tree] }
  | { kind: 'minus'; parts: [Tree] }
  | { kind: 'exists'; parts: [Tree] }
  | { kind: 'comparison'; operator: Operator | 'matches'; parts: [Tree, Tree] }
  /** The signs stand between the parts, and apply from the left. */
  | { kind: 'arithmetic'; signs: Sign[]; parts: Tree[] }
  | { kind: 'call'; name: string; parts: Tree[] }
  /** A condition and its value in turn, and then any `else`. */
  | { kind: 'case'; parts: Tree[] }
  | { kind: 'cast'; type: string; sizes: number[]; parts: [Tree] }
);

export type TreeOf<Kind extends Tree['kind']> = Tree & { kind: Kind };

const OTHER_NAMES = new Map([
  ['char_length', 'length'],
  ['substr', 'substring'],
  ['ceiling', 'ceil'],
  ['ifnull', 'coalesce'],
  ['nvl', 'coalesce'],
  ['dayofmonth', 'day'],
]);

/** Of a function. */
export const usualName = (name: string): string => OTHER_NAMES.get(name) ?? name;

/** What a field stands for, if it is one of SQL's words in any case. Else the tree itself. */
export function asSqlWord(tree: Tree): Tree {
  const word = tree.kind === 'field' ? tree.path.toLowerCase() : '';
  const { at, end } = tree;
  return /^(true|false|null)$/.test(word) ? { kind: 'constant', json: word, at, end } : tree;
}

export function fieldsIn(tree: Tree): string[] {
  if (tree.kind === 'field') return [tree.path];
  return tree.kind === 'constant' ? [] : tree.parts.flatMap(fieldsIn);
}

/** For a message. A secret is hidden first, since half of one would not be known. */
export function shown(text: string): string {
  return conceal(text).slice(0, QUOTED_LENGTH);
}

export function mistake(text: string, offset: number, why: string): SettingError {
  const message = `in \`${shown(text)}\`, ${why}`;
  return new SettingError('config.condition', message, { path: [], offset });
}
