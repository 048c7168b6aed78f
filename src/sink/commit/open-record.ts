// The rules by which stored state grows without a new format number.
import { z } from 'zod';
import { PenstockError, unlessThrown } from '../../base/errors.js';

/** An entry is published only once its tables have folded it. */
export const TABLES_FEATURE = 'tables';
/** A table's file may have a `role`: its rows then replace or remove others. */
export const KEYS_FEATURE = 'keys';
/** What `requires` may name. */
const FEATURES = [TABLES_FEATURE, KEYS_FEATURE];

const names = z.array(z.string()).optional();
const requiring = z.object({ requires: names });

/** For a record that later ones are built on. */
export const extensible = {
  /** Features that a reader must have. One that lacks any stops. */
  requires: names,
  /** Newer fields that describe this record alone. All others go on to its successor. */
  own: names,
};

/** Keeps the fields that `shape` does not name, though the type does not show them. */
export function openRecord<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape> {
  return z.looseObject(shape);
}

/** Stored JSON as `schema` has it, or else the error that `damaged` makes of what is wrong. */
export function parseRecord<T>(
  bytes: Buffer,
  schema: z.ZodType<T>,
  place: string,
  damaged: (why: string, json: unknown) => PenstockError,
): T {
  const json = unlessThrown((): unknown => JSON.parse(bytes.toString()));
  // First, since a feature may change the shape of known fields.
  checkRequired(json, place);
  const { data, error } = schema.safeParse(json);
  if (!error) return data;
  const why = json === undefined ? 'it is not JSON' : z.prettifyError(error);
  throw damaged(why.replace(/\s+/g, ' ').slice(0, 200), json);
}

export function checkRequired(json: unknown, place: string): void {
  const required = requiring.safeParse(json).data?.requires ?? [];
  const lacking = required.filter((name) => !FEATURES.includes(name));
  if (lacking.length === 0) return;
  const list = JSON.stringify(lacking).slice(1, -1).slice(0, 200);
  throw new PenstockError(
    'log.unknown-feature',
    `${place} requires ${list}, which this Penstock does not support; upgrade it`,
  );
}

/** What a record hands on to its successor. Known fields have rules of their own. */
export function inherited<T extends { own?: string[] }>(record: T, schema: z.ZodObject): T {
  const isOwn = (name: string): boolean =>
    name === 'own' || (!Object.hasOwn(schema.shape, name) && Boolean(record.own?.includes(name)));
  return Object.fromEntries(Object.entries(record).filter(([name]) => !isOwn(name))) as T;
}
