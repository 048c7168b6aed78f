import { backoff, sleep, systemClock } from './clock.js';
import { toFailure } from './errors.js';
import { SECOND } from './units.js';

const ATTEMPTS = 4;
const START_UP_PATIENCE_MS = 3 * SECOND;

/** A person is waiting, so an outage ends the command; a running daemon would wait it out. */
export async function retryBriefly<T>(attempt: () => Promise<T>, withinMs = Infinity): Promise<T> {
  const deadline = systemClock.now() + withinMs;
  for (let failures = 1; ; failures++) {
    try {
      return await attempt();
    } catch (error) {
      const isSpent = failures === ATTEMPTS || systemClock.now() > deadline;
      if (isSpent || !toFailure(error).retryable) throw error;
    }
    await sleep(systemClock, backoff(systemClock, failures, SECOND));
  }
}

/** Rides out a blip, but not a timeout: a wrong address should be reported within seconds. */
export function retryAtStart<T>(attempt: () => Promise<T>): Promise<T> {
  return retryBriefly(attempt, START_UP_PATIENCE_MS);
}
