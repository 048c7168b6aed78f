// Kafka Connect's schemas, as its JSON converter writes them, and Debezium's logical types.
import { z } from 'zod';
import { type Conversion, type PlannedField, RowPlan } from '../changes/row-plan.js';
import { MAX_COLUMN_DEPTH } from '../columns/limits.js';
import { type ColumnType, MAX_DECIMAL_DIGITS, UNIT_DIGITS } from '../columns/types.js';
import * as Value from './values.js';

export interface ConnectSchema {
  type: string;
  /** Of its logical type. */
  name?: string | null | undefined;
  /** Its name in a struct. */
  field?: string | undefined;
  parameters?: Partial<Record<string, unknown>> | null | undefined;
  fields?: ConnectSchema[] | undefined;
  items?: ConnectSchema | undefined;
  keys?: ConnectSchema | undefined;
  values?: ConnectSchema | undefined;
}

export const connectSchema: z.ZodType<ConnectSchema> = z.lazy(() =>
  z.object({
    type: z.string(),
    name: z.string().nullish(),
    field: z.string().optional(),
    parameters: z.record(z.string(), z.unknown()).nullish(),
    fields: z.array(connectSchema).optional(),
    items: connectSchema.optional(),
    keys: connectSchema.optional(),
    values: connectSchema.optional(),
  }),
);

/** Keeps every digit, where no column's type could. */
const JSON_TEXT: ColumnType = { kind: 'json' };
const TEXT: ColumnType = { kind: 'string' };
const WHOLE = 'a whole number';
const { ms, us, ns } = UNIT_DIGITS;

const wallClock = (nanos = false): ColumnType => ({ kind: 'timestamp', local: true, nanos });
const date: Conversion = { type: { kind: 'date' }, convert: Value.date, wanted: WHOLE };
// Spark refuses a file that has a time of day.
const time = (digits: number): Conversion => ({
  type: TEXT,
  convert: Value.time(digits),
  wanted: WHOLE,
});
const timestamp = (digits: number): Conversion => ({
  type: wallClock(digits === ns),
  convert: Value.timestamp(digits, true),
  wanted: WHOLE,
});
const iso = (type: ColumnType): Conversion => ({
  type,
  convert: Value.withoutZone,
  wanted: 'text',
});

const LOGICAL_TYPES = new Map<string | null | undefined, Conversion>([
  ['org.apache.kafka.connect.data.Date', date],
  ['org.apache.kafka.connect.data.Time', time(ms)],
  ['org.apache.kafka.connect.data.Timestamp', timestamp(ms)],
  ['io.debezium.time.Date', date],
  ['io.debezium.time.Time', time(ms)],
  ['io.debezium.time.MicroTime', time(us)],
  ['io.debezium.time.NanoTime', time(ns)],
  ['io.debezium.time.Timestamp', timestamp(ms)],
  ['io.debezium.time.MicroTimestamp', timestamp(us)],
  ['io.debezium.time.NanoTimestamp', timestamp(ns)],
  ['io.debezium.time.ZonedTimestamp', { type: { kind: 'timestamp', local: false, nanos: false } }],
  ['io.debezium.time.IsoDate', iso({ kind: 'date' })],
  ['io.debezium.time.IsoTime', iso(TEXT)],
  ['io.debezium.time.IsoTimestamp', iso(wallClock())],
  [
    'io.debezium.data.VariableScaleDecimal',
    { type: JSON_TEXT, convert: Value.variableDecimal, wanted: 'a scale and a value in base64' },
  ],
]);

const PLAIN_TYPES = new Map<string, ColumnType>([
  ['int8', { kind: 'int' }],
  ['int16', { kind: 'int' }],
  ['int32', { kind: 'int' }],
  ['int64', { kind: 'long' }],
  ['float', { kind: 'float' }],
  ['double', { kind: 'double' }],
  ['boolean', { kind: 'boolean' }],
  ['string', TEXT],
  ['bytes', { kind: 'binary' }],
]);

/** Throws a plain error for a schema that makes no sense. */
export function planOf({ fields = [] }: ConnectSchema, depth = 0): RowPlan {
  const planned = fields.map(({ field: name, ...type }): PlannedField => {
    if (name === undefined) throw new Error('a field has no name');
    return { name, ...conversionOf(type, depth + 1) };
  });
  if (new Set(planned.map(({ name }) => name)).size === planned.length) return new RowPlan(planned);
  throw new Error('two fields have one name');
}

function conversionOf(schema: ConnectSchema, depth: number): Conversion {
  const { type, name, items, keys, values } = schema;
  if (name === 'org.apache.kafka.connect.data.Decimal') return decimalOf(schema);
  const logical = LOGICAL_TYPES.get(name);
  if (logical) return logical;
  if (depth >= MAX_COLUMN_DEPTH) return { type: JSON_TEXT };
  if (type === 'struct' && schema.fields?.length) {
    const plan = planOf(schema, depth);
    return { type: plan.type, convert: (json, node) => plan.apply(json, node) };
  }
  const element = type === 'array' ? items : keys?.type === 'string' ? values : undefined;
  if (!element) return { type: PLAIN_TYPES.get(type) ?? JSON_TEXT };
  const { type: inner, convert, wanted } = conversionOf(element, depth + 1);
  const kind = type === 'array' ? 'list' : 'map';
  return {
    type: { kind, element: inner },
    convert: convert && Value.each(convert),
    wanted: `a ${kind}${wanted ? `, each value ${wanted}` : ''}`,
  };
}

function decimalOf({ parameters }: ConnectSchema): Conversion {
  const scale = Number(parameters?.scale);
  const given = Number(parameters?.['connect.decimal.precision'] ?? MAX_DECIMAL_DIGITS);
  if (!Number.isInteger(scale) || Math.abs(scale) > Value.MAX_SCALE || !Number.isInteger(given)) {
    throw new Error('a decimal has no valid scale and precision');
  }
  const precision = Math.max(scale < 0 ? given - scale : given, scale, 1);
  const fits = precision <= MAX_DECIMAL_DIGITS;
  return {
    type: fits ? { kind: 'decimal', precision, scale: Math.max(scale, 0) } : JSON_TEXT,
    convert: (json, node) => Value.decimal(json, node, scale),
    wanted: 'a decimal in base64',
  };
}
