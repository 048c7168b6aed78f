import { z } from 'zod';
import { MAX_DECIMAL_DIGITS, PLAIN_KINDS } from './types.js';
import type { Column, ScalarType, TimeUnit } from './types.js';

export const SCALAR_TYPE_NAMES =
  `${PLAIN_KINDS.join(', ')}, "decimal(precision,scale)" of up to ${MAX_DECIMAL_DIGITS} digits, ` +
  'timestamp or local-timestamp, with (s), (ms), (us) or (ns) to read numbers';

export function parseScalarType(text: unknown): ScalarType | undefined {
  if (typeof text !== 'string') return undefined;
  const name = text.replaceAll(' ', '').toLowerCase();
  const kind = PLAIN_KINDS.find((plain) => plain === name);
  if (kind) return { kind };

  const timestamp = /^(local-)?timestamp(?:\((s|ms|us|ns)\))?$/.exec(name);
  if (timestamp) {
    const unit = timestamp[2] as TimeUnit | undefined;
    return { kind: 'timestamp', local: timestamp[1] !== undefined, nanos: unit === 'ns', unit };
  }

  const decimal = /^decimal\((\d+),(\d+)\)$/.exec(name);
  const precision = Number(decimal?.[1]);
  const scale = Number(decimal?.[2]);
  return precision >= 1 && precision <= MAX_DECIMAL_DIGITS && scale <= precision
    ? { kind: 'decimal', precision, scale }
    : undefined;
}

/** Names, each with its type as it is written. */
export type DeclaredFields = [string, unknown][];

/** Reports what is wrong at a path below the setting. */
export type Complain = (path: PropertyKey[], message: string) => void;

/**
 * A mapping of names to types, read as columns in the order written. `z.record` cannot do this:
 * it leaves out a column named `__proto__`.
 */
export function columnsSetting<Type>(
  read: (entries: DeclaredFields, complain: Complain) => Column<Type>[],
): z.ZodType<Column<Type>[], unknown> {
  return z
    .unknown()
    .meta({ type: 'object', additionalProperties: {} })
    .transform((input, context) => {
      const complain: Complain = (path, message) =>
        context.issues.push({ code: 'custom', path, message, input });
      const entries = entriesOf(input);
      if (entries.length === 0) complain([], 'expected names with their types, such as id: long');
      return read(entries, complain);
    });
}

export function entriesOf(mapping: unknown): DeclaredFields {
  const isMapping = typeof mapping === 'object' && mapping !== null && !Array.isArray(mapping);
  return isMapping ? Object.entries(mapping) : [];
}
