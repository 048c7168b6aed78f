import { setTimeout as sleep } from 'node:timers/promises';
import { SECOND } from '../../../src/base/units.js';
import type {
  Fault as StoreFault,
  FaultMatch,
  OssEmulator,
} from '../../support/oss-emulator/index.js';
import { until } from '../../support/daemon.js';
import { Auditor, type BucketView, formatAudit } from '../auditor.js';
import {
  CHECKPOINT_MS,
  type Fault,
  freeze,
  MAX_POLL_INTERVAL_MS,
  replace,
  type Track,
} from '../faults.js';
import { GROUP, TOPIC } from '../stage.js';
import { driftingParquet } from './parquet.js';
import type { Site, Target } from './target.js';

/** The emulator, or the proxy before a real server. */
type Server = Pick<OssEmulator, 'inject'>;

export const UNAVAILABLE: StoreFault = { type: 'fail', status: 503, code: 'ServiceUnavailable' };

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

const WRITES: FaultMatch = { where: ({ method }) => method !== 'GET' && method !== 'HEAD' };

/** For about a checkpoint after its first hit, a third of the requests meet the fault. */
const flaky =
  (server: Server, fault: StoreFault, match?: FaultMatch): Fault =>
  async (_, random) => {
    const dice = random.fork();
    const injection = server.inject(() => (dice.next() < 1 / 3 ? fault : undefined), match);
    await until('any daemon to use the store', () => injection.hits > 0);
    await sleep(random.between(CHECKPOINT_MS / 2, 2 * CHECKPOINT_MS));
    injection.clear();
  };

const storeTrack = (server: Server): Track => ({
  restMs: [2 * SECOND, 6 * SECOND],
  faults: {
    '503s': flaky(server, UNAVAILABLE),
    '503s after the write': flaky(server, { ...UNAVAILABLE, when: 'after' }, WRITES),
    'lost replies': flaky(server, { type: 'drop-reply' }),
    'late writes': flaky(server, { type: 'stall', when: 'before' }, WRITES),
    async 'store outage past max.poll.interval.ms'(_, random) {
      const outage = server.inject(random.pick([UNAVAILABLE, { type: 'drop-request' }]));
      await sleep(MAX_POLL_INTERVAL_MS + random.between(CHECKPOINT_MS, 2 * CHECKPOINT_MS));
      outage.clear();
      return outage.hits > 0;
    },
  },
});

interface Bucket {
  server: Server;
  view: BucketView;
  settings: object;
  env: Record<string, string>;
  stop(): Promise<void>;
}

/** A store's faults, and an auditor that watches its bucket. */
export function bucketTarget(site: Site, bucket: Bucket): Target {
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
    track: storeTrack(server),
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
