import { readFileSync } from 'node:fs';
import { unlessThrown } from '../base/errors.js';

/** The rest is for Kafka, scratch files, the threads themselves and the listener. */
const FRACTION_FOR_STORES = 1 / 4;
const SMALLEST_SHARE = 4;

type Holder = (share: number) => void;

const holders = new Set<Holder>();
let limit: number | undefined;

/**
 * Divides the limit on open files among this thread's stores. `use` gets the caller's share, of at
 * most `wanted`, now and whenever it changes. Returns the function that gives the share back.
 */
export function shareOpenFiles(wanted: number, use: Holder): () => void {
  const holder: Holder = (share) => use(Math.min(wanted, share));
  holders.add(holder);
  divide();
  return () => {
    holders.delete(holder);
    divide();
  };
}

function divide(): void {
  limit ??= readLimit();
  const share = Math.floor((limit * FRACTION_FOR_STORES) / holders.size);
  for (const holder of holders) holder(Math.max(SMALLEST_SHARE, share));
}

/** Only Linux tells it cheaply. Node has already raised the soft limit to the hard one. */
function readLimit(): number {
  const limits = unlessThrown(() => readFileSync('/proc/self/limits', 'utf8')) ?? '';
  return Number(/^Max open files +(\d+)/m.exec(limits)?.[1] ?? Infinity);
}
