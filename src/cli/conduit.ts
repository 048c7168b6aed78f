import { Bridge } from '../job/conduit/bridge.js';
import { loadJobPlan } from '../job/load.js';
import { confirm, print, warn } from '../base/terminal.js';
import { isJobFile } from './config-of.js';
import { refuse } from './usage.js';

export async function removeFromConduit(path: string, { yes }: { yes?: boolean }): Promise<void> {
  const bridge = isJobFile(path) ? (await loadJobPlan(path)).bridge : undefined;
  if (!bridge) refuse(`${path} is no job with a \`conduit\` option`);
  await print(
    `This deletes the pipelines of ${bridge.appId} from Conduit, with their positions. ` +
      'A PostgreSQL source drops its replication slot. The topics stay.',
  );
  await confirm(yes);
  const removed = await new Bridge(bridge, ({ message }) => warn(message)).remove();
  await print(removed.length > 0 ? `removed ${removed.join(' and ')}` : 'there were none');
}
