import { PenstockError } from '../../base/errors.js';

export const ROOTS = [
  'value',
  'key',
  'headers',
  'topic',
  'partition',
  'offset',
  'timestamp',
] as const;
export type Root = (typeof ROOTS)[number];

export interface FieldPath {
  text: string;
  root: Root;
  /** The path left out `value.`. */
  isBare: boolean;
  /** It starts with `record:`, so its root cannot be taken for a field of the value. */
  isExplicit: boolean;
  /** Its last name is in quotes, so it means that member alone, and no `"name.more"`. */
  isQuoted: boolean;
  steps: (string | number)[];
  /** The path of what its first steps lead to. */
  textUpTo(depth: number): string;
}

/** No name has a colon in it unless it is quoted, so no field of a value can look like this. */
export const EXPLICIT = 'record:';
const NAME = String.raw`[\p{L}\p{M}\p{N}_$@-]+`;
export const QUOTED = String.raw`"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'`;
const BRACKETS = String.raw`\[(?:\d+|${QUOTED})\]`;
/** The one syntax for fields, as a pattern that conditions and templates embed (flag `u`). */
export const FIELD = String.raw`(?:${EXPLICIT})?(?:${NAME}|${BRACKETS})(?:\.${NAME}|${BRACKETS})*`;

/** What would make the word before it a longer field. */
export const MORE_OF_FIELD = String.raw`\.?${NAME}|${BRACKETS}`;

const WHOLE_FIELD = new RegExp(`^${FIELD}$`, 'u');
const STEP = new RegExp(MORE_OF_FIELD, 'gu');

/** A backslash escapes a quote or a backslash. Any other stays, as regular expressions need. */
export function unquote(quoted: string): string {
  return quoted.slice(1, -1).replace(/\\(["'\\])/g, '$1');
}

export function badField(text: string, why: string): PenstockError {
  return new PenstockError('config.field', `the field \`${text}\` ${why}`);
}

export function parseFieldPath(text: string): FieldPath {
  if (!WHOLE_FIELD.test(text)) {
    throw badField(text, 'is not a path such as user.id, items[0] or value["odd name"]');
  }
  const isExplicit = text.startsWith(EXPLICIT);
  const own = text.slice(isExplicit ? EXPLICIT.length : 0);
  const parts = own.match(STEP)!;
  // As JSONPath it would match nothing, and a mask would silently leave its field in the clear.
  if (parts[0] === '$') {
    throw badField(
      text,
      `needs no \`$\` in front. For a field that is named $, write value.${text}`,
    );
  }
  const root = ROOTS.find((name) => name === parts[0]);
  if (isExplicit && !root) {
    throw badField(text, `needs one of ${ROOTS.join(', ')} after \`${EXPLICIT}\``);
  }
  const first = root ? 1 : 0;
  const steps = parts.slice(first).map((part) => {
    if (!part.startsWith('[')) return part.replace('.', '');
    const inside = part.slice(1, -1);
    return /^\d/.test(inside) ? Number(inside) : unquote(inside);
  });

  const ownField = `For a field of the value, write value.${own}`;
  if (
    root === 'headers' &&
    (steps.length === 0 || steps.some((step) => typeof step === 'number'))
  ) {
    throw badField(text, `must name one header, as in headers.id or headers["a b"]. ${ownField}`);
  }
  if (root && !['value', 'key', 'headers'].includes(root) && steps.length > 0) {
    throw badField(text, `reaches into the record's ${root}, which has no fields. ${ownField}`);
  }
  return {
    text,
    root: root ?? 'value',
    isBare: !root,
    isExplicit,
    isQuoted: /["']\]$/.test(text),
    steps,
    textUpTo: (depth) => parts.slice(0, first + depth).join('') || 'value',
  };
}

/** For a path that names a part of the Kafka record where only a field of the value will do. */
export function notInValue({ text }: FieldPath, why = ''): PenstockError {
  const own = `value.${text.replace(EXPLICIT, '')}`;
  return badField(
    text,
    `is part of the Kafka record${why}. For a field of the value, write ${own}`,
  );
}
