import { hash } from 'node:crypto';
import { accessSync, constants, renameSync, rmSync } from 'node:fs';
import { mkdir, mkdtemp, readdir, rm, utimes } from 'node:fs/promises';
import { hostname, tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { messageOf, PenstockError } from '../../base/errors.js';

/** Containers may share a volume, and cannot see each other's processes. */
const PREFIX = `penstock-scratch-${hash('sha256', hostname()).slice(0, 8)}`;
const NAME = new RegExp(`^${PREFIX}-(\\d+)-\\w{6}(?:\\.gone)?$`);

/** Not `/tmp` if there is a choice, since on many systems that is memory. */
export function defaultScratchParent(): string {
  try {
    accessSync('/var/tmp', constants.W_OK);
    return process.env.TMPDIR || '/var/tmp';
  } catch {
    return tmpdir();
  }
}

/** Makes a scratch directory that lasts until the exit, and removes those that killed daemons left. */
export async function makeScratchDirectory(given = defaultScratchParent()): Promise<string> {
  const parent = resolve(given);
  try {
    await mkdir(parent, { recursive: true });
    const stale = (await readdir(parent)).filter((name) => {
      const pid = NAME.exec(name)?.[1];
      return pid !== undefined && !isRunning(Number(pid));
    });
    // Another user's directory cannot be removed, and need not be.
    await Promise.allSettled(stale.map((name) => rm(join(parent, name), { recursive: true })));
    const directory = await mkdtemp(join(parent, `${PREFIX}-${process.pid}-`));
    // Ahead of the pool's listener, which may end the process at once.
    process.prependOnceListener('exit', () => remove(directory));
    return directory;
  } catch (cause) {
    const message = `cannot use ${parent} as the scratch directory: ${messageOf(cause)}`;
    throw new PenstockError('system.scratch', message, { cause });
  }
}

/** Keeps cleaners of old temporary files away from `paths`, and reports it if one is gone, until stopped. */
export function keepScratch(
  paths: string[],
  everyMs: number,
  onLost: (error: Error) => void,
): () => void {
  let isStopped = false;
  const touch = (path: string): void => {
    utimes(path, new Date(), new Date()).catch((cause: NodeJS.ErrnoException) => {
      if (isStopped || cause.code !== 'ENOENT') return;
      const message = `${path} was removed from the scratch directory; start Penstock again`;
      onLost(new PenstockError('system.scratch', message, { cause }));
    });
  };
  const timer = setInterval(() => paths.forEach(touch), everyMs).unref();
  return () => {
    isStopped = true;
    clearInterval(timer);
  };
}

function remove(directory: string): void {
  try {
    // Other threads still run, and cannot add files under a name that they do not know.
    renameSync(directory, `${directory}.gone`);
    rmSync(`${directory}.gone`, { recursive: true });
  } catch {
    // The next daemon removes what is left.
  }
}

function isRunning(pid: number): boolean {
  // In a container, the daemon that was killed had this same number.
  if (pid === process.pid) return false;
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'EPERM';
  }
}
