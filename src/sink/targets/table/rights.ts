import { tableSettingsOf } from '../../../formats/iceberg/settings.js';
import { isTemplate, sampleName } from '../../../formats/iceberg/names.js';
import type { TableUpdate } from '../../../formats/iceberg/updates.js';
import { writingOf } from '../../../formats/settings.js';
import { proveUpload } from '../../../stores/probe.js';
import type { Access } from '../../commit/access.js';
import type { SinkSettings } from '../files/settings.js';
import type { Catalog } from './catalog/catalog.js';
import { openCatalog } from './catalog/open.js';
import { checkTableKey, fitTable } from './fit.js';
import { IcebergTable } from './table.js';
import { isKeptUp } from './upkeep-queue.js';

const MAX_TABLES = 20;
const TOPIC = '{record:topic}';
/** A catalog checks the right to commit, and then finds that no table has this UUID. */
const IMPOSSIBLE: TableUpdate = {
  requirements: [{ type: 'assert-table-uuid', uuid: '00000000-0000-0000-0000-000000000000' }],
  updates: [{ action: 'set-properties', updates: {} }],
};

/** Uses the rights that a pipeline's tables need, and changes none. Says what has been proven. */
export async function* proveTables(
  settings: SinkSettings,
  template: string,
  topics: string[],
  access: Access,
): AsyncGenerator<string> {
  const { tables } = writingOf(settings);
  const named = topics.map((topic) =>
    template.replaceAll(TOPIC, () => tables!.nameOf(topic, TOPIC)),
  );
  const catalog = await openCatalog(settings, access.store, access.clock, true);
  try {
    for (const name of [...new Set(named)].slice(0, MAX_TABLES)) {
      yield `table: ${await proveTable(name, catalog, settings, access)}`;
    }
  } finally {
    catalog.close();
  }
}

async function proveTable(
  name: string,
  catalog: Catalog,
  sink: SinkSettings,
  access: Access,
): Promise<string> {
  const { retry, clock } = access;
  const settings = tableSettingsOf(sink);
  const probe = `probe-${clock.token(32)}`;
  const table = await IcebergTable.load(sampleName(name), catalog, access);
  if (!table || isTemplate(name)) {
    const state = isTemplate(name) ? 'is named by records' : 'is yet to be made';
    if (settings.catalog) {
      return `${name} ${state}; the catalog accepts the credentials, and only a run proves its rights`;
    }
    // Old versions are deleted, with or without upkeep.
    const store = await catalog.storeOf(sampleName(name));
    await retry(() => store.delete(`${store.url}/metadata/${probe}`));
    return `${name || sink.url} ${state}, and its folder can be written and kept up`;
  }

  const { metadata } = table;
  const { store } = table.access;
  fitTable(name, metadata, writingOf(sink).grouping!.declared);
  checkTableKey(name, metadata, settings.key);
  if (settings.catalog)
    await retry(() => catalog.commit(table.name, { metadata, metadataUri: '' }, IMPOSSIBLE));
  const list = metadata.snapshots.at(-1)?.['manifest-list'];
  if (list) await retry(() => store.head(list));
  await proveUpload(store, `${table.folderFor('data')}/${probe}`, retry);
  const deletes = isKeptUp(table, { catalog, settings });
  if (deletes) await retry(() => store.delete(`${table.folderFor('data')}/${probe}`));
  if (deletes || !settings.catalog) {
    await retry(() => store.delete(`${table.folderFor('metadata')}/${probe}`));
  }
  return `${name || sink.url} can be ${deletes ? 'written, committed to and kept up' : 'written and committed to'}`;
}
