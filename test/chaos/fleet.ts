import { join } from 'node:path';
import type { Command } from '../../bench/measure.js';
import { until } from './until.js';
import { Daemon } from './daemon.js';

/** The daemons of one group. Like systemd, it starts again any that exits by itself. */
export class Fleet {
  readonly members: Daemon[] = [];
  readonly everStarted: Daemon[] = [];
  private readonly supervisor = setInterval(() => this.replaceExited(), 1000);

  constructor(
    private readonly command: Command,
    private readonly logDirectory: string,
  ) {}

  add() {
    const log = join(this.logDirectory, `daemon-${this.everStarted.length + 1}.log`);
    const daemon = new Daemon(this.command, log);
    this.everStarted.push(daemon);
    this.members.push(daemon);
    return daemon;
  }

  async remove(daemon: Daemon, signal: 'SIGTERM' | 'SIGKILL') {
    this.leave(daemon);
    return daemon.end(signal);
  }

  allAssigned() {
    return until('every daemon to get partitions', () =>
      this.members.every(({ assignedAt }) => assignedAt),
    );
  }

  /** Ends every member, and lists those that did not exit with 0. */
  async stop(signal: 'SIGTERM' | 'SIGKILL') {
    clearInterval(this.supervisor);
    const members = [...this.members];
    await Promise.all(members.map((daemon) => this.remove(daemon, signal)));
    return members
      .filter(({ exit }) => exit !== 0)
      .map(({ exit, logPath }) => `a daemon ended with ${exit} on ${signal}; see ${logPath}`);
  }

  /** An outage may stop a daemon from starting, but nothing here excuses an exit after that. */
  crashes() {
    return this.everStarted
      .filter((daemon) => !daemon.isRunning && !daemon.wasToldToEnd && daemon.assignedAt)
      .map(({ exit, logPath }) => `a daemon ended by itself, with ${exit}; see ${logPath}`);
  }

  private replaceExited() {
    for (const daemon of this.members.filter(({ isRunning }) => !isRunning)) {
      this.leave(daemon);
      this.add();
    }
  }

  private leave(daemon: Daemon) {
    const index = this.members.indexOf(daemon);
    if (index >= 0) this.members.splice(index, 1);
  }
}
