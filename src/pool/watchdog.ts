import { HOUR, MINUTE, SECOND } from '../base/units.js';
import { PROGRESS, THREAD_ID, type Work } from './task.js';

const TICK_MS = 100;
/** How long a task may take outside users' code. */
const DEADLINES_MS = { load: MINUTE, chunk: 10 * MINUTE, seal: HOUR };
/** A task may have to wait for a new thread. */
const MIN_START_MS = 10 * SECOND;

/**
 * Notices a task that stands still. It counts ticks, not time, so that a process that was frozen
 * blames no record when it wakes.
 */
export class Watchdog {
  /** The limit that was passed, if one was. */
  expiredMs: number | undefined;
  readonly #timer: NodeJS.Timeout;

  /** `timeoutMs` is how long users' code may hold one record. */
  constructor(
    readonly cells: Float64Array,
    readonly kind: Work['kind'],
    readonly timeoutMs: number,
    onExpiry: () => void,
  ) {
    let seen = -1;
    let stillMs = 0;
    this.#timer = setInterval(() => {
      const progress = cells[PROGRESS] as number;
      stillMs = progress === seen ? stillMs + TICK_MS : 0;
      seen = progress;
      const limitMs = this.#limitAt(progress);
      if (stillMs < limitMs) return;
      this.expiredMs = limitMs;
      onExpiry();
    }, TICK_MS);
  }

  stop(): void {
    clearInterval(this.#timer);
  }

  #limitAt(progress: number): number {
    if (progress >= 0) return this.timeoutMs;
    // A module's timer may be holding the thread that the task was given to.
    const hasStarted = this.kind === 'load' || this.cells[THREAD_ID] !== -1;
    return hasStarted ? DEADLINES_MS[this.kind] : Math.max(this.timeoutMs, MIN_START_MS);
  }
}
