import type { Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { PenstockError } from '../base/errors.js';
import type { BrowsableStore } from '../stores/browsable.js';
import { openStore } from '../stores/open.js';
import { readDecompressed } from '../stores/read-decompressed.js';
import { selectKeys, splitSelection } from '../stores/select.js';
import { storeSettings, type StoreSettings } from '../stores/settings.js';

export interface CatOptions {
  ossRegion?: string;
  ossEndpoint?: string;
  /** Leaves `.gz` and `.zst` files compressed. */
  raw?: boolean;
}

const FLAGS: Record<PropertyKey, string> = {
  region: '--oss-region: ',
  endpoint: '--oss-endpoint: ',
};

/** Prints one object, all that a folder holds, or all that a pattern matches. */
export async function cat(
  url: string,
  options: CatOptions = {},
  output: Writable = process.stdout,
): Promise<void> {
  const { folderUrl, pattern } = splitSelection(url);
  const store = await openStore(settingsFor(folderUrl, options));
  try {
    await pipeline(contents(store, pattern, options), output, { end: false });
  } catch (error) {
    // The reader has had enough, as `head` does.
    if ((error as NodeJS.ErrnoException).code !== 'EPIPE') throw error;
  } finally {
    store.close();
  }
}

async function* contents(
  store: BrowsableStore,
  pattern: string[],
  { raw }: CatOptions,
): AsyncGenerator<Buffer> {
  let matched = false;
  for await (const key of selectKeys(store, pattern)) {
    matched = true;
    yield* raw ? store.read(key) : readDecompressed(store, key);
  }
  if (!matched) {
    throw new PenstockError(
      'store.not-found',
      `no file matches ${[store.url, ...pattern].join('/')}`,
    );
  }
}

function settingsFor(url: string, { ossRegion, ossEndpoint }: CatOptions): StoreSettings {
  const { data, error } = storeSettings.safeParse({
    url,
    region: ossRegion,
    endpoint: ossEndpoint,
  });
  if (data) return data;
  const { path, message } = error.issues[0]!;
  throw new PenstockError('usage.invalid', `${FLAGS[path[0]!] ?? ''}${message}`);
}
