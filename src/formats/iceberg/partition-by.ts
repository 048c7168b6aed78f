import { z } from 'zod';
import type { ScalarType } from '../columns/types.js';

const MAX_TERMS = 16;
const MAX_WIDTH = 2 ** 31 - 1;

/** What an inferred field becomes under a time transform. */
export const INSTANT: ScalarType = { kind: 'timestamp', local: false, nanos: false };

/** A field and its transform, as a partition spec spells that. */
export interface PartitionTerm {
  field: string;
  transform: string;
}

/** Spark has the plurals, and `date` and `date_hour`. */
const TIME_TRANSFORM = /^(?:(year|month|day|hour)s?|(date)|date_(hour))$/;
const FORMS = 'a field, or year(f), month(f), day(f), hour(f), bucket(16, f) or truncate(4, f)';

/** Commas part terms and arguments alike, so YAML's `[bucket(16, id)]` needs no quotes. */
export const partitionBySetting = z
  .union([z.string(), z.array(z.string())])
  .transform((written, context) => {
    const texts = [written]
      .flat()
      .join(',')
      .split(/,(?![^(]*\))/);
    const terms = texts.flatMap((text) => (text.trim() ? [parseTerm(text.trim()) ?? text] : []));
    const message = faultOf(terms);
    if (message) context.issues.push({ code: 'custom', message, input: written });
    return terms as PartitionTerm[];
  });

export function termText({ field, transform }: PartitionTerm): string {
  if (transform === 'identity') return field;
  const [, name, width] = /^(\w+)\[(\d+)\]$/.exec(transform) ?? [];
  return name ? `${name}(${width}, ${field})` : `${transform}(${field})`;
}

export function countsTime({ transform }: PartitionTerm): boolean {
  return TIME_TRANSFORM.test(transform);
}

function faultOf(terms: (PartitionTerm | string)[]): string | undefined {
  if (terms.length > MAX_TERMS) return `expected at most ${MAX_TERMS} terms`;
  const seen = new Set<string>();
  for (const term of terms) {
    if (typeof term === 'string') return `cannot read \`${term.trim()}\`: expected ${FORMS}`;
    const key = `${term.transform.replace(TIME_TRANSFORM, 'time').replace(/\[.*/, '')} ${term.field}`;
    if (seen.has(key)) return `\`${termText(term)}\` repeats what an earlier term says`;
    seen.add(key);
  }
  return undefined;
}

function parseTerm(text: string): PartitionTerm | undefined {
  const [, written = 'identity', inside = text] = /^(\w+)\s*\((.*)\)$/s.exec(text) ?? [];
  const name = written.toLowerCase();
  const parts = inside.split(',').map((part) => part.trim());
  const hasWidth = name === 'bucket' || name === 'truncate';
  // Spark has the number first, and Trino last.
  if (hasWidth && !/^\d+$/.test(parts[0]!)) parts.reverse();
  const field = parts.at(-1)!.replace(/^([`"'])(.+)\1$/s, '$2');
  if (parts.length !== (hasWidth ? 2 : 1) || !/^[^()]+$/.test(field)) return undefined;
  if (hasWidth) {
    const width = /^\d+$/.test(parts[0]!) ? Number(parts[0]) : 0;
    return width >= 1 && width <= MAX_WIDTH ? { field, transform: `${name}[${width}]` } : undefined;
  }
  const [, unit, date, hour] = TIME_TRANSFORM.exec(name) ?? [];
  const transform = name === 'identity' ? name : date ? 'day' : (unit ?? hour);
  return transform ? { field, transform } : undefined;
}
