import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, readFileSync, realpathSync } from 'node:fs';
import { basename, join } from 'node:path';
import { KERNEL_LIBRARIES } from '../../src/base/bytes/libraries.js';

/** Every system has these, and its own must be used. */
export const SYSTEM_LIBRARY =
  /^(ld-linux.*|lib(c|m|dl|rt|util|pthread|resolv|nss_\w+|gcc_s|stdc\+\+))\.so/;

const output = (program: string, ...words: string[]): string =>
  execFileSync(program, words, { encoding: 'utf8' });

/** Copies the byte kernels' libraries and those that `natives` link to, with their licences. */
export function addLibraries(root: string, natives: string[]): void {
  const installed = pathsIn(output('/sbin/ldconfig', '--print-cache'));
  const kernels = Object.values(KERNEL_LIBRARIES).map(([name]) => {
    const path = installed.find((path) => basename(path) === name);
    if (!path)
      throw new Error(`${name} is not installed. See "System packages" in docs/install.md.`);
    return path;
  });
  for (const path of new Set([...kernels, ...pathsIn(output('ldd', ...natives, ...kernels))])) {
    const name = basename(path);
    if (path.startsWith(root) || SYSTEM_LIBRARY.test(name)) continue;
    const file = realpathSync(path);
    cpSync(file, join(root, 'lib', name));
    for (const licence of licencesOf(file)) {
      cpSync(realpathSync(licence), join(root, 'licenses', name, basename(licence)));
    }
  }
}

function pathsIn(listing: string): string[] {
  return [...listing.matchAll(/=> (\/.*?)( \(0x\w+\))?$/gm)].map(([, path]) => path!);
}

function licencesOf(file: string): string[] {
  if (!existsSync('/var/lib/dpkg')) {
    return output('rpm', '--query', '--licensefiles', '--file', file).match(/^\/.*/gm) ?? [];
  }
  // dpkg may know the file by its path before /lib was merged into /usr.
  const [owner] = output('dpkg', '--search', `*${file.replace(/^\/usr/, '')}`).split(':');
  const copyright = `/usr/share/doc/${owner}/copyright`;
  // Debian's files leave the common licences' texts to a shared folder.
  const common = readFileSync(copyright, 'utf8').match(/\/usr\/share\/common-licenses\/[\w.-]*\w/g);
  return [copyright, ...(common ?? []).filter((path) => existsSync(path))];
}
