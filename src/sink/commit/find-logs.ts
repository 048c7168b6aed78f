import type { TopicPartition } from '../../base/partition.js';
import { LAST_CHARACTER } from '../../stores/keys.js';
import { type Access, listObjects } from './access.js';
import { type Entry, type FileRecord, LOG_ROOT, logFolder } from './entry.js';

/** One short listing for each log, however many entries it has. */
export async function* logsIn(access: Access, only?: string): AsyncGenerator<TopicPartition> {
  const prefix = only === undefined ? LOG_ROOT : `${LOG_ROOT}${only}/`;
  for (let after: string | undefined = ''; after !== undefined;) {
    const listing = listObjects(access, prefix, { after, pageSize: 1 });
    after = undefined;
    for await (const { key } of listing) {
      const [, topic, partition] = /^([^/]+)\/(\d+)\/[^/]+$/.exec(key.slice(LOG_ROOT.length)) ?? [];
      if (topic === undefined) continue;
      const log = { topic, partition: Number(partition) };
      if (!key.startsWith(logFolder(log))) continue;
      yield log;
      after = logFolder(log) + LAST_CHARACTER;
      break;
    }
  }
}

/** The offset below which every file of one kind has been published. `head` is the newest entry. */
export async function visibleEnd(
  access: Access,
  head: Entry,
  kind: FileRecord['kind'],
): Promise<number> {
  for (const { key, firstOffset } of head.files.filter((file) => file.kind === kind)) {
    const isThere = await access.retry(() => access.store.head(key));
    if (!isThere) return Math.min(head.from, firstOffset);
  }
  return Math.max(head.to, head.ceiling ?? 0);
}
