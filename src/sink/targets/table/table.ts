import pLimit from 'p-limit';
import { sleep } from '../../../base/clock.js';
import { hasCode, PenstockError } from '../../../base/errors.js';
import { backoffMs } from '../../../base/retry.js';
import { SECOND } from '../../../base/units.js';
import type { TableMetadata } from '../../../formats/iceberg/metadata.js';
import type { TableUpdate } from '../../../formats/iceberg/updates.js';
import type { Access } from '../../commit/access.js';
import type { Catalog, LoadedTable } from './catalog/catalog.js';

const CONFLICT_PAUSES = { firstPauseMs: 20, maxPauseMs: 2 * SECOND };

export const MADE_PROPERTY = 'penstock.made';

export const SEEK_CURE =
  'Run `penstock seek --to table` to write them again, or `penstock seek --to current` to go on without them';

/** Looks at a table, and returns what is still to change in it, if anything. */
export type Plan = (
  metadata: TableMetadata,
) => Promise<TableUpdate | undefined> | TableUpdate | undefined;

/** One table, as this daemon last saw it. Another under the same name is not this one. */
export class IcebergTable {
  /** Commits that a rival's came before. */
  conflicts = 0;
  isGone = false;
  /** Set while it is being loaded again. */
  askedAt: number | undefined;
  private loadedAt = -Infinity;
  private readonly inTurn = pLimit(1);
  /** A commit may be in force that `loaded` lacks. */
  private isStale = false;

  /** @param access Its store takes whole URIs as keys. */
  private constructor(
    readonly name: string,
    private loaded: LoadedTable,
    private readonly catalog: Catalog,
    readonly access: Access,
  ) {}

  /** Undefined if there is none. */
  static async load(
    name: string,
    catalog: Catalog,
    { clock, retry }: Omit<Access, 'store'>,
  ): Promise<IcebergTable | undefined> {
    const loaded = await retry(() => catalog.load(name));
    if (!loaded) return undefined;
    const store = await retry(() => catalog.storeOf(name));
    return new IcebergTable(name, loaded, catalog, { store, clock, retry });
  }

  get metadata(): TableMetadata {
    return this.loaded.metadata;
  }

  get uuid(): string {
    return this.metadata['table-uuid'];
  }

  get title(): string {
    return titleOf(this.name);
  }

  /** Where new files of a kind go. */
  folderFor(kind: 'data' | 'metadata'): string {
    const { location, properties } = this.metadata;
    return properties[`write.${kind}.path`]?.replace(/\/+$/, '') ?? `${location}/${kind}`;
  }

  /** Unless it was loaded at `since` or later. Rejects with `table.replaced` if it was dropped. */
  refresh(since = Infinity): Promise<void> {
    return this.inTurn(() => (this.isStale || this.loadedAt < since ? this.reload() : undefined));
  }

  /**
   * Commits what `plan` returns. After a conflict or an unclear reply it asks again, with the
   * table as it is then, so a plan must tell from that whether its work has been done.
   */
  change(plan: Plan): Promise<void> {
    const { catalog, name } = this;
    const { clock, retry } = this.access;
    return this.inTurn(async () => {
      for (let conflicts = 1; ; conflicts++) {
        if (this.isStale) await this.reload();
        const base = this.loaded;
        let change: TableUpdate | undefined;
        try {
          change = await plan(base.metadata);
        } catch (error) {
          if (!hasCode(error, 'table.file-missing')) throw error;
          // The snapshot in hand may have expired since.
          await this.reload();
          if (this.loaded.metadataUri === base.metadataUri) throw error;
          continue;
        }
        if (!change) return;
        const requirements: TableUpdate['requirements'] = [
          { type: 'assert-table-uuid', uuid: this.uuid },
          ...change.requirements,
        ];
        // A second attempt is not sent: it only ends the pause after a failure.
        const next = await retry(async () => {
          if (this.isStale) return 'unclear';
          this.isStale = true;
          return catalog.commit(name, base, { ...change, requirements });
        });
        if (typeof next === 'object') return this.take(next);
        if (!next) this.conflicts++;
        await sleep(clock, backoffMs(conflicts, { ...CONFLICT_PAUSES, clock }));
      }
    });
  }

  private async reload(): Promise<void> {
    this.askedAt = this.access.clock.now();
    const loaded = await this.access
      .retry(() => this.catalog.load(this.name))
      .finally(() => (this.askedAt = undefined));
    if (loaded?.metadata['table-uuid'] === this.uuid) return this.take(loaded);
    this.isGone = this.isStale = true;
    throw replaced(this.name);
  }

  private take(loaded: LoadedTable): void {
    this.loaded = loaded;
    this.loadedAt = this.access.clock.now();
    this.isStale = false;
  }
}

/** Whether Penstock made it. */
export function isOwnTable({ properties }: TableMetadata): boolean {
  return properties[MADE_PROPERTY] === 'true';
}

/** As sentences name a table. */
export function titleOf(name: string): string {
  return name ? `the table ${name}` : "the table at the sink's URL";
}

export function replaced(name: string): PenstockError {
  return new PenstockError(
    'table.replaced',
    `${titleOf(name)} was dropped, or is in another catalog, with the rows that it had been given. ${SEEK_CURE}`,
  );
}
