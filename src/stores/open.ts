import type { BrowsableStore } from './browsable.js';
import { parseLocation } from './location.js';
import type { StoreSettings } from './settings.js';

/** Writes nothing. Call `prepare` before the first write, and `close` at the end. */
export async function openStore(settings: StoreSettings): Promise<BrowsableStore> {
  const location = parseLocation(settings.url);
  if (location.scheme === 'file') {
    const { openFileStore } = await import('./file/file-store.js');
    return openFileStore(location, settings);
  }
  const { openOssStore } = await import('./oss/open.js');
  return openOssStore(location, settings);
}
