// What a seek must know of tables that have lost rows.
import { groupBy } from '../../base/collections.js';
import { hasCode } from '../../base/errors.js';
import type { TopicPartition } from '../../base/partition.js';
import type { PipelineConfig } from '../../daemon/settings.js';
import { type Access, mapAhead, type TablePublisher } from '../../sink/commit/access.js';
import type { Entry, FileRecord } from '../../sink/commit/entry.js';
import { historyOf } from '../../sink/commit/history.js';
import { Cursor } from '../../sink/targets/table/cursor.js';
import { titleOf } from '../../sink/targets/table/table.js';
import { requireStore, tableOfTopic } from '../selection.js';
import { endsOf } from '../tables/positions.js';
import { TableReader } from '../tables/reader.js';

const LOGS_AT_ONCE = 16;

interface Log {
  partition: TopicPartition;
  head: Entry | undefined;
  /** Files of the head that cannot be published. */
  lost: FileRecord[];
}

/** What one table has of one partition. */
export interface TableHolding {
  name: string;
  title: string;
  /** Of the table that has the name now, if any does. */
  uuid: string | undefined;
  fate: 'was set back' | 'was dropped' | undefined;
  /** The offset after its last row. */
  end: number;
}

export interface TablesSurvey {
  holdings: TableHolding[];
  /** The first offset whose rows the log gave a table that lacks them, if there is one. */
  lacksFrom: number | undefined;
}

/** Counts as gone the files of a table that will not take them, so that a seek gives them up. */
export function givingUp(publisher: TablePublisher): TablePublisher {
  return {
    check: (head) => publisher.check(head),
    async publish(entry, complete) {
      const inTables = entry.files.filter(({ table }) => table);
      const gone = [...groupBy(inTables, ({ table }) => table!.uuid).values()].map((files) =>
        publisher.publish({ ...entry, files }, complete).catch((error: unknown) => {
          if (hasCode(error, 'table.rolled-back') || hasCode(error, 'table.replaced')) return files;
          throw error;
        }),
      );
      return (await Promise.all(gone)).flat();
    },
  };
}

/**
 * Compares logs, whose heads have been published, with their tables. Unless `always`, it reads no
 * rows, and leaves out every log, if no table was set back or dropped.
 */
export async function surveyTables<Surveyed extends Log>(
  pipeline: PipelineConfig,
  access: Access,
  logs: Surveyed[],
  always: boolean,
): Promise<Map<Surveyed, TablesSurvey>> {
  const pairs = logs.flatMap((log) => {
    const own = tableOfTopic(pipeline, log.partition.topic);
    const known = new Map(log.head?.tables);
    const names = own === undefined ? [...known.keys()] : [own];
    return names.map((name) => ({ log, name, was: known.get(name) }));
  });
  using reader = await TableReader.open(requireStore(pipeline), access);
  const found = [];
  for (const [name, own] of groupBy(pairs, (pair) => pair.name)) {
    const table = await reader.load(name);
    const fateOf = ({ head }: Log, was: string | undefined): TableHolding['fate'] => {
      if (was !== undefined && !table?.uuid.startsWith(was)) return 'was dropped';
      const isSetBack = table && head && Cursor.of(table.metadata).isRolledBack(head);
      return isSetBack ? 'was set back' : undefined;
    };
    const holding = { name, title: titleOf(name), uuid: table?.uuid, end: 0 };
    for (const { log, was } of own) {
      found.push({ log, table, holding: { ...holding, fate: fateOf(log, was) } });
    }
  }

  const surveys = new Map<Surveyed, TablesSurvey>();
  if (always || found.some(({ holding }) => holding.fate)) {
    for (const [table, own] of groupBy(found, (one) => one.table)) {
      const partitions = own.map(({ log }) => log.partition);
      const ends = table ? await endsOf(table, partitions) : [];
      own.forEach(({ holding }, place) => (holding.end = ends[place] ?? 0));
    }
    const byLog = groupBy(found, ({ log }) => log);
    const compared = mapAhead(byLog, LOGS_AT_ONCE, async ([log, own]) => {
      const holdings = own.map(({ holding }) => holding);
      return { log, holdings, lacksFrom: await firstLacking(access, log, holdings) };
    });
    for await (const { log, ...survey } of compared) surveys.set(log, survey);
  }
  return surveys;
}

/** Goes back through a log until each table is seen to have a file's rows. */
async function firstLacking(
  access: Access,
  { partition, head, lost }: Log,
  holdings: TableHolding[],
): Promise<number | undefined> {
  if (!head) return undefined;
  const byName = new Map(holdings.map((holding) => [holding.name, holding]));
  const inDoubt = new Set(holdings);
  const unfolded = new Set(lost.map(({ table }) => table?.name));
  let first = Infinity;
  let oldest = head;
  for await (const { entry, standing } of historyOf(access, partition)) {
    if (standing === 'after-hole' || inDoubt.size === 0) break;
    if (standing === 'void' || entry.seq > head.seq) continue;
    oldest = entry;
    for (const { table, firstOffset, lastOffset } of entry.files) {
      const holding = table && byName.get(table.name);
      if (!holding) continue;
      const wasFolded = entry.seq < head.seq || !unfolded.has(table.name);
      // A keyed table's last rows may have been deleted or replaced, which is no loss.
      if (table.role && wasFolded && !holding.fate) inDoubt.delete(holding);
      else if (lastOffset >= holding.end)
        first = Math.min(first, Math.max(firstOffset, holding.end));
      // Below a ceiling, the table's rows may be those from before a seek.
      else if (entry.kind === 'data' && entry.ceiling === undefined) inDoubt.delete(holding);
    }
  }
  // Entries that are gone may have given it more.
  for (const { end, fate } of oldest.seq > 0 ? inDoubt : []) if (fate) first = Math.min(first, end);
  return first < head.to ? first : undefined;
}
