import type { z } from 'zod';
import { didYouMean } from './suggestions.js';

type Holder = Record<PropertyKey, unknown>;

/**
 * As `safeParse`, but a choice such as `json` may be written in any case. It is respelled in
 * `data` itself, so all that comes later sees one spelling.
 */
export function parseInAnyCase<Schema extends z.ZodType>(
  schema: Schema,
  data: unknown,
  context?: z.core.ParseContext<z.core.$ZodIssue>,
): z.ZodSafeParseResult<z.output<Schema>> {
  const root = { data };
  for (;;) {
    const result = schema.safeParse(root.data, context);
    if (result.success || !respellAll(root, ['data'], result.error.issues)) return result;
  }
}

/** Whether anything changed. */
function respellAll(root: Holder, parent: PropertyKey[], issues: z.core.$ZodIssue[]): boolean {
  const changes = issues.map((issue) => {
    const path = [...parent, ...issue.path];
    if (issue.code === 'invalid_union') return respellAll(root, path, issue.errors.flat());
    return issue.code === 'invalid_value' && respell(root, path, issue.values.map(String));
  });
  return changes.includes(true);
}

function respell(holder: Holder, [key, ...rest]: PropertyKey[], choices: string[]): boolean {
  const value = holder[key!];
  if (Array.isArray(value) && rest.length === 1) {
    // An item with commas is several, so the index of the issue may be another item's.
    return value.map((_, index) => respell(value as never, [index], choices)).includes(true);
  }
  if (value instanceof Object) return rest.length > 0 && respell(value as Holder, rest, choices);
  if (typeof value !== 'string') return false;
  // Some lists are written as text with commas.
  holder[key!] = value.replace(/[^\s,]+/g, (word) => {
    if (choices.includes(word)) return word;
    return choices.find((choice) => choice.toLowerCase() === word.toLowerCase()) ?? word;
  });
  return holder[key!] !== value;
}

/** A check that a mapping has exactly one of `keys`. */
export function oneOf<Key extends string>(
  keys: readonly Key[],
): (settings: Partial<Record<Key, unknown>>, context: z.RefinementCtx) => void {
  return (settings, context) => {
    const given = keys.filter((key) => settings[key] !== undefined);
    if (given.length === 1) return;
    const found = given.length > 0 ? `; found ${given.join(' and ')}` : '';
    context.addIssue({ code: 'custom', message: `expected one of ${keys.join(', ')}${found}` });
  };
}

/** Words for a name that is not one of `known`. */
export function unknownKey(name: string, known: string[]): string {
  return `unknown key "${name}"${didYouMean(name, known, `. The keys here are ${known.join(', ')}`)}`;
}
