// A sink's schema for a topic, as create-only versions in its store.
import { z } from 'zod';
import { errorMaker } from '../../base/errors.js';
import { MAX_DECIMAL_DIGITS, PLAIN_KINDS, UNIT_DIGITS } from '../../formats/columns/types.js';
import type { ColumnType, TimeUnit } from '../../formats/columns/types.js';
import { type Access, listObjects, readObject } from '../commit/access.js';
import { extensible, inherited, openRecord, parseRecord } from '../commit/open-record.js';
import { staleAnswer } from '../commit/retry.js';

export const SCHEMA_ROOT = '_penstock/schema/';
const SEQ_DIGITS = 9;
const LAST_SEQ = 10 ** SEQ_DIGITS - 1;

const ids = { id: z.int().positive(), keyId: z.int().positive().optional() };
const digits = z.int().min(0).max(MAX_DECIMAL_DIGITS);
const struct = {
  kind: z.literal('struct'),
  fields: z.array(z.object({ name: z.string(), type: z.lazy(() => columnType) })),
  extra: z.string().optional(),
};
const columnType: z.ZodType<ColumnType> = z.discriminatedUnion('kind', [
  z.object({ ...ids, kind: z.enum(PLAIN_KINDS) }),
  z.object({ ...ids, kind: z.literal('decimal'), precision: digits, scale: digits }),
  z.object({
    ...ids,
    kind: z.literal('timestamp'),
    local: z.boolean(),
    nanos: z.boolean(),
    unit: z.enum(Object.keys(UNIT_DIGITS) as TimeUnit[]).optional(),
  }),
  z.object({ ...ids, kind: z.enum(['list', 'map']), element: z.lazy(() => columnType) }),
  z.object({ ...ids, ...struct }),
]);

const versionSchema = openRecord({
  /** Of this format. */
  version: z.literal(1),
  ...extensible,
  /** The object's place, from 1. */
  seq: z.int().positive(),
  /** The schema's version, from 1. A renewal keeps it. */
  number: z.int().positive(),
  at: z.number(),
  /** The greatest field id that was ever given. */
  lastId: z.int().nonnegative(),
  columns: z.object(struct),
});

export type SchemaVersion = z.output<typeof versionSchema>;

/** Counts down, so that the newest version is listed first. */
function keyOf(topic: string, seq: number): string {
  const name = String(LAST_SEQ - seq).padStart(SEQ_DIGITS, '0');
  return `${SCHEMA_ROOT}${topic}/${name}.json`;
}

/** Undefined if the topic has none. A listing that lags only costs its reader a lost race. */
export async function newestSchema(
  access: Access,
  topic: string,
): Promise<SchemaVersion | undefined> {
  for await (const { key } of listObjects(access, `${SCHEMA_ROOT}${topic}/`, { pageSize: 1 })) {
    const name = /\/(\d{9})\.json$/.exec(key)?.[1];
    if (name !== undefined) return readVersion(access, topic, LAST_SEQ - Number(name));
  }
  return undefined;
}

/** Offers the version after `last`, and returns the one that is in that place now. */
export async function offerSchema(
  access: Access,
  topic: string,
  last: SchemaVersion | undefined,
  { columns, lastId }: Pick<SchemaVersion, 'columns' | 'lastId'>,
): Promise<SchemaVersion> {
  const { store, retry, clock } = access;
  const seq = (last?.seq ?? 0) + 1;
  const kept = last && inherited(last, versionSchema);
  const own = versionSchema.parse({
    ...kept,
    version: 1,
    seq,
    number: columns === last?.columns ? last.number : (last?.number ?? 0) + 1,
    at: clock.now(),
    lastId,
    columns,
  });
  const bytes = Buffer.from(`${JSON.stringify(own)}\n`);
  const outcome = await retry(() => store.create(keyOf(topic, seq), bytes));
  return outcome === 'created' ? own : readVersion(access, topic, seq);
}

function readVersion({ store, retry }: Access, topic: string, seq: number): Promise<SchemaVersion> {
  const key = keyOf(topic, seq);
  const url = `${store.url}/${key}`;
  return retry(async () => {
    const bytes = await readObject(store, key);
    if (!bytes) throw staleAnswer(`a read of ${url}`);
    const damaged = errorMaker('schema.damaged', `${url} is not a schema: `);
    return parseRecord(bytes, versionSchema.extend({ seq: z.literal(seq) }), url, damaged);
  });
}
