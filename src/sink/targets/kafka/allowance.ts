import { Semaphore } from 'async-mutex';

/** Runs tasks in their order, as many at once as fit. One that is too large runs alone. */
export function allowance(max: number): <T>(bytes: number, task: () => Promise<T>) => Promise<T> {
  const room = new Semaphore(max);
  // The library refuses a weight of 0, and would never start one above its size.
  return (bytes, task) => room.runExclusive(task, Math.min(Math.max(1, bytes), max));
}
