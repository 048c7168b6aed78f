import { setTimeout as sleep } from 'node:timers/promises';
import { SECOND } from '../src/base/units.js';

const PATIENCE_MS = 120 * SECOND;

/** Polls until the condition holds. `what` completes "gave up waiting for". */
export async function until(what: string, condition: () => boolean | Promise<boolean>) {
  const deadline = Date.now() + PATIENCE_MS;
  while (!(await condition())) {
    if (Date.now() > deadline) throw new Error(`gave up waiting for ${what}`);
    await sleep(100);
  }
}
