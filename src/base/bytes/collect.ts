import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { MiB } from '../units.js';

const DEAD_BYTES = 2 * MiB;

let collect: ((options?: { type: 'minor' }) => void) | undefined;
let deadBytes = 0;

export function collectGarbage(...options: [] | [{ type: 'minor' }]): void {
  if (!collect) setFlagsFromString('--expose-gc');
  collect ??= runInNewContext('gc') as NonNullable<typeof collect>;
  collect(...options);
}

/**
 * Call with the size of a new buffer that is no longer needed. A thread that makes little other
 * garbage would hold tens of MiB of them before V8 collects.
 */
export function discard(bytes: number): void {
  deadBytes += bytes;
  if (deadBytes < DEAD_BYTES) return;
  deadBytes = 0;
  collectGarbage({ type: 'minor' });
}
