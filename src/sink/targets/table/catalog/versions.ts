import { PenstockError } from '../../../../base/errors.js';
import type { Store } from '../../../../stores/store.js';
import { readObject } from '../../../commit/access.js';
import { staleAnswer } from '../../../commit/retry.js';

const VERSION_NAME = /^v([1-9]\d{0,14})(\.gz)?\.metadata\.json(\.gz)?$/;
/** Rivals' commits can outrun the hint. After so many writes, the caller pauses and comes back. */
const MAX_HINT_WRITES = 8;
const MAX_PRUNED_AT_ONCE = 16;

/** What a table's folder held at one time. */
export interface FolderLook {
  /** 0 if there is no table. */
  newest: number;
  /** Oldest first. */
  listed: number[];
  hint: number;
}

/**
 * The numbered metadata files of one table. A version is deleted only once the newest is `keep`
 * ahead. A writer that slept can then create it again, so a file that was read or created is
 * the real one only if a later look `vouchesFor` it.
 */
export class Versions {
  constructor(
    private readonly store: Store,
    /** Ends with `metadata/`. */
    private readonly folder: string,
    private readonly keep: number,
  ) {}

  keyOf(version: number): string {
    return `${this.folder}v${version}.metadata.json`;
  }

  read(version: number): Promise<Buffer | undefined> {
    return readObject(this.store, this.keyOf(version));
  }

  async look(): Promise<FolderLook> {
    const hint = await this.readHint();
    const listed = await this.list();
    // A listing is not made in an instant, so it may lack the newest.
    let newest = listed.at(-1) ?? 0;
    if (hint > newest && (await this.has(hint))) newest = hint;
    while (await this.has(newest + 1)) newest++;
    // Pruning goes oldest first: had it taken the next, it would have taken this one.
    if (newest > 0 && !(await this.has(newest))) throw this.stale();
    // While this slept, all that it knew of may have been pruned. The hint moves before that.
    if (newest === 0 && (await this.readHint()) !== hint) throw this.stale();
    return { newest, listed, hint };
  }

  vouchesFor({ newest }: FolderLook, version: number): boolean {
    return newest >= version && newest - version < this.keep;
  }

  /** Most readers go by the hint alone. A slow write sets it back, so each has a look after it. */
  async mendHint(look: FolderLook, version = look.newest): Promise<void> {
    // Any newer version is its own writer's to announce.
    if (look.hint >= version && look.hint <= look.newest) return;
    for (let writes = 0; look.hint !== look.newest && look.newest > 0; writes++) {
      if (writes === MAX_HINT_WRITES) throw this.stale();
      await this.store.overwrite(this.hintKey, Buffer.from(`${look.newest}`));
      look = await this.look();
    }
  }

  /** Stops at a failure, which keeps the order. The next commit goes on from there. */
  async prune({ newest, listed }: FolderLook): Promise<void> {
    const old = listed.filter((version) => newest - version >= this.keep);
    try {
      for (const version of old.slice(0, MAX_PRUNED_AT_ONCE)) {
        await this.store.delete(this.keyOf(version));
      }
    } catch (error) {
      if (!(error instanceof PenstockError)) throw error;
    }
  }

  /** A catalog numbers its files `00000-…`, and would never see a commit made here. */
  async refuseCatalogsTable(): Promise<void> {
    for await (const { key } of this.store.list(`${this.folder}0`)) {
      if (key.includes('.metadata.json', this.folder.length)) {
        throw this.foreign(key, 'belongs to a catalog; name that in `table.catalog`');
      }
    }
  }

  stale(): PenstockError {
    return staleAnswer(`${this.store.url}/${this.folder}`);
  }

  private get hintKey(): string {
    return `${this.folder}version-hint.text`;
  }

  private async readHint(): Promise<number> {
    return Number((await readObject(this.store, this.hintKey))?.toString()) || 0;
  }

  private async list(): Promise<number[]> {
    const versions: number[] = [];
    for await (const { key } of this.store.list(`${this.folder}v`)) {
      const [, version, ...gzip] = VERSION_NAME.exec(key.slice(this.folder.length)) ?? [];
      if (gzip.some(Boolean)) throw this.foreign(key, 'is written by another engine');
      if (version) versions.push(Number(version));
    }
    return versions.sort((a, b) => a - b);
  }

  private async has(version: number): Promise<boolean> {
    const key = this.keyOf(version);
    return (await (this.store.stampOf?.(key) ?? this.store.head(key))) !== undefined;
  }

  private foreign(key: string, problem: string): PenstockError {
    const message = `${this.store.url}/${key} shows a table that ${problem}`;
    return new PenstockError('table.unsupported', message);
  }
}
