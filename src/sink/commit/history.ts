import type { TopicPartition } from '../../base/partition.js';
import { type Access, listObjects, mapAhead } from './access.js';
import { type Entry, type FileRecord, logFolder, seqOfKey } from './entry.js';
import { PartitionLog } from './partition-log.js';

const READS_AHEAD = 8;

export interface HistoryEntry {
  entry: Entry;
  /** The entry in force that was walked just before this one. The newest has none. */
  newer: Entry | undefined;
  /**
   * `after-hole`: the entries between this one and `newer` are missing.
   * `void`: never in force. A writer that slept past the retention put it at a pruned key.
   */
  standing: 'in-force' | 'after-hole' | 'void';
}

/** A log's retained entries, from the newest back along their `previous` nonces. */
export async function* historyOf(
  access: Access,
  partition: TopicPartition,
): AsyncGenerator<HistoryEntry> {
  const log = new PartitionLog(partition, access);
  const listing = listObjects(access, logFolder(partition));
  const stored = mapAhead(listing, READS_AHEAD, async ({ key, modifiedAt }) => {
    const seq = seqOfKey(key);
    return { entry: seq === undefined ? undefined : await log.read(seq), modifiedAt };
  });

  let newer: Entry | undefined;
  let newerModifiedAt = Infinity;
  for await (const { entry, modifiedAt } of stored) {
    if (!entry) continue;
    let standing: HistoryEntry['standing'] = 'in-force';
    if (newer && newer.previous !== entry.nonce) {
      // Pruning goes from the oldest, so a hole that it is making has nothing left behind it.
      if (!(await log.read(entry.seq))) continue;
      const fitsHole = entry.seq < newer.seq - 1 && modifiedAt <= newerModifiedAt;
      standing = fitsHole ? 'after-hole' : 'void';
    }
    yield { entry, newer, standing };
    if (standing === 'void') continue;
    newer = entry;
    newerModifiedAt = modifiedAt;
  }
}

/** Without those that the next entry gave up, replaced, or lists again because they still waited. */
export function ownFiles(entry: Entry, newer: Entry | undefined): FileRecord[] {
  if (!newer?.lost) return entry.files;
  const passed = new Set([...newer.lost, ...newer.files.map(({ key }) => key)]);
  return entry.files.filter(({ key }) => !passed.has(key));
}
