// The files that make up a snapshot.
import { groupBy } from '../../../base/collections.js';
import type { DataFile } from '../../../formats/iceberg/data-file.js';
import { type ManifestFile, mayHaveLiveFiles } from '../../../formats/iceberg/manifest-list.js';
import {
  mayHoldAny,
  partitioningOf,
  partitionOf,
} from '../../../formats/iceberg/manifest-partitions.js';
import { fileOf, type LiveFile } from '../../../formats/iceberg/manifest.js';
import type { Snapshot, TableMetadata } from '../../../formats/iceberg/metadata.js';
import { compare, serialize } from '../../../formats/iceberg/values.js';
import { paced, readList, readLive } from './snapshot-store.js';
import type { IcebergTable } from './table.js';

export type { LiveFile };

/** The column of a position delete file that names data files. */
const FILE_PATH_ID = 2147483546;
const EVERYWHERE = '';

type Placed = Pick<LiveFile, 'path' | 'specId' | 'partition' | 'sequence'>;

/** All delete files come before the first data file. Undefined is an empty table's snapshot. */
export async function* liveFiles(
  table: IcebergTable,
  snapshot: Snapshot | undefined,
): AsyncGenerator<LiveFile> {
  const manifests = (await readList(table, snapshot))
    .filter(mayHaveLiveFiles)
    .sort((a, b) => Number(a.content === 'data') - Number(b.content === 'data'));
  for await (const [, entries] of readLive(table, manifests)) {
    for await (const entry of paced(table, entries)) yield fileOf(entry);
  }
}

/** The manifests that may have a live file in the partition of one of `files`. */
export function holding(
  metadata: TableMetadata,
  manifests: readonly ManifestFile[],
  files: Iterable<Pick<DataFile, 'specId' | 'partition'>>,
): ManifestFile[] {
  const tests = new Map(
    [...groupBy(files, ({ specId }) => specId)].map(([specId, ofSpec]) => {
      const tuples = ofSpec.map(({ partition }) => partition);
      return [specId, mayHoldAny(partitioningOf(metadata, specId), tuples)];
    }),
  );
  return manifests.filter(
    (one) => mayHaveLiveFiles(one) && tests.get(one.specId)?.(one.partitions),
  );
}

/** The one data file that position deletes are for, if there is only one and that is known. */
export function referencedBy({ referenced, columns }: LiveFile): string | undefined {
  const { lower, upper } = columns.find(({ id }) => id === FILE_PATH_ID) ?? {};
  return (
    referenced ?? (lower && lower === upper ? Buffer.from(lower, 'base64').toString() : undefined)
  );
}

/** Equality deletes are for all partitions if their spec has no fields, or only `void` ones. */
function mayBeGlobal({ content, partition }: LiveFile): boolean {
  return content === 'equality-deletes' && partition.every((value) => value === null);
}

/** Those of `deleteFiles` that may remove rows of a data file. */
export function deletesOf<Deletes extends LiveFile>(
  file: Placed,
  deleteFiles: readonly Deletes[],
): Deletes[] {
  if (deleteFiles.length === 0) return [];
  const [partition, path] = [partitionOf(file), serialize('string', file.path)];
  return deleteFiles.filter((deletes) => {
    if (deletes.content === 'equality-deletes') {
      const isGlobal = deletes.specId !== file.specId && mayBeGlobal(deletes);
      return file.sequence < deletes.sequence && (isGlobal || partitionOf(deletes) === partition);
    }
    if (deletes.content === 'data' || file.sequence > deletes.sequence) return false;
    const referenced = referencedBy(deletes);
    if (referenced !== undefined) return referenced === file.path;
    if (partitionOf(deletes) !== partition) return false;
    const { lower = path, upper = path } = deletes.columns.find((c) => c.id === FILE_PATH_ID) ?? {};
    return compare('string', lower, path) <= 0 && compare('string', path, upper) <= 0;
  });
}

/** Finds a data file's deletes without going through those of other files and partitions. */
export class DeleteIndex {
  private readonly byScope = new Map<string, LiveFile[]>();

  add(file: LiveFile): void {
    const only = file.content === 'position-deletes' ? referencedBy(file) : undefined;
    const scope = mayBeGlobal(file) ? EVERYWHERE : (only ?? partitionOf(file));
    if (!this.byScope.get(scope)?.push(file)) this.byScope.set(scope, [file]);
  }

  /** Those that may remove rows of any of the files. */
  of(files: readonly Placed[]): LiveFile[] {
    if (this.byScope.size === 0) return [];
    return [...new Set(files.flatMap((file) => deletesOf(file, this.near([file]))))];
  }

  /** Those that are for one of the files, for its whole partition, or for all. */
  near(files: readonly Placed[]): LiveFile[] {
    const scopes = new Set(files.flatMap((file) => [file.path, partitionOf(file), EVERYWHERE]));
    return [...scopes].flatMap((scope) => this.byScope.get(scope) ?? []);
  }
}
