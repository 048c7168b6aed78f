import { spawn, type ChildProcess } from 'node:child_process';
import { appendFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import type { Command } from '../../bench/measure.js';
import { until } from './until.js';

/** One life of a Penstock process. Its log goes to a file, and the times of a few events are kept. */
export class Daemon {
  assignedAt?: number;
  firstCommitAt?: number;
  /** The exit code, or the signal that ended it. */
  exit?: number | string;
  wasToldToEnd = false;
  private readonly child: ChildProcess;

  constructor(
    { program, args, env }: Command,
    readonly logPath: string,
  ) {
    this.child = spawn(program, args, { env, stdio: ['ignore', 'ignore', 'pipe'] });
    const kill = () => this.child.kill('SIGKILL');
    process.once('exit', kill);
    this.child.once('close', (code, signal) => {
      process.off('exit', kill);
      this.exit = code ?? signal!;
    });
    createInterface({ input: this.child.stderr! }).on('line', (line) => this.record(line));
  }

  get pid() {
    return this.child.pid!;
  }

  get isRunning() {
    return this.exit === undefined;
  }

  /** From getting partitions to the first commit, once there has been one. */
  get recoveryMs() {
    return this.firstCommitAt && this.assignedAt && this.firstCommitAt - this.assignedAt;
  }

  signal(signal: NodeJS.Signals) {
    if (this.child.kill(signal)) this.record(JSON.stringify({ time: new Date(), sent: signal }));
  }

  async end(signal: 'SIGTERM' | 'SIGKILL') {
    this.wasToldToEnd ||= this.isRunning;
    this.signal(signal);
    await until(`an exit after ${signal}; see ${this.logPath}`, () => !this.isRunning);
    return this.exit;
  }

  private record(line: string) {
    appendFileSync(this.logPath, `${line}\n`);
    if (line.includes('"msg":"assigned"')) this.assignedAt ??= Date.now();
    if (line.includes('"msg":"committed"')) this.firstCommitAt ??= Date.now();
  }
}
