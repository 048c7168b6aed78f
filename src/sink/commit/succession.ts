import { posix } from 'node:path';
import type { Clock } from '../../base/clock.js';
import { noCounts } from '../../worker/contract.js';
import { type Entry, entrySchema, type FileRecord, LOG_VERSION } from './entry.js';
import { inherited } from './open-record.js';

const NONCE_DIGITS = 24;
export const LOG_ID_DIGITS = 8;

/** Who writes an entry. */
export interface Author {
  group: string;
  /** Hash of the settings and transform code. */
  config: string;
  clock: Clock;
  /** A daemon's name. */
  owner?: string;
}

export function firstEntry(start: number, { group, config, clock, owner }: Author): Entry {
  return {
    version: LOG_VERSION,
    kind: 'claim',
    seq: 0,
    logId: clock.token(LOG_ID_DIGITS),
    group,
    claim: 1,
    owner,
    nonce: clock.token(NONCE_DIGITS),
    at: clock.now(),
    config,
    from: start,
    to: start,
    counts: noCounts(),
    outputAt: clock.now(),
    unmarked: [],
    files: [],
  };
}

/** The entry after `head`. Without `changes` it has no files and covers no offsets. */
export function nextEntry(
  head: Entry,
  kind: Entry['kind'],
  { group, config, clock, owner }: Author,
  changes: Partial<Entry> = {},
): Entry {
  const entry: Entry = {
    ...inherited(head, entrySchema),
    kind,
    seq: head.seq + 1,
    group,
    claim: kind === 'data' || kind === 'idle' ? head.claim : head.claim + 1,
    owner,
    nonce: clock.token(NONCE_DIGITS),
    previous: head.nonce,
    at: clock.now(),
    config,
    from: head.to,
    counts: noCounts(),
    files: [],
    lost: undefined,
    held: undefined,
    repairs: undefined,
    ...changes,
  };
  // Kept while this entry's own offsets could be mistaken for the ones before the seek.
  if (Math.min(entry.from, entry.to) >= (entry.ceiling ?? Infinity)) delete entry.ceiling;
  if (kind === 'repair') {
    const replaced = new Map(head.files.map((file) => [contentsOf(file), file]));
    entry.files = entry.files.map((file) => ({ ...replaced.get(contentsOf(file)), ...file }));
  }
  if (head.tables && kind === 'seek') return { ...entry, tables: [], sought: entry.seq };
  if (head.tables && kind === 'repair') {
    // A table folds an entry whole or not at all, so the files that were not lost still wait.
    const waiting = head.files.filter(({ table, key }) => table && !entry.lost?.includes(key));
    return { ...entry, files: [...waiting, ...entry.files], repairs: head.repairs ?? head.seq };
  }
  return entry;
}

/** The same for files that hold the same records, of which newer fields stay true. */
function contentsOf({ key, variant, firstOffset, lastOffset, records }: FileRecord): string {
  return [posix.dirname(key), variant, firstOffset, lastOffset, records].join();
}
