// Merges a table's small files, a round at a time.
import { LRUCache } from 'lru-cache';
import pLimit from 'p-limit';
import { sum } from '../../../../base/collections.js';
import { HOUR, MiB } from '../../../../base/units.js';
import { fileOf } from '../../../../formats/iceberg/manifest.js';
import { currentSchema } from '../../../../formats/iceberg/metadata.js';
import { cannotRewrite, type Rewrite } from '../rewriter.js';
import type { IcebergTable } from '../table.js';
import { type Merge, planRound, type Round } from './round.js';
import { commitSwap, type Merged } from './swap.js';
import { successorsOf } from './widened.js';

/** Smaller merges mostly wait for the store, so a few run together. */
const LIGHT_BYTES = MiB;
const LIGHT_AT_ONCE = 4;

const PAUSE_AFTER_FAILURE_MS = HOUR;
const MAX_REFUSED_FILES = 10_000;

export class Merger {
  /** By path, until when a file is left alone. */
  private refused: LRUCache<string, number> | undefined;

  constructor(
    private readonly table: IcebergTable,
    private readonly targetBytes: number,
    private readonly rewrite: Rewrite,
  ) {}

  plan(): Promise<Round> {
    const now = this.table.access.clock.now();
    return planRound(this.table, this.targetBytes, (path) => {
      const until = this.refused?.get(path) ?? now;
      return until === Infinity ? 'never' : until > now ? 'later' : undefined;
    });
  }

  /** Commits the merges that succeed, and then rejects if any failed. An abort starts no more. */
  async run(round: Round, summary: Record<string, string>, signal: AbortSignal): Promise<void> {
    const { table, targetBytes } = this;
    const startedAt = table.access.clock.now();
    const [schema, successors] = [currentSchema(round.metadata), successorsOf(round.metadata)];
    const merged: Merged[] = [];
    const failures: unknown[] = [];
    const rewrite = async (merge: Merge): Promise<void> => {
      if (signal.aborted) return;
      try {
        const files = merge.inputs.map(fileOf);
        const output = await this.rewrite(table, files, merge.deletes, schema, successors);
        merged.push({ ...merge, output });
      } catch (error) {
        this.refuse(merge, error);
        failures.push(error);
      }
    };
    const isLight = ({ inputs }: Merge): boolean => sum(inputs, ({ size }) => size) < LIGHT_BYTES;
    const limit = pLimit(LIGHT_AT_ONCE);
    await Promise.all(round.merges.filter(isLight).map((merge) => limit(rewrite, merge)));
    for (const merge of round.merges) if (!isLight(merge)) await rewrite(merge);
    await commitSwap(table, { round, merged, startedAt, targetBytes, summary });
    if (failures.length > 0 && !signal.aborted) throw failures[0];
  }

  private refuse({ inputs }: Merge, error: unknown): void {
    const until = cannotRewrite(error)
      ? Infinity
      : this.table.access.clock.now() + PAUSE_AFTER_FAILURE_MS;
    this.refused ??= new LRUCache({ max: MAX_REFUSED_FILES });
    for (const { path } of inputs) this.refused.set(path, until);
  }
}
