import { setTimeout as sleep } from 'node:timers/promises';
import { SECOND } from '../../src/base/units.js';
import type { Random } from './random.js';
import { TOPIC, type Stage } from './stage.js';
import type { Target } from './targets/target.js';

export const BROKERS = 3;
export const DAEMONS = 3;
export const CHECKPOINT_MS = 2 * SECOND;
export const SESSION_TIMEOUT_MS = 4 * SECOND;
export const MAX_POLL_INTERVAL_MS = 6 * SECOND;

/** Does its harm and then undoes it. False means that it met no request, so it does not count. */
export type Fault = (stage: Stage, random: Random) => Promise<boolean | void>;

/** A track's faults come one after another. Tracks run side by side, so their faults overlap. */
export interface Track {
  restMs: [number, number];
  /** While records are being sent, each fault waits for this. */
  isReady?: (stage: Stage) => boolean;
  faults: Record<string, Fault>;
}

export const replace =
  (signal: 'SIGTERM' | 'SIGKILL'): Fault =>
  async ({ fleet }, random) => {
    const downMs = random.between(0, SECOND);
    await fleet.remove(random.pick(fleet.members), signal);
    await sleep(downMs);
    fleet.add();
  };

export const freeze: Fault = async ({ fleet }, random) => {
  const daemon = random.pick(fleet.members);
  daemon.signal('SIGSTOP');
  await sleep(SESSION_TIMEOUT_MS + random.between(SECOND, 4 * SECOND));
  daemon.signal('SIGCONT');
};

const daemons: Track = {
  restMs: [SECOND, 4 * SECOND],
  // On a slow machine, every daemon would be killed before it had done anything.
  isReady: ({ fleet }) => fleet.members.some(({ firstCommitAt }) => firstCommitAt),
  faults: {
    'kill -9': replace('SIGKILL'),
    'SIGSTOP past the session timeout': freeze,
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

/** The faults that every sink meets, with those of this one. */
export function tracksFor({ daemonFaults, tracks }: Target): Track[] {
  return [{ ...daemons, faults: { ...daemons.faults, ...daemonFaults } }, brokers, ...tracks];
}
