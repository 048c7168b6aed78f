import type { z } from 'zod';
import { parseInAnyCase } from '../../base/setting-checks.js';
import type { Path, Problem } from './problem.js';
import { SettingShape } from './shape.js';
import { strayKey } from './stray-key.js';

type Issue = z.core.$ZodIssue;

const TYPE_NAMES: Partial<Record<string, string>> = {
  string: 'text',
  number: 'a number',
  bigint: 'a number',
  int: 'a whole number',
  boolean: 'true or false',
  array: 'a list',
  object: 'a mapping',
  record: 'a mapping',
};

/** Checks data against a schema. What is wrong goes to `refuse`, in words for a config's author. */
export function validate<Schema extends z.ZodType>(
  schema: Schema,
  data: unknown,
  refuse: (problems: Problem[]) => Error,
): z.output<Schema> {
  const result = parseInAnyCase(schema, data, { error: wordIssue, reportInput: true });
  if (result.success) return result.data;
  const problems = result.error.issues.flatMap(
    (issue) => unknownKeysOf(issue, schema) ?? problemsOf(issue, []),
  );
  throw refuse(problems);
}

/** For settings from a program. In YAML, the reader has refused unknown keys already. */
function unknownKeysOf(issue: Issue, schema: z.ZodType): Problem[] | undefined {
  if (issue.code !== 'unrecognized_keys') return undefined;
  const here = issue.path.reduce<SettingShape>(
    (shape, key) => (typeof key === 'number' ? shape.item : shape.child(String(key))),
    SettingShape.of(schema),
  );
  const known = here.keys;
  const unknown = issue.keys.filter((key) => !known.includes(key));
  if (unknown.length === 0 || known.length === 0) return undefined;
  return unknown.map((key) => ({ path: issue.path, message: strayKey(key, here) }));
}

/** The wording of an issue for which the schema has none of its own. */
function wordIssue(issue: z.core.$ZodRawIssue): string | undefined {
  switch (issue.code) {
    case 'invalid_type':
      if (typeof issue.input === 'bigint' && issue.expected === 'number') {
        return `expected a number of at most ${Number.MAX_SAFE_INTEGER}`;
      }
      return `expected ${TYPE_NAMES[issue.expected] ?? issue.expected}${hintFor(issue)}`;
    case 'invalid_value':
      return `expected one of ${issue.values.join(', ')}`;
    case 'too_small':
      if (issue.origin === 'string' || issue.origin === 'array') {
        return issue.minimum === 1 ? 'must not be empty' : undefined;
      }
      return `expected ${issue.inclusive ? 'at least' : 'more than'} ${issue.minimum}`;
    case 'too_big':
      if (issue.origin === 'string' || issue.origin === 'array') return undefined;
      return `expected ${issue.inclusive ? 'at most' : 'less than'} ${issue.maximum}`;
    case 'unrecognized_keys':
      return `${issue.keys.join(', ')} cannot be used with the other keys here`;
    case 'invalid_union': {
      const wanted = issue.errors
        .flat()
        .map(({ message }) => /^expected ([^;]*)/.exec(message)?.[1]);
      const choices = [...new Set(wanted.filter((choice) => choice !== undefined))];
      return choices.length > 0 ? `expected ${choices.join(', or ')}` : undefined;
    }
    default:
      return undefined;
  }
}

function hintFor({ input: found, expected }: { input: unknown; expected: string }): string {
  if (found === null) return '; found no value';
  if (Array.isArray(found)) return '; found a list';
  if (typeof found !== 'object') return '';
  return `; found a mapping${expected === 'string' ? '. Quote text that starts with {' : ''}`;
}

function problemsOf(issue: Issue, parent: Path): Problem[] {
  const path = [...parent, ...issue.path];
  if (issue.code === 'invalid_key') return issue.issues.flatMap((inner) => problemsOf(inner, path));
  if (issue.code === 'invalid_union') {
    // A branch that got as far as the value's insides is the one that its author meant.
    const [meant, ...others] = issue.errors.filter((all) =>
      all.every((one) => one.path.length > 0),
    );
    if (meant && others.length === 0) return meant.flatMap((inner) => problemsOf(inner, path));
  }
  const isMissing = issue.input === undefined && issue.code !== 'custom';
  return [{ path, message: isMissing ? 'is required' : issue.message }];
}
