import { spawn } from 'node:child_process';
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, relative } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import type { Test } from 'tap';
import { stringify } from 'yaml';

export const BIN = fileURLToPath(new URL('../../dist/cli/bin.cjs', import.meta.url));

export interface CliOptions {
  env?: Record<string, string | undefined>;
  cwd?: string;
  /** Given on standard input. */
  input?: string;
}

/** Waits for a condition. The limit only turns a hang into a failure that says what it was. */
export async function until<T>(what: string, check: () => T | Promise<T>, limitMs = 90_000) {
  for (const start = Date.now(); Date.now() < start + limitMs;) {
    const result = await check();
    if (result) return result;
    // Many checks are requests to a daemon, so a long wait asks less often.
    await delay(Math.min(25 + (Date.now() - start) / 20, 200));
  }
  throw new Error(`Gave up waiting for ${what}`);
}

/** The built `penstock` command, run as a user runs it. */
export class Cli {
  stdout = '';
  stderr = '';
  /** The exit code, or the signal that ended it. */
  exit?: number | string;
  readonly exited: Promise<number | string>;
  private readonly child;

  constructor(t: Test, args: string[], { env, cwd, input }: CliOptions = {}) {
    // tap puts its loaders into every child's NODE_OPTIONS; `env -u` takes them out again.
    this.child = spawn('env', ['-u', 'NODE_OPTIONS', process.execPath, BIN, ...args], {
      cwd,
      env: {
        PATH: process.env.PATH,
        ALIBABA_CLOUD_ECS_METADATA_DISABLED: 'true',
        AWS_EC2_METADATA_DISABLED: 'true',
        ...env,
      },
    });
    this.child.stdin.end(input);
    this.child.stdout.setEncoding('utf8').on('data', (text) => (this.stdout += text));
    this.child.stderr.setEncoding('utf8').on('data', (text) => (this.stderr += text));
    this.exited = new Promise((resolve) =>
      this.child.once('close', (code, signal) => resolve((this.exit = code ?? signal!))),
    );
    t.teardown(() => this.end('SIGKILL'));
  }

  get pid() {
    return this.child.pid!;
  }

  /** The log lines so far that have this message. */
  logs(msg: string) {
    const field = `"msg":${JSON.stringify(msg)}`;
    const lines = this.stderr.split('\n').slice(0, -1);
    const likely = lines.filter((line) => line.startsWith('{') && line.includes(field));
    return likely.map((line) => JSON.parse(line)).filter((event) => event.msg === msg);
  }

  /** Waits for a log line with this message and these fields. */
  logged(msg: string, fields: Record<string, unknown> = {}) {
    const fits = (event) => Object.entries(fields).every(([name, value]) => event[name] === value);
    return this.until(`"${msg}" ${JSON.stringify(fields)}`, () => this.logs(msg).find(fits));
  }

  /** As `until`, but it fails at once if the process ends, and shows its log. */
  async until<T>(what: string, check: () => T | Promise<T>) {
    try {
      return await until(what, async () => {
        const ended = this.exit !== undefined;
        const result = await check();
        if (!result && ended) throw new Error(`It ended with ${this.exit} before ${what}`);
        return result;
      });
    } catch (cause) {
      throw new Error(`${(cause as Error).message}\n${this.stderr.slice(-4000)}`, { cause });
    }
  }

  async metrics() {
    const { http } = await this.logged('started');
    return (await fetch(`http://${http}/metrics`)).text();
  }

  signal(signal: NodeJS.Signals) {
    this.child.kill(signal);
  }

  end(signal: NodeJS.Signals = 'SIGTERM') {
    this.signal(signal);
    return this.exited;
  }
}

/** Runs a command to its end. */
export async function penstock(t: Test, args: string[], options?: CliOptions) {
  const cli = new Cli(t, args, options);
  await cli.exited;
  return cli;
}

/** Starts `penstock run`, with its metrics on a free port. */
export function startDaemon(t: Test, args: string[], options?: CliOptions) {
  return new Cli(t, ['run', ...args, '--http', '127.0.0.1:0'], options);
}

/** Runs `penstock run --drain` to its end. */
export async function drain(t: Test, args: string[], options?: CliOptions) {
  const daemon = startDaemon(t, [...args, '--drain'], options);
  await daemon.exited;
  return daemon;
}

/** A test, or a script that stands in for one. */
export interface Ending {
  teardown(end: () => unknown): void;
}

export function temporaryDirectory(t: Ending) {
  const directory = mkdtempSync(join(tmpdir(), 'penstock-test-'));
  t.teardown(() => rmSync(directory, { recursive: true, force: true, maxRetries: 5 }));
  return directory;
}

/** Every path under a folder that a daemon is changing. */
export function pathsUnder(directory: string): string[] {
  try {
    return readdirSync(directory, { recursive: true, encoding: 'utf8' });
  } catch (error) {
    const { code, path } = error as NodeJS.ErrnoException;
    if (code === 'ENOENT' && path !== directory) return pathsUnder(directory);
    throw error;
  }
}

/** Writes `config` as YAML, with `files` beside it, and returns its path. */
export function writeConfig(t: Test, config: unknown, files: Record<string, string> = {}) {
  const directory = temporaryDirectory(t);
  for (const [name, text] of Object.entries(files)) writeFileSync(join(directory, name), text);
  writeFileSync(join(directory, 'pipelines.yaml'), stringify(config));
  return join(directory, 'pipelines.yaml');
}

/** What a reader of the folder sees, by relative path: no name that starts with `_`. */
export function visibleFiles(directory: string) {
  const files = new Map<string, Buffer>();
  const walk = (folder: string) => {
    for (const entry of readdirSync(folder, { withFileTypes: true })) {
      const path = join(folder, entry.name);
      if (entry.name.startsWith('_')) continue;
      if (entry.isDirectory()) walk(path);
      else files.set(relative(directory, path), readFileSync(path));
    }
  };
  if (existsSync(directory)) walk(directory);
  return new Map([...files].sort(([a], [b]) => (a < b ? -1 : 1)));
}

export function linesOf(files: Iterable<Buffer>) {
  return [...files].flatMap((bytes) => bytes.toString().split('\n').slice(0, -1));
}
