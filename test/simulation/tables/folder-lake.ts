import type { Clock } from '../../../src/base/clock.js';
import { parseMetadata } from '../../../src/formats/iceberg/metadata-json.js';
import { FolderCatalog } from '../../../src/sink/targets/table/catalog/folder.js';
import type { Store } from '../../../src/stores/store.js';
import { Bucket } from '../bucket.js';
import type { Checker } from '../checker.js';
import type { Network } from '../network.js';
import type { Host } from '../timeline.js';
import type { Lake } from './lake.js';
import { deletionOf, TableReader } from './reader.js';
import type { Encoders } from './rows.js';

const VERSION = /^([^/]+)\/metadata\/v(\d+)\.metadata\.json$/;

interface Folder {
  reader: TableReader;
  /** The lines that each version added. Later files at a version's key were never in force. */
  versions: string[][];
  /** The greatest that the hint has been. */
  shown: number;
  /** Set while the hint is below that: the daemon whose next look must mend it, if any. */
  setBack?: { by: Host | undefined } | undefined;
}

/** The sink's bucket with tables in it, and no catalog. Readers go by `version-hint.text`. */
export class FolderLake extends Bucket implements Lake {
  readonly bucket = this;
  private readonly folders = new Map<string, Folder>();

  constructor(
    private readonly network: Network,
    checker: Checker,
    private readonly encoders: Encoders,
  ) {
    super(network.scenario, checker);
  }

  catalogFor(store: Store, clock: Clock) {
    return new FolderCatalog(store, clock, { keepVersions: this.scenario.tables!.keepVersions });
  }

  override async create(key: string, bytes: Buffer) {
    const outcome = await super.create(key, bytes);
    const [, name, version] = VERSION.exec(key) ?? [];
    if (!name) return outcome;
    const { versions, reader } = this.folderOf(name);
    if (outcome === 'exists') this.scenario.saw('version taken');
    else if (Number(version) <= versions.length) this.scenario.saw('version at a pruned key');
    else versions.push(await reader.versionAppeared(parseMetadata(bytes.toString(), key)));
    return outcome;
  }

  override async overwrite(key: string, bytes: Buffer) {
    const by = this.network.caller;
    await super.overwrite(key, bytes);
    const folder = this.folderOf(key);
    const hint = Number(bytes.toString());
    if (hint > folder.versions.length) this.scenario.violated(`hint: ${hint} is no version`);
    for (const line of folder.versions.slice(folder.shown, hint).flat()) {
      this.checker.lineAppeared(key, line);
    }
    folder.shown = Math.max(folder.shown, hint);
    folder.setBack = hint < folder.shown ? { by } : undefined;
    if (folder.setBack) this.scenario.saw('hint set back');
  }

  override async delete(key: string) {
    if (!key.startsWith('_') && this.objects.has(key)) {
      this.folderOf(key).reader.deleting(`${this.url}/${key}`);
      this.scenario.saw(VERSION.test(key) ? 'version pruned' : deletionOf(key));
    }
    await super.delete(key);
  }

  async checkEnd() {
    const { scenario } = this;
    const catalog = this.catalogFor(this, scenario.timeline);
    for (const [name, folder] of this.folders) {
      const { by } = folder.setBack ?? {};
      if (by && by.state !== 'dead') scenario.violated(`hint: ${by.name} left ${name}'s behind`);
      await catalog.load(name);
      const isMended = !folder.setBack && folder.shown === folder.versions.length;
      if (!isMended) scenario.violated(`hint: a look did not mend ${name}'s`);
    }
  }

  protected override async fileAppeared(key: string, bytes: Buffer) {
    if (key.startsWith('_')) await super.fileAppeared(key, bytes);
  }

  /** `FolderCatalog` assumes that a listing lags by fewer versions than it keeps. */
  protected override mayLagBehind(key: string) {
    const [, name, version] = VERSION.exec(key) ?? [];
    if (!name) return true;
    const newer = this.folderOf(name).versions.length - Number(version);
    return newer + 1 !== this.scenario.tables!.keepVersions;
  }

  private folderOf(key: string) {
    const name = key.split('/', 1)[0]!;
    const bytesAt = (uri: string) => this.objects.get(uri.slice(this.url.length + 1))?.bytes;
    const folder = this.folders.get(name) ?? {
      reader: new TableReader(this.scenario, this.encoders, bytesAt),
      versions: [],
      shown: 0,
    };
    this.folders.set(name, folder);
    return folder;
  }
}
