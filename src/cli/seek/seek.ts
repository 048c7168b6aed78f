import { systemClock } from '../../base/clock.js';
import { hasCode, messageOf, PenstockError } from '../../base/errors.js';
import { nameOf, type TopicPartition } from '../../base/partition.js';
import { retry, retryBriefly } from '../../base/retry.js';
import { type Access, mapAhead, openAccess } from '../../sink/commit/access.js';
import { unpublishedFiles } from '../../sink/commit/claim.js';
import type { Entry, FileRecord } from '../../sink/commit/entry.js';
import { PartitionLog } from '../../sink/commit/partition-log.js';
import { firstEntry, nextEntry } from '../../sink/commit/succession.js';
import { groupOf, storeOf } from '../../daemon/settings.js';
import { type Bound, checkOffsetsHaveOnePartition, parseBound } from '../bound.js';
import { seekInDestination } from './seek-destination.js';
import { effectOf, seekOffset } from './seek-effect.js';
import { selectPartitions, selectPipeline, type JobOptions } from '../selection.js';
import { confirm, counted, print } from '../../base/terminal.js';
import { openSourceOf } from '../../daemon/lifecycle/open-source.js';
import type { ConsumerGroup, PartitionOffset, Source } from '../../ingest/source.js';

const PARTITIONS_AT_ONCE = 16;
/** A running daemon may take the next key first, at each of its checkpoints. */
const RACES = {
  attempts: 20,
  maxPauseMs: 100,
  shouldRetry: (error: unknown) => hasCode(error, 'log.fenced'),
};

export interface SeekOptions extends JobOptions {
  /** Absent with `takeOver` only: each log keeps its offset. */
  to?: string;
  takeOver?: boolean;
  yes?: boolean;
}

interface Move {
  partition: TopicPartition;
  head: Entry | undefined;
  groupOffset: number | undefined;
  offset: number;
  lost: FileRecord[];
}

/** Chooses where partitions go on. */
export async function runSeek(path: string | undefined, options: SeekOptions): Promise<void> {
  const { takeOver = false, yes } = options;
  if (options.to === undefined && !takeOver) {
    throw new PenstockError('usage.flags', 'give --to: an offset, a time, earliest or latest');
  }
  const to = options.to === undefined ? undefined : parseBound('--to', options.to);
  const { pipeline } = await selectPipeline(path, options);
  const source = await openSourceOf(pipeline);
  const partitions = selectPartitions(source.name, await source.partitions(), options);
  checkOffsetsHaveOnePartition(to ? [to] : [], partitions);
  const store = storeOf(pipeline);
  if (store) {
    const seeker = new Seeker(await openAccess(store), source, groupOf(pipeline), to, takeOver);
    return seeker.run(partitions, yes);
  }
  if (takeOver || !to) throw new PenstockError('usage.invalid', '--take-over is for a `url` sink');
  return seekInDestination(pipeline, source, partitions, to, yes);
}

/** Gives each log a claim, which fences whoever is reading its partition. */
class Seeker {
  constructor(
    private readonly access: Access,
    private readonly source: Source,
    private readonly group: string,
    private readonly to: Bound | undefined,
    private readonly takeOver: boolean,
  ) {}

  async run(partitions: TopicPartition[], yes: boolean | undefined): Promise<void> {
    const moves: Move[] = [];
    for await (const move of mapAhead(partitions, PARTITIONS_AT_ONCE, (one) => this.plan(one))) {
      if (move) moves.push(move);
    }
    if (moves.length === 0) return print('No log belongs to another group.');
    for (const move of moves) await this.show(move);
    await confirm(yes);

    await retryBriefly(() => this.access.store.prepare());
    const made: PartitionOffset[] = [];
    for (const shown of moves) {
      const { partition, head, offset } = await retry(() => this.make(shown), RACES);
      made.push({ ...partition, offset });
      const effect =
        head?.to === shown.head?.to ? '' : `, where ${effectOf(this.source, head?.to, offset)}`;
      await print(`${nameOf(partition)} is now at offset ${offset}${effect}.`);
    }
    if (this.source.group) await print(`Group "${this.group}" ${mirror(this.source.group, made)}.`);
  }

  /** Undefined if there is nothing to do. Publishes what the newest entry has decided. */
  private async plan(partition: TopicPartition): Promise<Move | undefined> {
    const { source, to, takeOver } = this;
    const log = new PartitionLog(partition, this.access);
    const groupOffset = await source.group?.offset(partition);
    const head = await log.newest();
    const isForeign = head !== undefined && head.group !== this.group;
    if (isForeign && !takeOver) {
      throw new PenstockError(
        'log.other-group',
        `the log of ${nameOf(partition)} belongs to group "${head.group}", not "${this.group}"; ` +
          'stop that group and add --take-over',
      );
    }
    const offset = to ? await seekOffset(source, partition, to) : isForeign ? head.to : undefined;
    if (offset === undefined) return undefined;
    // Our group's offset says nothing of what another group has made visible.
    const lost = head ? await unpublishedFiles(log, head, isForeign ? undefined : groupOffset) : [];
    return { partition, head, groupOffset, offset, lost };
  }

  private async show({ partition, head, offset, lost }: Move): Promise<void> {
    const effect = effectOf(this.source, head?.to, offset);
    await print(`${nameOf(partition)} will go on at offset ${offset}: ${effect}.`);
    if (head && head.group !== this.group) {
      await print(`  Its log passes from group "${head.group}" to "${this.group}".`);
    }
    for (const { key, records } of lost) {
      const file = `${this.access.store.url}/${key} (${counted(records, 'record')})`;
      await print(`  This accepts the loss of ${file}, which is absent or altered.`);
    }
  }

  /** Plans again, since a daemon may have gone on while the operator read. */
  private async make(shown: Move): Promise<Move> {
    const move = await this.plan(shown.partition);
    if (!move || isWorse(move, shown)) {
      const message = `the log of ${nameOf(shown.partition)} has moved on; look and seek again`;
      throw new PenstockError('log.moved', message);
    }
    const log = new PartitionLog(shown.partition, this.access);
    if (await log.decideOnce(this.entryFor(move))) return move;
    throw log.fenced();
  }

  private entryFor({ head, groupOffset = 0, offset, lost }: Move): Entry {
    const author = { group: this.group, config: head?.config ?? '', clock: systemClock };
    // The group's offset may stay at any of these for a while, and is then not ahead of the log.
    const highest = Math.max(groupOffset, head?.to ?? 0, head?.ceiling ?? 0);
    const ceiling = highest > offset ? highest : undefined;
    if (!head) return { ...firstEntry(offset, author), kind: 'seek', ceiling };
    const keys = lost.length > 0 ? lost.map(({ key }) => key) : undefined;
    const changes = { from: offset, to: offset, last: undefined, ceiling, lost: keys };
    // Time starts over too, or folders would get their `_SUCCESS` while they are being refilled.
    const rewound = { watermark: undefined, caughtUpAt: undefined, outputAt: systemClock.now() };
    return nextEntry(head, 'seek', author, { ...changes, ...(offset !== head.to && rewound) });
  }
}

/** Says what became of the group. The log is what counts, so a refusal here is no failure. */
function mirror(group: ConsumerGroup, offsets: PartitionOffset[]): string {
  try {
    if (group.setOffsets(offsets)) return 'was set to match';
    return 'has members, which will follow the log by themselves';
  } catch (error) {
    return `was not set (${messageOf(error)}); its next daemon will follow the log`;
  }
}

/** True if the move now loses or repeats records, and the one that was agreed to did not. */
function isWorse(move: Move, shown: Move): boolean {
  const repeats = ({ head, offset }: Move): boolean => offset < (head?.to ?? 0);
  const accepted = new Set(shown.lost.map(({ key }) => key));
  return (repeats(move) && !repeats(shown)) || move.lost.some(({ key }) => !accepted.has(key));
}
