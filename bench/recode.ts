// Workload E's records in other encodings, which Penstock itself makes from a topic of the JSON.
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { KiB } from '../src/base/units.js';
import { penstockCommand } from './contenders.js';
import { measure } from './measure.js';
import { schemaPath } from './registry.js';
import { moduleNamed } from './workloads.js';

const typed = (type: string, names: string) =>
  Object.fromEntries(names.split(' ').map((name) => [name, type]));

export const CSV_COLUMNS = {
  ...typed('long', 'event_id ts user_id device_build duration_ms hits page order_id'),
  ...typed('string', 'type session country ref device_os device_model url title query coupon'),
  ...typed('double', 'scroll total'),
  ...typed('boolean', 'paid'),
  ...typed('string', 'items note'),
};

const RECODERS = {
  avro: { transforms: [moduleNamed('to-avro')], sink: { format: 'lines' } },
  csv: { transforms: [{ flatten: 'value' }, moduleNamed('to-csv')], sink: { format: 'lines' } },
  opencdc: { transforms: [], sink: { format: 'opencdc' } },
};

export type Encoding = keyof typeof RECODERS;

/** The copy's batches are like the loader's. */
export async function recode(encoding: Encoding, brokers: string, from: string, topic: string) {
  const { transforms, sink } = RECODERS[encoding];
  const batches = { partitioner: 'source', compression: 'lz4', batchBytes: 64 * KiB };
  const recoding = {
    source: { kafka: { brokers, topics: [from], group: topic } },
    decode: 'json',
    transforms,
    sink: { ...sink, kafka: { servers: brokers, topic, ...batches } },
  };
  const directory = await mkdtemp(join(tmpdir(), 'penstock-recode-'));
  try {
    const env = { SCHEMA: schemaPath('mixed.avsc'), CSV_COLUMNS: Object.keys(CSV_COLUMNS).join() };
    await measure(await penstockCommand(directory, { pipelines: { recoding } }, env, '--drain'));
  } finally {
    await rm(directory, { recursive: true });
  }
}
