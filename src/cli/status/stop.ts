import { setTimeout as delay } from 'node:timers/promises';
import { formatAddress, parseAddress } from '../../base/address.js';
import { messageOf, PenstockError } from '../../base/errors.js';
import { duration } from '../../base/quantities.js';
import { answersAt, identityOf } from './local-process.js';
import { print } from '../../base/terminal.js';
import { fetchStatus } from './client.js';

const POLL_MS = 100;

interface StopOptions {
  http?: string;
  timeout: string;
}

/** The listener is read-only, so it only tells which process to signal. */
export async function runStop({ http, timeout }: StopOptions): Promise<void> {
  const address = parseAddress(http);
  const { data: timeoutMs, error } = duration.safeParse(timeout);
  if (error) throw new PenstockError('usage.flags', `--timeout: ${error.issues[0]?.message}`);

  const { pid, phase } = await fetchStatus(address);
  const identity = identityOf(pid);
  if (!identity || !(await answersAt(pid, address))) {
    throw new PenstockError(
      'system.not-local',
      `cannot prove that process ${pid} here is the daemon at ${formatAddress(address)}, so nothing ` +
        "was signalled. That takes Linux, the daemon's own host or container, and its user or " +
        'root. Send it SIGTERM where it runs',
    );
  }
  // A second signal would cut the last checkpoint short.
  if (phase !== 'stopping') terminate(pid);

  for (const deadline = performance.now() + timeoutMs; identityOf(pid) === identity;) {
    if (performance.now() > deadline) {
      throw new PenstockError(
        'system.unfinished',
        `process ${pid} is still stopping after ${timeout}`,
      );
    }
    await delay(POLL_MS);
  }
  await print(`Process ${pid} has exited.`);
}

function terminate(pid: number): void {
  try {
    process.kill(pid, 'SIGTERM');
  } catch (cause) {
    const message = `cannot signal process ${pid}: ${messageOf(cause)}`;
    throw new PenstockError('system.signal', message, { cause });
  }
}
