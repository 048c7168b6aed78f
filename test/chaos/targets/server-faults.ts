// Faults of a server that daemons reach over HTTP: a store, or a catalog.
import { setTimeout as sleep } from 'node:timers/promises';
import { SECOND } from '../../../src/base/units.js';
import { until } from '../until.js';
import type {
  Fault as RequestFault,
  FaultMatch,
  OssEmulator,
} from '../../support/oss-emulator/index.js';
import { CHECKPOINT_MS, type Fault, MAX_POLL_INTERVAL_MS, type Track } from '../faults.js';

/** The emulator, or the proxy before a real server. */
export type Server = Pick<OssEmulator, 'inject'>;

export const UNAVAILABLE: RequestFault = { type: 'fail', status: 503, code: 'ServiceUnavailable' };
export const WRITES: FaultMatch = { where: ({ method }) => method !== 'GET' && method !== 'HEAD' };

/** For about a checkpoint after its first hit, a third of the requests meet the fault. */
const flaky =
  (server: Server, fault: RequestFault, match?: FaultMatch): Fault =>
  async (_, random) => {
    const dice = random.fork();
    const injection = server.inject(() => (dice.next() < 1 / 3 ? fault : undefined), match);
    await until('any daemon to use the server', () => injection.hits > 0);
    await sleep(random.between(CHECKPOINT_MS / 2, 2 * CHECKPOINT_MS));
    injection.clear();
  };

export const serverTrack = (server: Server, name: 'store' | 'catalog'): Track => ({
  restMs: [2 * SECOND, 6 * SECOND],
  faults: {
    [`${name} 503s`]: flaky(server, UNAVAILABLE),
    [`${name} 503s after the write`]: flaky(server, { ...UNAVAILABLE, when: 'after' }, WRITES),
    [`${name} lost replies`]: flaky(server, { type: 'drop-reply' }),
    [`${name} late writes`]: flaky(server, { type: 'stall', when: 'before' }, WRITES),
    async [`${name} outage past max.poll.interval.ms`](_, random) {
      const outage = server.inject(random.pick([UNAVAILABLE, { type: 'drop-request' }]));
      await sleep(MAX_POLL_INTERVAL_MS + random.between(CHECKPOINT_MS, 2 * CHECKPOINT_MS));
      outage.clear();
      return outage.hits > 0;
    },
  },
});
