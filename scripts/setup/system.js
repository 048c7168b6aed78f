import { createInterface } from 'node:readline/promises';
import { attempt, isOnPath, recall, remember, say } from './shell.js';

/** Optional packages that were declined or could not be had, so that no run asks twice. */
const PASSED_OVER = '.cache/packages-passed-over';

const MANAGERS = [
  { program: 'apt-get', names: 'apt', refresh: ['update'], flags: ['--no-install-recommends'] },
  { program: 'dnf', names: 'rpm' },
  { program: 'yum', names: 'rpm' },
];

/** Installs what is missing where it may, and returns the needs that are still unmet. */
export async function provide(needs) {
  let missing = await unmet(needs);
  if (missing.length === 0) return missing;

  const manager = MANAGERS.find(({ program }) => isOnPath(program));
  const passedOver = recall(PASSED_OVER)?.split('\n') ?? [];
  const wanted = missing.filter((need) => !passedOver.includes(need.name));
  const asRoot = manager && wanted.length > 0 && (await rootRunner());
  if (asRoot) {
    const packages = wanted.map((need) => need[manager.names]);
    if (await agrees(`Install ${packages.join(', ')} with ${manager.program}?`)) {
      await install(manager, packages, asRoot);
      missing = await unmet(missing);
    }
    const optional = missing.filter((need) => need.without);
    remember(PASSED_OVER, optional.map((need) => need.name).join('\n'));
  }
  if (missing.length === 0) return missing;

  for (const { name, without } of missing) say(`missing ${name}${without ? `: ${without}` : ''}`);
  for (const { program, names } of manager ? [manager] : MANAGERS.slice(0, 2)) {
    say(`to install: sudo ${program} install ${missing.map((need) => need[names]).join(' ')}`);
  }
  requireNone(missing.filter((need) => !need.without && !need.onlyToBuild));
  return missing;
}

export function requireNone(missing) {
  if (missing.length === 0) return;
  throw new Error(`cannot go on without ${missing.map((need) => need.name).join(', ')}`);
}

async function unmet(needs) {
  const met = await Promise.all(needs.map((need) => need.isMet()));
  return needs.filter((_, index) => !met[index]);
}

/** A way to run commands as root that needs no password, if there is one. */
async function rootRunner() {
  const quietly = ['env', 'DEBIAN_FRONTEND=noninteractive'];
  if (process.getuid?.() === 0)
    return (command) => attempt('env', [...quietly.slice(1), ...command]);
  if (!(await attempt('sudo', ['-n', 'true'])).ok) return undefined;
  return (command) => attempt('sudo', ['-n', ...quietly, ...command]);
}

async function agrees(question) {
  if (!process.stdin.isTTY || !process.stderr.isTTY) return true;
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  try {
    return /^(y|yes|)$/i.test((await terminal.question(`setup: ${question} [Y/n] `)).trim());
  } finally {
    terminal.close();
  }
}

async function install({ program, refresh, flags = [] }, packages, asRoot) {
  say(`installing ${packages.join(', ')}`);
  if (refresh) await asRoot([program, ...refresh]);
  // One at a time, so that a package that this distribution lacks does not hold back the others.
  for (const name of packages) {
    const { ok, output } = await asRoot([program, 'install', '-y', ...flags, name]);
    if (!ok) say(`could not install ${name}: ${output.trim().split('\n').at(-1)}`);
  }
}
