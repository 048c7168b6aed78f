import { likelyMeant } from '../../../base/suggestions.js';
import { usualName, type TreeOf } from '../tree.js';
import type { Parts } from '../values.js';
import type { Builtins } from './call.js';
import { CHOICES } from './choices.js';
import { NUMBERS } from './numbers.js';
import { SEARCHES } from './searches.js';
import { TEXT } from './text.js';
import { TIMES } from './times.js';

export const BUILTINS: Builtins = { ...TEXT, ...SEARCHES, ...CHOICES, ...NUMBERS, ...TIMES };

const USAGES = new Map(Object.keys(BUILTINS).map((usage) => [usage.split('(')[0]!, usage]));

const namesIn = (text: string): number => text.match(/[a-z]+/g)?.length ?? 0;

/** Refuses an unknown name, and too few or too many arguments. */
export function builtinOf(tree: TreeOf<'call'>, parts: Parts): Builtins[string] {
  const { name, parts: given } = tree;
  const usage = USAGES.get(usualName(name));
  if (!usage) {
    const meant = likelyMeant(name, USAGES.keys());
    const hint = meant
      ? `The nearest is ${USAGES.get(meant)}`
      : `There are ${[...USAGES.keys()].sort().join(', ')}`;
    throw parts.mistake(tree, `there is no function ${name}. ${hint}`);
  }
  const parameters = usage.slice(usage.indexOf('('));
  const least = namesIn(parameters.split('[')[0]!);
  const most = parameters.includes('...') ? Infinity : namesIn(parameters);
  if (given.length < least || given.length > most) throw parts.mistake(tree, `write ${usage}`);
  return BUILTINS[usage]!;
}
