import type { Clock } from '../../src/base/clock.js';
import { Random } from '../chaos/random.js';
import { GROUP_BYTES } from './parquet.js';
import { KeyedSource } from './tables/keyed.js';
import { TABLE_GROUP_BYTES } from './tables/rows.js';
import { drawTables, type TableDraw } from './tables/settings.js';
import { Timeline } from './timeline.js';

export const CHECKPOINT_MS = 1000;
/** Short, so that a frozen owner can sleep through it. */
export const RETENTION_MS = 800;

export const PARQUET_EVERY = 10;

export type Tally = Record<string, number>;

export interface RunOptions {
  /** The sink is Iceberg. */
  tables?: boolean | undefined;
  /** It is a keyed table, and the records are a database's changes. */
  keyed?: boolean | undefined;
  /** Is given the trace. */
  print?: (line: string) => void;
}

/** What a seed decides before its run, and what the run has to report. */
export class Scenario {
  readonly dice: Random;
  readonly timeline: Timeline;
  readonly settings: ReturnType<typeof drawSettings>;
  /** Set if the sink is Iceberg. */
  readonly tables: TableDraw | undefined;
  readonly keyed: KeyedSource | undefined;
  readonly print: RunOptions['print'];
  /** How often each situation occurred. */
  readonly tally: Tally = {};
  readonly violations: string[] = [];
  /** Until the faults stop. */
  stormy = true;

  constructor(seed: number, { keyed, tables = keyed, print }: RunOptions = {}) {
    this.print = print;
    this.dice = new Random(seed).fork();
    this.timeline = new Timeline(this.dice);
    const settings = drawSettings(this.dice, !tables && seed % PARQUET_EVERY === 0);
    this.tables = tables ? drawTables(this.dice, seed, keyed) : undefined;
    this.settings = this.tables ? forTables(settings, this.tables, this.dice) : settings;
    const { partitions, records } = this.settings;
    this.keyed = keyed ? new KeyedSource(this.dice, partitions, records, this.pace) : undefined;
    print?.(JSON.stringify({ ...this.settings, tables: this.tables }));
  }

  /** How many times as fast as the timeline the clocks of the sinks and the stores run. */
  get pace() {
    return this.tables?.pace ?? 1;
  }

  pacedNow() {
    return this.timeline.now() * this.pace;
  }

  paced(clock: Clock): Clock {
    return {
      now: () => this.pacedNow(),
      after: (ms, callback) => clock.after(ms / this.pace, callback),
      random: () => clock.random(),
      token: (digits) => clock.token(digits),
    };
  }

  chance(probability: number) {
    return this.dice.next() < probability;
  }

  strikes(fault: keyof Scenario['settings']['rates']) {
    return this.stormy && this.chance(this.settings.rates[fault]);
  }

  saw(situation: string, who = '') {
    this.tally[situation] = (this.tally[situation] ?? 0) + 1;
    if (this.print) this.trace(`${who} [${situation}]`);
  }

  violated(violation: string) {
    this.violations.push(violation);
    this.trace(`VIOLATION ${violation}`);
  }

  trace(line: string) {
    this.print?.(`${String(this.timeline.now()).padStart(6)} ${line.trim()}`);
  }
}

/** Each seed turns some faults off, since a fault that always strikes hides the others. */
function drawSettings(dice: Random, isParquet: boolean) {
  const rate = (most: number) => dice.pick([0, most / 4, most]);
  const groupBytes = isParquet ? dice.pick(GROUP_BYTES) : undefined;
  return {
    /** Set if the sink is Parquet. */
    groupBytes,
    stormMs: dice.between(2, 7) * CHECKPOINT_MS,
    partitions: dice.pick(isParquet ? [1, 2, 3] : [1, 1, 1, 2]),
    records: dice.between(4, 14),
    folders: dice.pick([1, 1, 2, 3]),
    minPartBytes: dice.pick(isParquet ? [0, 80, 600] : [0, 40, 80]),
    partBytes: dice.pick([80, 40_000]),
    rollBytes: dice.pick([isParquet ? 600 : 120, 1e6, 1e6]),
    // Larger groups would spill to a real disk.
    fillingLimit: (groupBytes ?? 0) > GROUP_BYTES[0]! ? 1e6 : dice.pick([100, 1e6, 1e6]),
    /** Only blocks of a page or more are in shared memory. */
    largeRecords: dice.next() < 0.1,
    readersMoveFiles: dice.next() < 0.5,
    endsIdle: dice.next() < 0.25,
    /** By request, except that outages and rebalances are drawn twice a checkpoint. */
    rates: {
      crash: rate(0.03),
      freeze: rate(0.04),
      lostRequest: rate(0.08),
      lostReply: rate(0.08),
      lateRequest: rate(0.06),
      repeatedRequest: rate(0.06),
      staleListing: rate(0.4),
      failedCommit: rate(0.4),
      outage: rate(0.1),
      handover: rate(0.25),
      rival: rate(0.35),
      needlessConflict: 0,
      slowCommit: 0,
    },
  };
}

/** A commit to a table takes many requests, and at the usual rates few would ever end. */
function forTables(settings: Scenario['settings'], tables: TableDraw, dice: Random) {
  const rates = {
    ...settings.rates,
    needlessConflict: dice.pick([0, 0.1]),
    slowCommit: dice.pick([0, 0.15]),
  };
  const share = tables.hasCatalog ? 0.4 : 0.2;
  for (const fault of ['crash', 'freeze', 'lostRequest', 'lostReply', 'lateRequest'] as const) {
    rates[fault] *= share;
  }
  return {
    ...settings,
    groupBytes: dice.pick(TABLE_GROUP_BYTES),
    stormMs: (tables.isLong ? dice.between(4, 9) : dice.between(2, 5)) * CHECKPOINT_MS,
    partitions: dice.pick(tables.isLong ? [1, 2, 2] : [1, 1, 1, 2]),
    records: tables.isLong ? dice.between(4, 10) : dice.between(3, 6),
    folders: tables.names,
    partBytes: 40_000,
    rollBytes: dice.pick([tables.isReal ? 600 : 120, 1e6, 1e6]),
    fillingLimit: 1e6,
    largeRecords: false,
    readersMoveFiles: false,
    rates,
  };
}
