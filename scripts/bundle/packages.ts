import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, readdirSync, readFileSync, realpathSync } from 'node:fs';
import { join, relative } from 'node:path';

/** Of the packages that are compiled here, only these files run or are licences. */
const COMPILED: Record<string, RegExp> = {
  'node_modules/node-rdkafka':
    /^(package\.json|librdkafka\.js|lib\/.*|build\/Release\/[^/]*\.node|build\/deps\/[^/]*\.so\.1|LICENSE\.txt|deps\/librdkafka\/LICENSES\.txt)$/,
  'node_modules/zstd-napi':
    /^(package\.json|binding\.js|dist\/.*\.js|build\/Release\/[^/]*\.node|LICENSE|NOTICE|deps\/zstd\/LICENSE)$/,
};
/** A nested package has its own entry in the lockfile. */
const NEVER_LOADED = /^(node_modules|musl_\w+)\/|\.(map|d\.[cm]?ts)$/;
const NATIVE = /\.(node|so\.1)$/;

/** Copies the installed packages that the product needs, and returns their native files. */
export function addPackages(root: string): string[] {
  const { packages } = JSON.parse(readFileSync('package-lock.json', 'utf8'));
  const natives: string[] = [];
  for (const [path, { dev }] of Object.entries<{ dev?: boolean }>(packages)) {
    if (path === '' || dev || !existsSync(path)) continue;
    for (const file of filesIn(path)) {
      if (NEVER_LOADED.test(file) || COMPILED[path]?.test(file) === false) continue;
      const copy = join(root, path, file);
      cpSync(realpathSync(join(path, file)), copy);
      if (!NATIVE.test(file)) continue;
      natives.push(copy);
      if (path in COMPILED) execFileSync('strip', ['--strip-debug', copy]);
    }
  }
  return natives;
}

function filesIn(folder: string): string[] {
  return readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => !entry.isDirectory())
    .map((entry) => relative(folder, join(entry.parentPath, entry.name)));
}
