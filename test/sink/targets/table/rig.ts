// A table on the memory store, whose data files hold only the numbers of their rows.
import type { Clock } from '../../../../src/base/clock.js';
import type { DataFile } from '../../../../src/formats/iceberg/data-file.js';
import {
  currentSnapshot,
  type PartitionSpec,
  type Schema,
  type TableMetadata,
} from '../../../../src/formats/iceberg/metadata.js';
import type { TableUpdate } from '../../../../src/formats/iceberg/updates.js';
import { serialize } from '../../../../src/formats/iceberg/values.js';
import { retryUntilAborted } from '../../../../src/sink/commit/retry.js';
import type { Catalog, LoadedTable } from '../../../../src/sink/targets/table/catalog/catalog.js';
import { nextMetadata } from '../../../../src/sink/targets/table/catalog/next-metadata.js';
import { liveFiles } from '../../../../src/sink/targets/table/snapshot-files.js';
import { snapshotChange, type SnapshotPlan } from '../../../../src/sink/targets/table/snapshot.js';
import { IcebergTable } from '../../../../src/sink/targets/table/table.js';
import { Random } from '../../../chaos/random.js';
import { collect } from '../../../support/collect.js';
import { MemoryStore } from '../../../support/memory-store.js';

export const LOCATION = 'memory://store/t';

const SCHEMA: Schema = {
  type: 'struct',
  'schema-id': 0,
  fields: [
    { id: 1, name: 'id', type: 'long', required: false },
    { id: 2, name: 'at', type: 'timestamptz', required: false },
  ],
};

const BY_DAY: PartitionSpec = {
  'spec-id': 0,
  fields: [{ 'source-id': 2, 'field-id': 1000, name: 'at_day', transform: 'day' }],
};

/** Time passes only when a test says so, and every pause ends at once. */
class FakeClock implements Clock {
  time = Date.UTC(2027, 0, 1);
  constructor(readonly dice: Random) {}
  now = () => this.time;
  random = () => this.dice.next();
  token = (digits: number) =>
    Array.from({ length: digits }, () => this.dice.between(0, 16).toString(16)).join('');
  after(_ms: number, callback: () => void) {
    const timer = setImmediate(callback);
    return () => clearImmediate(timer);
  }
}

export class Rig implements Catalog {
  readonly clock: FakeClock;
  readonly store: MemoryStore;
  metadata: TableMetadata;
  private files = 0;
  private version = 0;

  constructor(own: Partial<TableMetadata> = {}, seed = 1) {
    this.clock = new FakeClock(new Random(seed));
    this.store = new MemoryStore({ now: this.clock.now });
    this.metadata = {
      'format-version': 2,
      'table-uuid': '7d0c1c3e-58a4-4f0b-9d55-0c4f3a1b2c3d',
      location: LOCATION,
      'last-sequence-number': 0,
      'last-updated-ms': 0,
      'last-column-id': 2,
      'current-schema-id': 0,
      schemas: [SCHEMA],
      'default-spec-id': 0,
      'partition-specs': [BY_DAY],
      'last-partition-id': 1000,
      properties: {},
      snapshots: [],
      refs: {},
      ...own,
    };
  }

  async load() {
    return { metadata: this.metadata, metadataUri: `v${this.version}` };
  }

  async create() {}

  /** As a REST catalog does, it looks only at the requirements. */
  async commit(_name: string, _base: LoadedTable, change: TableUpdate) {
    const base = { metadata: this.metadata, metadataUri: '' };
    const next = nextMetadata(base, change, this.clock.now(), 0);
    if (!next) return undefined;
    this.metadata = next;
    return { metadata: next, metadataUri: `v${++this.version}` };
  }

  async storeOf() {
    return this.store;
  }

  close() {}

  /** The table as a new process sees it, with nothing cached. */
  async open(catalog: Catalog = this) {
    const retry = retryUntilAborted(this.clock, new AbortController().signal, () => {});
    return (await IcebergTable.load('t', catalog, { clock: this.clock, retry }))!;
  }

  /** Stores a file. Its size is only claimed. */
  file(
    day: number,
    size: number,
    rows: unknown[] = [this.files],
    name = `part-${this.files}.parquet`,
  ): DataFile {
    const path = `${LOCATION}/data/day=${day}/${name}`;
    this.files++;
    const bytes = Buffer.from(JSON.stringify(rows));
    this.store.objects.set(path, { bytes, modifiedAt: this.clock.now() });
    const bound = serialize('long', this.files);
    return {
      content: 'data',
      path,
      format: 'PARQUET',
      specId: 0,
      partition: [serialize('date', day)],
      records: rows.length,
      size,
      columns: [{ id: 1, size, values: rows.length, nulls: 0, lower: bound, upper: bound }],
    };
  }

  /** The names under the table's folder that match. */
  keys(pattern: RegExp) {
    return [...this.store.objects.keys()].filter((key) => pattern.test(key));
  }

  async live() {
    return collect(liveFiles(await this.open(), currentSnapshot(this.metadata)));
  }
}

export function commit(table: IcebergTable, added: DataFile[], plan?: Partial<SnapshotPlan>) {
  return table.change(async (metadata) => {
    const { change } = await snapshotChange(table, metadata, {
      operation: 'append',
      added,
      ...plan,
    });
    return change;
  });
}
