import { hash } from 'node:crypto';
import { didYouMean } from '../../../base/suggestions.js';
import pLimit from 'p-limit';
import { PenstockError } from '../../../base/errors.js';
import { lookUp } from '../../../base/collections.js';
import { comparePartitions, nameOf, seekCommand, topicsOf } from '../../../base/partition.js';
import { type Access, mapAhead, openAccess } from '../../../sink/commit/access.js';
import { logsIn, visibleEnd } from '../../../sink/commit/find-logs.js';
import { PartitionLog } from '../../../sink/commit/partition-log.js';
import { includesTopic } from '../../../kafka/topic-choice.js';
import { selectObjects } from '../../../stores/select.js';
import type { OpenOptions, Source } from '../../source.js';
import { localReader, type Outlet } from '../local-reader.js';
import { catalogOf, filesFrom } from './catalog.js';
import { findLoss, type Holding } from './completeness.js';
import { mergeFiles } from './merge.js';
import { sendEnvelopes } from './send.js';
import { archiveSource, type ArchiveSettings } from './settings.js';

/** Open files, and records that wait for a chunk, are outside the memory budget. */
const PARTITIONS_AT_ONCE = 2;
const LOGS_AT_ONCE = 16;

/** The archive's own partitions, with their records at the offsets that they had. */
export async function open(settings: ArchiveSettings, options: OpenOptions): Promise<Source> {
  const access = await openAccess(settings);
  const close = (): void => access.store.close();
  const holdings = await survey(access, settings, options).catch((error: unknown) => {
    close();
    throw error;
  });
  const byName = new Map(holdings.map((holding) => [nameOf(holding), holding]));
  const limit = pLimit(PARTITIONS_AT_ONCE);
  const onLoss = ({ code, message }: PenstockError): void => {
    if (settings.allowLoss) return options.warn({ code, message, retryable: false });
    const wayOn = 'Put that right or, to restore what is left, set `source.archive.allowLoss`';
    throw new PenstockError(code, `${message}. ${wayOn}`);
  };
  return {
    ...archiveSource.describe(settings),
    hasEnd: true,
    hasLag: false,
    partitions: () =>
      Promise.resolve(holdings.map(({ topic, partition }) => ({ topic, partition }))),
    extent: () => Promise.resolve({ first: 0, end: Infinity }),
    reader: localReader('archive', (outlet) =>
      limit(restore, access, lookUp(byName, nameOf(outlet.reading)), outlet, onLoss),
    ),
    close,
  };
}

async function survey(
  access: Access,
  settings: ArchiveSettings,
  { warn }: OpenOptions,
): Promise<Holding[]> {
  const { store, retry } = access;
  // The logs are read first, so that the listing has every file that they count.
  const logs = await logsOf(access);
  const { partitions, strangers } = await retry(() => catalogOf(access, selectObjects(store, [])));
  const notOurs = `${strangers.count} of its files, such as ${strangers.first}, are not named as a sink names JSON lines`;
  if (partitions.size === 0) {
    const why = strangers.count > 0 ? `: ${notOurs}` : '';
    throw new PenstockError('config.no-archive', `${store.url} holds no envelope archive${why}`);
  }
  if (strangers.count > 0) {
    const message = `${store.url}: ${notOurs}, and are left out`;
    warn({ code: 'format.not-archive', message, retryable: false });
  }

  const topics = topicsOf([...partitions.values()]);
  const missing = settings.topics?.find((topic) => !topics.includes(topic));
  if (missing !== undefined) {
    const hint = didYouMean(missing, topics, `, only ${topics.join(', ')}`);
    const message = `${store.url} holds no topic "${missing}"${hint}`;
    throw new PenstockError('config.no-archive', message);
  }

  const holdings = new Map<string, Holding>();
  for (const [name, found] of partitions) holdings.set(name, { ...found, until: Infinity });
  // A partition with only a log counts when its topic is made again, or it has lost its files.
  for (const { logId, to, ...log } of logs) {
    const files = partitions.get(nameOf(log))?.files ?? [];
    if (files.some((file) => file.logId !== logId)) continue;
    holdings.set(nameOf(log), { ...log, files });
    if (log.until >= to && files.every(({ firstOffset }) => firstOffset < log.until)) continue;
    const message = `the log in ${store.url} has published ${nameOf(log)} only below offset ${log.until}; later records are left for the next run`;
    warn({ code: 'log.unpublished', message, retryable: false });
  }
  return [...holdings.values()]
    .filter(({ topic }) => includesTopic(settings, topic))
    .sort(comparePartitions);
}

type LogHead = Omit<Holding, 'files'> & { logId: string; to: number };

async function logsOf(access: Access): Promise<LogHead[]> {
  const read = mapAhead(logsIn(access), LOGS_AT_ONCE, async (partition) => {
    const head = await new PartitionLog(partition, access).newest();
    if (!head) return undefined;
    const { logId, to, seq: headSeq } = head;
    return { ...partition, logId, to, headSeq, until: await visibleEnd(access, head, 'data') };
  });
  const logs: LogHead[] = [];
  for await (const log of read) if (log) logs.push(log);
  return logs;
}

async function restore(
  access: Access,
  holding: Holding,
  outlet: Outlet,
  onLoss: (loss: PenstockError) => void,
): Promise<void> {
  const { reading, signal, scratchDir } = outlet;
  const { from, until, last } = reading.range;
  const { url } = access.store;
  const logIds = [...new Set(holding.files.map(({ logId }) => logId))];
  const hashes = logIds.map((id) => hash('sha256', `${url} ${id}`).slice(0, 16));
  if (signal.aborted) return;
  // Going on would skip this archive's records below the position, without a word.
  if (last && hashes.length > 0 && !hashes.includes(last.hash)) {
    throw new PenstockError(
      'log.other-archive',
      `this pipeline has restored ${nameOf(holding)} up to offset ${from} from an archive other ` +
        `than ${url}. To restore all of this one, run ${seekCommand(holding, 'earliest')}; if ` +
        `the archive has only moved, seek to ${from}`,
    );
  }
  const loss = await findLoss(access, holding, from, signal);
  if (loss) onLoss(loss);
  if (hashes.length === 0) return;

  const files = filesFrom(holding.files, from);
  const envelopes = mergeFiles({ access, partition: holding, files, from, scratchDir, signal });
  const fingerprint = { offset: from, hash: hashes.at(-1)! };
  await sendEnvelopes(envelopes, outlet, Math.min(until, holding.until), fingerprint);
}
