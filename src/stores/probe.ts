import { randomUUID } from 'node:crypto';
import { crc64 } from '../base/bytes/checksums.js';
import { retryAtStart } from '../base/retry.js';
import { OWN_FOLDER } from './keys.js';
import type { Store } from './store.js';

/** New connections open at different moments, so the second race is the closer one. */
const RACES = 2;
const RIVALS = 4;

/**
 * Whether a key is given out only once, to writers that race and to one that comes later. Some
 * servers look for the key and then write it, which passes for as long as nobody races.
 */
export async function isCreateOnly(store: Pick<Store, 'create' | 'delete'>): Promise<boolean> {
  for (let race = 0; race < RACES; race++) {
    const key = `${OWN_FOLDER}probe-${randomUUID()}`;
    const create = (_?: unknown, rival = RIVALS): Promise<string> =>
      store.create(key, Buffer.from(`probe ${rival}`));
    const rivals = Array.from({ length: RIVALS }, create);
    const settled = await Promise.allSettled(rivals);
    // A loser may get a conflict or lose its connection. Only a failure of all says anything.
    const outcomes = settled.flatMap((one) => (one.status === 'fulfilled' ? [one.value] : []));
    if (outcomes.length === 0) await Promise.all(rivals);
    // MinIO closes a loser's connection, which the next request may be given.
    const late = retryAtStart(create);
    // A leftover does no harm, and a bucket with a retention policy keeps it.
    outcomes.push(await late.finally(() => retryAtStart(() => store.delete(key)).catch(() => {})));
    const winners = outcomes.filter((outcome) => outcome === 'created').length;
    if (winners > 1 || (winners === 0 && outcomes.length > RIVALS)) return false;
  }
  return true;
}

/** Uses the rights that an upload needs. It is never completed, so no reader sees it. */
export async function proveUpload(
  store: Store,
  key: string,
  retry: <T>(attempt: () => Promise<T>) => Promise<T>,
): Promise<void> {
  const upload = { key, uploadId: await retry(() => store.beginUpload(key)) };
  const bytes = Buffer.from('probe');
  const part = { number: 1, position: 0, buffers: [bytes], size: bytes.length };
  await retry(() => store.uploadPart(upload, { ...part, crc64: crc64(bytes) })).finally(() =>
    retry(() => store.abortUpload(upload)),
  );
}
