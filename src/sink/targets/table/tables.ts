import pLimit from 'p-limit';
import { hasCode, messageOf, PenstockError } from '../../../base/errors.js';
import { settle } from '../../../base/promises.js';
import { DAY, SECOND } from '../../../base/units.js';
import { NO_COLUMNS, type StructType } from '../../../formats/columns/types.js';
import type { ChunkSchema, TableWish } from '../../../formats/encoder.js';
import type { FileMetrics } from '../../../formats/iceberg/data-file.js';
import { isPassing, keyOf } from '../../../formats/iceberg/keyed.js';
import { currentSchema, currentSnapshot, specOf } from '../../../formats/iceberg/metadata.js';
import { isTemplate, mayShareName } from '../../../formats/iceberg/names.js';
import { newTable } from '../../../formats/iceberg/new-table.js';
import { termText } from '../../../formats/iceberg/partition-by.js';
import { partitionIn } from '../../../formats/iceberg/partitioner.js';
import type { TableSettings } from '../../../formats/iceberg/settings.js';
import { storable, withoutRequired } from '../../../formats/iceberg/types.js';
import { schemaChanged } from '../../../formats/schema/changed.js';
import { cover } from '../../../formats/schema/cover.js';
import type { Store } from '../../../stores/store.js';
import type { Block } from '../../../worker/contract.js';
import type { Access } from '../../commit/access.js';
import type { Retry } from '../../commit/retry.js';
import { sweepUploads, type UploadOwner } from '../../commit/sweep.js';
import type { TableReport } from '../../insight.js';
import type { Keepers, SchemaNews, SchemaWatch } from '../../schema/keeper.js';
import type { TableTerms } from '../files/grouped-upload.js';
import type { Catalog } from './catalog/catalog.js';
import { Committer } from './committer.js';
import { cursorProperty } from './cursor.js';
import { checkTableKey } from './fit.js';
import { TableKeeper } from './keeper.js';
import type { Desk } from './keys/desk.js';
import { TableKeys } from './keys/table-keys.js';
import { partitionPath } from './partition-path.js';
import type { Rewrite } from './rewriter.js';
import { IcebergTable, isOwnTable, MADE_PROPERTY, replaced } from './table.js';
import { UpkeepQueue } from './upkeep-queue.js';

const CALLS_AT_ONCE = 32;
const UNWRITABLE = ['table.replaced', 'table.unsupported', 'table.mismatch'] as const;

const NEW_TABLE_PROPERTIES = {
  [MADE_PROPERTY]: 'true',
  'write.metadata.delete-after-commit.enabled': 'true',
  'write.metadata.previous-versions-max': '20',
};

/** What a sink does for its tables. */
export interface TablesHost {
  sink: Access;
  /** Until `signal` aborts, which it does when the sink closes. */
  retry: Retry;
  signal: AbortSignal;
  tell: (topic: string, news: SchemaNews) => void;
  onTrouble: (error: unknown) => void;
}

export interface TablesOptions {
  catalog: Catalog;
  settings: TableSettings;
  /** Of the tables' names. */
  template: string;
  declared: StructType | undefined;
  checkpointMs: number;
  targetBytes: number;
  rewrite: Rewrite;
  desk: Desk;
}

/** Where a block's file goes. */
interface Place extends TableTerms {
  folder: string;
  store: Store;
}

/** A name that workers know. */
interface Admitted {
  schema: ChunkSchema;
  /** Unset if the table is refused, or absent. */
  open?: { table: IcebergTable; keeper: TableKeeper };
  topics: Set<string>;
  usedAt: number;
}

interface Topic {
  beforeInferring: () => Promise<void>;
  isFull: boolean;
  /** How often others have altered a column of its tables. */
  alterations: number;
}

/** A pipeline's tables: it makes or loads each as its first rows come, and tells the workers. */
export class Tables {
  readonly committer: Committer;
  readonly upkeep: UpkeepQueue;
  private readonly access: Omit<Access, 'store'>;
  private readonly loaded = new Map<string, Promise<IcebergTable | undefined>>();
  private readonly admitted = new Map<string, Admitted>();
  private readonly topics = new Map<string, Topic>();
  private readonly keys = new Map<IcebergTable, TableKeys>();
  private readonly admitting = pLimit(1);

  constructor(
    private readonly options: TablesOptions,
    private readonly host: TablesHost,
  ) {
    const { checkpointMs, rewrite, template, settings } = options;
    const { clock, store } = host.sink;
    const calls = pLimit(CALLS_AT_ONCE);
    this.access = { clock, retry: (attempt, kind) => host.retry(() => calls(attempt), kind) };
    this.upkeep = new UpkeepQueue({ ...options, ...host, knownKeys: (one) => this.keys.get(one) });
    this.committer = new Committer({
      clock,
      checkpointMs,
      rewrite,
      property: cursorProperty(store.url),
      limit: settings.limit,
      onlyName: isTemplate(template) ? undefined : template,
      find: (name, uuid) => this.find(name, uuid),
      keysOf: (table) => this.keysOf(table),
      onTrouble: host.onTrouble,
      onFolded: (table) => this.upkeep.add(table),
    });
  }

  keepersOf(topic: string, beforeInferring: () => Promise<void>): Keepers {
    this.topics.set(topic, { beforeInferring, isFull: false, alterations: 0 });
    this.tellAll(topic);
    return {
      load: () => Promise.resolve(this.forget(({ open }) => open?.table.isGone)),
      keeperOf: (name) => this.openOf(name).keeper,
      publish: async () => {
        await Promise.all(this.keepersIn(topic).map((keeper) => keeper.publish()));
      },
      watch: () => this.watch(topic),
    };
  }

  /** Tells a topic's workers of these tables, or else that there is no room for more. */
  admit(topic: string, wishes: Map<string, TableWish>): Promise<void> {
    return this.admitting(async () => {
      this.forget(({ schema }, name) => schema.isAbsent && wishes.has(name));
      const room = this.options.settings.limit - this.admitted.size;
      const unknown = [...wishes].filter(([name]) => !this.admitted.has(name));
      await settle(unknown.slice(0, room).map(([name, wish]) => this.open(name, wish)));
      for (const [name, { shape, isOutgrown }] of wishes) {
        const one = this.admitted.get(name);
        if (shape) one?.open?.keeper.learn(shape);
        // Its chunk comes again until the workers have the promoted column.
        if (isOutgrown) one?.open?.keeper.settle();
        if (one?.topics.add(topic)) this.host.tell(topic, this.newsOf(name, one));
      }
      if (unknown.length <= room) return;
      this.topics.get(topic)!.isFull = true;
      for (const { topics } of this.admitted.values()) topics.add(topic);
      this.tellAll(topic);
    });
  }

  placeOf({ folder: name, variant }: Block): Place {
    const { table, keeper } = this.openOf(name);
    const { specId, partition, role } = partitionIn(variant);
    const spec = specOf(table.metadata, specId);
    if (!spec) throw schemaChanged();
    this.admitted.get(name)!.usedAt = this.access.clock.now();
    const schema = currentSchema(table.metadata);
    const keyed = role && { role: { ...role, key: keyOf(schema).map(({ id }) => id) } };
    return {
      folder:
        table.folderFor('data') + (role?.removes ? '' : partitionPath(schema, spec, partition)),
      ...(isPassing(role) && { adapt: withoutRequired }),
      store: table.access.store,
      describe: (note) => {
        const own = { name, uuid: table.uuid, specId, partition, widenings: keeper.widenings };
        return { table: { ...own, ...keyed, ...(note as FileMetrics) } };
      },
    };
  }

  report(): TableReport[] {
    return this.openTables().map((table) => {
      const snapshot = currentSnapshot(table.metadata);
      const { late = 0, orphans = 0 } = this.keys.get(table) ?? {};
      const files = Number(snapshot?.summary['total-data-files']);
      return {
        name: table.name,
        snapshotAt: snapshot?.['timestamp-ms'],
        waitingSince: this.committer.waitingSince(table) ?? table.askedAt,
        files: Number.isSafeInteger(files) ? files : undefined,
        smallFiles: this.upkeep.smallFilesOf(table),
        conflicts: table.conflicts,
        keyed: this.admitted.get(table.name)!.schema.key && { late, orphans },
      };
    });
  }

  /** Makes room for new names, and keeps up the tables that get no rows. */
  tidy(): void {
    const now = this.access.clock.now();
    if (isTemplate(this.options.template)) this.forget(({ usedAt }) => now - usedAt > DAY);
    // Another daemon may have made it.
    this.forget(({ schema }) => schema.isAbsent);
    for (const table of this.openTables()) this.upkeep.addIfIdle(table);
  }

  async sweep(owners: UploadOwner[]): Promise<void> {
    for (const { access } of this.openTables()) {
      await sweepUploads(access, owners).catch((error: unknown) => {
        // A managed bucket lists no uploads, and sweeps them itself.
        if (!hasCode(error, 'store.denied')) this.host.onTrouble(error);
      });
    }
  }

  close(): void {
    for (const name of [...this.loaded.keys()]) this.unload(name);
    this.options.catalog.close();
  }

  private keepersIn(topic: string): TableKeeper[] {
    const own = [...this.admitted.values()].filter(({ topics }) => topics.has(topic));
    return own.flatMap(({ open }) => open?.keeper ?? []);
  }

  private watch(name: string): SchemaWatch {
    const topic = this.topics.get(name)!;
    const { alterations } = topic;
    return async (hasDeadLetters) => {
      const now = this.access.clock.now();
      // A dead letter does not say which table refused it, and that one may have got no file.
      const looks = (hasDeadLetters ? this.keepersIn(name) : []).map((keeper) =>
        keeper.look(now).catch((error: unknown) => {
          // A table that cannot be written stops only the partitions that have rows for it.
          if (!UNWRITABLE.some((code) => hasCode(error, code))) throw error;
        }),
      );
      await Promise.all(looks);
      if (topic.alterations !== alterations) throw schemaChanged();
    };
  }

  private openTables(): IcebergTable[] {
    return [...this.admitted.values()].flatMap(({ open }) => open?.table ?? []);
  }

  keysOf(table: IcebergTable): TableKeys {
    if (!this.keys.has(table)) this.keys.set(table, new TableKeys(table, this.options.desk));
    return this.keys.get(table)!;
  }

  private openOf(name: string): NonNullable<Admitted['open']> {
    const open = this.admitted.get(name)?.open;
    // It was forgotten while its rows were on their way.
    if (!open) throw schemaChanged();
    return open;
  }

  private load(name: string): Promise<IcebergTable | undefined> {
    const known = this.loaded.get(name);
    if (known) return known;
    const loading = IcebergTable.load(name, this.options.catalog, this.access);
    const forget = (): unknown => this.loaded.get(name) === loading && this.loaded.delete(name);
    this.loaded.set(name, loading);
    loading.then((table) => table ?? forget(), forget);
    return loading;
  }

  private unload(name: string): void {
    void this.loaded.get(name)?.then(
      (table) => {
        table?.access.store.close();
        void this.keys.get(table!)?.close();
        this.keys.delete(table!);
      },
      () => {},
    );
    this.loaded.delete(name);
  }

  async find(name: string, uuid = ''): Promise<IcebergTable | undefined> {
    const table = await this.load(name);
    if (!table || (!table.isGone && table.uuid.startsWith(uuid))) return table;
    try {
      await table.refresh();
      return table;
    } catch (error) {
      if (!hasCode(error, 'table.replaced')) throw error;
      this.forget(({ open }) => open?.table === table);
      if ((await this.load(name)) === table) this.unload(name);
      return this.load(name);
    }
  }

  private async open(name: string, { shape, nonTimes, changes }: TableWish): Promise<void> {
    const { catalog, declared, settings, template, checkpointMs, rewrite } = this.options;
    const usedAt = this.access.clock.now();
    const one: Admitted = { schema: { columns: '' }, topics: new Set(), usedAt };
    const inferred = storable(shape ? cover(NO_COLUMNS, shape) : NO_COLUMNS) as StructType;
    const key = settings.key ?? (changes?.key?.length ? changes.key : undefined);
    let table: IcebergTable | undefined;
    try {
      table = await this.find(name);
      if (!table && changes && !changes.key) {
        return void this.admitted.set(name, { ...one, schema: { columns: '', isAbsent: true } });
      }
      if (!table) {
        const first = { inferred, nonTimes };
        const made = newTable(declared, first, settings.partitionBy, this.isOneOfMany(), key);
        const properties = NEW_TABLE_PROPERTIES;
        await this.access.retry(() => catalog.create(name, { ...made, properties }));
        table = await this.find(name);
      }
      if (!table) throw replaced(name);
      // An earlier try may have been refused for what has been mended since.
      await table.refresh(usedAt - checkpointMs);
      // Changes are appended to a table that was made before their source had a key.
      const { metadata } = table;
      const isSettled = isOwnTable(metadata) || keyOf(currentSchema(metadata))[0];
      if (settings.key || !isSettled) checkTableKey(name, metadata, key);
    } catch (error) {
      const isOwn = hasCode(error, 'table.bad-name') || hasCode(error, 'table.bad-key');
      if (!isOwn || !isTemplate(template)) throw error;
      return void this.admitted.set(name, {
        ...one,
        schema: { columns: '', refusal: messageOf(error) },
      });
    }
    const keeper = new TableKeeper(table, {
      declared,
      rewrite,
      key: settings.key,
      takesChanges: changes !== undefined,
      mayBeShared: mayShareName(template),
      order: [...(declared?.fields ?? []), ...inferred.fields].map((field) => field.name),
      freshMs: Math.min(checkpointMs / 4, 5 * SECOND),
      widenBelow: settings.widenBelow,
      onTrouble: this.host.onTrouble,
      onAltered: () => {
        for (const topic of one.topics) this.topics.get(topic)!.alterations++;
      },
      beforeInferring: async () => {
        await Promise.all(
          [...one.topics].map((topic) => this.topics.get(topic)!.beforeInferring()),
        );
      },
      tell: ({ schema, version, changes }) => {
        one.schema = schema;
        [...one.topics].forEach((topic, place) => {
          this.host.tell(topic, { table: name, schema, version, ...(place === 0 && { changes }) });
        });
      },
    });
    this.admitted.set(name, Object.assign(one, { open: { table, keeper } }));
    this.noteOtherSpec(table, inferred);
  }

  /** A topic's own table is as much the user's choice as one with a fixed name. */
  private isOneOfMany(): boolean {
    const { settings, template } = this.options;
    return (
      isTemplate(template) && (settings.name !== undefined || !template.includes('{record:topic}'))
    );
  }

  private noteOtherSpec({ metadata, title }: IcebergTable, inferred: StructType): void {
    // One table of many is not partitioned by a field that it lacks.
    const names = [...currentSchema(metadata).fields, ...inferred.fields].map(({ name }) => name);
    const wanted = this.options.settings.partitionBy?.filter(
      ({ field }) => !this.isOneOfMany() || names.some((one) => `${field}.`.startsWith(`${one}.`)),
    );
    const { fields } = specOf(metadata, metadata['default-spec-id'])!;
    const transforms = fields.map(({ transform }) => transform).filter((one) => one !== 'void');
    if (!wanted || wanted.map(({ transform }) => transform).join() === transforms.join()) return;
    const own = fields.map(({ name }) => name).join(', ') || 'nothing';
    const message = `${title} is partitioned by ${own}, not by ${wanted.map(termText).join(', ')}`;
    this.host.onTrouble(new PenstockError('table.other-spec', message));
  }

  private newsOf(table: string, { schema, open }: Admitted): SchemaNews {
    return { table, schema, version: 1 + (open?.table.metadata['current-schema-id'] ?? -1) };
  }

  private tellAll(topic: string): void {
    const own = [...this.admitted].filter(([, { topics }]) => topics.has(topic));
    const tables = new Map(own.map(([name, { schema }]) => [name, schema]));
    const { isFull } = this.topics.get(topic)!;
    this.host.tell(topic, { schema: { columns: '', tables, isFull }, version: 0 });
  }

  private forget(isOver: (one: Admitted, name: string) => unknown): void {
    const over = [...this.admitted].filter(([name, one]) => isOver(one, name));
    for (const [name, { topics }] of over) {
      topics.clear();
      this.admitted.delete(name);
      this.unload(name);
    }
    if (over.length === 0) return;
    for (const [name, topic] of this.topics) {
      topic.isFull = false;
      this.tellAll(name);
    }
  }
}
