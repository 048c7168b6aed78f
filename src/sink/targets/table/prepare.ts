import { systemClock } from '../../../base/clock.js';
import { retryAtStart } from '../../../base/retry.js';
import { isTemplate, sampleName } from '../../../formats/iceberg/names.js';
import { tableSettingsOf } from '../../../formats/iceberg/settings.js';
import { writingOf } from '../../../formats/settings.js';
import type { Store } from '../../../stores/store.js';
import type { RecordPlan } from '../../../worker/plan.js';
import type { Scratch } from '../files/scratch.js';
import type { SinkSettings } from '../files/settings.js';
import { openCatalog } from './catalog/open.js';
import { checkTableKey, fitTable } from './fit.js';
import { scratchDesk } from './keys/desk.js';
import { rewriter } from './rewriter.js';
import { Tables, type TablesHost } from './tables.js';

export interface TablesRequest {
  settings: SinkSettings;
  plan: RecordPlan;
  store: Store;
  scratch: Scratch;
  checkpointMs: number;
}

/** Rejects if the catalog cannot be reached, or if the pipeline's one table cannot be written. */
export async function prepareTables({
  settings,
  plan: { output },
  store,
  scratch,
  checkpointMs,
}: TablesRequest): Promise<(host: TablesHost) => Tables> {
  const template = output.path;
  const { declared } = writingOf(output).grouping!;
  const catalog = await retryAtStart(() => openCatalog(settings, store, systemClock));
  try {
    const name = sampleName(template);
    const loaded = await retryAtStart(() => catalog.load(name));
    if (loaded && !isTemplate(template)) {
      fitTable(name, loaded.metadata, declared);
      checkTableKey(name, loaded.metadata, tableSettingsOf(settings).key);
    }
  } catch (error) {
    catalog.close();
    throw error;
  }
  const own = { settings: tableSettingsOf(settings), targetBytes: settings.roll.size };
  const options = { ...own, catalog, template, declared, checkpointMs, rewrite: rewriter(scratch) };
  return (host) => new Tables({ ...options, desk: scratchDesk(scratch) }, host);
}
