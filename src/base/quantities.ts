import { z } from 'zod';
import { DAY, GiB, HOUR, KiB, MiB, MINUTE, SECOND } from './units.js';

/** `format` is what the settings reference calls it. */
function quantity(
  format: string,
  units: Record<string, number>,
  hint: string,
): z.ZodType<number, string> {
  const factors = new Map(Object.entries(units).map(([unit, n]) => [unit.toLowerCase(), n]));
  return z
    .string({ error: hint })
    .meta({ format })
    .transform((text, context) => {
      const [, amount, unit = ''] = /^\s*(\d+(?:\.\d+)?)\s*([a-z]+)\s*$/i.exec(text) ?? [];
      const factor = factors.get(unit.toLowerCase());
      if (factor !== undefined) return Math.round(Number(amount) * factor);
      context.issues.push({ code: 'custom', message: hint, input: text });
      return z.NEVER;
    });
}

/** Text such as `128MiB`, read as bytes. Give a default with `.prefault('128MiB')`. */
export const size = quantity(
  'size',
  { B: 1, KB: 1e3, MB: 1e6, GB: 1e9, KiB, MiB, GiB },
  'expected a size with its unit, such as 128MiB (B, KB, MB, GB, KiB, MiB, GiB)',
);

/** Text such as `30s`, read as milliseconds. */
export const duration = quantity(
  'duration',
  { ms: 1, s: SECOND, m: MINUTE, min: MINUTE, h: HOUR, d: DAY },
  'expected a duration with its unit, such as 30s (ms, s, m, h, d)',
);
