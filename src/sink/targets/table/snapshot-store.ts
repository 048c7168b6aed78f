// Reads and writes a table's manifests and lists. They never change, so their bytes are cached.
import { LRUCache } from 'lru-cache';
import { sleep } from '../../../base/clock.js';
import { hasCode, isInArea, messageOf, PenstockError, toFailure } from '../../../base/errors.js';
import { KiB, MiB } from '../../../base/units.js';
import type { Pause } from '../../../formats/iceberg/manifest-avro.js';
import { decodeList, type ManifestFile } from '../../../formats/iceberg/manifest-list.js';
import { partitioningOf } from '../../../formats/iceberg/manifest-partitions.js';
import { decodeManifest, type ManifestEntry } from '../../../formats/iceberg/manifest.js';
import type { Snapshot } from '../../../formats/iceberg/metadata.js';
import { mapAhead, readObject } from '../../commit/access.js';
import type { IcebergTable } from './table.js';

/** How many requests a step has under way. */
export const WIDTH = 8;
const ITEMS_BETWEEN_PAUSES = 256;

const cache = new LRUCache<string, Buffer>({
  maxSize: 16 * MiB,
  maxEntrySize: 4 * MiB,
  // A small buffer keeps its whole slab alive.
  sizeCalculation: (bytes) => bytes.buffer.byteLength + KiB,
});

const serials = new WeakMap<IcebergTable, number>();
let tablesSeen = 0;

/** Two stores may have the same path. */
function cacheKey(table: IcebergTable, path: string): string {
  if (!serials.has(table)) serials.set(table, tablesSeen++);
  return `${serials.get(table)} ${path}`;
}

export function pauseOf({ access }: IcebergTable): Pause {
  return () => sleep(access.clock, 0);
}

/** Goes through items that each take a little work, and lets the thread do other work between. */
export async function* paced<Item>(
  table: IcebergTable,
  items: Iterable<Item>,
): AsyncGenerator<Item> {
  let count = 0;
  for (const item of items) {
    if (++count % ITEMS_BETWEEN_PAUSES === 0) await pauseOf(table)();
    yield item;
  }
}

async function read<T>(
  table: IcebergTable,
  path: string,
  decode: (bytes: Buffer) => Promise<T>,
): Promise<T> {
  const { store, retry } = table.access;
  const key = cacheKey(table, path);
  const bytes = cache.get(key) ?? (await retry(() => readObject(store, path)));
  if (!bytes) throw new PenstockError('table.file-missing', `${table.title} lacks ${path}`);
  try {
    const decoded = await decode(bytes);
    cache.set(key, bytes);
    return decoded;
  } catch (cause) {
    const message = `cannot read ${path} of ${table.title}: ${messageOf(cause)}`;
    throw new PenstockError('table.damaged', message, { cause });
  }
}

/** Newest first. Rejects with `table.file-missing`, as it may once the snapshot has expired. */
export async function readList(
  table: IcebergTable,
  snapshot: Pick<Snapshot, 'snapshot-id' | 'manifest-list'> | undefined,
): Promise<ManifestFile[]> {
  if (!snapshot) return [];
  const path = snapshot['manifest-list'];
  return read(table, path, (bytes) => decodeList(bytes, snapshot['snapshot-id'], pauseOf(table)));
}

export async function readManifest(
  table: IcebergTable,
  manifest: ManifestFile,
): Promise<ManifestEntry[]> {
  const partitioning = partitioningOf(table.metadata, manifest.specId);
  return read(table, manifest.path, (bytes) =>
    decodeManifest(bytes, manifest, partitioning, pauseOf(table)),
  );
}

/** For the files of an expired snapshot, which anyone may have deleted. */
export function ignoreMissing(error: unknown): undefined {
  if (!hasCode(error, 'table.file-missing')) throw error;
  return undefined;
}

/** Each manifest with its live entries, in order. `onError` may pass over one. */
export function readLive(
  table: IcebergTable,
  manifests: readonly ManifestFile[],
  onError?: (error: unknown) => undefined,
): AsyncGenerator<[ManifestFile, ManifestEntry[]]> {
  const width = manifests.some(({ size }) => size > MiB) ? 1 : WIDTH;
  return mapAhead(manifests, width, async (manifest) => {
    const entries = await readManifest(table, manifest).catch(onError);
    return [manifest, entries?.filter(({ status }) => status !== 'deleted') ?? []];
  });
}

/** The name is new, so an object that has it is from an attempt whose reply was lost. */
export async function writeNew(table: IcebergTable, path: string, bytes: Buffer): Promise<void> {
  const { store, retry } = table.access;
  await retry(() => store.create(path, bytes));
  cache.set(cacheKey(table, path), bytes);
}

/** Stops and returns false if the store refuses one, as a bucket that forbids deletes does. */
export async function deleteAll(table: IcebergTable, paths: Iterable<string>): Promise<boolean> {
  const { store, retry } = table.access;
  const remove = async (path: string): Promise<boolean> => {
    cache.delete(cacheKey(table, path));
    try {
      await retry(() => store.delete(path), 'chore');
      return true;
    } catch (error) {
      if (isInArea(toFailure(error).code, 'store')) return false;
      throw error;
    }
  };
  for await (const isGone of mapAhead(paths, WIDTH, remove)) if (!isGone) return false;
  return true;
}
