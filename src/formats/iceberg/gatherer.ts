import { PenstockError } from '../../base/errors.js';
import { CHUNK_OUTPUT_BYTES } from '../../base/record-limits.js';
import type { ByteWriter } from '../../base/bytes/byte-writer.js';
import { type Change, type ChangeReader, NO_POSITION } from '../change.js';
import { ColumnGatherer, type FolderRows } from '../columns/gatherer.js';
import type { ChunkContext, OutputRecord, Part, Shapes, TableWish } from '../encoder.js';
import type { Grouping } from '../format.js';
import type { Shape } from '../schema/shape.js';
import type { TimeReader } from '../time/reader.js';
import { EditedRow } from './edited-row.js';
import { FirstValues } from './first-values.js';
import { areSameNames, type Role } from './keyed.js';
import type { PartitionSpec } from './metadata.js';
import { badTable } from './names.js';
import type { PartitionTerm } from './partition-by.js';
import { isPositionColumn } from './positions.js';
import { missingColumn, TableRows } from './table-rows.js';

/** A chunk that will come again ends once so many rows have shown their shape. */
const UNKNOWN_ROW_BYTES = CHUNK_OUTPUT_BYTES / 2000;

const DELETE: Role = { removes: 'keys' };
const OLD_KEY: Role = { removes: 'keys', isMove: true };
const TRUNCATE: Role = { removes: 'all' };

/** How a pipeline's rows get their key, if they have one. */
export interface Keying {
  /** The user's choice. */
  key: string[] | undefined;
  changeOf: ChangeReader | undefined;
}

/** Gathers rows for tables. A folder is a table's name, and a variant one of its partitions. */
export class TableGatherer extends ColumnGatherer {
  private chunk!: ChunkContext;
  private readonly unknown = new Set<string>();
  /** Of tables that are not known. */
  private readonly firstValues = new Map<string, FirstValues>();
  /** Of tables that are not known, and have had a change other than a truncate. */
  private readonly keys = new Map<string, readonly string[]>();
  /** The last names that were found to be a table's key, and that key. */
  private checked: (readonly string[])[] = [];
  private readonly edited = new EditedRow();

  constructor(
    grouping: Grouping,
    private readonly times: TimeReader,
    retyped: string[],
    private readonly keying: Keying,
    private readonly terms: PartitionTerm[] = [],
  ) {
    super(grouping, times, retyped);
  }

  override begin(chunk: ChunkContext): void {
    super.begin(chunk);
    this.chunk = chunk;
    this.unknown.clear();
    this.firstValues.clear();
    this.keys.clear();
  }

  override encode(record: OutputRecord, out: ByteWriter, name: string): string {
    const { key, changeOf } = this.keying;
    const { stamp } = this.rowsOf(name);
    const change = changeOf?.(record);
    if (!stamp && !this.isShown) {
      this.survey(change ? this.firstRow(change, name) : withKey(record, key), out, name);
    } else if (change && stamp instanceof TableRows && stamp.key) {
      this.change(change, stamp, stamp.key, out, name);
    } else {
      const row = change ? this.edited.withOperation(change) : record;
      super.encode(row, out, name);
      if (this.isShown) this.noteValues(row, name);
    }
    return '';
  }

  override partsOf(name: string, text: Buffer): Iterable<Part> {
    const { stamp, table, subject } = this.folders.get(name)!;
    if (stamp instanceof TableRows && !stamp.partitioner.isInDoubt) {
      return stamp.parts(table!, subject.tables[0]!, text);
    }
    if (this.isShown) return super.partsOf(name, text);
    this.unknown.add(name);
    return [];
  }

  override finish(): Shapes {
    const tableShapes = new Map<string, Shape>();
    const known = new Set<string>();
    for (const [name, { subject, stamp }] of this.folders) {
      if (stamp) known.add(name);
      if (subject.survey) tableShapes.set(name, subject.survey.shape.root);
    }
    super.finish();
    if (this.isShown) return { tableShapes, fields: this.fieldReports() };
    if (this.unknown.size === 0) return tableShapes.size > 0 ? { tableShapes } : {};
    const wishOf = (name: string): TableWish => ({
      shape: tableShapes.get(name),
      isOutgrown: known.has(name),
      nonTimes: this.firstValues.get(name)?.nonTimes(),
      ...(this.keying.changeOf && { changes: { key: this.keys.get(name) } }),
    });
    return { unknownTables: new Map([...this.unknown].map((one) => [one, wishOf(one)])) };
  }

  protected override placeOf(name: string): Pick<FolderRows, 'subject' | 'stamp'> {
    const { tables, isFull } = this.chunk.schema ?? {};
    const schema = tables?.get(name);
    if (schema?.refusal) throw badTable(schema.refusal);
    if (!schema && isFull) {
      throw badTable(`the table ${name} would be one more than \`sink.table.limit\` allows`);
    }
    const spec = schema?.spec && (JSON.parse(schema.spec) as PartitionSpec);
    const stamp = spec && !this.isShown ? new TableRows(this.chunk, spec, schema.key) : undefined;
    return { subject: this.addSubject(`table ${name}`, schema), stamp };
  }

  private survey(row: OutputRecord, out: ByteWriter, name: string): void {
    super.encode(row, out, name);
    this.noteValues(row, name);
    this.hasten(UNKNOWN_ROW_BYTES);
  }

  private noteValues(row: OutputRecord, name: string): void {
    const values = this.firstValues.get(name) ?? new FirstValues(this.terms, this.times);
    this.firstValues.set(name, values);
    values.add(row);
  }

  /** A preview makes no table, so this is how it finds a misspelt field. */
  private fieldReports(): NonNullable<Shapes['fields']> {
    const all = [...this.firstValues.values()];
    const terms = this.terms.filter(({ field }) => all.length > 0 && !isPositionColumn(field));
    return terms.map(({ field }) => {
      return { step: 'sink.table.partitionBy', field, isFound: all.some((one) => one.has(field)) };
    });
  }

  /** What a change shows of a table that is not known. */
  private firstRow(change: Change, name: string): OutputRecord {
    if (change.operation === 'truncate') {
      if (!this.chunk.schema?.tables?.get(name)?.isAbsent) return change.row();
      const message = `the table ${name} is made for its first row, and this truncate came before it`;
      throw new PenstockError('record.bad-change', message);
    }
    const key = this.keying.key ?? change.keyNames();
    const row = key.length === 0 ? this.edited.withOperation(change) : withKey(change.row(), key);
    if (!this.keys.get(name)?.length) this.keys.set(name, key);
    if (key.length === 0 || change.operation !== 'delete') return row;
    // The rest of an old row may be what steps take out of new ones.
    const fields = this.terms.flatMap(({ field }) => [field, field.split('.')[0]!]);
    return this.edited.only(row, [...key, ...fields]);
  }

  private change(
    change: Change,
    rows: TableRows,
    key: string[],
    out: ByteWriter,
    name: string,
  ): void {
    const { operation, position, isRough, isPartial, source } = change;
    const stored = position === NO_POSITION ? NaN : isRough ? -1 - position : position;
    if (operation !== 'truncate' && !this.keying.key) this.checkKey(change.keyNames(), key);
    const oldKey = change.oldKey();
    if (oldKey) {
      rows.expect(OLD_KEY, stored, source);
      super.encode(this.edited.only(oldKey, key), out, name);
    }
    let row = change.row();
    let role: Role | undefined;
    if (operation === 'truncate') role = TRUNCATE;
    else if (operation === 'delete') role = change.isOfOldKey ? OLD_KEY : DELETE;
    else if (isPartial) role = { has: membersOf(row), ...(oldKey && { isMove: true }) };
    if (operation === 'delete') row = this.edited.only(row, key);
    rows.expect(role, stored, source);
    super.encode(row, out, name);
  }

  private checkKey(own: readonly string[], key: string[]): void {
    if (own === this.checked[0] && key === this.checked[1]) return;
    if (areSameNames(own, key)) return void (this.checked = [own, key]);
    const message = `the table's key is ${key.join(', ')}, and this change has ${own.join(', ') || 'none'}`;
    throw new PenstockError('record.bad-change', message);
  }
}

function membersOf(row: OutputRecord, withNulls = true): string[] {
  const { json } = row;
  const root = row.root();
  const names: string[] = [];
  for (let index = 0, count = json.isObject(root) ? json.count(root) : 0; index < count; index++) {
    if (withNulls || !json.isAbsent(json.valueAt(root, index))) {
      names.push(json.text(json.nameAt(root, index)));
    }
  }
  return names;
}

/** A table is made only of rows that have its key. */
function withKey(row: OutputRecord, key: readonly string[] | undefined): OutputRecord {
  const members = key && membersOf(row, false);
  const missing = key?.find((name) => !members!.includes(name));
  if (missing !== undefined) throw missingColumn(missing);
  return row;
}
