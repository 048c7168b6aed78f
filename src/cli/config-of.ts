import { loadConfig } from '../daemon/config/load.js';
import type { Config } from '../daemon/settings.js';
import { configFromFlags, type FlinkFlags, refuseFlags, requireFlags } from './flink-flags.js';
import type { JobPlan } from '../job/plan.js';

/** Any other path is YAML, or a directory of it. */
export function isJobFile(path: string | undefined): path is `${string}.${string}` {
  return /\.[cm]?[jt]s$/.test(path ?? '');
}

/** The pipelines in a file or directory, or the one that the Flink job's flags describe. */
export async function configOf(path: string | undefined, flags: FlinkFlags): Promise<Config> {
  if (path === undefined) return configFromFlags(requireFlags(flags));
  if (isJobFile(path)) return (await jobPlanOf(path, flags)).config;
  refuseFlags(flags);
  return loadConfig(path);
}

export async function jobPlanOf(path: string, flags: FlinkFlags): Promise<JobPlan> {
  refuseFlags(flags);
  return (await import('../job/load.js')).loadJobPlan(path);
}
