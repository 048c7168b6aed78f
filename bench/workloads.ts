import { fileURLToPath } from 'node:url';
import { MINUTE, SECOND } from '../src/base/units.js';
import type { Reading } from './digest.js';
import type { TableReading } from './iceberg.js';

export const SEED = 1;

export interface Workload {
  label: string;
  title: string;
  /** The mean size of a record, which also decides its shape. See Events.java. */
  size: number;
  /** Other records than those of Events.java. */
  shape?: 'mixed' | 'avro' | 'protobuf' | 'changes';
  /** Enough for both programs to be warm by the middle of a run. */
  records: number;
  /** The share of records that pass the filter, or that a keyed table ends with as rows. */
  kept: number;
  /** The output has more lines than that. */
  addsLines?: true | undefined;
  /** Penstock's settings, apart from the source and the sink's place. */
  pipeline: { sink?: object; [setting: string]: unknown };
  /** The same work in bench/flink, at Penstock's default checkpoint interval for the format. */
  flink: {
    job: 'copy' | 'enrich' | 'parquet' | 'mixed' | 'avro' | 'protobuf' | 'append' | 'upsert';
    checkpointMs: number;
    schema?: string;
    /** In place of the usual 512m. */
    heap?: string;
  };
  output: Reading | TableReading;
  /** Records per CPU-second, as a multiple of Flink's. */
  target: number;
}

export const moduleNamed = (name: string) => ({
  module: fileURLToPath(new URL(`modules/${name}.ts`, import.meta.url)),
});

const copy = {
  kept: 1,
  pipeline: {},
  output: { format: 'lines' },
  flink: { job: 'copy', checkpointMs: 30 * SECOND },
} as const;

const events = { size: 300, records: 9_000_000 };

const enrich = (transforms: object[]) => ({
  ...events,
  kept: 0.9,
  pipeline: {
    decode: 'json',
    transforms,
    time: { field: 'created_at', unit: 'ms' },
    sink: { format: 'jsonl', compression: 'gzip' },
  },
  output: { format: 'gzip', folders: true } as const,
  flink: { job: 'enrich', checkpointMs: 30 * SECOND } as const,
});

const EVENT_SCHEMA = {
  id: 'long',
  created_at: 'timestamp(ms)',
  user_id: 'long',
  status: 'string',
  country: 'string',
  amount: 'double',
  quantity: 'int',
  trace: 'string',
  device: { os: 'string', build: 'int' },
  note: 'string',
};

function table(decode: string, settings: object): Pick<Workload, 'pipeline' | 'output'> {
  const name = 'events';
  const sink = { format: 'iceberg', schema: EVENT_SCHEMA, table: { name, ...settings } };
  return {
    pipeline: { decode, sink },
    output: { format: 'table', name, columns: Object.keys(EVENT_SCHEMA) },
  };
}

/** Inferred columns are in the order that they came, so the digest names them. */
const MIXED_COLUMNS = `event_id, ts, type, user_id, session, country, ref, device.os, device.model,
  device.build, url, title, duration_ms, scroll, query, hits, page, order_id, total, coupon, paid,
  [hash(item.sku, item.qty, item.price) FOR item IN items], note`;

export const WORKLOADS = {
  A: {
    ...copy,
    label: 'A',
    title: '27 B CSV lines, unchanged',
    size: 27,
    records: 60_000_000,
    target: 4,
  },
  B: {
    ...copy,
    label: 'B',
    title: '1 KB JSON, unchanged',
    size: 1000,
    records: 5_000_000,
    target: 1.5,
  },
  C: {
    ...enrich([{ filter: "status != 'test'" }, { set: { source: 'kafka' } }]),
    label: 'C in YAML',
    title: '300 B JSON, transformed, gzip',
    target: 3.5,
  },
  Cmodule: {
    ...enrich([moduleNamed('enrich')]),
    label: 'C as a module',
    title: '300 B JSON, transformed, gzip',
    target: 2.2,
  },
  D: {
    ...events,
    label: 'D',
    title: '300 B JSON to Parquet',
    kept: 1,
    pipeline: { decode: 'json', sink: { format: 'parquet', schema: EVENT_SCHEMA } },
    output: { format: 'parquet' },
    flink: { job: 'parquet', checkpointMs: 10 * MINUTE, schema: 'event.avsc' },
    target: 3,
  },
  E: {
    label: 'E',
    title: '400 B mixed JSON to Parquet',
    size: 400,
    shape: 'mixed',
    records: 5_000_000,
    kept: 1,
    pipeline: { decode: 'json', sink: { format: 'parquet' } },
    output: { format: 'parquet', columns: MIXED_COLUMNS },
    flink: { job: 'mixed', checkpointMs: 10 * MINUTE, schema: 'mixed.avsc' },
    target: 3,
  },
  F: {
    ...events,
    label: 'F',
    title: '180 B Avro to Parquet',
    shape: 'avro',
    kept: 1,
    pipeline: { decode: 'avro', sink: { format: 'parquet' } },
    output: { format: 'parquet' },
    flink: { job: 'avro', checkpointMs: 10 * MINUTE, schema: 'event.avsc' },
    target: 2,
  },
  G: {
    ...events,
    label: 'G',
    title: '300 B JSON to an Iceberg table',
    kept: 1,
    ...table('json', { partitionBy: 'day(created_at)' }),
    flink: { job: 'append', checkpointMs: MINUTE },
    target: 3,
  },
  H: {
    ...events,
    label: 'H',
    title: 'Debezium JSON to a keyed table',
    shape: 'changes',
    records: 4_000_000,
    kept: 0.4,
    ...table('debezium', {}),
    // The sink keeps each key of a checkpoint on the heap.
    flink: { job: 'upsert', checkpointMs: MINUTE, heap: '1g' },
    target: 2,
  },
  P: {
    ...events,
    label: 'P',
    title: '180 B Protobuf to Parquet',
    shape: 'protobuf',
    kept: 1,
    pipeline: {
      decode: 'protobuf',
      protobuf: {
        schema: fileURLToPath(new URL('event.proto', import.meta.url)),
        timestamps: 'us',
      },
      sink: { format: 'parquet' },
    },
    output: { format: 'parquet' },
    flink: { job: 'protobuf', checkpointMs: 10 * MINUTE, schema: 'event.avsc' },
    target: 2,
  },
} satisfies Record<string, Workload>;

export type WorkloadName = keyof typeof WORKLOADS;
export const WORKLOAD_NAMES = Object.keys(WORKLOADS) as WorkloadName[];

/** Checking one takes Java, and a directory. */
export const isTable = (name: WorkloadName) => WORKLOADS[name].output.format === 'table';

/** A multiple of ten, of which the filter drops exactly a tenth. */
export const scaled = (records: number, scale: number) => Math.ceil((records * scale) / 10) * 10;

/** Of the main rows' records, for the many rows that need no such precision. */
export const LESSER_SHARE = 1 / 3;

export function feedOf(name: WorkloadName, scale: number) {
  const { size, shape, records }: Workload = WORKLOADS[name];
  return { size, ...(shape && { shape }), records: scaled(records, scale) };
}
