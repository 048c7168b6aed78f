import { HOUR, MINUTE, SECOND } from '../../base/units.js';
import { probeMemory } from './memory-watch.js';
import { LOADING, PROGRESS, type Task, THREAD_ID } from './task.js';

const TICK_MS = 100;
/** How long a task may take outside users' code. */
const DEADLINES_MS = { load: MINUTE, chunk: 10 * MINUTE, samples: 10 * MINUTE, seal: HOUR };
/** A task may have to wait for a new thread. */
const MIN_START_MS = 10 * SECOND;

/**
 * Notices a task that stands still. It counts ticks, not time, so that a process that was frozen
 * blames no record when it wakes. `timeoutMs` is how long users' code may hold one record.
 */
export function startWatchdog(
  { cells, kind }: Task,
  timeoutMs: number,
  onExpiry: (limitMs: number) => void,
): NodeJS.Timeout {
  function limitAt(progress: number): number {
    if (progress >= 0) return timeoutMs;
    if (progress === LOADING) return DEADLINES_MS.load;
    // A module's timer may be holding the thread that the task was given to.
    const hasStarted = kind === 'load' || cells[THREAD_ID] !== -1;
    return hasStarted ? DEADLINES_MS[kind] : Math.max(timeoutMs, MIN_START_MS);
  }

  let seen = -1;
  let stillMs = 0;
  const timer = setInterval(() => {
    const progress = cells[PROGRESS] as number;
    stillMs = progress === seen ? stillMs + TICK_MS : 0;
    seen = progress;
    const limitMs = limitAt(progress);
    if (stillMs >= limitMs) {
      clearInterval(timer);
      onExpiry(limitMs);
    } else if (progress !== -1 && stillMs > 0 && stillMs % SECOND === 0) {
      // Buffers that are never written to do not show in the size of the process.
      probeMemory();
    }
  }, TICK_MS);
  return timer;
}
