import { type Address, formatAddress, parseAddress } from '../../base/address.js';
import { messageOf, PenstockError } from '../../base/errors.js';
import { duration } from '../../base/quantities.js';
import type { DaemonStatus } from '../../daemon/telemetry/status.js';
import { fetchStatus } from './client.js';
import { answersAt, identityOf, listenersOf } from './local-process.js';

export interface SignalOptions {
  http?: string;
  pid?: string;
  timeout: string;
}

/** A daemon that is proven to be a process of this host. Its listener is read-only, so it gets signals. */
export class LocalDaemon {
  private constructor(
    readonly address: Address,
    /** As it was found. */
    readonly status: DaemonStatus,
    private readonly identity: string,
    private readonly deadline: number,
  ) {}

  static async find(options: SignalOptions, signal: NodeJS.Signals): Promise<LocalDaemon> {
    const { data: timeoutMs, error } = duration.safeParse(options.timeout);
    if (error) throw new PenstockError('usage.flags', `--timeout: ${error.issues[0]?.message}`);
    const address =
      options.pid === undefined ? parseAddress(options.http) : await addressOf(options.pid);
    const status = await fetchStatus(address);
    const identity = identityOf(status.pid);
    if (identity && (await answersAt(status.pid, address))) {
      return new LocalDaemon(address, status, identity, performance.now() + timeoutMs);
    }
    throw new PenstockError(
      'system.not-local',
      `cannot prove that process ${status.pid} here is the daemon at ${formatAddress(address)}, so nothing ` +
        "was signalled. That takes Linux, the daemon's own host or container, and its user or " +
        `root. Send it ${signal} where it runs`,
    );
  }

  get isRunning(): boolean {
    return identityOf(this.status.pid) === this.identity;
  }

  get isOverdue(): boolean {
    return performance.now() > this.deadline;
  }

  signal(signal: NodeJS.Signals): void {
    try {
      process.kill(this.status.pid, signal);
    } catch (cause) {
      const message = `cannot signal process ${this.status.pid}: ${messageOf(cause)}`;
      throw new PenstockError('system.signal', message, { cause });
    }
  }
}

/** A module may listen too, so each of the process's own ports is asked. */
async function addressOf(text: string): Promise<Address> {
  if (!/^[1-9]\d{0,8}$/.test(text)) {
    throw new PenstockError('usage.flags', '--pid: expected a process ID');
  }
  const pid = Number(text);
  for (const address of listenersOf(pid)) {
    const status = await fetchStatus(address).catch(() => undefined);
    if (status?.pid === pid) return address;
  }
  throw new PenstockError(
    'system.no-daemon',
    `process ${pid} is not a daemon with a listener, or is another user's, so nothing was signalled`,
  );
}
