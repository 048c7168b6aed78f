import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { FakeRegistry } from '../test/support/schema-registry.js';

export const schemaPath = (name: string) => fileURLToPath(new URL(name, import.meta.url));

/** A Schema Registry that has workload F's schema and E's, for as long as `use` takes. */
export async function withRegistry<T>(use: (url: string) => Promise<T>) {
  const registry = await FakeRegistry.start();
  for (const name of ['event.avsc', 'mixed.avsc']) {
    registry.register(JSON.parse(readFileSync(schemaPath(name), 'utf8')));
  }
  return use(registry.url).finally(() => registry.stop());
}
