// The manifests of a snapshot that is being made.
import { groupBy } from '../../../base/collections.js';
import { MiB } from '../../../base/units.js';
import type { ManifestFile } from '../../../formats/iceberg/manifest-list.js';
import { partitioningOf } from '../../../formats/iceberg/manifest-partitions.js';
import { encodeManifest, type ManifestEntry } from '../../../formats/iceberg/manifest.js';
import type { Schema, TableMetadata } from '../../../formats/iceberg/metadata.js';
import { mapAhead } from '../../commit/access.js';
import { Attempts } from './snapshot-attempts.js';
import { metadataPath, type Shelf, shelfOf } from './snapshot-names.js';
import { pauseOf, readManifest, WIDTH, writeNew } from './snapshot-store.js';
import type { IcebergTable } from './table.js';

/** A property that is a number, or else its default. */
export function numberIn({ properties }: TableMetadata, name: string, fallback: number): number {
  const value = Number(properties[name] || NaN);
  return value >= 0 ? value : fallback;
}

export function manifestTargetOf(metadata: TableMetadata): number {
  return numberIn(metadata, 'commit.manifest.target-size-bytes', 8 * MiB);
}

export class Draft {
  readonly sequence: number;
  /** The paths of the files that were written for it, and are of no use if it fails. */
  readonly written: string[] = [];

  /** @param manifests Newest first. It starts with its parent's. */
  constructor(
    readonly table: IcebergTable,
    readonly metadata: TableMetadata,
    readonly id: bigint,
    private readonly schema: Schema,
    public manifests: ManifestFile[],
  ) {
    this.sequence = metadata['last-sequence-number'] + 1;
  }

  /** Writes a manifest for each spec and content among the entries, and leaves it to be listed. */
  async write(entries: readonly ManifestEntry[], shelf: Shelf): Promise<ManifestFile[]> {
    const { table, metadata, sequence } = this;
    const manifests: ManifestFile[] = [];
    const groups = groupBy(entries, ({ specId, content }) => `${specId} ${content === 'data'}`);
    for (const group of groups.values()) {
      const partitioning = partitioningOf(metadata, group[0]!.specId, this.schema);
      const { bytes, described } = await encodeManifest(group, partitioning, pauseOf(table));
      const path = metadataPath(table, shelf);
      this.written.push(path);
      Attempts.of(table).adopt(path);
      await writeNew(table, path, bytes);
      const minSequence = group.reduce(
        (least, one) => (one.status === 'existing' ? Math.min(least, one.sequence) : least),
        sequence,
      );
      manifests.push({ ...described, path, snapshotId: this.id, sequence, minSequence });
    }
    return manifests;
  }

  /** The entries that a manifest passes on to one of this snapshot's. */
  async carry(manifests: readonly ManifestFile[]): Promise<ManifestEntry[]> {
    const carried: ManifestEntry[] = [];
    const read = (one: ManifestFile): Promise<ManifestEntry[]> => readManifest(this.table, one);
    for await (const entries of mapAhead(manifests, WIDTH, read)) {
      for (const entry of entries) {
        if (entry.snapshotId !== this.id) {
          if (entry.status === 'deleted') continue;
          entry.status = 'existing';
        }
        carried.push(entry);
      }
    }
    return carried;
  }

  /** The new ones take the place of the first of the old, or else the front. */
  replace(old: readonly ManifestFile[], fresh: readonly ManifestFile[]): void {
    const gone = new Set(old.map(({ path }) => path));
    const at = Math.max(
      0,
      this.manifests.findIndex(({ path }) => gone.has(path)),
    );
    this.manifests = this.manifests
      .filter(({ path }) => !gone.has(path))
      .toSpliced(at, 0, ...fresh);
  }

  async merge(manifests: readonly ManifestFile[]): Promise<void> {
    this.replace(manifests, await this.write(await this.carry(manifests), shelfOf(manifests[0]!)));
  }
}
