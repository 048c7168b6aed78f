import { MINUTE } from '../../../base/units.js';
import type { TableSettings } from '../../../formats/iceberg/settings.js';
import type { Access } from '../../commit/access.js';
import type { Catalog } from './catalog/catalog.js';
import { Compactor } from './keys/compactor.js';
import type { TableKeys } from './keys/table-keys.js';
import type { Rewrite } from './rewriter.js';
import { type IcebergTable, isOwnTable } from './table.js';
import { Upkeep } from './upkeep/upkeep.js';

const IDLE_MS = 10 * MINUTE;

interface UpkeepTools {
  catalog: Catalog;
  sink: Access;
  settings: TableSettings;
  targetBytes: number;
  rewrite: Rewrite;
  /** Undefined unless this daemon has written the table by key. */
  knownKeys: (table: IcebergTable) => TableKeys | undefined;
  signal: AbortSignal;
  onTrouble: (error: unknown) => void;
}

/** Whether Penstock does a table's upkeep. */
export function isKeptUp(
  { metadata }: IcebergTable,
  { catalog, settings }: Pick<UpkeepTools, 'catalog' | 'settings'>,
): boolean {
  return settings.upkeep ?? (isOwnTable(metadata) && !catalog.keepsUp);
}

/** Keeps up one table at a time, so that it never takes more than one worker from the stream. */
export class UpkeepQueue {
  /** Unset while nothing is due. */
  finished: Promise<void> | undefined;
  private readonly due = new Set<IcebergTable>();
  private readonly runs = new WeakMap<
    IcebergTable,
    { upkeep: Upkeep; keys: TableKeys | undefined; endedAt: number }
  >();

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

  private open(table: IcebergTable, keys: TableKeys | undefined): Upkeep {
    const { sink, settings, targetBytes, rewrite } = this.tools;
    const merges = keys && new Compactor(keys, targetBytes, rewrite);
    return new Upkeep(table, { sink, settings, targetBytes, rewrite, merges });
  }

  private async runAll(): Promise<void> {
    const { sink, signal, onTrouble } = this.tools;
    for (const table of this.due) {
      this.due.delete(table);
      const keys = this.tools.knownKeys(table);
      const last = this.runs.get(table);
      const upkeep = last && last.keys === keys ? last.upkeep : this.open(table, keys);
      await upkeep.run(signal).catch(onTrouble);
      this.runs.set(table, { upkeep, keys, endedAt: sink.clock.now() });
    }
    this.finished = undefined;
  }
}
