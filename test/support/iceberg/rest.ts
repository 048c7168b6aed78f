import type { Test } from 'tap';
import type { z } from 'zod';
import { systemClock } from '../../../src/base/clock.js';
import { catalogSettings } from '../../../src/formats/iceberg/catalog-settings.js';
import { RestCatalog } from '../../../src/sink/targets/table/catalog/rest/rest-catalog.js';
import type { StoreSettings } from '../../../src/stores/settings.js';
import { MemoryStore } from '../memory-store.js';

process.env.ALIBABA_CLOUD_ECS_METADATA_DISABLED = 'true';
process.env.AWS_EC2_METADATA_DISABLED = 'true';

/** Penstock's client of a REST catalog, for a sink whose own store holds no table. */
export function openRest(
  t: Test,
  settings: z.input<typeof catalogSettings>,
  { sink = { url: 'file:///unused' } as StoreSettings, clock = systemClock } = {},
) {
  const own = { settings: sink, store: new MemoryStore() };
  const catalog = new RestCatalog(catalogSettings.parse(settings), own, clock);
  t.teardown(() => catalog.close());
  return catalog;
}

/** Until the test ends. */
export function setVariables(t: Test, variables: Record<string, string>) {
  const before = { ...process.env };
  Object.assign(process.env, variables);
  t.teardown(() => {
    for (const name of Object.keys(variables)) {
      if (name in before) process.env[name] = before[name];
      else delete process.env[name];
    }
  });
}
