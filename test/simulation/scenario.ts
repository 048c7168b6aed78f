import { Random } from '../chaos/random.js';
import { GROUP_BYTES } from './parquet.js';
import { Timeline } from './timeline.js';

export const CHECKPOINT_MS = 1000;
/** Short, so that a frozen owner can sleep through it. */
export const RETENTION_MS = 800;

export const PARQUET_EVERY = 10;

export type Tally = Record<string, number>;

/** What a seed decides before its run, and what the run has to report. */
export class Scenario {
  readonly dice: Random;
  readonly timeline: Timeline;
  readonly settings: ReturnType<typeof drawSettings>;
  /** How often each situation occurred. */
  readonly tally: Tally = {};
  readonly violations: string[] = [];
  /** Until the faults stop. */
  stormy = true;

  constructor(
    seed: number,
    readonly print?: (line: string) => void,
  ) {
    this.dice = new Random(seed).fork();
    this.timeline = new Timeline(this.dice);
    this.settings = drawSettings(this.dice, seed % PARQUET_EVERY === 0);
    print?.(JSON.stringify(this.settings));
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
    },
  };
}
