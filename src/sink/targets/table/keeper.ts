import { PenstockError } from '../../../base/errors.js';
import { NO_COLUMNS, storedName, type StructType } from '../../../formats/columns/types.js';
import {
  isSourceColumn,
  keyOf,
  SOURCE_POSITION,
  SOURCE_TABLE,
} from '../../../formats/iceberg/keyed.js';
import { currentSchema, specOf, type Schema } from '../../../formats/iceberg/metadata.js';
import { isPositionColumn } from '../../../formats/iceberg/positions.js';
import { structOf } from '../../../formats/iceberg/types.js';
import { overlay } from '../../../formats/schema/versions.js';
import {
  type Offer,
  SchemaKeeper,
  type SchemaNews,
  type StoredSchema,
} from '../../schema/keeper.js';
import { checkTableKey, conformed, fitTable, mapTypes } from './fit.js';
import type { Rewrite } from './rewriter.js';
import { type IcebergTable, isOwnTable } from './table.js';
import { widen } from './upkeep/widen.js';
import { successorsOf } from './upkeep/widened.js';

interface TableSchema extends StoredSchema {
  /** What a new version is needed for. */
  stamp: string;
  schemaId: number;
  spec: string;
  key: string[] | undefined;
  widenings: number;
}

export interface KeeperTools {
  declared: StructType | undefined;
  /** The user's choice. */
  key: string[] | undefined;
  /** The rows are a database's changes, which go by the table's key if it has one. */
  takesChanges: boolean;
  /** They may be those of several source tables. */
  mayBeShared: boolean;
  /** The order of the first rows' fields, for a table that has just been made. */
  order: string[];
  /** The partitions that commit together share one look at the table. */
  freshMs: number;
  widenBelow: number;
  rewrite: Rewrite;
  tell: (news: SchemaNews) => void;
  beforeInferring: () => Promise<void>;
  /** Someone else has renamed, retyped or dropped a column, or made it optional. */
  onAltered: () => void;
  onTrouble: (error: unknown) => void;
}

/** Keeps a table's schema, which other engines may change too. */
export class TableKeeper extends SchemaKeeper<TableSchema> {
  /** Columns that have proved too large or too varied to widen. */
  private readonly settled = new Set<number>();

  /** Throws if the table cannot be written. */
  constructor(
    private readonly table: IcebergTable,
    private readonly tools: KeeperTools,
  ) {
    super(
      { declared: undefined, isClosed: false },
      (news) => {
        const { spec, key } = this.stored!;
        tools.tell({ ...news, schema: { ...news.schema, spec, ...(key && { key }) } });
      },
      tools.beforeInferring,
    );
    this.adopt(this.read(), false);
  }

  /** No file that passes `confirm` has a column from before so many widenings. */
  get widenings(): number {
    return this.stored!.widenings;
  }

  /** Takes in the table as it was at `since`, or later. */
  look(since: number): Promise<void> {
    return this.inTurn(() => this.catchUp(since));
  }

  protected override async catchUp(
    since = this.table.access.clock.now() - this.tools.freshMs,
  ): Promise<void> {
    await this.table.refresh(since);
    if (this.stamp() !== this.stored!.stamp) this.adopt(this.read());
  }

  protected override adopt(version: TableSchema, isNews?: boolean): void {
    if (this.stored) {
      const found = meaningsOf(version.columns);
      const wanted = meaningsOf(JSON.parse(this.columns) as StructType);
      const isAltered = ([id, old]: [number, string]): boolean =>
        found.get(id) !== old && found.get(id) !== wanted.get(id);
      if ([...meaningsOf(this.stored.columns)].some(isAltered)) this.tools.onAltered();
    }
    super.adopt(version, isNews);
  }

  protected override conform(columns: StructType, nextId: () => number): StructType {
    const stored = this.stored!.columns;
    const closing = mapTypes(columns, [stored], (type, [theirs]) => {
      if (theirs?.mayWiden && type.mayWiden === false) this.settled.add(theirs.id!);
      return this.settled.has(type.id!) ? { ...type, mayWiden: false } : type;
    });
    return conformed(closing, stored, nextId);
  }

  protected async store({ columns, lastId }: Offer): Promise<TableSchema> {
    const { table, tools } = this;
    const base = this.stored!;
    const successors: Record<number, number> = {};
    const paths = new Map<number, string>();
    mapTypes(base.columns, [columns], (type, [own], path) => {
      if (own!.id !== type.id && paths.set(type.id!, path)) successors[type.id!] = own!.id!;
      return type;
    });
    const isOutdated = (): boolean => this.stamp() !== base.stamp;
    if (isOutdated()) return this.read();
    const schema = this.schemaOf(columns);
    if (paths.size === 0) {
      await table.change(() =>
        isOutdated()
          ? undefined
          : {
              requirements: [
                { type: 'assert-current-schema-id', 'current-schema-id': base.schemaId },
                { type: 'assert-last-assigned-field-id', 'last-assigned-field-id': base.lastId },
              ],
              updates: [
                { action: 'add-schema', schema, 'last-column-id': lastId },
                { action: 'set-current-schema', 'schema-id': -1 },
              ],
            },
      );
      return this.read();
    }
    const outcome = await widen(table, schema, lastId, successors, tools.rewrite, tools.widenBelow);
    if (typeof outcome === 'object') {
      // The others are offered again.
      for (const id of outcome.refused) this.settled.add(id);
      const names = outcome.refused.map((id) => paths.get(id));
      const message =
        `${names.join(', ')} of ${table.title} cannot be widened: a stored value would change, ` +
        'equality deletes apply, or more than `sink.table.widenBelow` would be rewritten';
      tools.onTrouble(new PenstockError('table.not-widened', message));
    }
    return this.read();
  }

  private stamp(): string {
    const { metadata } = this.table;
    return `${metadata['current-schema-id']} ${metadata['last-column-id']} ${metadata['default-spec-id']}`;
  }

  private read(): TableSchema {
    const { metadata, name } = this.table;
    const { key: chosen, takesChanges, mayBeShared } = this.tools;
    checkTableKey(name, metadata, chosen);
    const names = keyOf(currentSchema(metadata)).map((field) => field.name);
    const key = names.length > 0 && (chosen || takesChanges) ? names : undefined;
    let wanted = this.tools.declared;
    if (key && takesChanges) {
      const fields = mayBeShared ? [SOURCE_POSITION, SOURCE_TABLE] : [SOURCE_POSITION];
      wanted = overlay(wanted, { ...NO_COLUMNS, fields }) as StructType;
    }
    const { columns, declared } = fitTable(name, metadata, wanted, this.settled);
    if (key && !takesChanges) columns.reserved!.push(SOURCE_POSITION.name);
    if (key && !(takesChanges && mayBeShared)) columns.reserved!.push(SOURCE_TABLE.name);
    this.declare(declared);
    return {
      columns,
      key,
      number: metadata['current-schema-id'] + 1,
      lastId: metadata['last-column-id'],
      stamp: this.stamp(),
      schemaId: metadata['current-schema-id'],
      spec: JSON.stringify(specOf(metadata, metadata['default-spec-id'])),
      widenings: Object.keys(successorsOf(metadata)).length,
    };
  }

  /** A table that Penstock made has the records' fields first, in their order. */
  private schemaOf(columns: StructType): Schema {
    const { metadata } = this.table;
    const current = currentSchema(metadata);
    const { fields } = structOf(columns, current);
    const order = metadata.snapshots.length === 0 ? this.tools.order : [];
    const rankOf = (name: string): number =>
      isPositionColumn(name) || isSourceColumn(name)
        ? order.length + 1
        : (order.indexOf(name) + 1 || order.length + 1) - 1;
    if (isOwnTable(metadata)) fields.sort((a, b) => rankOf(a.name) - rankOf(b.name));
    const id = 1 + Math.max(...metadata.schemas.map((one) => one['schema-id']));
    return { ...current, fields, 'schema-id': id };
  }
}

/** By field id, all that decides which values a column takes. */
function meaningsOf(columns: StructType): Map<number, string> {
  const meanings = new Map<number, string>();
  mapTypes(columns, [], (type, _, path) => {
    meanings.set(type.id!, JSON.stringify([path, storedName(type), type.isRequired ?? false]));
    return type;
  });
  return meanings;
}
