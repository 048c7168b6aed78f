import { sum } from '../../base/collections.js';
import type { Phase } from '../telemetry/status.js';
import type { Reloader } from '../reload/reloader.js';

/** One line for `systemctl status`. */
export function statusLine(
  phase: Phase,
  { runtime, supervisor, needsRestart }: Reloader,
  address?: string,
): string {
  const { lastReload } = runtime.metrics.monitor;
  const running = supervisor.runs.filter(({ state }) => state === 'running');
  const states = running.map(({ pipeline }) => pipeline.watch.state);
  const stopped = sum(states, ({ partitions }) => partitions.stopped);
  const partitions = stopped + sum(states, ({ partitions: own }) => own.claiming + own.running);
  const lag = sum(states, ({ lagRecords }) => lagRecords);
  return [
    `${phase}: pipelines ${running.length}, partitions ${partitions}, lag ${lag} records`,
    address && `metrics at ${address}`,
    stopped > 0 && `STOPPED partitions ${stopped}`,
    needsRestart.length > 0 && `restart needed for ${needsRestart.join(', ')}`,
    lastReload?.ok === false && `RELOAD FAILED, the old config is in force: ${lastReload.reason}`,
  ]
    .filter(Boolean)
    .join('; ');
}
