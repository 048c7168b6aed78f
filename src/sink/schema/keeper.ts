import { NO_COLUMNS, type StructType } from '../../formats/columns/types.js';
import type { ChunkSchema } from '../../formats/encoder.js';
import type { Grouping } from '../../formats/format.js';
import { schemaChanged } from '../../formats/schema/changed.js';
import { cover } from '../../formats/schema/cover.js';
import { isFromSource, RowShape, Seen, type Shape } from '../../formats/schema/shape.js';
import {
  type SchemaChanges,
  changesFrom,
  includes,
  numbered,
  overlay,
} from '../../formats/schema/versions.js';

export type SchemaRules = Pick<Grouping, 'declared' | 'isClosed' | 'isText'>;

export interface SchemaNews {
  /** For the workers. */
  schema: ChunkSchema;
  /** The newest in the store that is known here, or 0. */
  version: number;
  /** Set if that version has just been made or found, and follows the last one that was told. */
  changes?: SchemaChanges | undefined;
  /** Set if the schema is of one of the topic's tables. */
  table?: string;
}

export interface StoredSchema {
  number: number;
  columns: StructType;
  /** The greatest field id that was ever given. */
  lastId: number;
}

/** The keepers of one topic's rows. */
export interface Keepers {
  /** Must have resolved before anything else is called. */
  load(): Promise<void>;
  /** For the blocks of a folder. */
  keeperOf(folder: string): SchemaKeeper;
  /** For all of them. */
  publish(): Promise<void>;
  renew?(): Promise<void>;
  /** For a claim that begins, where others may alter columns. */
  watch?(): SchemaWatch;
}

/**
 * Rejects with `schema.changed` if a column has been altered since the claim began: its workers
 * chose partitions and made dead letters by the old one.
 */
export type SchemaWatch = (hasDeadLetters: boolean) => Promise<void>;

export type Offer = Omit<StoredSchema, 'number'>;

/**
 * A daemon's view of the sink's schema for one topic or table. A column is first only seen, in rows that
 * wait as JSON. It is *tentative* once a file needs it, and workers then fill it; a wider value
 * after that has the staged records read again. It is fixed once a version in the store has it.
 */
export abstract class SchemaKeeper<Stored extends StoredSchema = StoredSchema> {
  protected stored: Stored | undefined;
  private derived = { latest: NO_COLUMNS, columns: '', revision: 0 };
  /** Rows have been seen since `derived` was. */
  private isStale = false;
  private lastId = 0;
  protected seen = new RowShape();
  private told = '';
  /** What `told` is the JSON of. */
  private toldType = NO_COLUMNS;
  /** Workers have been told that `columns` has more than they know. */
  private isGrowing = false;
  /** Top-level names have been found to keep changing. It lasts as long as this keeper. */
  private isFull = false;
  private writing: Promise<void> = Promise.resolve();

  /** @param beforeInferring Gives partitions that have not been read yet their say. */
  constructor(
    protected rules: SchemaRules,
    private readonly tell: (news: SchemaNews) => void,
    private readonly beforeInferring: () => Promise<void> = () => Promise.resolve(),
  ) {}

  /** Covers every row that has been seen. A `StructType`, as JSON. */
  get columns(): string {
    return this.current().columns;
  }

  /** Changes whenever a name or a type in `columns` does. */
  get revision(): number {
    return this.current().revision;
  }

  private get latest(): StructType {
    return this.current().latest;
  }

  learn(shape: Shape): void {
    this.seen.merge(shape);
    const isInDoubt = this.ration();
    this.isStale = true;
    // No later value widens a source's type, so there is nothing to wait for.
    if (isFromSource(shape) && !isInDoubt) this.announce();
    else if (!this.isGrowing && this.told !== this.columns) {
      this.isGrowing = true;
      const schema = { columns: this.told, isGrowing: true };
      this.tell({ schema, version: this.stored?.number ?? 0 });
    }
  }

  /** A file is about to get `columns`. Returns the revision. */
  settle(): number {
    // Parquet has no file without a column.
    if (this.latest.fields.length === 0) {
      this.seen.root.seen |= Seen.Stray;
      this.derive();
    }
    this.announce();
    return this.revision;
  }

  /** Earlier columns, with the field ids that they have now. */
  renumbered(columns: string): string {
    if (columns === this.columns) return columns;
    const { latest } = this;
    return JSON.stringify(numbered(JSON.parse(columns) as StructType, latest, latest, () => -1));
  }

  /** Makes the store's schema cover all that has been seen, or takes a rival's types. */
  publish(): Promise<void> {
    return this.inTurn(async () => {
      if (this.isInferring()) await this.beforeInferring();
      await this.catchUp?.();
      this.settle();
      while (!includes(this.stored?.columns, this.latest)) {
        const columns = overlay(this.stored?.columns, this.latest) as StructType;
        await this.offer({ columns, lastId: this.lastId });
      }
      this.seen = new RowShape();
    });
  }

  /** Rejects with `schema.changed` unless the store's schema has these files' columns. */
  async confirm(files: Iterable<string>): Promise<void> {
    for (const text of files) {
      const columns = JSON.parse(text) as StructType;
      if (this.hasStored(columns)) continue;
      await this.publish();
      if (!this.hasStored(columns)) throw schemaChanged();
    }
  }

  /** Offers the version after `stored`, and returns the newest that is known then. */
  protected abstract store(own: Offer): Promise<Stored>;

  /** Takes in what others have changed, where that may be more than new columns. */
  protected catchUp?(): Promise<void>;

  /** Makes columns such as their store can have. */
  protected conform?(columns: StructType, nextId: () => number): StructType;

  protected inTurn(step: () => Promise<void>): Promise<void> {
    return (this.writing = this.writing.catch(() => {}).then(step));
  }

  protected async offer(own: Offer): Promise<void> {
    this.adopt(await this.store(own));
  }

  protected adopt(version: Stored | undefined, isNews = true): void {
    // What has been seen is judged by the version that it was seen under.
    this.current();
    const before = this.stored?.columns ?? NO_COLUMNS;
    const columns = version?.columns ?? NO_COLUMNS;
    this.stored = version;
    this.lastId = version?.lastId ?? 0;
    this.derive(columns);
    this.announce(isNews ? changesFrom(before, columns) : undefined);
  }

  /** For what is seen from now on, and the next version. */
  protected declare(declared: StructType): void {
    this.current();
    this.rules = { ...this.rules, declared };
  }

  private hasStored(columns: StructType): boolean {
    const stored = this.stored?.columns;
    return includes(stored, columns) && (!this.rules.isText || startsWith(stored!, columns));
  }

  private isInferring(): boolean {
    if (this.rules.isText) return false;
    return this.latest.fields.length === 0 || this.columns.includes('"isTentative":true');
  }

  /** A growing schema gets a shape with every chunk, and is mostly not asked for until a file ends. */
  private current(): typeof this.derived {
    if (this.isStale) this.derive();
    return this.derived;
  }

  /** @param earlier Has the ids that fields keep. */
  protected derive(earlier = this.derived.latest): void {
    const { latest: last, revision } = this.derived;
    const { declared, isClosed, isText } = this.rules;
    const stored = this.stored?.columns ?? NO_COLUMNS;
    const open = declared ? (overlay(stored, declared) as StructType) : stored;
    const fixed = isClosed ? declared! : open;
    // A header keeps its order, unless a rival has stored another.
    const base = isText && startsWith(last, fixed) ? last : fixed;
    const start = this.isFull ? { ...base, isFull: true } : base;
    const covering = cover(start, this.seen.root, declared);
    const nextId = (): number => ++this.lastId;
    const withIds = numbered(covering, earlier, fixed, nextId);
    const latest = this.conform?.(withIds, nextId) ?? withIds;
    const { added, retyped } = changesFrom(last, latest);
    const changes = added.length + retyped.length > 0 ? 1 : 0;
    this.derived = { latest, columns: JSON.stringify(latest), revision: revision + changes };
    this.isStale = false;
  }

  /**
   * Keeps names that came once from filling the schema. Those that workers know stay, since files
   * may have them. Returns whether some are in doubt, and so had better stay unknown.
   */
  private ration(): boolean {
    const told = this.toldType;
    const verdict = this.isFull ? undefined : this.seen.namesChange(told);
    if (verdict === 'surely') [this.isFull, this.derived.latest] = [true, told];
    if (this.isFull) this.seen.dropSingles(told);
    return verdict === 'maybe';
  }

  private announce(changes?: SchemaChanges): void {
    if (this.told === this.columns && !changes && !this.isGrowing) return;
    this.isGrowing = false;
    this.told = this.columns;
    this.toldType = this.latest;
    this.tell({ schema: { columns: this.columns }, version: this.stored?.number ?? 0, changes });
  }
}

function startsWith(whole: StructType, part: StructType): boolean {
  return part.fields.every(({ name }, place) => whole.fields[place]?.name === name);
}
