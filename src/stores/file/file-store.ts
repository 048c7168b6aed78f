import { randomBytes } from 'node:crypto';
import * as fs from 'node:fs/promises';
import { dirname, join } from 'node:path';
import pLimit from 'p-limit';
import { errnoOf, hasCode, PenstockError } from '../../base/errors.js';
import { sum } from '../../base/collections.js';
import { DAY, KiB, MiB } from '../../base/units.js';
import { crc64 } from '../../base/bytes/checksums.js';
import { notCreateOnly, notFound, uploadGone } from '../errors.js';
import { checkKey } from '../keys.js';
import { shareOpenFiles } from '../open-files.js';
import { isCreateOnly } from '../probe.js';
import type { ListOptions, ObjectInfo, UploadPart, Store, StoredObject, Upload } from '../store.js';
import { diskError, DurableFolders, ifPresent, syncPath, withFile } from './disk.js';
import { DIRECT_ALIGNMENT, PartWriter } from './part-writer.js';
import { STAGING_FOLDER, walk } from './walk.js';

/** A file is open only during a call, so this bounds descriptors however many uploads there are. */
const MAX_CALLS_AT_ONCE = 32;
const PIECE_BYTES = 256 * KiB;
const NO_FILE = new Set<string | undefined>(['ENOENT', 'ENOTDIR', 'EISDIR']);

/**
 * `key` names an upload's target. Its bytes are in `open` while it takes parts, and in `sealed`
 * from then until they are linked to the target. `tmp` is a small object being written.
 */
type UploadState = 'key' | 'open' | 'sealed' | 'tmp';

/** What no reader may see yet is staged on disk, with all its state, so any process can finish any upload. */
export class FileStore implements Store {
  readonly minPartBytes = 0;
  readonly partBytes = MiB;
  readonly partAlignment = DIRECT_ALIGNMENT;
  private readonly staging: string;
  private readonly folders: DurableFolders;
  private readonly parts = new PartWriter();
  /** The upload ID of each write in progress. */
  private readonly writes = new Map<Promise<unknown>, string>();
  private readonly inTurn = pLimit(MAX_CALLS_AT_ONCE);
  readonly close = shareOpenFiles(MAX_CALLS_AT_ONCE, (share) => (this.inTurn.concurrency = share));

  constructor(
    readonly url: string,
    private readonly root: string,
  ) {
    this.staging = join(root, STAGING_FOLDER.slice(0, -1));
    this.folders = new DurableFolders(root);
  }

  async prepare(): Promise<void> {
    if (!(await isCreateOnly(this))) throw notCreateOnly(this.url);
    await this.call(() => this.sweep());
  }

  async create(key: string, bytes: Buffer): Promise<'created' | 'exists'> {
    return (await this.write(key, bytes, linkUnlessTaken)) ? 'created' : 'exists';
  }

  overwrite(key: string, bytes: Buffer): Promise<void> {
    return this.write(key, bytes, fs.rename);
  }

  async *read(key: string): AsyncGenerator<Buffer> {
    try {
      yield* piecesOf(this.pathOf(key));
    } catch (error) {
      throw NO_FILE.has(errnoOf(error)) ? notFound(this.url, key) : diskError(error, this.url);
    }
  }

  head(key: string): Promise<ObjectInfo | undefined> {
    return this.call(async () => {
      if (!(await ifPresent(fs.stat(this.pathOf(key))))?.isFile()) return undefined;
      const info = { size: 0, crc64: 0n };
      try {
        for await (const bytes of this.read(key)) {
          info.size += bytes.length;
          info.crc64 = crc64(bytes, info.crc64);
        }
      } catch (error) {
        // It was deleted meanwhile.
        if (hasCode(error, 'store.not-found')) return undefined;
        throw error;
      }
      return info;
    });
  }

  /** Opens the file, since NFS may answer a bare `stat` from its cache. */
  stampOf(key: string): Promise<string | undefined> {
    return this.call(async () => {
      const reading = withFile(this.pathOf(key), 'r', (file) => file.stat({ bigint: true }));
      const stats = await ifPresent(reading);
      return stats && `${stats.ino} ${stats.mtimeNs}`;
    });
  }

  async *list(prefix: string, { after = '' }: ListOptions = {}): AsyncGenerator<StoredObject> {
    checkKey(`${prefix}*`);
    try {
      yield* walk(this.root, prefix, after);
    } catch (error) {
      throw diskError(error, this.url);
    }
  }

  delete(key: string): Promise<void> {
    return this.call(() => ifPresent(fs.unlink(this.pathOf(key))));
  }

  beginUpload(key: string): Promise<string> {
    return this.call(async () => {
      checkKey(key);
      // Found now, a name that is too long stops the partition before its commit point.
      if (key.split('/').some((name) => Buffer.byteLength(name) > 255)) {
        throw new PenstockError('store.bad-name', `${key} has a name of over 255 bytes`);
      }
      await this.folders.ensure(this.staging);
      const id = newId();
      await fs.writeFile(this.staged(id, 'key'), key, { flag: 'wx' });
      await fs.writeFile(this.staged(id, 'open'), '', { flag: 'wx' });
      return id;
    });
  }

  /** The ETag is the part's size, from which `completeUpload` knows the file's. */
  uploadPart(upload: Upload, part: UploadPart): Promise<string> {
    return this.call(async () => {
      const writing = this.parts.write(this.staged(upload.uploadId, 'open'), part).then(() => true);
      this.writes.set(writing, upload.uploadId);
      const isOpen = await ifPresent(writing).finally(() => this.writes.delete(writing));
      if (!isOpen) throw uploadGone(this.url, upload);
      return String(part.size);
    });
  }

  flushUpload(upload: Upload): Promise<void> {
    const id = upload.uploadId;
    return this.call(async () => {
      const flushing = withFile(this.staged(id, 'open'), 'r+', async (file) => {
        await file.datasync().catch(async (error: unknown) => {
          // Linux drops the pages that it could not write, and a second sync would report success.
          await this.unstage(id);
          throw error;
        });
        await Promise.all([syncPath(this.staged(id, 'key')), this.folders.sync(this.staging)]);
        return true;
      });
      if (!(await ifPresent(flushing))) throw uploadGone(this.url, upload);
    });
  }

  /** Safe to repeat after a crash at any step. */
  completeUpload(
    { key, uploadId: id }: Upload,
    etags: readonly string[],
  ): Promise<'completed' | 'gone'> {
    const size = sum(etags, Number);
    return this.call(async () => {
      const target = this.pathOf(key);
      const sealed = this.staged(id, 'sealed');
      await ifPresent(fs.rename(this.staged(id, 'open'), sealed));
      // A write that opened the file before the rename must end before the file shows.
      await Promise.allSettled(
        [...this.writes].flatMap(([write, of]) => (of === id ? [write] : [])),
      );
      const staged = await ifPresent(fs.stat(sealed, { bigint: true }));
      if (!staged) {
        await this.unstage(id);
        return 'gone';
      }
      if (staged.size !== BigInt(size)) {
        throw new PenstockError(
          'store.rejected',
          `${sealed} has ${staged.size} bytes, not ${size}`,
        );
      }

      // A second link means that it was published before, even if a reader has moved it since.
      if (staged.nlink === 1n) {
        await this.folders.ensure(dirname(target));
        await ifPresent(linkUnlessTaken(sealed, target));
      }
      const visible = await ifPresent(fs.stat(target, { bigint: true }));
      if (visible?.ino !== staged.ino) return 'gone';
      await this.folders.sync(dirname(target));
      await this.unstage(id);
      return 'completed';
    });
  }

  abortUpload({ uploadId }: Upload): Promise<void> {
    return this.call(() => this.unstage(uploadId));
  }

  async *listUploads(): AsyncGenerator<Upload> {
    for (const uploadId of await this.call(() => this.ids('key'))) {
      const key = await this.call(() =>
        ifPresent(fs.readFile(this.staged(uploadId, 'key'), 'utf8')),
      );
      if (key) yield { key, uploadId };
    }
  }

  /** Writes a draft, which `place` gives its name. */
  private write<T>(
    key: string,
    bytes: Buffer,
    place: (draft: string, target: string) => Promise<T>,
  ): Promise<T> {
    return this.call(async () => {
      const target = this.pathOf(key);
      await this.folders.ensure(this.staging);
      const draft = this.staged(newId(), 'tmp');
      try {
        await withFile(draft, 'wx', async (file) => {
          await file.writeFile(bytes);
          await file.datasync();
        });
        await this.folders.ensure(dirname(target));
        const outcome = await place(draft, target);
        // Also after a refusal: the caller will act on the rival's file, so it has to last.
        await this.folders.sync(dirname(target));
        return outcome;
      } finally {
        await ifPresent(fs.unlink(draft));
      }
    });
  }

  private async unstage(id: string): Promise<void> {
    // The key goes last, so that an upload stays listed until its bytes are gone.
    for (const stage of ['open', 'sealed', 'key'] as const) {
      await ifPresent(fs.unlink(this.staged(id, stage)));
    }
  }

  private async ids(stage: UploadState): Promise<string[]> {
    const names = (await ifPresent(fs.readdir(this.staging))) ?? [];
    return names.flatMap((name) => new RegExp(`^[0-9a-f]{32}(?=\\.${stage}$)`).exec(name) ?? []);
  }

  /** Removes what crashes left long ago and no log can name: drafts, and uploads with no key. */
  private async sweep(): Promise<void> {
    const isOld = (stats?: { mtimeMs: number }): boolean =>
      stats !== undefined && stats.mtimeMs < Date.now() - DAY;
    for (const id of await this.ids('tmp')) {
      const draft = this.staged(id, 'tmp');
      if (isOld(await ifPresent(fs.stat(draft)))) await ifPresent(fs.unlink(draft));
    }
    for (const id of await this.ids('key')) {
      const stats = await ifPresent(fs.stat(this.staged(id, 'key')));
      if (stats?.size === 0 && isOld(stats)) await this.unstage(id);
    }
  }

  private staged(id: string, stage: UploadState): string {
    // IDs come back from the log, which anyone with write access can edit.
    return join(this.staging, `${encodeURIComponent(id)}.${stage}`);
  }

  private pathOf(key: string): string {
    checkKey(key);
    return join(this.root, key);
  }

  private call<T>(task: () => Promise<T>): Promise<T> {
    return this.inTurn(task).catch((error) => Promise.reject(diskError(error, this.url)));
  }
}

function newId(): string {
  return randomBytes(16).toString('hex');
}

async function linkUnlessTaken(source: string, target: string): Promise<boolean> {
  try {
    await fs.link(source, target);
    return true;
  } catch (error) {
    if (errnoOf(error) === 'EEXIST') return false;
    throw error;
  }
}

/** A read stream takes two whole pieces of memory for the smallest file, and so is far slower. */
async function* piecesOf(path: string): AsyncGenerator<Buffer> {
  await using file = await fs.open(path);
  const length = Math.min(PIECE_BYTES, (await file.stat()).size || 1);
  for (;;) {
    const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(length), 0, length);
    if (bytesRead === 0) return;
    yield buffer.subarray(0, bytesRead);
  }
}
