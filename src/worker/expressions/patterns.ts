import { createRequire } from 'node:module';
import type * as Re2 from 're2js';
import { messageOf } from '../../base/errors.js';
import type { Tree } from './tree.js';
import { constantOf, type Parts } from './values.js';

/** RE2 takes linear time. With JavaScript's own engine, one value could hang a partition. */
export function patternOf(tree: Tree, parts: Parts): Re2.RE2JS {
  const source = constantOf(tree);
  if (typeof source !== 'string') {
    throw parts.mistake(tree, 'expected a regular expression in quotes');
  }
  const { RE2JS } = createRequire(import.meta.url)('re2js') as typeof Re2;
  try {
    return RE2JS.compile(RE2JS.translateRegExp(source));
  } catch (error) {
    const why = `${messageOf(error)}. The syntax is RE2's: no look-around or backreferences`;
    throw parts.mistake(tree, why);
  }
}
