// A stand-in for a REST catalog. It checks a commit's requirements and nothing else, so it refuses
// no more than any real one does. Each table has a bucket of its own.
import type { TableUpdate } from '../../../src/formats/iceberg/updates.js';
import type {
  Catalog,
  LoadedTable,
  NewTable,
} from '../../../src/sink/targets/table/catalog/catalog.js';
import {
  firstMetadata,
  nextMetadata,
} from '../../../src/sink/targets/table/catalog/next-metadata.js';
import { TableStore } from '../../../src/sink/targets/table/catalog/table-store.js';
import { MemoryStore } from '../../support/memory-store.js';
import { Bucket } from '../bucket.js';
import type { Checker } from '../checker.js';
import { RemoteStore } from '../network.js';
import type { Scenario } from '../scenario.js';
import { Engine } from './engine.js';
import type { Lake } from './lake.js';
import { deletionOf, TableReader } from './reader.js';
import type { Encoders } from './rows.js';

export class CatalogLake implements Lake {
  readonly bucket: Bucket;
  private readonly tables = new Map<string, ServedTable>();

  constructor(
    readonly scenario: Scenario,
    readonly checker: Checker,
    readonly encoders: Encoders,
  ) {
    this.bucket = new Bucket(scenario, checker);
  }

  catalogFor(sinkStore: RemoteStore): Catalog {
    const { scenario, tables } = this;
    const { network, host, onStep } = sinkStore;
    return {
      load: (name) => sinkStore.call('load', name, async () => tables.get(name)?.current),
      create: (name, made) =>
        sinkStore.call('create table', name, async () => {
          if (tables.has(name)) return scenario.saw("rival's table found");
          tables.set(name, new ServedTable(name, made, this));
        }),
      commit: (name, _, change) =>
        sinkStore.call('commit', name, async () => {
          // A catalog's database may be busy, and a proxy may repeat a commit that was applied.
          if (scenario.strikes('needlessConflict')) return void scenario.saw('needless conflict');
          const next = await tables.get(name)!.commit(change);
          if (!next) return void scenario.saw('conflict');
          if (!scenario.strikes('needlessConflict')) return next;
          return void scenario.saw('conflict after a commit');
        }),
      storeOf(name) {
        const table = tables.get(name)!;
        const open = async () => new RemoteStore(table, network, host, onStep);
        return TableStore.open({ table: table.current.metadata, sinkStore, open });
      },
      close() {},
    };
  }

  checkEnd() {}
}

/** One table: its current version, and its files. */
export class ServedTable extends MemoryStore {
  current: LoadedTable;
  readonly reader: TableReader;
  private versions = 0;

  constructor(
    readonly name: string,
    made: NewTable,
    readonly lake: CatalogLake,
  ) {
    const { scenario, encoders } = lake;
    super({ ...scenario.settings, now: () => scenario.pacedNow() });
    const metadata = firstMetadata(`s3://${name}`, made, scenario.paced(scenario.timeline));
    this.current = { metadata, metadataUri: '0' };
    const bytesAt = (uri: string) => this.objects.get(this.keyOf(uri))?.bytes;
    this.reader = new TableReader(scenario, encoders, bytesAt);
    if (scenario.tables!.hasEngine) new Engine(this).workLater();
  }

  keyOf(uri: string) {
    return uri.slice(`s3://${this.name}/`.length);
  }

  async commit(change: TableUpdate) {
    const { scenario, checker } = this.lake;
    const metadata = nextMetadata(this.current, change, scenario.pacedNow(), 0);
    if (!metadata) return undefined;
    this.current = { metadata, metadataUri: String(++this.versions) };
    for (const line of await this.reader.versionAppeared(metadata)) {
      checker.lineAppeared(this.name, line);
    }
    return this.current;
  }

  override async delete(key: string) {
    this.reader.deleting(`s3://${this.name}/${key}`);
    if (this.objects.has(key)) this.lake.scenario.saw(deletionOf(key));
    await super.delete(key);
  }
}
