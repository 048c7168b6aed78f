// The delete files of some partitions, as merging needs them.
import { groupBy } from '../../../../base/collections.js';
import type { ManifestFile } from '../../../../formats/iceberg/manifest-list.js';
import { partitionOf } from '../../../../formats/iceberg/manifest-partitions.js';
import { type Entry, fileOf } from '../../../../formats/iceberg/manifest.js';
import { specOf } from '../../../../formats/iceberg/metadata.js';
import { deletesOf, holding, type LiveFile, referencedBy } from '../snapshot-files.js';
import { paced, readLive } from '../snapshot-store.js';
import type { IcebergTable } from '../table.js';

const EVERYWHERE = '';

export class Deletes {
  /** By the one data file that they are for, or else by their partition. */
  private readonly byScope: Map<string, LiveFile[]>;

  private constructor(
    private readonly table: IcebergTable,
    private readonly list: readonly ManifestFile[],
    files: LiveFile[],
  ) {
    this.byScope = groupBy(files, (file) => {
      if (file.content === 'position-deletes') return referencedBy(file) ?? partitionOf(file);
      return file.partition.length === 0 ? EVERYWHERE : partitionOf(file);
    });
  }

  /** All in a snapshot's `list` that may apply to `files`. */
  static async read(
    table: IcebergTable,
    list: readonly ManifestFile[],
    files: readonly Entry[],
  ): Promise<Deletes> {
    const { metadata } = table;
    const all = list.filter(({ content }) => content === 'deletes');
    const near = new Set(all.length > 0 ? holding(metadata, all, files) : []);
    const isWanted = (one: ManifestFile): boolean =>
      near.has(one) || specOf(metadata, one.specId)?.fields.length === 0;
    const found: LiveFile[] = [];
    for await (const [, entries] of readLive(table, all.filter(isWanted))) {
      for await (const entry of paced(table, entries)) found.push(fileOf(entry));
    }
    return new Deletes(table, list, found);
  }

  /** Those that apply to any of the files, which are of one partition. */
  of(files: readonly Entry[]): LiveFile[] {
    if (this.byScope.size === 0) return [];
    const applying = files.flatMap((file) => {
      const scopes = [file.path, partitionOf(file), EVERYWHERE];
      return scopes.flatMap((scope) => deletesOf(file, this.byScope.get(scope) ?? []));
    });
    return [...new Set(applying)];
  }

  /** The position deletes in the partitions of `removed` that apply to no file without those. */
  async spentBy(removed: readonly Entry[]): Promise<LiveFile[]> {
    const paths = new Set(removed.map(({ path }) => path));
    const scopes = [...paths, ...new Set(removed.map(partitionOf))];
    const near = scopes.flatMap((scope) => this.byScope.get(scope) ?? []);
    const spent = new Set(near.filter(({ content }) => content === 'position-deletes'));
    const shared = [...spent].filter((one) => referencedBy(one) === undefined);
    const data = this.list.filter(({ content }) => content === 'data');
    for await (const [, entries] of readLive(
      this.table,
      holding(this.table.metadata, data, shared),
    )) {
      for (const entry of entries) {
        if (!paths.has(entry.path)) for (const needed of this.of([entry])) spent.delete(needed);
      }
    }
    return [...spent];
  }
}
