import { setTimeout as delay } from 'node:timers/promises';
import type { Worker } from 'node:worker_threads';
import { SECOND } from '../../base/units.js';
import { exitAbruptlyWhile, returnFreedMemory } from './libc.js';
import { MAX_STUCK_THREADS } from './limits.js';
import { terminateBetweenProbes } from './memory-watch.js';

/** A thread that has not gone by then is in a system call or an add-on, where nothing can end it. */
const GRACE_MS = SECOND;

/** By thread ID, those that were told to end and have not. */
const ending = new Map<number, { isStuck: boolean; gone: Promise<unknown> }>();

exitAbruptlyWhile(() => ending.size > 0);

/** Resolves once the thread has gone, or counts as stuck. */
export async function endThread(thread: Worker): Promise<void> {
  const { threadId } = thread;
  if (threadId === -1) return;
  const state = ending.get(threadId) ?? {
    isStuck: false,
    gone: terminateBetweenProbes(thread).finally(() => {
      ending.delete(threadId);
      returnFreedMemory();
    }),
  };
  ending.set(threadId, state);
  await Promise.race([state.gone, delay(GRACE_MS)]);
  state.isStuck = true;
}

export function isAboutToEnd(threadId: number): boolean {
  return ending.get(threadId)?.isStuck === false;
}

/** A stuck thread may wake, and run on a little before it notices its end. */
export function onceHarmless(threadId: number, then: () => void): void {
  const state = ending.get(threadId);
  if (state) void state.gone.then(then);
  else then();
}

/** What is wrong, if only a restart will make room for more. */
export function tooManyStuck(): string | undefined {
  const stuck = [...ending.values()].filter(({ isStuck }) => isStuck).length;
  if (stuck < MAX_STUCK_THREADS) return undefined;
  return `${stuck} workers are blocked in calls that cannot be ended; mend the module, and restart`;
}
