import { setTimeout as delay } from 'node:timers/promises';
import { PenstockError } from '../../base/errors.js';
import { print } from '../../base/terminal.js';
import { SECOND } from '../../base/units.js';
import type { DaemonStatus, Reload } from '../../daemon/telemetry/status.js';
import { refuse } from '../usage.js';
import { fetchStatus } from './client.js';
import { LocalDaemon, type SignalOptions } from './local-daemon.js';

const POLL_MS = 100;
/** For new pipelines to join and claim, which is when some mistakes show and undo the reload. */
const SETTLING_MS = 30 * SECOND;

/** Sends SIGHUP, and rejects unless the daemon then runs the config as it is now. */
export async function runReload(options: SignalOptions): Promise<void> {
  const daemon = await LocalDaemon.find(options, 'SIGHUP');
  const { pid, isDryRun } = daemon.status;
  if (isDryRun) refuse(`process ${pid} is a dry run, which takes no reload`);

  async function when(isDone: (status: DaemonStatus) => boolean): Promise<DaemonStatus> {
    for (; ; await delay(POLL_MS)) {
      const status = await fetchStatus(daemon.address).catch(() => undefined);
      if (status?.phase === 'stopping' || !daemon.isRunning) {
        throw new PenstockError('system.unfinished', `process ${pid} is stopping, or has exited`);
      }
      if (status?.phase === 'running' && isDone(status)) return status;
      if (!daemon.isOverdue) continue;
      const message = `process ${pid} has not reloaded after ${options.timeout}; see \`penstock status\``;
      throw new PenstockError('system.unfinished', message);
    }
  }

  // One that is under way may have read the files before they were changed.
  const before = await when(() => true);
  daemon.signal('SIGHUP');
  await when(({ lastReload }) => lastReload?.at !== before.lastReload?.at);
  const settledAt = performance.now() + SETTLING_MS;
  const after = await when(
    (status) => unsettled(status).length === 0 || daemon.isOverdue || performance.now() > settledAt,
  );
  const { ok, code = 'system.unfinished', reason } = after.lastReload!;
  if (!ok) throw new PenstockError(code, `the old config is still in force: ${reason}`);
  for (const line of describe(after.lastReload!, after)) await print(line);
}

function unsettled({ lastReload, pipelines }: DaemonStatus): string[] {
  const { added = [], changed = [] } = lastReload?.changes ?? {};
  return pipelines
    .filter(({ name }) => added.includes(name) || changed.includes(name))
    .filter(
      ({ health, partitions }) =>
        health === 'joining' || partitions.some(({ state }) => state === 'claiming'),
    )
    .map(({ name }) => name);
}

function describe({ changes, needsRestart = [] }: Reload, status: DaemonStatus): string[] {
  const stopped = status.pipelines.filter(({ health }) => health === 'stopped');
  const lists = {
    ...changes,
    'not in force until a restart': needsRestart,
    'still starting': unsettled(status),
    'with stopped partitions': stopped.map(({ name }) => name),
  };
  return [
    `Process ${status.pid} has reloaded.`,
    ...Object.entries(lists)
      .filter(([, names]) => names.length > 0)
      .map(([what, names]) => `  ${what}: ${names.join(', ')}`),
  ];
}
