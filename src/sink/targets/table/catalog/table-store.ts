import { PenstockError } from '../../../../base/errors.js';
import type { TableMetadata } from '../../../../formats/iceberg/metadata.js';
import type { Location } from '../../../../stores/location.js';
import type {
  ListOptions,
  ObjectInfo,
  UploadPart,
  Store,
  StoredObject,
  Upload,
} from '../../../../stores/store.js';
import { locationOf, plainUri, topOf, uriOfStore } from './uris.js';

/** Buckets and folders of one table. Each has its own connections. */
const MAX_STORES = 64;
const FILE_SYSTEM = 'file:///';

/** Where a table's files are, and how to get there. */
export interface Places {
  /** As the table was last seen. */
  table: Pick<TableMetadata, 'location' | 'properties'>;
  /** Serves every URI below its own. */
  sinkStore?: Store | undefined;
  open(location: Location): Promise<Store>;
  onClose?(): void;
}

/**
 * A table's files, with whole URIs as keys. Outside the sink's store, `create` does not look
 * whether a key is taken: table buckets may not offer that, and a table's file names are random.
 */
export class TableStore implements Store {
  readonly url: string;
  minPartBytes = 0;
  partBytes = 0;
  partAlignment: number | undefined;
  /** By folder. */
  private readonly opened = new Map<string, Promise<Store>>();
  private readonly sinkFolder: string | undefined;

  private constructor(private readonly places: Places) {
    this.url = places.table.location;
    this.sinkFolder = places.sinkStore && `${uriOfStore(places.sinkStore)}/`;
  }

  static async open(places: Places): Promise<TableStore> {
    const view = new TableStore(places);
    const { minPartBytes, partBytes, partAlignment } = await view.storeAt(view.dataFolder());
    return Object.assign(view, { minPartBytes, partBytes, partAlignment });
  }

  /** The sink prepares its own store, and nothing else must be create-only. */
  prepare(): Promise<void> {
    return Promise.resolve();
  }

  async create(uri: string, bytes: Buffer): Promise<'created' | 'exists'> {
    const { store, key } = await this.find(uri, 'to write');
    if (store === this.places.sinkStore) return store.create(key, bytes);
    await store.overwrite(key, bytes);
    return 'created';
  }

  async overwrite(uri: string, bytes: Buffer): Promise<void> {
    const { store, key } = await this.find(uri, 'to write');
    return store.overwrite(key, bytes);
  }

  async *read(uri: string): AsyncGenerator<Buffer> {
    const { store, key } = await this.find(uri);
    yield* store.read(key);
  }

  async head(uri: string): Promise<ObjectInfo | undefined> {
    const { store, key } = await this.find(uri);
    return store.head(key);
  }

  /** Keys are spelt as the prefix is. */
  async *list(prefix: string, options: ListOptions = {}): AsyncGenerator<StoredObject> {
    const { store, key } = await this.find(prefix);
    const folder = prefix.slice(0, prefix.length - key.length);
    const after = options.after?.slice(folder.length);
    for await (const object of store.list(key, { ...options, after })) {
      yield { ...object, key: folder + object.key };
    }
  }

  async delete(uri: string): Promise<void> {
    const { store, key } = await this.find(uri);
    return store.delete(key);
  }

  async beginUpload(uri: string): Promise<string> {
    const { store, key } = await this.find(uri, 'to write');
    return store.beginUpload(key);
  }

  async uploadPart({ key: uri, uploadId }: Upload, part: UploadPart): Promise<string> {
    const { store, key } = await this.find(uri);
    return store.uploadPart({ key, uploadId }, part);
  }

  async flushUpload({ key: uri, uploadId }: Upload): Promise<void> {
    const { store, key } = await this.find(uri);
    return store.flushUpload({ key, uploadId });
  }

  async completeUpload(upload: Upload, etags: readonly string[]): Promise<'completed' | 'gone'> {
    const { store, key } = await this.find(upload.key);
    return store.completeUpload({ key, uploadId: upload.uploadId }, etags);
  }

  async abortUpload({ key: uri, uploadId }: Upload): Promise<void> {
    const { store, key } = await this.find(uri);
    return store.abortUpload({ key, uploadId });
  }

  /** None for a table in the sink's store, which the sink sweeps itself. */
  async *listUploads(): AsyncGenerator<Upload> {
    const folder = this.dataFolder();
    if (folder === this.sinkFolder) return;
    const spelt = this.ownFolders().find((own) => plainUri(own) === folder)!;
    for await (const { key, uploadId } of (await this.storeAt(folder)).listUploads()) {
      yield { key: spelt + key, uploadId };
    }
  }

  /** Leaves the sink's store open. Work that is still under way opens what it needs again. */
  close(): void {
    for (const opening of this.opened.values()) {
      opening.then((store) => store.close()).catch(() => {});
    }
    this.opened.clear();
    this.places.onClose?.();
  }

  private async find(uri: string, purpose?: 'to write'): Promise<{ store: Store; key: string }> {
    const plain = plainUri(uri);
    const folder = this.folderOf(plain);
    // A directory stages its writes in a hidden folder at its top.
    if (purpose && folder === FILE_SYSTEM) {
      throw new PenstockError('store.bad-name', `${uri} is outside the table at ${this.url}`);
    }
    return { store: await this.storeAt(folder), key: plain.slice(folder.length) };
  }

  /** As the table spells them. */
  private ownFolders(): string[] {
    const { location, properties } = this.places.table;
    return [location, properties['write.data.path'], properties['write.metadata.path']].flatMap(
      (folder) => folder?.replace(/\/*$/, '/') ?? [],
    );
  }

  /** The top of the store that serves a plain URI. */
  private folderOf(uri: string): string {
    const folders = [this.sinkFolder, ...this.ownFolders().map(plainUri)];
    return folders.find((folder) => folder && uri.startsWith(folder)) ?? topOf(uri);
  }

  private dataFolder(): string {
    const { location, properties } = this.places.table;
    return this.folderOf(plainUri(`${properties['write.data.path'] ?? location}/`));
  }

  private async storeAt(folder: string): Promise<Store> {
    if (folder === this.sinkFolder) return this.places.sinkStore!;
    let opening = this.opened.get(folder);
    if (!opening) {
      if (this.opened.size >= MAX_STORES) {
        const message = `the table at ${this.url} has files in over ${MAX_STORES} buckets`;
        throw new PenstockError('table.unsupported', message);
      }
      opening = this.places.open(locationOf(folder));
      this.opened.set(folder, opening);
      opening.catch(() => this.opened.delete(folder));
    }
    return opening;
  }
}
