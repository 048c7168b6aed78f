import { hash } from 'node:crypto';
import { KiB } from '../../../base/units.js';
import { givenUp } from '../../checkpointer.js';
import type { FileRecord, RollReason } from '../../commit/entry.js';
import { DEAD_LETTER_FOLDER } from '../../commit/file-name.js';
import { addCounts, type Block, noCounts } from '../../../worker/contract.js';
import type { SchemaKeeper } from '../../schema/keeper.js';
import type { FileFactory } from './file-factory.js';
import { GroupedUpload } from './grouped-upload.js';
import { PartFile } from './part-file.js';
import type { Delivery } from '../../sink.js';

const WORTH_A_PART = 64 * KiB;
/** A file that is closing takes several times the memory of one that waits. */
const CLOSING_AT_ONCE = 256;

export function folderOf(block: Block): string {
  return block.kind === 'data' ? block.folder : DEAD_LETTER_FOLDER;
}

/** A block's variant, which may be long, as the log records it. */
export function variantId(variant: string): string {
  return variant && hash('sha256', variant).slice(0, 12);
}

/** The files of one partition between two checkpoints, which no reader can see yet. */
export class OpenFiles {
  readonly counts = noCounts();
  /** By variant, then folder: a variant may be long, and is shared by many folders. */
  private readonly open = new Map<string, Map<string, PartFile>>();
  private readonly files: PartFile[] = [];
  private readonly closed = new Map<PartFile, Promise<FileRecord>>();
  /** Files by the end of their folder's time, until the partition has passed it. */
  private readonly byEnd = new Map<number, PartFile[]>();
  private isDiscarded = false;

  constructor(
    private readonly factory: FileFactory,
    private readonly onFailure: (error: unknown) => void,
  ) {}

  get count(): number {
    return this.files.length;
  }

  /** Rows that still wait as JSON then take a rival's types, and need not be read again. */
  async publishSchemas(): Promise<void> {
    await Promise.all([...this.columns().keys()].map((keeper) => keeper.publish()));
  }

  /** Rejects with `schema.changed` unless the stored schemas have the columns of its files. */
  async confirmSchemas(): Promise<void> {
    await Promise.all([...this.columns()].map(([keeper, columns]) => keeper.confirm(columns)));
  }

  openFiles(): PartFile[] {
    return this.files.filter((file) => !this.closed.has(file));
  }

  append({ blocks, counts, now, maxTime, shape, tableShapes }: Delivery): void {
    const { keepers } = this.factory;
    let taken = 0;
    try {
      if (shape) keepers?.keeperOf('').learn(shape);
      for (const [table, own] of tableShapes ?? []) keepers?.keeperOf(table).learn(own);
      addCounts(this.counts, counts);
      for (const block of blocks) {
        const file = this.fileFor(block, now);
        taken++;
        file.append(block);
        if (file.isFull) this.roll(file, 'size');
      }
    } catch (error) {
      // As when a table was forgotten while its rows were on their way.
      this.factory.setup.account.drop(blocks.slice(taken));
      throw error;
    }
    if (maxTime !== undefined) this.leaveBehind(maxTime);
  }

  roll(file: PartFile, reason: RollReason): void {
    const closed = file.close(reason);
    closed.catch(this.onFailure);
    this.closed.set(file, closed);
  }

  /** Ends every file. Resolves once all their parts are in the store. */
  async close(reason: RollReason): Promise<FileRecord[]> {
    const open = this.openFiles().values();
    const closeRest = async (): Promise<void> => {
      for (const file of open) {
        if (this.isDiscarded) throw givenUp();
        this.roll(file, reason);
        await this.closed.get(file);
      }
    };
    await Promise.all(Array.from({ length: Math.min(this.count, CLOSING_AT_ONCE) }, closeRest));
    return Promise.all(this.closed.values());
  }

  /** Only while no entry that lists these files can be in force. */
  async discard(): Promise<void> {
    this.isDiscarded = true;
    await Promise.all(this.files.map((file) => file.discard()));
  }

  /** The schemas that its files have been given so far. */
  private columns(): Map<SchemaKeeper, Set<string>> {
    const byKeeper = new Map<SchemaKeeper, Set<string>>();
    for (const { target } of this.files) {
      if (!(target instanceof GroupedUpload)) continue;
      const columns = byKeeper.get(target.schema) ?? new Set();
      byKeeper.set(target.schema, target.columns ? columns.add(target.columns) : columns);
    }
    return byKeeper;
  }

  /** A backlog passes many time folders in one checkpoint, and their parts would never fill. */
  private leaveBehind(time: number): void {
    for (const [end, files] of this.byEnd) {
      if (end > time) continue;
      this.byEnd.delete(end);
      for (const file of files) if (file.canShip && file.pendingCost >= WORTH_A_PART) file.ship();
    }
  }

  private fileFor(block: Block, now: number): PartFile {
    const folder = folderOf(block);
    const { kind, variant, firstOffset, lastOffset } = block;
    const byFolder = this.open.get(variant) ?? new Map<string, PartFile>();
    this.open.set(variant, byFolder);
    const current = byFolder.get(folder);
    if (current && !this.closed.has(current)) {
      if (!current.target.isOutgrown) return current;
      this.roll(current, 'schema');
    }

    const { layouts, account } = this.factory.setup;
    const file = new PartFile(
      { kind, firstOffset, lastOffset, records: 0, variant: variantId(variant), openedAt: now },
      this.factory.open(folder, block, this.onFailure),
      layouts[kind].frame(variant),
      account,
      this.onFailure,
    );
    byFolder.set(folder, file);
    this.files.push(file);
    const end = block.folderEnd;
    if (end !== undefined && !this.byEnd.get(end)?.push(file)) this.byEnd.set(end, [file]);
    return file;
  }
}
