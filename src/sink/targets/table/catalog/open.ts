import type { Clock } from '../../../../base/clock.js';
import type { TableSettings } from '../../../../formats/iceberg/settings.js';
import type { StoreSettings } from '../../../../stores/settings.js';
import type { Store } from '../../../../stores/store.js';
import type { Catalog } from './catalog.js';

/** Sends nothing. Closing the catalog leaves the sink's store open. */
export async function openCatalog(
  settings: StoreSettings & { table?: TableSettings | undefined },
  sinkStore: Store,
  clock: Clock,
  isReadOnly = false,
): Promise<Catalog> {
  const catalog = settings.table?.catalog;
  if (catalog) {
    const { RestCatalog } = await import('./rest/rest-catalog.js');
    return new RestCatalog(catalog, { settings, store: sinkStore }, clock);
  }
  const { FolderCatalog } = await import('./folder.js');
  return new FolderCatalog(sinkStore, clock, { isReadOnly });
}
