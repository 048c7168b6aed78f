import type { Clock } from '../../../src/base/clock.js';
import { sleep } from '../../../src/base/clock.js';
import { DAY } from '../../../src/base/units.js';
import { tableSettings } from '../../../src/formats/iceberg/settings.js';
import { sourceOfBytes } from '../../../src/formats/parquet/read/file.js';
import type { Catalog } from '../../../src/sink/targets/table/catalog/catalog.js';
import { rewriterOf } from '../../../src/sink/targets/table/rewriter.js';
import { Tables, type TablesHost } from '../../../src/sink/targets/table/tables.js';
import { memoryDesk } from '../../support/memory-desk.js';
import type { MemoryStore } from '../../support/memory-store.js';
import { collect } from '../../support/collect.js';
import type { Bucket } from '../bucket.js';
import type { RemoteStore } from '../network.js';
import { CHECKPOINT_MS, type Scenario } from '../scenario.js';
import type { Encoders } from './rows.js';
import type { TableDraw } from './settings.js';

/** Where a seed's tables are kept. It shows a reader each version as it appears. */
export interface Lake {
  /** The sink's own. */
  readonly bucket: Bucket;
  /** One daemon's way to the tables. */
  catalogFor(store: RemoteStore, clock: Clock): Catalog;
  /** Once nothing runs. */
  checkEnd(): Promise<void> | void;
}

const DEFAULTS = tableSettings.parse({});
const BY_P = tableSettings.parse({ partitionBy: ['p'] }).partitionBy;

/** The product's `Tables` for one daemon. */
export function openTables(
  { tables, dice }: Scenario,
  { merge }: Encoders,
  catalog: Catalog,
  host: TablesHost,
) {
  const { pace, names, limit, keepSnapshots, widenBelow, isPartitioned, targetBytes } = tables!;
  const create = catalog.create.bind(catalog);
  const own = { 'commit.manifest.min-count-to-merge': String(tables!.manifestsToMerge) };
  catalog.create = (name, made) =>
    create(name, { ...made, properties: { ...made.properties, ...own } });

  const rewrite = rewriterOf(async (plan, inputs, upload) => {
    const source = sourceOfBytes(Buffer.concat(await collect(inputs)));
    await sleep(host.sink.clock, dice.between(1, 100) * pace);
    const pieces: Buffer[] = [];
    const result = merge(plan, source, (some) => pieces.push(Buffer.concat(some)));
    const bytes = Buffer.concat(pieces);
    await upload.write([bytes], bytes.length);
    return result;
  });
  const partitionBy = isPartitioned ? BY_P : undefined;
  const settings = { ...DEFAULTS, limit, keepSnapshots, widenBelow, partitionBy };
  const template = names > 1 ? '{value.folder}' : 'folder-0';
  const options = { catalog, settings, template, declared: undefined, targetBytes, rewrite };
  const desk = memoryDesk(() => sleep(host.sink.clock, dice.between(1, 20) * pace));
  return new Tables({ ...options, desk, checkpointMs: CHECKPOINT_MS * pace }, host);
}

/** Whether a seed's settings call for this trouble. */
export function isExpected(code: string, { widenBelow, pace }: TableDraw) {
  if (code === 'table.late-change' || code === 'table.value-unknown') return true;
  if (code === 'table.not-widened') return widenBelow < 1e9;
  // The weekly sweep aborts a rewrite that has taken a day.
  return code === 'store.upload-gone' && CHECKPOINT_MS * pace > DAY;
}

/** A rewrite that a crash cut short waits for a weekly sweep. */
export function hasUploads({ uploads }: MemoryStore) {
  return [...uploads.values()].some(({ key }) => !key.includes('/merged-'));
}
