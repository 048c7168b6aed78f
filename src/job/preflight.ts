import { Bridge } from './conduit/bridge.js';
import { preflight } from '../daemon/preflight.js';
import { print, warn } from '../base/terminal.js';
import { JobTopic } from './topics.js';
import type { JobPlan } from './plan.js';

/** Proves a job's source and sink. Its topics need not exist, and nothing is created. */
export async function preflightJob({ config, shortcut, topics, bridge }: JobPlan): Promise<void> {
  const plugins = bridge?.ends.map(({ plugin }) => plugin) ?? [];
  if (bridge) await new Bridge(bridge, ({ message }) => warn(message)).check();
  for (const { side, plugin } of plugins) await print(`Conduit accepts the ${side} ${plugin}`);

  const hasTopics = topics && (await new JobTopic(topics.source, warn).exists());
  if (topics && !hasTopics) await print("The job's topics will be created by its first run");
  if (hasTopics || plugins.length === 0) await preflight({ ...config, pipelines: [shortcut] });
}
