import { closeSync, fstatSync, openSync, statSync } from 'node:fs';
import { constants } from 'node:os';
import { dirname, join } from 'node:path';
import { getSystemErrorName } from 'node:util';
import { loadAddon } from '../../../base/addons.js';
import { PenstockError } from '../../../base/errors.js';
import { DurableFolders } from '../../../stores/file/disk.js';

const EXCLUSIVE_WITHOUT_WAITING = 2 | 4;

const { default: koffi } = await loadAddon(() => import('koffi'));
/** The process's own symbols, which include those of its C library. */
const flock = koffi.load(null).func('int flock(int, int)') as (fd: number, how: number) => number;

/** A reload opens a pipeline while the one that it replaces still has the lock. */
const lockedHere = new Set<string>();

/**
 * The kernel's lock on a journal's folder. Unlike a file with a process ID, it ends with its holder
 * and holds across containers.
 */
export class FolderLock {
  private readonly path: string;
  private fd: number | undefined;

  constructor(
    folder: string,
    private readonly output: string,
  ) {
    this.path = join(folder, 'lock');
  }

  get isHeld(): boolean {
    return this.fd !== undefined;
  }

  /** Rejects if another process has it. */
  async check(): Promise<void> {
    if (lockedHere.has(this.path)) return;
    await this.hold();
    this.release();
  }

  /** Makes the folder and takes the lock, and again if they were removed meanwhile. */
  async hold(): Promise<void> {
    const inode = statSync(this.path, { throwIfNoEntry: false })?.ino;
    if (this.fd !== undefined && fstatSync(this.fd).ino === inode) return;
    this.release();
    const folder = dirname(this.path);
    await new DurableFolders(dirname(folder)).ensure(folder);
    this.fd = this.take();
    lockedHere.add(this.path);
  }

  release(): void {
    if (this.fd === undefined) return;
    lockedHere.delete(this.path);
    closeSync(this.fd);
    this.fd = undefined;
  }

  /** Returns the descriptor that holds the lock. */
  private take(): number {
    const fd = openSync(this.path, 'a');
    if (flock(fd, EXCLUSIVE_WITHOUT_WAITING) === 0) return fd;
    const errno = koffi.errno();
    closeSync(fd);
    if (errno === constants.errno.EWOULDBLOCK) {
      throw new PenstockError('store.locked', `another pipeline is writing ${this.output}`);
    }
    const reason = getSystemErrorName(-errno);
    throw new PenstockError('store.unsupported', `cannot lock ${this.path}: ${reason}`);
  }
}
