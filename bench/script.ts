import { rmSync } from 'node:fs';
import { mkdtemp } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { messageOf } from '../src/base/errors.js';

/** Runs a command-line harness in a scratch folder, which is kept only if the harness fails. */
export async function runScript(name: string, main: (directory: string) => Promise<void>) {
  const directory = await mkdtemp(join(tmpdir(), `penstock-${name}-`));
  let failed = false;
  process.on('exit', () => failed || rmSync(directory, { recursive: true, force: true }));
  // Exit handlers end the child processes, and a signal alone would skip them.
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => process.exit(130));
  try {
    await main(directory);
  } catch (error) {
    failed = true;
    console.error(`\nFAILED: ${messageOf(error)}\nThe run's files are in ${directory}`);
    process.exit(1);
  }
}
