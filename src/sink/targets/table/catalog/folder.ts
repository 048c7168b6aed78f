import type { Clock } from '../../../../base/clock.js';
import { hasCode, PenstockError } from '../../../../base/errors.js';
import { formatMetadata, parseMetadata } from '../../../../formats/iceberg/metadata-json.js';
import type { TableUpdate } from '../../../../formats/iceberg/updates.js';
import type { Store } from '../../../../stores/store.js';
import { createOrRead } from '../../../commit/access.js';
import type { Catalog, LoadedTable, NewTable } from './catalog.js';
import { badName, checkName } from './names.js';
import { firstMetadata, nextMetadata } from './next-metadata.js';
import { TableStore } from './table-store.js';
import { plainUri, uriOfStore } from './uris.js';
import { Versions } from './versions.js';

/** As many as Java's writers keep. A reader that holds a table open needs the one that it read. */
const KEEP_VERSIONS = 100;
const RESERVED_NAMES = ['.', '..', '_penstock', '_dead-letter'];

export interface FolderOptions {
  /** How many metadata files stay. It must be the same for all writers of a table. */
  keepVersions?: number;
  /** `load` leaves a stale hint as it is. */
  isReadOnly?: boolean;
}

/** Tables under the sink's URL. A commit creates the next `metadata/v<N>.metadata.json`. */
export class FolderCatalog implements Catalog {
  private readonly keep: number;

  constructor(
    private readonly store: Store,
    private readonly clock: Clock,
    private readonly options: FolderOptions = {},
  ) {
    this.keep = options.keepVersions ?? KEEP_VERSIONS;
  }

  async load(name: string): Promise<LoadedTable | undefined> {
    const versions = this.versionsOf(name);
    const { newest } = await versions.look();
    if (newest === 0) return undefined;
    const bytes = await versions.read(newest);
    const later = await versions.look();
    if (!bytes || !versions.vouchesFor(later, newest)) throw versions.stale();

    const metadataUri = this.uriOf(versions.keyOf(newest));
    const metadata = parseMetadata(bytes.toString(), metadataUri);
    // Upkeep of a copy would delete the original's files.
    if (plainUri(metadata.location) !== this.locationOf(name)) {
      const message = `the table in ${this.locationOf(name)} was made at ${metadata.location}, and names its files there; a table cannot be moved or copied`;
      throw new PenstockError('table.unsupported', message);
    }
    if (!this.options.isReadOnly) await versions.mendHint(later, newest);
    return { metadata, metadataUri };
  }

  async create(name: string, table: NewTable): Promise<void> {
    const versions = this.versionsOf(name);
    if ((await versions.look()).newest > 0) return;
    await versions.refuseCatalogsTable();
    const metadata = firstMetadata(this.locationOf(name), table, this.clock);
    await this.write(versions, 1, Buffer.from(formatMetadata(metadata)));
    await versions.mendHint(await versions.look());
  }

  async commit(
    name: string,
    base: LoadedTable,
    change: TableUpdate,
  ): Promise<LoadedTable | undefined> {
    const versions = this.versionsOf(name);
    const version = Number(/(\d+)\.metadata\.json$/.exec(base.metadataUri)![1]) + 1;
    const metadata = nextMetadata(base, change, this.clock.now(), this.keep - 1);
    if (!metadata) return undefined;
    // In a folder that was emptied, the next key is free too.
    if (!(await versions.read(version - 1))?.includes(metadata['table-uuid'])) return undefined;
    const isOurs = await this.write(versions, version, Buffer.from(formatMetadata(metadata)));
    if (!isOurs) return undefined;

    const later = await versions.look();
    if (!versions.vouchesFor(later, version)) return undefined;
    await versions.mendHint(later, version);
    await versions.prune(later);
    return { metadata, metadataUri: this.uriOf(versions.keyOf(version)) };
  }

  /** Only Penstock writes such a table, so it has no files elsewhere. */
  storeOf(name: string): Promise<Store> {
    const location = this.locationOf(name);
    const message = `the table at ${location} has files outside ${this.store.url}, which needs a catalog`;
    return TableStore.open({
      table: { location, properties: {} },
      sinkStore: this.store,
      open: () => Promise.reject(new PenstockError('table.unsupported', message)),
    });
  }

  close(): void {}

  /** Whether the key now holds these bytes. */
  private async write(versions: Versions, version: number, bytes: Buffer): Promise<boolean> {
    try {
      const held = await createOrRead(this.store, versions.keyOf(version), bytes);
      return held?.equals(bytes) ?? false;
    } catch (error) {
      // A bucket with versioning does not give out a pruned key again.
      const isPruned =
        hasCode(error, 'store.deleted-key') && (await versions.look()).newest > version;
      if (isPruned) return false;
      throw error;
    }
  }

  private versionsOf(name: string): Versions {
    checkName(name);
    if (RESERVED_NAMES.includes(name)) throw badName(name, "that folder is not a table's to take");
    return new Versions(this.store, name ? `${name}/metadata/` : 'metadata/', this.keep);
  }

  private locationOf(name: string): string {
    return name ? this.uriOf(name) : uriOfStore(this.store);
  }

  private uriOf(key: string): string {
    return `${uriOfStore(this.store)}/${key}`;
  }
}
