import { PenstockError } from '../../base/errors.js';
import { type Access, openAccess } from '../../sink/commit/access.js';
import type { Catalog } from '../../sink/targets/table/catalog/catalog.js';
import { openCatalog } from '../../sink/targets/table/catalog/open.js';
import { IcebergTable } from '../../sink/targets/table/table.js';

export type LakeSettings = Parameters<typeof openCatalog>[0];

/** Loads a sink's tables as they are now, and changes nothing. */
export class TableReader {
  private readonly loaded: IcebergTable[] = [];

  private constructor(
    private readonly catalog: Catalog,
    private readonly access: Access,
  ) {}

  static async open(settings: LakeSettings, access: Access): Promise<TableReader> {
    const { store, clock, retry } = access;
    return new TableReader(await retry(() => openCatalog(settings, store, clock, true)), access);
  }

  /** Undefined if there is none. */
  async load(name: string): Promise<IcebergTable | undefined> {
    const table = await IcebergTable.load(name, this.catalog, this.access);
    if (table) this.loaded.push(table);
    return table;
  }

  /** Leaves the sink's store open. */
  [Symbol.dispose](): void {
    for (const { access } of this.loaded.splice(0)) access.store.close();
    this.catalog.close();
  }
}

/** Reads one table, which must exist. */
export async function* withTable<Item>(
  settings: LakeSettings,
  name: string,
  read: (table: IcebergTable) => AsyncIterable<Item>,
): AsyncGenerator<Item> {
  using access = await openAccess(settings);
  using reader = await TableReader.open(settings, access);
  const table = await reader.load(name);
  if (!table) {
    const holder = settings.table?.catalog ? 'the catalog' : access.store.url;
    throw new PenstockError('store.not-found', `${holder} has no table ${name}`.trim());
  }
  yield* read(table);
}
