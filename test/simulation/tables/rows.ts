// What the transform gives a table, and the two ways in which that is encoded.
import { parquetMetadata, parquetReadObjects } from 'hyparquet';
import type { Merge } from '../../../src/formats/iceberg/rewrite.js';
import { openMerge } from '../../../src/formats/iceberg/rewrite.js';
import { openParquetWorker, type ParquetWorker } from '../../support/parquet-worker.js';
import { bufferOf } from '../../support/schema-checker.js';
import type { Scenario } from '../scenario.js';
import { standIn } from './stand-in.js';
import type { TableDraw } from './settings.js';

export type Row = Record<string, string | number>;

export interface Contents {
  rows: Row[];
  /** Of each column. */
  ids: Record<string, number>;
}

export interface Encoders {
  worker: ParquetWorker;
  merge: Merge;
  read(bytes: Buffer): Contents | Promise<Contents>;
}

export const TABLE_GROUP_BYTES = [150, 1e6, 1e6];

const merge = await openMerge({ groupBytes: 1e6 }, { compression: 'none', level: 1 });
const encoders = new Map<string, Encoders>();
for (const bytes of new Set(TABLE_GROUP_BYTES)) {
  const worker = await openParquetWorker({
    format: 'iceberg',
    path: undefined,
    table: { name: '{value.folder}' },
    rowGroupSize: `${bytes}B`,
  });
  encoders.set(`true ${bytes}`, { worker, merge, read });
  encoders.set(`false ${bytes}`, standIn(worker));
  const keyed = await openParquetWorker(
    { format: 'iceberg', path: undefined, table: { name: 'folder-0' }, rowGroupSize: `${bytes}B` },
    { decode: 'debezium', transforms: [] },
  );
  encoders.set(`keyed ${bytes}`, { worker: keyed, merge, read });
}

export function encodersOf({ isReal, isKeyed }: TableDraw, groupBytes: number) {
  return encoders.get(`${isKeyed ? 'keyed' : isReal} ${groupBytes}`)!;
}

/** `p` is what tables are partitioned by. `b` is a later column, which not all rows have. */
export function wideningFields({ dice, timeline, settings, tables }: Scenario) {
  return () => {
    const share = timeline.now() / settings.stormMs;
    const number = (name: 'a' | 'b') =>
      dice.between(1, 9) + (share > tables!.widensAt[name] && dice.next() < 0.4 ? 0.5 : 0);
    const numbers = { a: number('a'), ...(share > 0.2 && dice.next() < 0.5 && { b: number('b') }) };
    return { p: dice.pick(['x', 'x', 'y']), ...numbers, sent: sentOf(numbers) };
  };
}

export function sentOf({ a, b }: Partial<Row>) {
  return `${a} ${b ?? ''}`;
}

async function read(bytes: Buffer): Promise<Contents> {
  const file = bufferOf(bytes);
  const metadata = parquetMetadata(file);
  const ids = metadata.schema.slice(1).map(({ name, field_id }) => [name, field_id]);
  return { rows: await parquetReadObjects({ file, metadata }), ids: Object.fromEntries(ids) };
}
