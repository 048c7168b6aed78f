import { z } from 'zod';
import { sum } from './collections.js';
import { HOUR, MINUTE, SECOND } from './units.js';

// Conduit's settings are all text. These take that text, and also the type that it stands for.

const NUMBER = /^\s*[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?\s*$/i;
const BOOLEANS = new Map([
  ...['1', 't', 'true'].map((word) => [word, true] as const),
  ...['0', 'f', 'false'].map((word) => [word, false] as const),
]);
const DURATION_UNITS: Record<string, number> = {
  ns: 1e-6,
  us: 1e-3,
  µs: 1e-3,
  μs: 1e-3,
  ms: 1,
  s: SECOND,
  m: MINUTE,
  h: HOUR,
};
const DURATION_PART = /(\d+(?:\.\d*)?|\.\d+)(ns|[uµμm]s|s|m|h)/gy;
const DURATION_HINT = 'expected a duration such as 250ms or 1m30s (ns, us, ms, s, m, h)';

/** `5` or `"5"`, checked by `number`: `conduitNumber(z.int().min(0))`. */
export function conduitNumber<Schema extends z.ZodType<number>>(
  number: Schema,
): z.ZodPreprocess<Schema, number | string> {
  return z.preprocess(
    (given: number | string): unknown =>
      typeof given === 'string' && NUMBER.test(given) ? Number(given) : given,
    number,
  );
}

/** `true`, or text that Go reads as a boolean. */
export const conduitBoolean = z.preprocess(
  (given: boolean | string): unknown => BOOLEANS.get(String(given).trim().toLowerCase()) ?? given,
  z.boolean(),
);

/** A list or comma-separated text, with at least one item. */
export function conduitList<Item extends z.ZodType<unknown, string>>(
  item: Item,
): z.ZodType<z.output<Item>[], string | string[]> {
  return z
    .union([z.string(), z.array(z.string())])
    .transform(splitList)
    .pipe(z.array(item as z.ZodType<z.output<Item>, string>).min(1));
}

/** A duration as Go writes it, read as milliseconds. Give a default with `.prefault('1s')`. */
export const conduitDuration = z
  .string({ error: DURATION_HINT })
  .meta({ format: 'duration' })
  .transform((given, context) => {
    const text = given.trim();
    if (text === '0') return 0;
    const parts = [...text.matchAll(DURATION_PART)];
    if (text !== '' && parts.map(([part]) => part).join('') === text) {
      return sum(parts, ([, count, unit]) => Number(count) * DURATION_UNITS[unit!]!);
    }
    context.issues.push({ code: 'custom', message: DURATION_HINT, input: given });
    return z.NEVER;
  });

export function splitList(given: string | string[]): string[] {
  return [given]
    .flat()
    .flatMap((text) => text.split(','))
    .map((item) => item.trim())
    .filter((item) => item !== '');
}
