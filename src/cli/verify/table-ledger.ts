import { groupBy, sum } from '../../base/collections.js';
import type { Entry, FileRecord } from '../../sink/commit/entry.js';
import { type HistoryEntry, ownFiles } from '../../sink/commit/history.js';
import { offsetsOf } from '../file-records.js';

/** The offsets `[from, until)`, and how many rows a table should have for them. */
export interface CountedRange {
  from: number;
  until: number;
  /** Less than `most` only in a keyed table, and where a seek has accepted a loss of unknown size. */
  least: number;
  most: number;
  /** No offset should have more than one row. */
  isUnique: boolean;
  /** So many rows fewer, and more, are changes that an operator has accepted. */
  lost?: number;
  extra?: number;
}

export type SpanChange = Required<Pick<CountedRange, 'from' | 'until' | 'lost' | 'extra'>>;

/** What one log has given one table. */
export interface TableAccount {
  name: string;
  /** Newest first, and without the newest entry's. */
  spans: CountedRange[];
  /** The newest entry's, which the table may not have yet. */
  newest: FileRecord[];
  /** It has been given rows since the log's last seek. */
  isCurrent: boolean;
  /** Later seeks went back before all its rows. */
  isRewritten: boolean;
  /** Rows that a seek found it to lack, and did not go back for. */
  givenUp: number;
}

export function emptyAccount(name: string): TableAccount {
  return { name, spans: [], newest: [], isCurrent: false, isRewritten: true, givenUp: 0 };
}

/** Sums up the rows that a log's retained entries list, in a bounded number of spans. */
export class TableLedger {
  head: Entry | undefined;
  /** By the table's UUID. */
  readonly accounts = new Map<string, TableAccount>();
  /** Entries that are gone may have given rows below this offset. */
  private floor = 0;
  /** By UUID, where the table's rows ended at the seeks that have been passed. */
  private readonly held = new Map<string, number>();
  /** The least offset that those seeks went to. */
  private soughtTo = Infinity;
  private size = 0;
  private isCut = false;

  constructor(private maxSpans: number) {}

  /** To be given each entry in force, from the newest back. */
  add({ entry, newer, standing }: HistoryEntry): void {
    if ((this.isCut ||= standing === 'after-hole')) return;
    const head = (this.head ??= entry);
    this.floor = entry.seq > 0 ? Math.max(entry.from, entry.ceiling ?? 0) : 0;
    const own = ownFiles(entry, newer).filter(({ table }) => table);
    for (const [uuid, files] of groupBy(own, ({ table }) => table!.uuid)) {
      const account = this.accountOf(uuid, files[0]!.table!.name);
      account.isCurrent ||= entry.seq >= (head.sought ?? 0);
      account.isRewritten &&= files.every(({ firstOffset }) => firstOffset >= this.soughtTo);
      if (entry === head) account.newest = files;
      else account.spans.push(this.afterLosses(spanOf(files, entry), entry, uuid, account));
      if (++this.size > this.maxSpans) this.coarsen();
    }
    if (entry.kind === 'seek') this.soughtTo = Math.min(this.soughtTo, entry.from);
    for (const [uuid, end] of entry.held ?? []) {
      this.held.set(uuid, Math.min(end, this.held.get(uuid) ?? Infinity));
    }
  }

  /**
   * Spans that rise, for the offsets that can be judged.
   * @param hasNewest The table has folded the newest entry.
   * @param hasLater And a later one, whose offsets are not known.
   */
  expected({ spans, newest }: TableAccount, hasNewest: boolean, hasLater: boolean): CountedRange[] {
    const { to } = this.head!;
    const all = hasNewest && newest.length > 0 ? [...spans, spanOf(newest, this.head!)] : spans;
    const result: CountedRange[] = [];
    for (const span of all.toSorted((a, b) => a.from - b.from)) {
      const last = result.at(-1);
      // After a seek backwards, nothing tells which pass wrote which row.
      if (last && span.from < last.until) Object.assign(last, joined(last, span));
      else result.push({ ...span });
    }
    for (const [place, span] of result.entries()) {
      const next = result[place + 1]?.from ?? Infinity;
      span.until = Math.max(span.until, Math.min(next, to));
    }
    return result.filter(({ from, until }) => from >= this.floor && (!hasLater || until <= to));
  }

  private accountOf(uuid: string, name: string): TableAccount {
    if (!this.accounts.has(uuid)) this.accounts.set(uuid, emptyAccount(name));
    return this.accounts.get(uuid)!;
  }

  private afterLosses(
    span: CountedRange,
    { ceiling }: Entry,
    uuid: string,
    account: TableAccount,
  ): CountedRange {
    const end = this.held.get(uuid);
    // Below a ceiling, the rows that the table had may have been those from before a seek.
    if (end === undefined || (span.until <= end && ceiling === undefined)) return span;
    if (span.from < end) return { ...span, least: 0 };
    if (span.from < this.soughtTo) account.givenUp += span.most;
    return { ...span, least: 0, most: 0 };
  }

  private coarsen(): void {
    for (const account of this.accounts.values()) {
      account.spans = account.spans.flatMap((span, place, all) =>
        place % 2 === 1 ? [] : all[place + 1] ? joined(span, all[place + 1]!) : span,
      );
    }
    this.size = sum(this.accounts.values(), ({ spans }) => spans.length);
    this.maxSpans = Math.max(this.maxSpans, 2 * this.accounts.size + 2);
  }
}

function spanOf(files: FileRecord[], { kind, counts }: Entry): CountedRange {
  // Each record adds to one of these at least, so this holds only if none gave two rows.
  const outcomes = counts.written + counts.dropped + counts.tombstones + counts.deadLetters;
  const rows = sum(files, ({ records, table }) => (table!.role?.removes ? 0 : records));
  return {
    ...offsetsOf(files),
    // In a keyed table, later rows may have replaced them.
    least: sum(files, ({ records, table }) => (table!.role ? 0 : records)),
    most: rows,
    isUnique: kind === 'data' && outcomes === counts.read,
  };
}

/** A change may be from when the log was summed up in other spans. Those that it crosses become one. */
export function withChanges(spans: CountedRange[], changes: SpanChange[]): CountedRange[] {
  const waiting = changes.toSorted((a, b) => b.from - a.from);
  const result: CountedRange[] = [];
  let reach = 0;
  for (const span of spans) {
    const before = span.from < reach ? result.pop() : undefined;
    const next = before ? joined(before, span) : { ...span };
    while ((waiting.at(-1)?.from ?? Infinity) < span.until) {
      const { until, lost, extra } = waiting.pop()!;
      if (until <= next.from) continue;
      reach = Math.max(reach, until);
      next.lost = (next.lost ?? 0) + lost;
      next.extra = (next.extra ?? 0) + extra;
    }
    result.push(next);
  }
  return result;
}

export function joined(a: CountedRange, b: CountedRange): CountedRange {
  const areApart = a.until <= b.from || b.until <= a.from || a.most === 0 || b.most === 0;
  return {
    isUnique: a.isUnique && b.isUnique && areApart,
    from: Math.min(a.from, b.from),
    until: Math.max(a.until, b.until),
    least: a.least + b.least,
    most: a.most + b.most,
    lost: (a.lost ?? 0) + (b.lost ?? 0),
    extra: (a.extra ?? 0) + (b.extra ?? 0),
  };
}
