import { renameSync, rmSync } from 'node:fs';
import { mkdir, mkdtemp, readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { messageOf, PenstockError } from '../base/errors.js';

const NAME = /^penstock-scratch-(\d+)-\w{6}(?:\.gone)?$/;

/** Makes this process's scratch directory, and removes those that killed daemons left. */
export async function makeScratchDirectory(parent: string): Promise<string> {
  try {
    await mkdir(parent, { recursive: true });
    const stale = (await readdir(parent)).filter((name) => {
      const pid = NAME.exec(name)?.[1];
      return pid !== undefined && !isRunning(Number(pid));
    });
    // Another user's directory cannot be removed, and need not be.
    await Promise.allSettled(stale.map((name) => rm(join(parent, name), { recursive: true })));
    return await mkdtemp(join(parent, `penstock-scratch-${process.pid}-`));
  } catch (cause) {
    const message = `cannot use ${parent} as the scratch directory: ${messageOf(cause)}`;
    throw new PenstockError('system.scratch', message, { cause });
  }
}

export function removeScratchDirectory(directory: string): void {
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
