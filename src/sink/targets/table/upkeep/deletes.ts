// The delete files of some partitions, as merging needs them.
import type { ManifestFile } from '../../../../formats/iceberg/manifest-list.js';
import { type ManifestEntry, fileOf } from '../../../../formats/iceberg/manifest.js';
import { specOf } from '../../../../formats/iceberg/metadata.js';
import { DeleteIndex, holding, type LiveFile, referencedBy } from '../snapshot-files.js';
import { paced, readLive } from '../snapshot-store.js';
import type { IcebergTable } from '../table.js';

/** All in a snapshot's `list` that may apply to `files`. */
export async function readDeletes(
  table: IcebergTable,
  list: readonly ManifestFile[],
  files: readonly ManifestEntry[],
): Promise<DeleteIndex> {
  const { metadata } = table;
  const all = list.filter(({ content }) => content === 'deletes');
  const near = new Set(all.length > 0 ? holding(metadata, all, files) : []);
  const isGlobal = ({ specId }: ManifestFile): boolean | undefined =>
    specOf(metadata, specId)?.fields.every(({ transform }) => transform === 'void');
  const wanted = all.filter((one) => near.has(one) || isGlobal(one));
  const index = new DeleteIndex();
  for await (const [, entries] of readLive(table, wanted)) {
    for await (const entry of paced(table, entries)) index.add(fileOf(entry));
  }
  return index;
}

/** The position deletes in the partitions of `removed` that apply to no other file of `list`. */
export async function spentDeletes(
  table: IcebergTable,
  list: readonly ManifestFile[],
  deletes: DeleteIndex,
  removed: readonly ManifestEntry[],
): Promise<LiveFile[]> {
  const paths = new Set(removed.map(({ path }) => path));
  const spent = new Set(
    deletes.near(removed).filter(({ content }) => content === 'position-deletes'),
  );
  const shared = [...spent].filter((one) => referencedBy(one) === undefined);
  const data = list.filter(({ content }) => content === 'data');
  for await (const [, entries] of readLive(table, holding(table.metadata, data, shared))) {
    const staying = entries.filter(({ path }) => !paths.has(path));
    for (const needed of deletes.of(staying)) spent.delete(needed);
  }
  return [...spent];
}
