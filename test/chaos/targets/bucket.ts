import { setTimeout as sleep } from 'node:timers/promises';
import { SECOND } from '../../../src/base/units.js';
import { Auditor, formatAudit } from '../auditor.js';
import { CHECKPOINT_MS, type Fault, freeze, replace } from '../faults.js';
import { GROUP, TOPIC } from '../stage.js';
import { icebergTarget } from './iceberg.js';
import { driftingParquet } from './parquet.js';
import { type Server, serverTrack } from './server-faults.js';
import type { Bucket, Site, Target } from './target.js';

/** Holds every daemon between deciding and publishing, a gap that chance alone would seldom hit. */
const beforePublishing =
  (server: Server, fault: Fault): Fault =>
  async (stage, random) => {
    const held = server.inject({ type: 'drop-request' }, { operation: 'CompleteMultipartUpload' });
    await sleep(CHECKPOINT_MS + SECOND / 2);
    const done = fault(stage, random);
    held.clear();
    await done;
    return held.hits > 0;
  };

/** A store's faults, and an auditor that watches its bucket. */
export async function bucketTarget(site: Site, bucket: Bucket): Promise<Target> {
  if (site.format === 'iceberg') return icebergTarget(site, bucket);
  const { kafka, seed, partitions, format, directory } = site;
  const { server, view, settings, env } = bucket;
  const parquet = format === 'parquet' ? driftingParquet(directory, view) : undefined;
  const contents = parquet?.contents;
  const auditor = new Auditor({ kafka, bucket: view, topic: TOPIC, group: GROUP, seed, contents });
  auditor.watch(partitions > 100 ? 5 * SECOND : SECOND / 2);
  return {
    pipeline: { ...parquet?.pipeline, sink: { ...settings, ...parquet?.sink } },
    env,
    daemonFaults: {
      'kill -9 before publishing': beforePublishing(server, replace('SIGKILL')),
      'SIGSTOP before publishing': beforePublishing(server, freeze),
    },
    tracks: [serverTrack(server, 'store')],
    async audit(loaded) {
      const audit = await auditor.finish(loaded);
      const { faults = [], summary = [] } = parquet?.findings() ?? {};
      return {
        ...audit,
        faults: [...audit.faults, ...faults],
        summary: [formatAudit(audit), summary].flat().join('\n'),
      };
    },
    stop: () => auditor.stopWatching().finally(() => bucket.stop()),
  };
}
