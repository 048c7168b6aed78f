// Merges a table's small files, a round at a time.
import { LRUCache } from 'lru-cache';
import pLimit from 'p-limit';
import type { Clock } from '../../../../base/clock.js';
import { sum } from '../../../../base/collections.js';
import { HOUR, MiB } from '../../../../base/units.js';
import { fileOf } from '../../../../formats/iceberg/manifest.js';
import { currentSchema } from '../../../../formats/iceberg/metadata.js';
import { cannotRewrite, type Rewrite } from '../rewriter.js';
import type { IcebergTable } from '../table.js';
import { type MergedFiles, planRound, type FailedRewrites, type Round } from './round.js';
import { commitSwap, type Merged } from './swap.js';
import { successorsOf } from './widened.js';

/** Smaller merges mostly wait for the store, so a few run together. */
const LIGHT_BYTES = MiB;
const LIGHT_AT_ONCE = 4;

const PAUSE_AFTER_FAILURE_MS = HOUR;
const MAX_REFUSED_FILES = 10_000;

/** One way to merge a table's files. */
export interface Merges<Plan = Pick<Round, 'metadata' | 'smallFiles' | 'isDue'>> {
  plan(): Promise<Plan>;
  /** Commits the merges that succeed, and then rejects if any failed. An abort starts no more. */
  run(round: Plan, summary: Record<string, string>, signal: AbortSignal): Promise<void>;
}

/** Files that a rewrite has failed on. */
export class Refusals {
  /** By path, until when a file is left alone. */
  private until: LRUCache<string, number> | undefined;

  constructor(private readonly clock: Clock) {}

  readonly of: FailedRewrites = (path) => {
    const until = this.until?.get(path) ?? -Infinity;
    return until === Infinity ? 'never' : until > this.clock.now() ? 'later' : undefined;
  };

  add(files: readonly { path: string }[], error: unknown): void {
    const until = cannotRewrite(error) ? Infinity : this.clock.now() + PAUSE_AFTER_FAILURE_MS;
    this.until ??= new LRUCache({ max: MAX_REFUSED_FILES });
    for (const { path } of files) this.until.set(path, until);
  }
}

export class Merger implements Merges<Round> {
  private readonly refusals: Refusals;

  constructor(
    private readonly table: IcebergTable,
    private readonly targetBytes: number,
    private readonly rewrite: Rewrite,
  ) {
    this.refusals = new Refusals(table.access.clock);
  }

  plan(): Promise<Round> {
    return planRound(this.table, this.targetBytes, this.refusals.of);
  }

  async run(round: Round, summary: Record<string, string>, signal: AbortSignal): Promise<void> {
    const { table, targetBytes } = this;
    const startedAt = table.access.clock.now();
    const [schema, successors] = [currentSchema(round.metadata), successorsOf(round.metadata)];
    const merged: Merged[] = [];
    const failures: unknown[] = [];
    const rewrite = async (merge: MergedFiles): Promise<void> => {
      if (signal.aborted) return;
      try {
        const files = merge.inputs.map(fileOf);
        const output = await this.rewrite(table, files, merge.deletes, schema, successors);
        merged.push({ ...merge, output });
      } catch (error) {
        this.refusals.add(merge.inputs, error);
        failures.push(error);
      }
    };
    const isLight = ({ inputs }: MergedFiles): boolean =>
      sum(inputs, ({ size }) => size) < LIGHT_BYTES;
    const limit = pLimit(LIGHT_AT_ONCE);
    await Promise.all(round.merges.filter(isLight).map((merge) => limit(rewrite, merge)));
    for (const merge of round.merges) if (!isLight(merge)) await rewrite(merge);
    await commitSwap(table, { round, merged, startedAt, targetBytes, summary });
    if (failures.length > 0 && !signal.aborted) throw failures[0];
  }
}
