import { PenstockError } from '../../../base/errors.js';
import { nameOf, type TopicPartition } from '../../../base/partition.js';
import type { Access } from '../../../sink/commit/access.js';
import type { FileRecord } from '../../../sink/commit/entry.js';
import { type FileName, parseFileKey } from '../../../sink/commit/file-name.js';
import { historyOf } from '../../../sink/commit/history.js';
import { ENVELOPE_EXTENSION, type ArchiveFile } from './catalog.js';
import { storedEnvelopes } from './envelope-file.js';

/** What the archive holds of one partition. */
export interface Holding extends TopicPartition {
  files: ArchiveFile[];
  /** From here on, files may have been listed while others of their checkpoint were not. */
  until: number;
  /** The log's newest entry before the files were listed. Absent if they have no log. */
  headSeq?: number;
}

/** An error if a file that the log names, with offsets from `from` on, is gone or has other lines. */
export async function findLoss(
  access: Access,
  holding: Holding,
  from: number,
  signal: AbortSignal,
): Promise<PenstockError | undefined> {
  const found = new Map(holding.files.map((file) => [identityOf(file), file]));
  let earliest: string | undefined;
  let count = 0;
  for await (const logged of loggedFiles(access, holding, from)) {
    signal.throwIfAborted();
    const fault = await faultOf(access, logged, found.get(identityOf(parseFileKey(logged.key)!)));
    if (!fault) continue;
    count++;
    const span = `offsets ${logged.firstOffset} to ${logged.lastOffset} of ${nameOf(holding)}`;
    earliest = `${access.store.url}/${logged.key}, with ${span}, ${fault}`;
  }
  if (earliest === undefined) return undefined;
  const others = count > 1 ? `, and ${count - 1} more of its files are missing or altered` : '';
  return new PenstockError('log.archive-incomplete', earliest + others);
}

/** A file stays the same one when it is moved to another folder, or compressed anew. */
function identityOf({ claim, counter }: Pick<FileName, 'claim' | 'counter'>): string {
  return `${claim}-${counter}`;
}

/** The newest first, as far back as the log is kept. */
async function* loggedFiles(
  access: Access,
  holding: Holding,
  from: number,
): AsyncGenerator<FileRecord> {
  const { headSeq, until } = holding;
  if (headSeq === undefined) return;
  const givenUp = new Set<string>();
  for await (const { entry, standing } of historyOf(access, holding)) {
    if (standing === 'void' || entry.seq > headSeq) continue;
    if (Math.max(entry.to, entry.ceiling ?? 0) <= from) return;
    for (const key of entry.lost ?? []) givenUp.add(key);
    for (const file of entry.files) {
      if (file.kind !== 'data' || !ENVELOPE_EXTENSION.test(file.key)) continue;
      if (file.lastOffset >= from && file.firstOffset < until && !givenUp.has(file.key)) yield file;
    }
  }
}

/** Lines are counted before any is restored, as a position never goes back to those that were lost. */
async function faultOf(
  access: Access,
  { size, records }: FileRecord,
  found: ArchiveFile | undefined,
): Promise<string | undefined> {
  if (!found) return 'is missing';
  if (found.size === size) return undefined;
  let count = 0;
  for await (const run of storedEnvelopes(access, found.key)) while (!run.next().done) count++;
  return count === records ? undefined : `was written with ${records} records and now has ${count}`;
}
