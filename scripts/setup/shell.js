import { spawn } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const LINES_SHOWN_ON_FAILURE = 40;

export const inProject = (...parts) => join(ROOT, ...parts);

export function say(message) {
  console.error(`setup: ${message}`);
}

export function isOnPath(program) {
  return (process.env.PATH ?? '').split(delimiter).some((dir) => existsSync(join(dir, program)));
}

/** Runs a program quietly, in the project's folder. A failure to start is a failure like another. */
export function attempt(program, args, options = {}) {
  return new Promise((resolve) => {
    const child = spawn(program, args, {
      cwd: ROOT,
      stdio: ['ignore', 'pipe', 'pipe'],
      ...options,
    });
    let output = '';
    for (const stream of [child.stdout, child.stderr])
      stream.on('data', (text) => (output += text));
    child.on('error', (error) => resolve({ ok: false, output: error.message }));
    child.on('close', (code) => resolve({ ok: code === 0, output }));
  });
}

export async function run(program, args, options) {
  const { ok, output } = await attempt(program, args, options);
  if (ok) return;
  const end = output.trimEnd().split('\n').slice(-LINES_SHOWN_ON_FAILURE).join('\n');
  throw new Error(`\`${[program, ...args].join(' ')}\` failed:\n${end}`);
}

/** What an earlier run left in a file of the project, or undefined. */
export function recall(file) {
  return existsSync(inProject(file)) ? readFileSync(inProject(file), 'utf8') : undefined;
}

export function remember(file, text) {
  mkdirSync(dirname(inProject(file)), { recursive: true });
  writeFileSync(inProject(file), text);
}
