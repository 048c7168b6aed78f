import { mkdir, open, type FileHandle } from 'node:fs/promises';
import { dirname } from 'node:path';
import { coalesce } from '../../base/promises.js';
import { errnoOf, PenstockError, systemReasonOf } from '../../base/errors.js';

const DENIED = new Set(['EACCES', 'EPERM', 'EROFS']);
const LASTING = new Set(['EEXIST', 'EISDIR', 'ENOTDIR', 'ENAMETOOLONG', 'ELOOP', 'EINVAL']);
const UNSUPPORTED = new Set(['EXDEV', 'ENOTSUP', 'ENOSYS']);
const MAX_REMEMBERED_FOLDERS = 10_000;

/** Resolves to undefined when the path is absent. */
export async function ifPresent<T>(call: Promise<T>): Promise<T | undefined> {
  try {
    return await call;
  } catch (error) {
    if (errnoOf(error) === 'ENOENT' || errnoOf(error) === 'ENOTDIR') return undefined;
    throw error;
  }
}

export async function withFile<T>(
  path: string,
  flags: string | number,
  use: (file: FileHandle) => Promise<T>,
): Promise<T> {
  await using file = await open(path, flags);
  return await use(file);
}

export function syncPath(path: string): Promise<void> {
  return withFile(path, 'r', (file) => file.sync());
}

export function diskError(error: unknown, url: string): PenstockError {
  if (error instanceof PenstockError) return error;
  const { code = '', syscall, path } = error as NodeJS.ErrnoException;
  const reason = systemReasonOf(error);
  const problem = `cannot ${syscall ?? 'use'} ${path ?? url}: ${reason}`;
  const options = { cause: error };
  if (UNSUPPORTED.has(code) || (code === 'EPERM' && syscall === 'link')) {
    const cure = `${url} must be on one file system, with hard links`;
    return new PenstockError('store.unsupported', `${problem}; ${cure}`, options);
  }
  if (DENIED.has(code)) return new PenstockError('store.denied', problem, options);
  if (LASTING.has(code)) return new PenstockError('store.bad-name', problem, options);
  return new PenstockError('store.io', problem, { ...options, retryable: true });
}

/** Makes folders below a root whose names survive a power cut. */
export class DurableFolders {
  private readonly synced = new Set<string>();

  constructor(private readonly root: string) {}

  /** Partitions commit at about the same time and into the same folders, so they share a sync. */
  readonly sync = coalesce(async (folders: string[]) => {
    const syncs = new Map([...new Set(folders)].map((folder) => [folder, syncPath(folder)]));
    return Promise.all(folders.map((folder) => syncs.get(folder)!.catch((error: Error) => error)));
  });

  async ensure(folder: string): Promise<void> {
    const firstMade = await mkdir(folder, { recursive: true });
    // A folder that is already there may come from a process that died before syncing it.
    if (firstMade === undefined && this.synced.has(folder)) return;
    const top = firstMade && firstMade.length <= this.root.length ? dirname(firstMade) : this.root;
    const parents: string[] = [];
    for (let path = folder; path.length > top.length; path = dirname(path)) {
      parents.push(dirname(path));
    }
    await Promise.all(parents.map(this.sync));
    if (this.synced.size >= MAX_REMEMBERED_FOLDERS) this.synced.clear();
    this.synced.add(folder);
  }
}
