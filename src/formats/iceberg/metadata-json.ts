// Metadata as JSON, whose snapshot ids `JSON.parse` would round.
import { isInteger, isSafeNumber, LosslessNumber, parse, stringify } from 'lossless-json';
import { z } from 'zod';
import { messageOf, PenstockError } from '../../base/errors.js';
import type { IcebergType, TableMetadata } from './metadata.js';

const NO_SNAPSHOT = -1n;

const snapshotId = z.union([z.bigint(), z.int().transform(BigInt)]);
const optionalId = snapshotId.nullish().transform((id) => {
  return id === null || id === NO_SNAPSHOT ? undefined : id;
});
const texts = z.record(z.string(), z.string());

function orElse<Type extends z.ZodType>(
  type: Type,
  absent: () => z.output<Type>,
): z.ZodType<z.output<Type>> {
  return type.nullish().transform((value) => value ?? absent());
}

function listOf<Item extends z.ZodType>(item: Item): z.ZodType<z.output<Item>[]> {
  return orElse(z.array(item), () => []);
}

const anyType: z.ZodType<IcebergType> = z.lazy(() =>
  z.union([z.string(), z.discriminatedUnion('type', [struct, list, map])]),
);
const struct = z.looseObject({
  type: z.literal('struct'),
  fields: z.array(
    z.looseObject({ id: z.int(), name: z.string(), required: z.boolean(), type: anyType }),
  ),
});
const list = z.looseObject({
  type: z.literal('list'),
  'element-id': z.int(),
  'element-required': z.boolean(),
  element: anyType,
});
const map = z.looseObject({
  type: z.literal('map'),
  'key-id': z.int(),
  key: anyType,
  'value-id': z.int(),
  'value-required': z.boolean(),
  value: anyType,
});

const partitionField = z.looseObject({
  'source-id': z.int(),
  'field-id': z.int(),
  name: z.string(),
  transform: z.string(),
});

/** One from before the table had format version 2 may lack its number and its summary. */
const snapshot = z.looseObject({
  'snapshot-id': snapshotId,
  'parent-snapshot-id': optionalId.optional(),
  'sequence-number': z.int().default(0),
  'timestamp-ms': z.int(),
  'manifest-list': z.string(),
  summary: orElse(
    z.object({ operation: z.string().default('overwrite') }).catchall(z.string()),
    () => ({ operation: 'overwrite' }),
  ),
});
const ref = z.looseObject({ 'snapshot-id': snapshotId, type: z.enum(['branch', 'tag']) });

const tableMetadata = z.looseObject({
  'format-version': z.literal(2),
  'table-uuid': z.string(),
  location: z.string().overwrite((location) => location.replace(/\/+$/, '')),
  'last-sequence-number': z.int(),
  'last-updated-ms': z.int(),
  'last-column-id': z.int(),
  'current-schema-id': z.int(),
  schemas: z.array(struct.extend({ 'schema-id': z.int() })),
  'default-spec-id': z.int(),
  'partition-specs': z.array(
    z.looseObject({ 'spec-id': z.int(), fields: z.array(partitionField) }),
  ),
  'last-partition-id': z.int(),
  'sort-orders': z
    .array(z.looseObject({ fields: z.array(z.looseObject({ 'source-id': z.int() })) }))
    .optional(),
  properties: orElse(texts, () => ({})),
  'current-snapshot-id': optionalId.optional(),
  snapshots: listOf(snapshot),
  refs: orElse(z.record(z.string(), ref), () => ({})),
  'snapshot-log': listOf(z.looseObject({ 'snapshot-id': snapshotId, 'timestamp-ms': z.int() })),
  'metadata-log': listOf(z.looseObject({ 'metadata-file': z.string(), 'timestamp-ms': z.int() })),
});

/** An integer that a double cannot hold is a bigint. Throws for text that is not JSON. */
export function parseExactly(text: string): unknown {
  return parse(text, null, (digits) => {
    if (isSafeNumber(digits)) return Number(digits);
    return isInteger(digits) ? BigInt(digits) : new LosslessNumber(digits);
  });
}

export function stringifyExactly(value: object): string {
  return stringify(value)!;
}

/** @param title Names the table or its file, for messages. */
export function parseMetadata(text: string, title: string): TableMetadata {
  let json: unknown;
  try {
    json = parseExactly(text);
  } catch (error) {
    throw damaged(title, `it is not JSON (${messageOf(error).slice(0, 100)})`);
  }
  return metadataOf(json, title);
}

/** Checks what `parseExactly` gave. Fields that Penstock does not know are kept. */
export function metadataOf(json: unknown, title: string): TableMetadata {
  const version = (json as Partial<Record<string, unknown>> | null)?.['format-version'];
  if (typeof version === 'number' && version !== 2) {
    const message = `${title} has format version ${version}, and Penstock writes only version 2`;
    throw new PenstockError('table.unsupported', message);
  }
  const { data, error } = tableMetadata.safeParse(json);
  if (error) {
    const { path, message } = error.issues[0]!;
    throw damaged(title, `${path.join('.') || 'the whole'}: ${message}`);
  }
  data.snapshots.sort((a, b) => a['sequence-number'] - b['sequence-number']);
  const current = data['current-snapshot-id'] ?? data.refs.main?.['snapshot-id'];
  if (current !== undefined) {
    data['current-snapshot-id'] = current;
    data.refs.main ??= { 'snapshot-id': current, type: 'branch' };
    if (!data.snapshots.some((one) => one['snapshot-id'] === current)) {
      throw damaged(title, 'it lacks its current snapshot');
    }
  }
  if (!data.schemas.some((one) => one['schema-id'] === data['current-schema-id'])) {
    throw damaged(title, 'it lacks its current schema');
  }
  if (!data['partition-specs'].some((one) => one['spec-id'] === data['default-spec-id'])) {
    throw damaged(title, 'it lacks its default partition spec');
  }
  return data;
}

export function formatMetadata(metadata: TableMetadata): string {
  // Older readers need the field, and take no null.
  const current = metadata['current-snapshot-id'] ?? NO_SNAPSHOT;
  return stringifyExactly({ ...metadata, 'current-snapshot-id': current });
}

function damaged(title: string, problem: string): PenstockError {
  return new PenstockError('table.damaged', `cannot read the metadata of ${title}: ${problem}`);
}
