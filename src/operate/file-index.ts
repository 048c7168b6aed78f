import { crc32 } from '../bytes/checksums.js';
import type { Entry } from '../commit/entry.js';
import { type FileName, parseFileKey } from '../commit/file-name.js';

const PAGE_FILES = 64;

/**
 * Which files a log's retained entries account for. A claim counts its files, so each needs only a
 * checksum of its key at its counter: a few bytes, where a busy log names millions.
 */
export class FileIndex {
  newest: Entry | undefined;
  #oldest: Entry | undefined;
  readonly #pages = new Map<string, Uint32Array>();

  add(entry: Entry): void {
    if (entry.seq > (this.newest?.seq ?? -1)) this.newest = { ...entry, files: [] };
    if (entry.seq < (this.#oldest?.seq ?? Infinity)) this.prunedBefore(entry);
    for (const { key } of entry.files) {
      const name = parseFileKey(key);
      if (!name) continue;
      const page = this.#pages.get(pageOf(name)) ?? new Uint32Array(PAGE_FILES);
      this.#pages.set(pageOf(name), page);
      page[name.counter % PAGE_FILES] = checksumOf(key);
    }
  }

  /** Files of earlier entries can no longer be judged. */
  prunedBefore(oldest: Entry): void {
    this.#oldest = { ...oldest, files: [] };
  }

  explains(key: string, name: FileName): boolean {
    const listed = this.#pages.get(pageOf(name))?.[name.counter % PAGE_FILES];
    return listed ? listed === checksumOf(key) : this.#wasPruned(name);
  }

  #wasPruned({ claim, firstOffset }: FileName): boolean {
    const oldest = this.#oldest;
    if (!oldest || oldest.seq === 0) return false;
    if (claim !== oldest.claim) return claim < oldest.claim;
    return (oldest.kind === 'data' || oldest.kind === 'idle') && firstOffset < oldest.from;
  }
}

function pageOf({ claim, counter }: FileName): string {
  return `${claim}/${Math.floor(counter / PAGE_FILES)}`;
}

/** Never 0, which stands for no file. */
function checksumOf(key: string): number {
  return crc32(Buffer.from(key)) >>> 0 || 1;
}
