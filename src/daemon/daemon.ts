import { unlessAborted } from '../base/clock.js';
import { kernels } from '../base/bytes/native.js';
import { type HttpAddress, startListener } from './telemetry/listener.js';
import type { Logger } from '../base/log.js';
import type { Phase } from './telemetry/status.js';
import { Runtime } from './lifecycle/runtime.js';
import { Reloader } from './reload/reloader.js';
import { type OpenPipeline, Supervisor } from './lifecycle/supervisor.js';
import type { Config } from './settings.js';
import { ServiceManager } from './systemd/service-manager.js';
import { statusLine } from './systemd/status-line.js';
import { totalsBy } from './telemetry/metrics.js';

export interface DaemonOptions {
  log: Logger;
  open: OpenPipeline;
  http: HttpAddress | false;
  /** Asks for a last checkpoint and a clean exit. */
  shutdown: AbortSignal;
  /** For `status`: SIGHUP ends a dry run, so `penstock reload` must not send it. */
  dryRun?: boolean;
  /** Reads the config again, each time that `onReload` calls its listener. */
  load?: () => Promise<Config>;
  onReload?: (listener: () => void) => void;
  /** Takes back what `load` did for a config that was then refused. It must not reject. */
  onRefusal?: (inForce: Config) => Promise<void>;
}

/** Runs pipelines until they end by themselves, one fails, or a shutdown is asked for. */
export async function runDaemon(config: Config, options: DaemonOptions): Promise<void> {
  const { log, open, http, shutdown, load, onReload } = options;
  const runtime = await Runtime.start(config, log);
  const supervisor = new Supervisor(runtime, open);
  const announce = (): void => (reloader.isReloading ? manager?.reloading() : manager?.ready());
  const reloader = new Reloader(runtime, supervisor, announce, options.onRefusal);
  let address: string | undefined;
  let step: Phase = 'starting';
  const phase = (): Phase => (step === 'running' && reloader.isReloading ? 'reloading' : step);
  const manager = await ServiceManager.find(
    { statusLine: () => statusLine(phase(), reloader, address), isAlive: () => runtime.isAlive() },
    log,
  );

  async function serve(): Promise<void> {
    const { metrics, workers } = runtime;
    metrics.monitor.isDryRun = options.dryRun;
    address = http ? await startListener(http, { metrics, log, phase }) : undefined;
    const pipelines = config.pipelines.map(({ name }) => name);
    await reloader.start(() =>
      log.info({ pipelines, workers, kernels: kernels.names, http: address }, 'started'),
    );
    if (step === 'stopping') return;
    step = 'running';
    announce();
    if (load) onReload?.(() => reloader.reload(load));
    await supervisor.ended;
  }

  const [outcome] = await Promise.allSettled([
    unlessAborted(Promise.race([serve(), runtime.failure]), shutdown),
  ]);
  step = 'stopping';
  reloader.stop();
  manager?.stopping(runtime.config.shutdownTimeout);

  const [closing] = await Promise.allSettled([supervisor.close()]);
  const lanes = { express: 0, librdkafka: 0, ...(await totalsBy('lane', runtime.metrics.read)) };
  if (supervisor.runs.length > 0) log.info({ lanes }, 'stopped');
  if (outcome.status === 'rejected' && outcome.reason !== shutdown.reason) throw outcome.reason;
  if (closing.status === 'rejected') throw closing.reason;
}
