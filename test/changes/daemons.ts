import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import type { Test } from 'tap';
import type { Random } from '../chaos/random.js';
import { type Cli, pathsUnder, startDaemon } from '../support/daemon.js';

export const ROUNDS = Number(process.env.ROUNDS ?? 8);
export const SEED = Number(process.env.SEED ?? 1);
export const PATIENCE_MS = 600_000;

export function deadLettersIn(directory: string) {
  return pathsUnder(directory).filter((path) => path.includes('_dead-letter'));
}

/** Two daemons, whose logs are kept in `directory`. */
export class Daemons {
  private readonly lives: Cli[] = [];
  private readonly running: Cli[];

  constructor(
    private readonly t: Test,
    private readonly random: Random,
    directory: string,
    private readonly config: string,
    private readonly env: Record<string, string> = {},
  ) {
    this.running = [this.start(), this.start()];
    const saveLogs = () =>
      this.lives.forEach(({ stderr }, life) =>
        writeFileSync(join(directory, `daemon-${life}.log`), stderr),
      );
    setInterval(saveLogs, 5000).unref();
    process.once('exit', saveLogs);
  }

  get kills() {
    return this.lives.length - this.running.length;
  }

  /** Within eight seconds, and starts another. */
  async killOne() {
    const { random, running } = this;
    const victim = random.between(0, running.length);
    await delay(random.between(0, 8000));
    await running[victim]!.end('SIGKILL');
    running[victim] = this.start();
  }

  check() {
    const exits = this.lives.flatMap(({ exit }) => (exit === 'SIGKILL' ? [] : (exit ?? [])));
    this.t.same(exits, [], 'no daemon ended by itself');
  }

  private start() {
    const daemon = startDaemon(this.t, [this.config], { env: this.env });
    this.lives.push(daemon);
    return daemon;
  }
}
