import { setTimeout as sleep } from 'node:timers/promises';
import { SECOND } from '../src/base/units.js';
import type { Fault as StoreFault, FaultMatch } from '../src/local/oss-emulator/index.js';
import { until } from '../test/support/daemon.js';
import type { Random } from './random.js';
import { TOPIC, type Stage } from './stage.js';

export const BROKERS = 3;
export const DAEMONS = 3;
export const CHECKPOINT_MS = 2 * SECOND;
export const SESSION_TIMEOUT_MS = 4 * SECOND;
export const MAX_POLL_INTERVAL_MS = 6 * SECOND;

export const UNAVAILABLE: StoreFault = { type: 'fail', status: 503, code: 'ServiceUnavailable' };

/** Does its harm and then undoes it. False means that it met no request, so it does not count. */
type Fault = (stage: Stage, random: Random) => Promise<boolean | void>;

/** A track's faults come one after another. Tracks run side by side, so their faults overlap. */
export interface Track {
  restMs: [number, number];
  faults: Record<string, Fault>;
}

const replace =
  (signal: 'SIGTERM' | 'SIGKILL'): Fault =>
  async ({ fleet }, random) => {
    const downMs = random.between(0, SECOND);
    await fleet.remove(random.pick(fleet.members), signal);
    await sleep(downMs);
    fleet.add();
  };

const freeze: Fault = async ({ fleet }, random) => {
  const daemon = random.pick(fleet.members);
  daemon.signal('SIGSTOP');
  await sleep(SESSION_TIMEOUT_MS + random.between(SECOND, 4 * SECOND));
  daemon.signal('SIGCONT');
};

/** Holds every daemon between deciding and publishing, a gap that chance alone would seldom hit. */
const beforePublishing =
  (fault: Fault): Fault =>
  async (stage, random) => {
    const held = stage.oss.inject(
      { type: 'drop-request' },
      { operation: 'CompleteMultipartUpload' },
    );
    await sleep(CHECKPOINT_MS + SECOND / 2);
    const done = fault(stage, random);
    held.clear();
    await done;
    return held.hits > 0;
  };

const daemons: Track = {
  restMs: [SECOND, 4 * SECOND],
  faults: {
    'kill -9': replace('SIGKILL'),
    'kill -9 before publishing': beforePublishing(replace('SIGKILL')),
    'SIGSTOP past the session timeout': freeze,
    'SIGSTOP before publishing': beforePublishing(freeze),
    SIGTERM: replace('SIGTERM'),
    async 'scale up'({ fleet }) {
      if (fleet.members.length > DAEMONS) return false;
      fleet.add();
    },
    async 'scale down'({ fleet }, random) {
      if (fleet.members.length < DAEMONS) return false;
      await fleet.remove(random.pick(fleet.members), 'SIGTERM');
    },
  },
};

const brokers: Track = {
  restMs: [3 * SECOND, 10 * SECOND],
  faults: {
    async 'broker kill -9'({ kafka }, random) {
      const broker = random.between(0, BROKERS);
      await kafka.killBroker(broker);
      await kafka.restartBroker(broker);
    },
    'broker restart': ({ kafka }, random) => kafka.restartBroker(random.between(0, BROKERS)),
    'leader move': ({ kafka }) => kafka.moveLeaders(TOPIC),
  },
};

const WRITES: FaultMatch = { where: ({ method }) => method !== 'GET' && method !== 'HEAD' };

/** For about a checkpoint after its first hit, a third of the requests meet the fault. */
const flaky =
  (fault: StoreFault, match?: FaultMatch): Fault =>
  async ({ oss }, random) => {
    const dice = random.fork();
    const injection = oss.inject(() => (dice.next() < 1 / 3 ? fault : undefined), match);
    await until('any daemon to use the store', () => injection.hits > 0);
    await sleep(random.between(CHECKPOINT_MS / 2, 2 * CHECKPOINT_MS));
    injection.clear();
  };

const store: Track = {
  restMs: [2 * SECOND, 6 * SECOND],
  faults: {
    '503s': flaky(UNAVAILABLE),
    '503s after the write': flaky({ ...UNAVAILABLE, when: 'after' }, WRITES),
    'lost replies': flaky({ type: 'drop-reply' }),
    'late writes': flaky({ type: 'stall', when: 'before' }, WRITES),
    async 'store outage past max.poll.interval.ms'({ oss }, random) {
      const outage = oss.inject(random.pick([UNAVAILABLE, { type: 'drop-request' }]));
      await sleep(MAX_POLL_INTERVAL_MS + random.between(CHECKPOINT_MS, 2 * CHECKPOINT_MS));
      outage.clear();
      return outage.hits > 0;
    },
  },
};

export const TRACKS = [daemons, brokers, store];
