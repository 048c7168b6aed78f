import { type Clock, systemClock } from '../../base/clock.js';
import { hasCode } from '../../base/errors.js';
import { retryBriefly } from '../../base/retry.js';
import { openStore } from '../../stores/open.js';
import type { StoreSettings } from '../../stores/settings.js';
import type { ListOptions, Store, StoredObject } from '../../stores/store.js';
import type { Entry, FileRecord } from './entry.js';
import type { Retry } from './retry.js';

export interface Access {
  store: Store;
  clock: Clock;
  retry: Retry;
  /** Set for a log whose files may be in tables. */
  tables?: TablePublisher | undefined;
}

/** Completes a file's upload in a store, and says whether the file is there then. */
export type Complete = (file: FileRecord, store: Store) => Promise<boolean>;

export interface TablePublisher {
  /** Has each table fold its files of the entry, once. Returns the files that are gone. */
  publish(entry: Entry, complete: Complete): Promise<FileRecord[]>;
  /** Rejects if a table has lost what the log gave it. */
  check(head: Entry): Promise<void>;
}

export async function openAccess(settings: StoreSettings): Promise<Access & Disposable> {
  const store = await retryBriefly(() => openStore(settings));
  return { store, clock: systemClock, retry: retryBriefly, [Symbol.dispose]: () => store.close() };
}

export function withoutRetry(store: Store): Access {
  return { store, clock: systemClock, retry: (attempt) => attempt() };
}

/** A small object, whole, or undefined if it is absent. */
export async function readObject(store: Store, key: string): Promise<Buffer | undefined> {
  try {
    return Buffer.concat(await piecesOf(store.read(key)));
  } catch (error) {
    if (hasCode(error, 'store.not-found')) return undefined;
    throw error;
  }
}

/**
 * Creates a small object, and returns what its key holds then. That may be these bytes even after a
 * refusal, which can be of a repeat. Undefined if the key is taken and a read does not show it.
 */
export async function createOrRead(
  store: Store,
  key: string,
  bytes: Buffer,
): Promise<Buffer | undefined> {
  return (await store.create(key, bytes)) === 'created' ? bytes : readObject(store, key);
}

export async function piecesOf(bytes: AsyncIterable<Buffer>): Promise<Buffer[]> {
  const pieces: Buffer[] = [];
  for await (const piece of bytes) pieces.push(piece);
  return pieces;
}

/** Goes through what `open` gives, and after a failure through what it gives then. */
export async function* resuming<Item>(
  { retry }: Access,
  open: () => AsyncIterable<Item>,
): AsyncGenerator<Item> {
  let items: AsyncIterator<Item, void> | undefined;
  try {
    for (;;) {
      const next = await retry(() => {
        items ??= open()[Symbol.asyncIterator]();
        return items.next().catch((error: unknown) => {
          items = undefined;
          throw error;
        });
      });
      if (next.done) return;
      yield next.value;
    }
  } finally {
    await items?.return?.();
  }
}

/** A listing that goes on after a failed page from where it was. */
export async function* listObjects(
  access: Access,
  prefix: string,
  { after, ...options }: ListOptions = {},
): AsyncGenerator<StoredObject> {
  for await (const object of resuming(access, () =>
    access.store.list(prefix, { ...options, after }),
  )) {
    after = object.key;
    yield object;
  }
}

/** Maps in order, with up to `width` calls under way. */
export async function* mapAhead<Item, Result>(
  items: AsyncIterable<Item> | Iterable<Item>,
  width: number,
  map: (item: Item) => Promise<Result>,
): AsyncGenerator<Result> {
  const underWay: Promise<Result>[] = [];
  for await (const item of items) {
    const result = map(item);
    // Its failure is thrown when its turn comes.
    result.catch(() => {});
    if (underWay.push(result) >= width) yield await underWay.shift()!;
  }
  for (const result of underWay) yield await result;
}
