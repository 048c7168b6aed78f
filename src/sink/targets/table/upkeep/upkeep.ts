// Keeps a table's files, manifests and snapshots few. Each step is an ordinary guarded commit.
import { hasCode } from '../../../../base/errors.js';
import { HOUR, MINUTE } from '../../../../base/units.js';
import type { Snapshot } from '../../../../formats/iceberg/metadata.js';
import type { TableSettings } from '../../../../formats/iceberg/settings.js';
import type { Access } from '../../../commit/access.js';
import type { Rewrite } from '../rewriter.js';
import type { IcebergTable } from '../table.js';
import { expire, nextBatch } from './expiry.js';
import { Leftovers } from './leftovers.js';
import { Merger, type Merges } from './merger.js';
import { quietSequence } from './shelves.js';
import { Trash } from './trash.js';
import { mayDeleteFiles } from './unnamed.js';

/** In a snapshot's summary: who made it. Others leave the table to that daemon for a while. */
const BY = 'penstock.upkeep-by';
const HOLD_OFF_MS = 3 * MINUTE;
/** Other tables wait for their turn. */
const MAX_ROUNDS = 8;

export interface UpkeepOptions {
  sink: Access;
  settings: Pick<TableSettings, 'keepSnapshots'>;
  targetBytes: number;
  rewrite: Rewrite;
  /** How long the files of an expired snapshot stay. An hour unless given. */
  graceMs?: number | undefined;
  /** In place of the usual ones. */
  merges?: Merges | undefined;
}

export class Upkeep {
  /** In partitions that are being written, those that have another to be merged with. */
  smallFiles = 0;
  private readonly name: string;
  /** Earlier upkeep may be that of a process that has ended. */
  private readonly firstSequence: number;
  private readonly keep: number;
  private readonly merger: Merges;
  private readonly trash: Trash;
  private readonly leftovers: Leftovers;
  /** The state of the table in which no merge was due. */
  private tidyAt: string | undefined;

  constructor(
    private readonly table: IcebergTable,
    { sink, settings, targetBytes, rewrite, graceMs = HOUR, merges }: UpkeepOptions,
  ) {
    this.name = sink.clock.token(12);
    this.firstSequence = table.metadata['last-sequence-number'];
    this.keep = settings.keepSnapshots;
    this.merger = merges ?? new Merger(table, targetBytes, rewrite);
    this.trash = new Trash(table, sink, graceMs);
    this.leftovers = new Leftovers(table, sink, this.trash);
  }

  /** Does what is due. A step that fails does not stop the others, and is what it rejects with. */
  async run(signal: AbortSignal): Promise<void> {
    const { table, trash, leftovers } = this;
    const mayDelete = (): boolean => mayDeleteFiles(table.metadata) && !this.holdsOff;
    const steps = [
      () => this.merge(signal),
      () => this.expire(),
      () => trash.isDue && mayDelete() && trash.empty(signal),
      () => leftovers.isDue && mayDelete() && leftovers.sweep(signal),
    ];
    const failures: unknown[] = [];
    for (const step of steps) {
      if (signal.aborted) return;
      const seen = table.metadata.snapshots;
      try {
        await step();
      } catch (error) {
        if (!(await this.wasOvertaken(error, seen))) failures.push(error);
      }
    }
    if (failures.length > 0) throw failures[0];
  }

  private get holdsOff(): boolean {
    const last = this.table.metadata.snapshots.findLast(({ summary }) => summary[BY]);
    if (!last || last.summary[BY] === this.name) return false;
    if (last['sequence-number'] <= this.firstSequence) return false;
    return Math.abs(this.table.access.clock.now() - last['timestamp-ms']) < HOLD_OFF_MS;
  }

  private async merge(signal: AbortSignal): Promise<void> {
    const { table } = this;
    for (let rounds = 0; rounds < MAX_ROUNDS && !signal.aborted; rounds++) {
      let round = await this.plan();
      if (!round || this.holdsOff) return;
      await table.refresh();
      if (this.holdsOff) return;
      const id = 'current-snapshot-id';
      if (table.metadata[id] !== round.metadata[id]) round = await this.plan();
      if (!round) return;
      await this.merger.run(round, { [BY]: this.name }, signal);
    }
  }

  /** Undefined if there is nothing to do. */
  private async plan(): Promise<Awaited<ReturnType<Merges['plan']>> | undefined> {
    const { table } = this;
    const hour = Math.floor(table.access.clock.now() / HOUR);
    const state = [table.metadata['current-snapshot-id'], quietSequence(table), hour].join();
    if (state === this.tidyAt) return undefined;
    const round = await this.merger.plan();
    this.smallFiles = round.smallFiles;
    if (round.isDue) return round;
    this.tidyAt = state;
    return undefined;
  }

  private async expire(): Promise<void> {
    const batch = this.holdsOff ? [] : nextBatch(this.table, this.keep);
    if (batch.length > 0) await expire(this.table, batch, this.keep, this.trash);
  }

  /** Whether a file was missing because a snapshot expired while it was being read. */
  private async wasOvertaken(error: unknown, seen: Snapshot[]): Promise<boolean> {
    if (!hasCode(error, 'table.file-missing') && !hasCode(error, 'store.not-found')) return false;
    await this.table.refresh();
    const kept = new Set(this.table.metadata.snapshots.map((one) => one['snapshot-id']));
    return seen.some((one) => !kept.has(one['snapshot-id']));
  }
}
