import type { TopicPartition } from '../../base/partition.js';
import type { Envelope } from '../../formats/envelope/parse.js';
import type { ArchiveFile } from '../../ingest/sources/archive/catalog.js';
import type { Fingerprint } from '../../kafka/batches/chunk.js';
import type { Access } from '../../sink/commit/access.js';
import type { Entry } from '../../sink/commit/entry.js';
import { historyOf } from '../../sink/commit/history.js';

/** A line has no time to know it by, so its file must prove to be the one that the sink read. */
export interface FileProof {
  /** Of all that was read. */
  last: Fingerprint | undefined;
  /** Is shown each letter as it is read, with the sink's file that holds it. */
  note: (letter: Envelope, file: ArchiveFile) => void;
  /** Those that were made from what `last` describes, and so after any seek. Offsets must rise. */
  covered: (letters: Envelope[]) => Envelope[];
}

export async function proofOf(access: Access, partition: TopicPartition): Promise<FileProof> {
  let head: Entry | undefined;
  let sinceClaim = Infinity;
  // Entries that were pruned or lost may have been seeks too.
  for await (const { entry, standing } of historyOf(access, partition)) {
    if (standing === 'void') continue;
    if (standing === 'after-hole') break;
    head ??= entry;
    sinceClaim = entry.claim;
    if (entry.kind === 'seek') break;
  }
  const offsets = new Set<number>();
  return {
    last: head?.last,
    note({ holds, offset }, { logId, claim }) {
      if (holds && head?.last && logId === head.logId && claim >= sinceClaim) offsets.add(offset);
    },
    covered(letters) {
      const covered = letters.filter(({ offset }) => offsets.has(offset));
      for (const { offset } of letters) if (offset < letters.at(-1)!.offset) offsets.delete(offset);
      return covered;
    },
  };
}
