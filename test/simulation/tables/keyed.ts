// A database's changes as the topic, and a plain map to judge the keyed table by.
import {
  ChangingTable,
  lineOf,
  type Message,
  type SourceRow,
} from '../../support/changing-table.js';
import type { LiveRow } from '../../support/live-rows.js';
import type { Random } from '../../chaos/random.js';
import type { TopicPart } from '../topic.js';

/** The table forgets a truncate after a week, which a faster clock would pass during a storm. */
const MAX_PACE_FOR_LAG = 3600;

export class KeyedSource {
  readonly topic: Message[][];
  /** Once the topic has ended, the table is this. */
  private readonly lines: string[];
  readonly parts: TopicPart[] = [];
  private lastRows: LiveRow[] = [];
  /**
   * Set if a partition's keys depend on that partition alone, and change in their order: their
   * rows after each count of its records.
   */
  private readonly states: string[][] | undefined;
  private readonly everHad = new Set<string>();
  /** For each partition, the fewest and the most records that the table may have taken. */
  private readonly taken: { least: number; most: number }[];

  constructor(dice: Random, partitions: number, records: number, pace: number) {
    const source = new ChangingTable(dice, partitions, dice.pick([3, 8]));
    const isOrderly = dice.next() < 0.6;
    const mayTruncate = partitions === 1 || (!isOrderly && pace <= MAX_PACE_FOR_LAG);
    const { topic } = source;
    while (topic.some(({ length }) => length < records)) {
      // Before a table's first row, a truncate is a dead letter.
      source.change(mayTruncate && topic[0]!.length > 0 ? 0.1 : 0);
      for (const { id, p, v } of source.rows.values()) this.everHad.add(`${id} ${p} ${v}`);
      if (!isOrderly && dice.next() < 0.1) source.repeat(dice.between(1, 6));
    }
    [this.topic, this.lines] = [topic, source.lines];
    this.states = isOrderly ? topic.map(statesOf) : undefined;
    this.taken = topic.map(() => ({ least: 0, most: 0 }));
  }

  /** Judges a version of the table. Returns a line for each record that it is the first to show. */
  judge(rows: LiveRow[]): string[] {
    const { parts } = this;
    this.lastRows = rows;
    if (new Set(rows.map(({ id }) => id)).size < rows.length) {
      throw new Error(`duplicate: a key is there twice in ${rows.map(lineOf).join()}`);
    }
    const strange = rows.find(({ id, p, v }) => !this.everHad.has(`${id} ${p} ${v}`));
    if (strange) throw new Error(`altered: the source never had ${lineOf(strange)}`);
    return parts.flatMap(({ records, partition }) => {
      const own = rows.filter(({ id }) => Number(id) % parts.length === partition);
      const state = own.map(lineOf).sort().join();
      const taken = this.taken[partition]!;
      const states = this.states?.[partition];
      if (states && (taken.least = states.indexOf(state, taken.least)) < 0) {
        throw new Error(`stale: no later part of partition ${partition} leaves ${state}`);
      }
      const from = taken.most;
      taken.most = Math.max(from, states?.lastIndexOf(state) ?? records.length);
      return records.slice(from, taken.most).map(({ offset }) => `${partition} ${offset} 1 0 1`);
    });
  }

  /** How the last version differs from the source, if it does. */
  get difference() {
    const lines = this.lastRows.map(lineOf).sort().join();
    return lines === this.lines.join() ? undefined : `${lines}, not ${this.lines.join()}`;
  }
}

function statesOf(messages: Message[]) {
  const map = new Map<number, SourceRow>();
  const states = [''];
  for (const { op, row, isPartial } of messages) {
    if (op === 't') map.clear();
    else if (op === 'd') map.delete(row!.id);
    else
      map.set(row!.id, { ...row, ...(isPartial && { big: map.get(row!.id)!.big }) } as SourceRow);
    states.push([...map.values()].map(lineOf).sort().join());
  }
  return states;
}
