import { execFileSync } from 'node:child_process';
import { cpSync, existsSync } from 'node:fs';
import { join } from 'node:path';

/** Copies the running Node, which the add-ons were compiled for. */
export function addNode(root: string): void {
  const licence = ['../../LICENSE', '../../share/doc/nodejs/LICENSE']
    .map((path) => join(process.execPath, path))
    .find((path) => existsSync(path));
  if (process.platform !== 'linux' || process.config.variables.node_shared_openssl || !licence) {
    throw new Error(
      `${process.execPath} cannot be bundled. Use a Linux build from nodejs.org, NodeSource or ` +
        "Docker's node image: a distribution's own Node depends on the rest of that system.",
    );
  }
  cpSync(licence, join(root, 'licenses/node/LICENSE'));
  const node = join(root, 'libexec/node');
  cpSync(process.execPath, node);
  // A program's RPATH also serves what it loads later. Unlike LD_LIBRARY_PATH, no child inherits it.
  execFileSync('patchelf', ['--force-rpath', '--set-rpath', '$ORIGIN/../lib', node]);
}
