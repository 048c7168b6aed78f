import { asShortage } from './errors.js';
import { formatLocation, type Location, parseLocation } from './location.js';
import type { S3Options } from './s3/client.js';
import { checkStoreSettings, type StoreSettings } from './settings.js';
import type { Store } from './store.js';

/** Writes nothing. Call `prepare` before the first write, and `close` at the end. */
export async function openStore(settings: StoreSettings): Promise<Store> {
  checkStoreSettings(settings);
  return openStoreAt(parseLocation(settings.url), settings);
}

/** For a place that no user typed. */
export async function openStoreAt(
  location: Location,
  settings: StoreSettings,
  options?: Pick<S3Options, 'keySource' | 'isTableBucket'>,
): Promise<Store> {
  try {
    if (location.scheme === 'file') {
      const { FileStore } = await import('./file/file-store.js');
      return new FileStore(formatLocation(location), location.directory);
    }
    if (location.scheme === 's3') {
      const { openS3Store } = await import('./s3/s3-store.js');
      return await openS3Store(location, settings, options);
    }
    const { openOssStore } = await import('./oss/oss-store.js');
    return await openOssStore(location, settings, options);
  } catch (error) {
    throw asShortage(error, `open ${formatLocation(location)}`) ?? error;
  }
}
