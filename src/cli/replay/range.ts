import { PenstockError } from '../../base/errors.js';
import { nameOf, type TopicPartition } from '../../base/partition.js';
import { offsetSpan } from '../../base/terminal.js';
import type { PipelineConfig } from '../../daemon/settings.js';
import type { Extent, Source } from '../../ingest/source.js';
import { describeSource } from '../../ingest/sources/list.js';
import type { Access } from '../../sink/commit/access.js';
import { historyOf } from '../../sink/commit/history.js';
import { type Bound, offsetOf } from '../bound.js';
import { storedBy } from './by-config.js';
import type { Selection } from '../selection.js';
import { refuse } from '../usage.js';

export interface ReplayRange extends Selection {
  from: Bound;
  /** Not included. */
  to: Bound;
  deadLetters?: boolean;
  /** Only what the config whose hash starts so has stored. */
  config?: string;
  /** No --from was given, so none of that config's offsets may be gone. */
  needsAll?: boolean;
}

export function checkReplayable({ source }: PipelineConfig, { deadLetters }: ReplayRange): void {
  const { whyNoReplay } = describeSource(source);
  if (whyNoReplay && !deadLetters) refuse(`${whyNoReplay}, so only --dead-letters can be replayed`);
}

/** `resumeAt` is how far an earlier run got. Rejects if part of what is left is gone. */
export async function spanOf(
  source: Source,
  partition: TopicPartition,
  range: ReplayRange,
  resumeAt: number | undefined,
  openLiveSink: () => Promise<Access>,
): Promise<Extent> {
  /** Empty if the config stored none of these offsets. */
  const narrowed = async (limits: Extent): Promise<Extent> => {
    if (!range.config) return limits;
    const own = await storedBy(range.config, await openLiveSink(), partition, limits);
    return own ?? { first: resumeAt ?? 0, end: resumeAt ?? 0 };
  };
  if (range.deadLetters) {
    // Their source picks them by time itself.
    const { end } = await source.extent(partition);
    const first = resumeAt ?? (range.from.kind === 'offset' ? range.from.offset : 0);
    return narrowed({
      first,
      end: range.to.kind === 'offset' ? Math.min(range.to.offset, end) : end,
    });
  }
  const name = nameOf(partition);
  const isOpenEnded = range.config && range.to.kind === 'latest';
  const { first: from, end: until } = await narrowed({
    first: resumeAt ?? (range.needsAll ? 0 : await offsetOf(source, partition, range.from)),
    end: isOpenEnded ? Infinity : await offsetOf(source, partition, range.to),
  });
  const { first, end } = await source.extent(partition);
  if (Math.max(from, until) > end) {
    refuse(`${name} ends at offset ${end}, before ${Math.max(from, until)}`);
  }
  if (from < first && from < until) {
    const span = offsetSpan(from, Math.min(first, until));
    throw removed(`${source.name} no longer has ${span} of ${name}`);
  }
  const mayBeCut = resumeAt === undefined && from === first && first > 0;
  if (!mayBeCut || range.from.kind !== 'time') return { first: from, end: until };
  // The source cannot tell the times of records that it has removed, but the live log may.
  for await (const { entry, standing } of historyOf(await openLiveSink(), partition)) {
    if (standing === 'void' || entry.at >= range.from.time) continue;
    if (entry.to >= first) return { first: from, end: until };
    break;
  }
  throw removed(
    `${source.name} has removed ${name} below offset ${first}, maybe some of that time`,
  );
}

/** For a range with nothing in it. A mistyped hash must not look like a replay that is done. */
export function refuseUnknownConfig({ config }: ReplayRange): void {
  if (!config) return;
  refuse(
    `--config: the log has nothing of that range from ${config}; see \`penstock files --since 7d\``,
  );
}

export function removed(what: string): PenstockError {
  const message = `${what}; replay what is left with --from earliest, into a new prefix`;
  return new PenstockError('kafka.out-of-range', message);
}
