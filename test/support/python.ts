import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, rm, symlink } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { promisify } from 'node:util';
import { CACHE } from './cache.js';

const run = promisify(execFile);
const ENVIRONMENTS = join(CACHE, 'python');

/** Other people's readers of Parquet and CSV. */
export const READER_PACKAGES = ['duckdb==2.0.1', 'pyarrow==27.0.0'];
export const SPARK_PACKAGES = ['pyspark==4.1.4'];

/** The interpreter of a cached virtual environment that has `packages`, each as `name==version`. */
export async function pythonWith(packages: string[]) {
  const unpinned = packages.filter((name) => !/^[\w.[\]-]+==[\w.]+$/.test(name));
  if (unpinned.length > 0) throw new Error(`pin ${unpinned.join(', ')} as name==version`);

  const { stdout: version } = await run('python3', ['--version']);
  const digest = createHash('sha256').update([version, ...packages.toSorted()].join('\n'));
  const environment = join(ENVIRONMENTS, digest.digest('hex').slice(0, 16));
  const python = join(environment, 'bin', 'python');
  if (existsSync(python)) return python;

  // Each caller builds its own copy and the first link wins, so nobody sees half an install.
  await mkdir(ENVIRONMENTS, { recursive: true });
  const build = await mkdtemp(`${environment}-`);
  try {
    await run('python3', ['-m', 'venv', build]);
    await run(join(build, 'bin', 'python'), ['-m', 'pip', 'install', '--quiet', ...packages]);
    await symlink(basename(build), environment);
  } catch (error) {
    await rm(build, { recursive: true, force: true });
    if (!existsSync(python)) throw error;
  }
  return python;
}
