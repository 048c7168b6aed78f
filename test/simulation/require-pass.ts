import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import type { Test } from 'tap';

/** Runs seeds in a process of their own, since tap's async hooks make promises three times as slow. */
export function requirePass(t: Test, seeds: number, situations: string[], ...flags: string[]) {
  const main = fileURLToPath(new URL('main.ts', import.meta.url));
  const command = ['--import', 'tsx', main, '--seeds', String(seeds), ...flags];
  const { status, stdout, stderr } = spawnSync(process.execPath, command, { encoding: 'utf8' });
  t.equal(status, 0, 'no seed fails', { stdout, stderr });
  t.match(stdout, `Seeds 1 to ${seeds} passed.`);

  const common = [...stdout.matchAll(/^ *\d{2,} (.+)$/gm)].map(([, situation]) => situation);
  t.same(
    situations.filter((situation) => !common.includes(situation)),
    [],
    'every rare situation occurs at least ten times',
  );
}
