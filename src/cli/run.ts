import { parseAddress } from '../base/address.js';
import { runDaemon } from '../daemon/daemon.js';
import { openPipeline, readable, type RunMode } from '../daemon/lifecycle/open-pipeline.js';
import { createLogger } from '../base/log.js';
import { configOf, isJobFile } from './config-of.js';
import { type FlinkFlags, refuseFlags } from './flink-flags.js';
import { exitBy, reloadRequests, shutdownSignal } from './signals.js';

interface RunOptions extends FlinkFlags, Partial<RunMode> {
  http?: string;
  logLevel: string;
}

export async function run(path: string | undefined, options: RunOptions): Promise<void> {
  const { drain = false, dryRun = false, http, logLevel, ...flags } = options;
  // A dry run belongs to its terminal, and ends when that hangs up.
  if (dryRun) process.on('SIGHUP', () => exitBy('SIGHUP'));
  const optional = http === undefined;
  const common = {
    log: createLogger(logLevel),
    // A dry run often stands beside the real daemon, whose port it should leave alone.
    http: !(dryRun && optional) && { ...parseAddress(http), optional },
    shutdown: shutdownSignal(),
    dryRun,
    onReload: dryRun ? undefined : reloadRequests(),
  };
  if (isJobFile(path)) {
    refuseFlags(flags);
    const { JobRun } = await import('../job/run.js');
    return new JobRun(path, { ...common, drain }).run();
  }

  const config = await configOf(path, flags);
  if (dryRun) config.pipelines = config.pipelines.map(readable);
  await runDaemon(config, {
    ...common,
    open: (context) => openPipeline(context, { drain, dryRun }),
    load: () => configOf(path, flags),
  });
}
