import { systemClock } from '../../base/clock.js';
import { hasCode, messageOf, PenstockError } from '../../base/errors.js';
import { nameOf, type TopicPartition } from '../../base/partition.js';
import { withProgress } from '../../base/progress.js';
import { retry, retryBriefly } from '../../base/retry.js';
import { writingOf } from '../../formats/settings.js';
import { type Access, mapAhead, openAccess } from '../../sink/commit/access.js';
import { unpublishedFiles } from '../../sink/commit/claim.js';
import { type Entry, type FileRecord, urlOf } from '../../sink/commit/entry.js';
import { PartitionLog } from '../../sink/commit/partition-log.js';
import { firstEntry, nextEntry } from '../../sink/commit/succession.js';
import { groupOf, type PipelineConfig, storeOf } from '../../daemon/settings.js';
import { type Bound, checkOffsetsHaveOnePartition, parseBound } from '../bound.js';
import { seekInDestination } from './seek-destination.js';
import { effectOf, seekOffset } from './seek-effect.js';
import type { TablesSurvey } from './seek-tables.js';
import { selectPartitions, selectPipeline, type JobFlags } from '../selection.js';
import { refuse } from '../usage.js';
import { confirm, counted, offsetSpan, print } from '../../base/terminal.js';
import { openSourceOf } from '../../daemon/lifecycle/open-source.js';
import type { ConsumerGroup, PartitionOffset, Source } from '../../ingest/source.js';

const PARTITIONS_AT_ONCE = 16;
/** A running daemon may take the next key first, at each of its checkpoints. */
const RACES = {
  attempts: 20,
  maxPauseMs: 100,
  shouldRetry: (error: unknown) => hasCode(error, 'log.fenced'),
};

export interface SeekOptions extends JobFlags {
  /** Absent with `takeOver` only: each log keeps its offset. */
  to?: string;
  takeOver?: boolean;
  yes?: boolean;
}

/** `current` is where the log is, and `table` where its tables' rows end. */
type SeekPlace = Bound | { kind: 'current' } | { kind: 'table' };

/** A log whose newest entry has been published, as far as it can be. */
interface Look {
  partition: TopicPartition;
  head: Entry | undefined;
  groupOffset: number | undefined;
  lost: FileRecord[];
}

interface Move extends Look {
  offset: number;
  survey: TablesSurvey | undefined;
}

/** Chooses where partitions go on. */
export async function runSeek(path: string | undefined, options: SeekOptions): Promise<void> {
  const { takeOver = false, yes } = options;
  if (options.to === undefined && !takeOver) {
    const message = 'give --to: an offset, a time, earliest, latest, current or table';
    throw new PenstockError('usage.flags', message);
  }
  const to = options.to === undefined ? undefined : parsePlace(options.to);
  const { config, pipeline } = await selectPipeline(path, options);
  const store = storeOf(pipeline);
  const hasTables = store && writingOf(store).tables;
  if (to?.kind === 'table' && !hasTables) refuse('--to table is for `format: iceberg`');
  const source = await openSourceOf(pipeline);
  const partitions = await selectPartitions(source, options);
  if (to?.kind === 'offset') checkOffsetsHaveOnePartition([to], partitions);
  if (!store) {
    if (takeOver || !to) refuse('--take-over is for a `url` sink');
    if (to.kind === 'current' || to.kind === 'table') refuse('--to current is for a `url` sink');
    return seekInDestination(pipeline, source, partitions, to, yes);
  }
  const access = await openAccess(store);
  if (!hasTables) return new Seeker(pipeline, access, source, to, takeOver).run(partitions, yes);

  // A file from before a column was widened is written again as it is folded, which takes a worker.
  const { openAlone, openSinkParts } = await import('../tables/writer.js');
  const { givingUp } = await import('./seek-tables.js');
  const context = await openAlone({ ...config, workers: 1 }, pipeline);
  const parts = await openSinkParts(context, access);
  const tables = givingUp(parts.access.tables!);
  const seeker = new Seeker(pipeline, { ...access, tables }, source, to, takeOver);
  await Promise.race([seeker.run(partitions, yes), context.runtime.failure]);
}

function parsePlace(text: string): SeekPlace {
  const kind = text.toLowerCase();
  return kind === 'current' || kind === 'table'
    ? { kind }
    : parseBound('--to', text, ['current', 'table']);
}

/** Gives each log a claim, which fences whoever is reading its partition. */
class Seeker {
  private readonly group: string;

  constructor(
    private readonly pipeline: PipelineConfig,
    private readonly access: Access,
    private readonly source: Source,
    private readonly to: SeekPlace | undefined,
    private readonly takeOver: boolean,
  ) {
    this.group = groupOf(pipeline);
  }

  async run(partitions: TopicPartition[], yes: boolean | undefined): Promise<void> {
    const looks: Look[] = [];
    for await (const look of mapAhead(partitions, PARTITIONS_AT_ONCE, (one) => this.look(one))) {
      if (this.to ?? this.isForeign(look.head)) looks.push(look);
    }
    const surveys = await this.survey(looks);
    const moves: Move[] = [];
    const planned = mapAhead(looks, PARTITIONS_AT_ONCE, (one) => this.plan(one, surveys?.get(one)));
    for await (const move of planned) if (move) moves.push(move);
    if (moves.length === 0) {
      return print(this.to ? 'No partition has a log yet.' : 'No log belongs to another group.');
    }
    for (const move of moves) await this.show(move);
    await confirm(yes);

    await retryBriefly(() => this.access.store.prepare());
    const made: PartitionOffset[] = [];
    for (const shown of moves) {
      const move = await retry(() => this.make(shown), RACES);
      const { partition, head, offset } = move;
      made.push({ ...partition, offset });
      const effect = head?.to === shown.head?.to ? '' : `, where ${this.effectOf(move)}`;
      await print(`${nameOf(partition)} is now at offset ${offset}${effect}.`);
    }
    if (this.source.group) await print(`Group "${this.group}" ${mirror(this.source.group, made)}.`);
  }

  private isForeign(head: Entry | undefined): boolean {
    return head !== undefined && head.group !== this.group;
  }

  /** Publishes what the newest entry has decided. */
  private async look(partition: TopicPartition): Promise<Look> {
    const log = new PartitionLog(partition, this.access);
    const groupOffset = await this.source.group?.offset(partition);
    const head = await log.newest();
    const isForeign = this.isForeign(head);
    if (isForeign && !this.takeOver) {
      throw new PenstockError(
        'log.other-group',
        `the log of ${nameOf(partition)} belongs to group "${head!.group}", not "${this.group}"; ` +
          'stop that group and add --take-over',
      );
    }
    if (!head || !(this.to ?? isForeign)) return { partition, head, groupOffset, lost: [] };
    // Our group's offset says nothing of what another group has made visible.
    const lost = await unpublishedFiles(log, head, isForeign ? undefined : groupOffset);
    return { partition, head, groupOffset, lost };
  }

  private async survey(looks: Look[]): Promise<Map<Look, TablesSurvey> | undefined> {
    if (!this.access.tables) return undefined;
    const { surveyTables } = await import('./seek-tables.js');
    return withProgress(
      () => 'comparing the tables with the logs',
      () => surveyTables(this.pipeline, this.access, looks, this.to?.kind === 'table'),
    );
  }

  /** Undefined if there is nothing to do. */
  private async plan(look: Look, survey: TablesSurvey | undefined): Promise<Move | undefined> {
    const offset = await this.offsetFor(look, survey);
    if (offset === undefined) return undefined;
    // A table folds an entry whole or not at all, so its other files wait too.
    const rewritten = waitingBeside(look).filter(({ firstOffset }) => firstOffset >= offset);
    return { ...look, offset, survey, lost: [...look.lost, ...rewritten] };
  }

  private async offsetFor(
    look: Look,
    survey: TablesSurvey | undefined,
  ): Promise<number | undefined> {
    const { source, to } = this;
    const { partition, head } = look;
    if (!to) return this.isForeign(head) ? head!.to : undefined;
    if (to.kind === 'current') return head?.to;
    if (to.kind !== 'table') return seekOffset(source, partition, to);

    // Without a log, only the table knows how far an earlier pipeline got.
    const wanted = head ? survey?.lacksFrom : survey?.holdings[0]?.end || undefined;
    if (wanted === undefined) return head?.to;
    const offset = Math.max(wanted, (await source.extent(partition)).first);
    const ahead = survey!.holdings.find(({ end }) => end > offset);
    if (ahead) {
      refuse(
        `${nameOf(partition)} would go back to offset ${offset}, and ${ahead.title} would get its ` +
          `rows of ${offsetSpan(offset, ahead.end)} twice. Set that table back as far, or choose ` +
          'another place, such as --to current',
      );
    }
    return seekOffset(source, partition, { kind: 'offset', offset });
  }

  /** What tables lack is not stored, whatever the log says. */
  private effectOf({ head, offset, survey }: Move): string {
    const { holdings = [], lacksFrom } = survey ?? {};
    const isShared = lacksFrom === undefined || holdings.some(({ end }) => end > lacksFrom);
    const tableEnd = this.to?.kind === 'table' ? holdings[0]?.end : undefined;
    return effectOf(this.source, isShared ? (head?.to ?? tableEnd) : lacksFrom, offset);
  }

  private async show(move: Move): Promise<void> {
    const { partition, head, offset, lost, survey } = move;
    await print(`${nameOf(partition)} will go on at offset ${offset}: ${this.effectOf(move)}.`);
    if (this.isForeign(head)) {
      await print(`  Its log passes from group "${head!.group}" to "${this.group}".`);
    }
    for (const { title, fate, end } of survey?.holdings.filter((one) => one.fate) ?? []) {
      const rows = end > 0 ? `its rows up to offset ${end - 1}` : 'none of its rows';
      await print(`  Since ${title} ${fate}, it has ${rows}.`);
    }
    if (survey?.lacksFrom !== undefined && offset < head!.to) {
      await print(`  Any dead letters of ${offsetSpan(offset, head!.to)} will be stored twice.`);
    }
    for (const file of lost) {
      const what = `${urlOf(file, this.access.store)} (${counted(file.records, 'record')})`;
      await print(
        file.table
          ? `  This gives up ${what}, which its table cannot take.`
          : `  This accepts the loss of ${what}, which is absent or altered.`,
      );
    }
  }

  /** Plans again, since a daemon may have gone on while the operator read. */
  private async make(shown: Move): Promise<Move> {
    const move = await this.plan(await this.look(shown.partition), shown.survey);
    if (!move || isWorse(move, shown)) {
      const message = `the log of ${nameOf(shown.partition)} has moved on; look and seek again`;
      throw new PenstockError('log.moved', message);
    }
    const log = new PartitionLog(shown.partition, this.access);
    const entry = this.entryFor(move);
    if (!(await log.decideOnce(entry))) throw log.fenced();
    // Files that are lost by now stop the partition, as any others would.
    if (entry.files.length > 0) await log.publish(entry);
    return move;
  }

  private entryFor(move: Move): Entry {
    const { head, groupOffset = 0, offset, lost, survey } = move;
    const author = { group: this.group, config: head?.config ?? '', clock: systemClock };
    // The group's offset may stay at any of these for a while, and is then not ahead of the log.
    const highest = Math.max(groupOffset, head?.to ?? 0, head?.ceiling ?? 0);
    const ceiling = highest > offset ? highest : undefined;
    if (!head) return { ...firstEntry(offset, author), kind: 'seek', ceiling };
    const keys = lost.length > 0 ? lost.map(({ key }) => key) : undefined;
    const changes: Partial<Entry> = { from: offset, to: offset, last: undefined, ceiling };
    const files = waitingBeside(move);
    if (files.length > 0) Object.assign(changes, { files, repairs: head.repairs ?? head.seq });
    if (survey && (survey.lacksFrom !== undefined || survey.holdings.some(({ fate }) => fate))) {
      changes.held = survey.holdings.flatMap(({ uuid, end }) => (uuid ? [[uuid, end]] : []));
    }
    // Time starts over too, or folders would get their `_SUCCESS` while they are being refilled.
    const rewound = { watermark: undefined, caughtUpAt: undefined, outputAt: systemClock.now() };
    if (offset !== head.to) Object.assign(changes, rewound);
    return nextEntry(head, 'seek', author, { ...changes, lost: keys });
  }
}

/** The files that are whole, of tables that have lost others of the same entry. */
function waitingBeside({ head, lost }: Look): FileRecord[] {
  const [keys, tables] = [new Set(lost), new Set(lost.map(({ table }) => table?.uuid))];
  return (
    head?.files.filter((file) => file.table && tables.has(file.table.uuid) && !keys.has(file)) ?? []
  );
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
  // What the tables lacked may have been written since.
  if (shown.survey?.lacksFrom !== undefined && move.head?.to !== shown.head?.to) return true;
  return (repeats(move) && !repeats(shown)) || move.lost.some(({ key }) => !accepted.has(key));
}
