import { stat } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { PenstockError } from '../../../base/errors.js';
import { diskError, ifPresent, syncPath, withFile } from '../../../stores/file/disk.js';
import type { ConnectRequest, DirectTarget } from '../../direct/contract.js';
import { FileTarget } from './file-target.js';
import { FolderLock } from './lock.js';
import { deadLetterPath } from './paths.js';

/** These name a regular file while output is redirected, and another one in the next run. */
const DESCRIPTOR = /^\/(dev\/(std(in|out|err)$|fd\/)|proc\/)/;

export async function openFileTarget(
  given: string,
  request: ConnectRequest,
): Promise<DirectTarget> {
  const path = resolve(request.plan.baseDir, given);
  // Hidden, so that patterns for the file and its rotations do not match it.
  const folder = join(dirname(path), `.${basename(path)}.penstock`);
  const lock = new FolderLock(folder, path);
  try {
    await refuseAllButFile(given, path);
    if (!request.dryRun) {
      await lock.check();
      await withFile(path, 'a+', () => syncPath(dirname(path)));
    }
  } catch (error) {
    throw diskError(error, path);
  }
  const paths = {
    data: path,
    'dead-letter': deadLetterPath(path),
    journal: join(folder, 'journal'),
  };
  return new FileTarget(paths, lock, request);
}

async function refuseAllButFile(given: string, path: string): Promise<void> {
  const found = await ifPresent(stat(path));
  if (given.endsWith('/') || found?.isDirectory()) {
    const cure = 'Name a file in it, or use `url: file://` for a folder of files';
    throw new PenstockError('config.path', `sink.file.path: ${path} is a folder. ${cure}`);
  }
  if (DESCRIPTOR.test(path) || found?.isFile() === false) {
    const message = `sink.file.path: ${path} is not a regular file. To print records, use \`log\``;
    throw new PenstockError('config.path', message);
  }
}
