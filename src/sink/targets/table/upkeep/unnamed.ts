// Deletes the files that only expired snapshots name, without reading the whole table.
import { PenstockError } from '../../../../base/errors.js';
import type { ManifestFile } from '../../../../formats/iceberg/manifest-list.js';
import type { ManifestEntry } from '../../../../formats/iceberg/manifest.js';
import { type Snapshot, specOf, type TableMetadata } from '../../../../formats/iceberg/metadata.js';
import { mapAhead } from '../../../commit/access.js';
import { plainUri } from '../catalog/uris.js';
import { holding } from '../snapshot-files.js';
import { isOwnMetadata } from '../snapshot-names.js';
import { deleteAll, ignoreMissing, readList, readLive, WIDTH } from '../snapshot-store.js';
import type { IcebergTable } from '../table.js';

/** What is needed of a snapshot once it has expired. */
export type ExpiredSnapshot = Pick<
  Snapshot,
  'snapshot-id' | 'parent-snapshot-id' | 'sequence-number' | 'manifest-list'
>;

/** By the one spelling of each path. */
export type Named<File> = Map<string, File>;

/** Off for a table that shares its files with another. */
export function mayDeleteFiles({ properties }: TableMetadata): boolean {
  return (properties['gc.enabled'] ?? 'true').toLowerCase() === 'true';
}

/**
 * Files go before the manifests that name them, and those before their lists, so that a rival or a
 * later attempt finds all that is left.
 * @param spared Expired snapshots that readers may still be using.
 */
export async function deleteFilesOf(
  table: IcebergTable,
  metadata: TableMetadata,
  snapshots: ExpiredSnapshot[],
  spared: ExpiredSnapshot[],
): Promise<void> {
  const others = [...metadata.snapshots, ...spared];
  const needed = new Set(others.map((one) => plainUri(one['manifest-list'])));
  const expired = snapshots.filter((one) => !needed.has(plainUri(one['manifest-list'])));
  if (expired.length === 0) return;
  const own = await manifestsOf(table, expired, true);
  const witnessesIn = (links: ExpiredSnapshot[]): ExpiredSnapshot[] =>
    witnesses(table, links, expired);
  const kept = await manifestsOf(table, witnessesIn(metadata.snapshots), false);
  let waiting = await manifestsOf(table, witnessesIn(spared), true);

  // Another engine's expiry may have taken files of a witness, and then it speaks for no other.
  for (let asksAll = false; ; asksAll = true) {
    const isNamed = (path: string): boolean => kept.all.has(path) || waiting.all.has(path);
    const manifests = [...own.all].flatMap(([path, one]) => (isNamed(path) ? [] : one));
    const files: Named<Pick<ManifestEntry, 'path' | 'specId' | 'partition'>> = new Map();
    for await (const [, entries] of readLive(table, manifests, ignoreMissing)) {
      for (const { path, specId, partition } of entries) {
        files.set(plainUri(path), { path, specId, partition });
      }
    }
    // A snapshot names a file once, so a manifest that all the expired share has none of these.
    const unread = (all: Named<ManifestFile>, read?: Named<ManifestFile>): ManifestFile[] => {
      const rest = [...all].flatMap(([path, one]) =>
        own.shared.has(path) || read?.has(path) ? [] : one,
      );
      return holding(metadata, rest, files.values());
    };
    await strike(table, files, unread(kept.all));
    await strike(table, files, unread(waiting.all, kept.all), (error) => {
      waiting.isWhole = false;
      return ignoreMissing(error);
    });
    if (waiting.isWhole || asksAll) {
      const pathOf = ({ path }: { path: string }): string => path;
      const lists = expired.map((one) => one['manifest-list']);
      for (const paths of [[...files.values()].map(pathOf), manifests.map(pathOf), lists]) {
        await deleteOwn(table, paths);
      }
      return;
    }
    waiting = await manifestsOf(table, spared, true);
  }
}

/**
 * Enough of `links` to name all that they have in common with `expired`. A later snapshot that
 * Penstock made has no older file that its parent lacks. Another engine's may, by a cherry-pick.
 */
function witnesses(
  table: IcebergTable,
  links: ExpiredSnapshot[],
  expired: ExpiredSnapshot[],
): ExpiredSnapshot[] {
  const ids = new Set<unknown>(links.map((one) => one['snapshot-id']));
  const last = Math.max(...expired.map((one) => one['sequence-number']));
  return links.filter(
    (one) =>
      one['sequence-number'] <= last ||
      !ids.has(one['parent-snapshot-id']) ||
      !isOwnMetadata(table, one['manifest-list']),
  );
}

interface Manifests {
  all: Named<ManifestFile>;
  /** Those that every list has. */
  shared: Set<string>;
  /** No list was missing. */
  isWhole: boolean;
}

export async function manifestsOf(
  table: IcebergTable,
  snapshots: ExpiredSnapshot[],
  areExpired: boolean,
): Promise<Manifests> {
  const read = (one: ExpiredSnapshot): Promise<ManifestFile[] | undefined> =>
    readList(table, one).catch(areExpired ? ignoreMissing : undefined);
  const seen = new Map<string, { manifest: ManifestFile; times: number }>();
  let lists = 0;
  for await (const list of mapAhead(snapshots, WIDTH, read)) {
    if (list) lists++;
    for (const manifest of list ?? []) {
      // Another engine's expiry may remove a spec that is no longer used, and nothing can read these then.
      if (areExpired && !specOf(table.metadata, manifest.specId)) continue;
      seen.set(manifest.path, { manifest, times: (seen.get(manifest.path)?.times ?? 0) + 1 });
    }
  }
  const found: Manifests = {
    all: new Map(),
    shared: new Set(),
    isWhole: lists === snapshots.length,
  };
  for (const [path, { manifest, times }] of seen) {
    found.all.set(plainUri(path), manifest);
    if (times === lists) found.shared.add(plainUri(path));
  }
  return found;
}

/** Takes from `files` those that are live in the manifests. */
export async function strike(
  table: IcebergTable,
  files: Named<unknown>,
  manifests: ManifestFile[],
  onError?: (error: unknown) => undefined,
): Promise<void> {
  if (files.size === 0) return;
  for await (const [, entries] of readLive(table, manifests, onError)) {
    for (const { path } of entries) files.delete(plainUri(path));
  }
}

/** A file elsewhere was only added to the table, and is its owner's. */
export async function deleteOwn(table: IcebergTable, paths: string[]): Promise<void> {
  const folders = [table.metadata.location, table.folderFor('data'), table.folderFor('metadata')];
  const prefixes = folders.map((folder) => plainUri(`${folder}/`));
  const own = paths.filter((path) => {
    const plain = plainUri(path);
    return prefixes.some((prefix) => plain.startsWith(prefix)) && !/\/\.\.?(\/|$)/.test(plain);
  });
  if (await deleteAll(table, own)) return;
  const message = `the store refuses to delete files that ${table.title} no longer needs; allow that, or set table.upkeep to false`;
  throw new PenstockError('store.denied', message);
}
