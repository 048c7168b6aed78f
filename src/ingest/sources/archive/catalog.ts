import { posix } from 'node:path';
import { nameOf, type TopicPartition } from '../../../base/partition.js';
import { type Access, mapAhead } from '../../../sink/commit/access.js';
import { type FileName, parseFileKey } from '../../../sink/commit/file-name.js';
import { TOPIC_NAME } from '../../../kafka/topic-choice.js';
import type { StoredObject } from '../../../stores/store.js';
import { damaged, storedEnvelopes } from './envelope-file.js';
import { nextRun } from './runs.js';

const LOGS_AT_ONCE = 8;
export const ENVELOPE_EXTENSION = /\.jsonl(\.gz|\.zst)?$/;

export type ArchiveFile = FileName & Pick<StoredObject, 'key' | 'size'>;

interface ArchiveCatalog {
  /** By partition name. Each one's files are in the order of their first offsets. */
  partitions: Map<string, TopicPartition & { files: ArchiveFile[] }>;
  /** Files that no sink of JSON lines wrote. */
  strangers: { count: number; first?: string };
}

/** Sorts files into partitions. A name has no topic, but a log has only one, so few are opened. */
export async function catalogOf(
  access: Access,
  objects: AsyncIterable<StoredObject>,
): Promise<ArchiveCatalog> {
  const strangers: ArchiveCatalog['strangers'] = { count: 0 };
  const logs = new Map<string, ArchiveFile[]>();
  for await (const { key, size } of objects) {
    const name = ENVELOPE_EXTENSION.test(key) ? parseFileKey(key) : undefined;
    if (!name) {
      strangers.count++;
      strangers.first ??= key;
      continue;
    }
    const log = `${name.partition}/${name.logId}`;
    if (!logs.has(log)) logs.set(log, []);
    logs.get(log)!.push({ ...name, key, size });
  }

  const partitions: ArchiveCatalog['partitions'] = new Map();
  const withTopics = mapAhead(logs.values(), LOGS_AT_ONCE, async (files) => {
    const { key, partition } = files[0]!;
    return { topic: await topicOf(access, key), partition, files };
  });
  for await (const log of withTopics) {
    const files = log.files.concat(partitions.get(nameOf(log))?.files ?? []);
    files.sort((a, b) => a.firstOffset - b.firstOffset);
    partitions.set(nameOf(log), { ...log, files });
  }
  return { partitions, strangers };
}

/** Those that may hold offsets from `from` on. One claim's files in one folder never overlap. */
export function filesFrom(files: ArchiveFile[], from: number): ArchiveFile[] {
  const lastBefore = new Map<string, ArchiveFile>();
  const seriesOf = ({ key, logId, claim }: ArchiveFile): string =>
    `${posix.dirname(key)}/${logId}-${claim}`;
  for (const file of files) if (file.firstOffset <= from) lastBefore.set(seriesOf(file), file);
  return files.filter((file) => file.firstOffset > from || lastBefore.get(seriesOf(file)) === file);
}

async function topicOf(access: Access, key: string): Promise<string> {
  const lines = storedEnvelopes(access, key);
  const line = (await nextRun(lines))!.item;
  await lines.return();
  const { topic } = line.envelope;
  if (TOPIC_NAME.test(topic)) return topic;
  throw damaged(line, 'its topic is not the name of one');
}
