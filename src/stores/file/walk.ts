import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { LAST_CHARACTER, OWN_FOLDER, compareKeys } from '../keys.js';
import type { StoredObject } from '../store.js';
import { ifPresent } from './disk.js';

export const STAGING_FOLDER = `${OWN_FOLDER}uploads/`;

/** Yields the files under `root` whose key starts with `prefix`, touching only those it yields. */
export async function* walk(
  root: string,
  prefix: string,
  after: string,
): AsyncGenerator<StoredObject> {
  const folder = prefix.slice(0, prefix.lastIndexOf('/') + 1);
  if (`/${folder}`.includes(`/${STAGING_FOLDER}`)) return;

  const start = prefix.slice(folder.length);
  const entries = (await ifPresent(readdir(join(root, folder), { withFileTypes: true }))) ?? [];
  const names = entries
    .filter((entry) => entry.name.startsWith(start))
    // The slash decides the order of `a/b` and `a-b`.
    .map((entry) => (entry.isDirectory() ? `${entry.name}/` : entry.name))
    .sort(compareKeys);

  for (const name of names) {
    const key = folder + name;
    if (name.endsWith('/')) {
      if (compareKeys(key + LAST_CHARACTER, after) > 0) yield* walk(root, key, after);
    } else if (compareKeys(key, after) > 0) {
      const stats = await ifPresent(stat(join(root, key)));
      if (stats?.isFile()) yield { key, size: stats.size, modifiedAt: Math.floor(stats.mtimeMs) };
    }
  }
}
