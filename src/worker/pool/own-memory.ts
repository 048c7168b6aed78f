// A worker's view of its own memory. Only the thread itself can tell that from the process's.
import { threadId } from 'node:worker_threads';
import { collectGarbage } from '../../base/bytes/collect.js';
import { unlessThrown } from '../../base/errors.js';
import { MiB } from '../../base/units.js';
import { HEAP_LIMIT_BYTES, KEPT_LIMIT_BYTES, PROBE, TOTAL_LIMIT_BYTES } from './limits.js';

/** A full collection is slow, so the next one waits for this much growth. */
const RECOUNT_BYTES = 32 * MiB;
const ELEMENT_BYTES = 8;

let recountAt = KEPT_LIMIT_BYTES;
let keptLimit = KEPT_LIMIT_BYTES;

function held(): { heap: number; total: number } {
  // It opens a file, and the process may have none to spare.
  const { heapUsed = 0, external = 0, arrayBuffers = 0 } = unlessThrown(process.memoryUsage) ?? {};
  // Only `arrayBuffers` counts shared ones, and only `external` WebAssembly's.
  return { heap: heapUsed, total: heapUsed + Math.max(external, arrayBuffers) };
}

/** Garbage does not count. Dead Buffers are only written off by the collection after theirs. */
function isEvenAfterCollecting(isOver: () => boolean): boolean {
  for (let round = 0; round < 2 && isOver(); round++) collectGarbage();
  return isOver();
}

function isFull(): boolean {
  const { heap, total } = held();
  return heap > HEAP_LIMIT_BYTES || total > TOTAL_LIMIT_BYTES;
}

/** Lets the main thread ask, at any point of this thread's code, whether it is over its limit. */
export function answerMemoryProbes(): void {
  const value = (): number | undefined => (isEvenAfterCollecting(isFull) ? threadId : undefined);
  Object.defineProperty(globalThis, PROBE, { value });

  // Nothing interrupts `fill`, and on a long enough array V8 aborts the process from inside it.
  const { fill } = Array.prototype;
  Array.prototype.fill = function (this: unknown[], item: unknown, start, end) {
    if (this.length * ELEMENT_BYTES > HEAP_LIMIT_BYTES) {
      throw new RangeError(`an array of ${this.length} elements is more than a worker may hold`);
    }
    return fill.call(this, item, start, end) as unknown[];
  };
}

/** What a module took as it loaded is no leak: a new worker would take it again. */
export function allowWhatWasLoaded<T>(loading: () => Promise<T>): Promise<T> {
  const before = held().total;
  return loading().finally(() => {
    const { total } = held();
    if (total - before > RECOUNT_BYTES) keptLimit = Math.max(keptLimit, total + RECOUNT_BYTES);
  });
}

/** Asked between tasks, where a worker can be replaced with no work lost. */
export function keepsTooMuch(): boolean {
  if (held().total <= recountAt) return false;
  const isOver = isEvenAfterCollecting(() => held().total > keptLimit);
  recountAt = Math.max(keptLimit, held().total + RECOUNT_BYTES);
  return isOver;
}
