import { MINUTE } from '../../../base/units.js';
import type { TableSettings } from '../../../formats/iceberg/settings.js';
import type { Access } from '../../commit/access.js';
import type { Catalog } from './catalog/catalog.js';
import { MADE_PROPERTY } from './keeper.js';
import type { Rewrite } from './rewriter.js';
import type { IcebergTable } from './table.js';
import { Upkeep } from './upkeep/upkeep.js';

const IDLE_MS = 10 * MINUTE;

interface UpkeepTools {
  catalog: Catalog;
  sink: Access;
  settings: TableSettings;
  targetBytes: number;
  rewrite: Rewrite;
  signal: AbortSignal;
  onTrouble: (error: unknown) => void;
}

/** Whether Penstock does a table's upkeep. */
export function isKeptUp(
  { metadata }: IcebergTable,
  { catalog, settings }: Pick<UpkeepTools, 'catalog' | 'settings'>,
): boolean {
  return settings.upkeep ?? (metadata.properties[MADE_PROPERTY] === 'true' && !catalog.keepsUp);
}

/** Keeps up one table at a time, so that it never takes more than one worker from the stream. */
export class UpkeepQueue {
  /** Unset while nothing is due. */
  finished: Promise<void> | undefined;
  private readonly due = new Set<IcebergTable>();
  private readonly runs = new WeakMap<IcebergTable, { upkeep: Upkeep; endedAt: number }>();

  constructor(private readonly tools: UpkeepTools) {}

  add(table: IcebergTable): void {
    if (!isKeptUp(table, this.tools)) return;
    this.due.add(table);
    this.finished ??= this.runAll();
  }

  addIfIdle(table: IcebergTable): void {
    const { endedAt = Infinity } = this.runs.get(table) ?? {};
    if (this.tools.sink.clock.now() - endedAt >= IDLE_MS) this.add(table);
  }

  smallFilesOf(table: IcebergTable): number | undefined {
    return this.runs.get(table)?.upkeep.smallFiles;
  }

  private async runAll(): Promise<void> {
    const { sink, settings, targetBytes, rewrite, signal, onTrouble } = this.tools;
    for (const table of this.due) {
      this.due.delete(table);
      const upkeep =
        this.runs.get(table)?.upkeep ?? new Upkeep(table, { sink, settings, targetBytes, rewrite });
      await upkeep.run(signal).catch(onTrouble);
      this.runs.set(table, { upkeep, endedAt: sink.clock.now() });
    }
    this.finished = undefined;
  }
}
