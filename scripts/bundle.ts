// Makes one archive that runs where there is no Node, compiler or headers. docs/install.md says how.
import { execFileSync } from 'node:child_process';
import { cpSync, mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { withTemporaryFolder } from '../src/base/temporary-folder.js';
import { addLibraries } from './bundle/libraries.js';
import { addNode } from './bundle/node.js';
import { addPackages } from './bundle/packages.js';

const { version, bin } = JSON.parse(readFileSync('package.json', 'utf8'));
const name = `penstock-${version}-${process.platform}-${process.arch}`;
const archive = resolve(process.argv[2] ?? '.', `${name}.tar.gz`);

/** What the npm tarball holds. */
function addOwnFiles(root: string): void {
  const flags = ['--dry-run', '--json', '--ignore-scripts'];
  const listing = execFileSync('npm', ['pack', ...flags], { encoding: 'utf8' });
  const [{ files }] = Object.values<{ files: { path: string }[] }>(JSON.parse(listing)) as [
    { files: { path: string }[] },
  ];
  for (const { path } of files) cpSync(path, join(root, path));
}

/** Starts the bundle's own Node as the command's first line would start the system's. */
function addCommand(root: string): void {
  const flags = /^#!.* node (.*)/.exec(readFileSync(bin.penstock, 'utf8'))![1];
  const script = `#!/bin/sh
root=$(readlink -f "$0") && root=\${root%/bin/*}
exec "$root/libexec/node" ${flags} "$root/${bin.penstock}" "$@"
`;
  mkdirSync(join(root, 'bin'));
  writeFileSync(join(root, 'bin/penstock'), script, { mode: 0o755 });
}

await withTemporaryFolder('bundle', async (folder) => {
  const root = join(folder, name);
  addNode(root);
  addOwnFiles(root);
  addLibraries(root, addPackages(root));
  addCommand(root);
  // The service's user must be able to read it, whatever the umask here.
  const asRoot = ['--owner=0', '--group=0', '--mode=u=rwX,go=rX'];
  execFileSync('tar', ['--create', '--gzip', '--file', archive, ...asRoot, name], { cwd: folder });
});
console.log(`${archive} (${Math.round(statSync(archive).size / 1e6)} MB)`);
