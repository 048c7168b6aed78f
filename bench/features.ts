// What each decoder, step and format costs on workload E's records.
import { join } from 'node:path';
import type { Reading } from './digest.js';
import { CSV_COLUMNS, type Encoding } from './recode.js';
import { feedOf, moduleNamed, WORKLOADS, type Workload } from './workloads.js';

export const COPY = 'Unchanged';

interface Feature {
  pipeline: Workload['pipeline'];
  /** The records are first turned into this. */
  encoding?: Encoding;
  /** By default, lines. */
  output?: Reading;
  /** It writes more lines than it reads records. */
  addsLines?: true;
}

const JSONL = { format: 'jsonl' };

const steps = (...transforms: object[]): Feature => ({
  pipeline: { decode: 'json', transforms, sink: JSONL },
});

const format = (sink: object): Feature => ({ pipeline: { decode: 'json', sink } });

const parquet = (sink: object, transforms: object[] = []): Feature => ({
  pipeline: { decode: 'json', transforms, sink: { format: 'parquet', ...sink } },
  output: { format: 'parquet' },
});

const { device_os, device_model, device_build, ...TOP_COLUMNS } = CSV_COLUMNS;
const SCHEMA = {
  ...TOP_COLUMNS,
  device: { os: device_os, model: device_model, build: device_build },
  items: [{ sku: 'string', qty: 'int', price: 'double' }],
};

const RENAME = { rename: { user_id: 'uid', ts: 'time' } };
const COMPUTE = {
  set: {
    weight: { expr: 'device.build * 1.25 + user_id % 100' },
    host: { expr: "upper(coalesce(ref, 'none'))" },
  },
};
const REMOVE = { remove: ['note', 'ref'] };
const CAST = { cast: { event_id: 'string', 'device.build': 'string' } };
const FLATTEN = { flatten: 'value' };
const MASK = { mask: { fields: ['session'], keepLast: 4 } };
const HASH = { hash: ['user_id'] };

/** No filter drops a record, so that each row writes them all. */
const FEATURES: Record<string, Feature> = {
  [COPY]: { pipeline: {} },

  '`decode: json`': steps(),
  '`decode: csv`': {
    encoding: 'csv',
    pipeline: { decode: 'csv', csv: { columns: CSV_COLUMNS }, sink: JSONL },
  },
  '`decode: avro`': { encoding: 'avro', pipeline: { decode: 'avro', sink: JSONL } },
  '`decode: opencdc`': { encoding: 'opencdc', pipeline: { decode: 'opencdc', sink: JSONL } },
  '`decode: opencdc` with `wrap` and `parseRaw`': {
    pipeline: { decode: 'opencdc', opencdc: { wrap: true, parseRaw: true }, sink: JSONL },
  },

  '`filter`': steps({ filter: "type in ['view', 'search', 'order'] and device.build >= 100" }),
  '`filter` with `matches`': steps({ filter: "session matches '^[0-9a-f]+$'" }),
  '`set`': steps({
    set: { source: 'kafka', os: { from: 'device.os' }, place: { template: '{country}-{type}' } },
  }),
  '`set` with `expr`': steps(COMPUTE),
  '`rename`': steps(RENAME),
  '`remove`': steps(REMOVE),
  '`keep`': steps({ keep: ['event_id', 'ts', 'type', 'device.os', 'items.sku'] }),
  '`cast`': steps(CAST),
  '`flatten`': steps(FLATTEN),
  '`rename`, `remove`, `cast` and `flatten`': steps(RENAME, REMOVE, CAST, FLATTEN),
  '`mask`': steps(MASK),
  '`hash`': steps(HASH),
  '`hash` with a secret': steps({ hash: { fields: ['user_id'], secret: 'pepper' } }),
  '`mask` and `hash`': steps(MASK, HASH),
  '`lookup`': steps({
    lookup: { file: join(import.meta.dirname, 'countries.csv'), key: 'country', into: 'geo' },
  }),
  '`split`': { ...steps({ split: 'items' }), addsLines: true },
  'A module that adds a field': steps(moduleNamed('enrich')),
  'A module that computes the same as `expr`': steps(moduleNamed('compute')),
  'A module that spreads the record': steps(moduleNamed('spread')),
  'Folders by event time and a field': {
    pipeline: {
      decode: 'json',
      time: { field: 'ts', unit: 'ms' },
      sink: { ...JSONL, path: 'type={type}/{time:yyyy-MM-dd}' },
    },
  },

  '`lines` with gzip': { pipeline: { sink: { compression: 'gzip' } }, output: { format: 'gzip' } },
  '`lines` with zstd': { pipeline: { sink: { compression: 'zstd' } }, output: { format: 'zstd' } },
  '`format: envelope`': format({ format: 'envelope' }),
  '`format: opencdc`': format({ format: 'opencdc' }),
  '`format: opencdc` with `forConduit`': format({
    format: 'opencdc',
    opencdc: { forConduit: true },
  }),
  '`format: csv`': { ...format({ format: 'csv' }), addsLines: true },
  'Parquet, inferred': parquet({}),
  'Parquet, declared': parquet({ schema: SCHEMA }),
  'Parquet with zstd': parquet({ compression: 'zstd' }),
  'Parquet from Avro': {
    ...parquet({}),
    encoding: 'avro',
    pipeline: { decode: 'avro', sink: { format: 'parquet' } },
  },
  'Parquet after `rename`, `remove`, `cast` and `flatten`': parquet({}, [
    RENAME,
    REMOVE,
    CAST,
    FLATTEN,
  ]),
  'Parquet after a module that adds a field': parquet({}, [moduleNamed('enrich')]),
};

/** The baseline, and those whose name matches, backquotes aside. */
export function featuresLike(pattern: string) {
  const wanted = new RegExp(pattern, 'i');
  return Object.keys(FEATURES).filter(
    (name) => name === COPY || wanted.test(name.replaceAll('`', '')),
  );
}

export const feedOfFeature = (name: string, scale: number) => ({
  ...feedOf('E', scale),
  encoding: FEATURES[name]!.encoding,
});

export function workloadOf(name: string): Workload {
  const { pipeline, output = { format: 'lines' }, addsLines } = FEATURES[name]!;
  // Added lines could hide a few dead letters from the count.
  const errors = addsLines && { errors: { maxRatio: 0 } };
  return { ...WORKLOADS.E, pipeline: { ...pipeline, ...errors }, output, addsLines };
}
