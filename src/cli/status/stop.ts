import { setTimeout as delay } from 'node:timers/promises';
import { PenstockError } from '../../base/errors.js';
import { print } from '../../base/terminal.js';
import { LocalDaemon, type SignalOptions } from './local-daemon.js';

const POLL_MS = 100;

export async function runStop(options: SignalOptions): Promise<void> {
  const daemon = await LocalDaemon.find(options, 'SIGTERM');
  const { pid, phase } = daemon.status;
  // A second signal would cut the last checkpoint short.
  if (phase !== 'stopping') daemon.signal('SIGTERM');

  while (daemon.isRunning) {
    if (daemon.isOverdue) {
      const message = `process ${pid} is still stopping after ${options.timeout}`;
      throw new PenstockError('system.unfinished', message);
    }
    await delay(POLL_MS);
  }
  await print(`Process ${pid} has exited.`);
}
