import { PenstockError } from '../../base/errors.js';
import type { ByteWriter } from '../../base/bytes/byte-writer.js';
import type { SourceTable } from '../change.js';
import type { Stamp } from '../columns/gatherer.js';
import { PlainValues } from '../columns/plain.js';
import { columnPieces, rowsOfText } from '../columns/segments.js';
import { splitRows } from '../columns/split.js';
import type { Table, Vector } from '../columns/table.js';
import type { ChunkContext, OutputRecord, Part } from '../encoder.js';
import { type Role, SOURCE_POSITION, SOURCE_TABLE } from './keyed.js';
import type { PartitionSpec } from './metadata.js';
import { Partitioner } from './partitioner.js';
import { isPositionColumn, POSITION_COLUMNS } from './positions.js';

/** The vectors of a table that each row is checked against. */
interface Layout {
  table: Table;
  positions: Vector[];
  sourcePosition: Vector | undefined;
  sourceTable: Vector | undefined;
  required: Vector[];
}

const shared = new PlainValues();
const layouts = new WeakMap<Table, Layout>();

/** One table's rows in a chunk. It gives them their position, and parts them by partition. */
export class TableRows implements Stamp {
  readonly partitioner: Partitioner;
  /** Of the rows that wait as JSON. */
  private readonly texts: { group: number; offset: number }[] = [];
  private keptTexts = 0;
  private layout: Layout | undefined;
  /** Of the next row. */
  private role: Role | undefined;
  private position = NaN;
  private source: SourceTable | undefined;
  private named: { source: SourceTable; name: PlainValues } | undefined;
  /** By table and slot, in a keyed table. */
  private readonly rolesIn = new Map<Table, (Role | undefined)[]>();
  /** Of the last row's table. */
  private roles: (Role | undefined)[] = [];

  /** @param key Set if the rows replace those of their key. */
  constructor(
    private readonly chunk: ChunkContext,
    spec: PartitionSpec,
    readonly key: string[] | undefined,
  ) {
    this.partitioner = new Partitioner(spec, key && {});
  }

  /** Describes the next row, which is a change. NaN is no position. */
  expect(role: Role | undefined, position: number, source: SourceTable): void {
    this.role = role;
    this.position = position;
    this.source = source;
  }

  row(table: Table, offset: number): PenstockError | undefined {
    const layout = this.layout?.table === table ? this.layout : this.turnTo(table);
    const { positions, required } = layout;
    const slot = table.rows - 1;
    for (const vector of positions) if (hasValue(vector, slot)) return ownField(vector.name);
    const offsets = positions[2]!;
    offsets.add(slot);
    offsets.values.long(offset);
    for (const { count, slots, parent, path } of required) {
      // Within a column every earlier row had them all, so counting is enough.
      if (count === parent!.count) continue;
      if (parent === table.root && (slots[count - 1] === slot || this.mayLack(path))) continue;
      return missingColumn(path);
    }
    return this.key && this.keyedRow(layout, slot);
  }

  text(table: Table, record: OutputRecord, out: ByteWriter): void {
    const { json, topic, partition, offset } = record;
    const root = record.root();
    const count = json.count(root);
    const { sourcePosition, sourceTable } = this.layout!;
    for (let index = 0; index < count; index++) {
      // Only a null gets this far, but the text would have its name twice.
      const name = json.text(json.nameAt(root, index));
      const isOfSource = name === sourcePosition?.name || name === sourceTable?.name;
      if (isPositionColumn(name) || (this.key && isOfSource)) throw ownField(name);
    }
    const members = JSON.stringify({
      _topic: topic,
      _topic_partition: partition,
      _offset: offset,
      ...(!Number.isNaN(this.position) && { [SOURCE_POSITION.name]: this.position }),
      ...(sourceTable && this.source && { [SOURCE_TABLE.name]: textOf(this.source) }),
    });
    out.length--;
    out.text((count > 0 ? ',' : '') + members.slice(1));
    this.texts.push({ group: this.groupsOf(table, table.rows - 1)[0]!, offset });
  }

  accept(): void {
    this.keptTexts = this.texts.length;
  }

  rollBack(): void {
    this.texts.length = this.keptTexts;
  }

  /** @param spare Has the same columns, and is written over. */
  *parts(table: Table, spare: Table, text: Buffer): Generator<Part> {
    const { partitioner } = this;
    const waiting = new Map<number, { pieces: Uint8Array[]; offsets: number[] }>();
    rowsOfText(text).forEach((piece, index) => {
      const { group, offset } = this.texts[index]!;
      const rows = waiting.get(group) ?? { pieces: [], offsets: [] };
      waiting.set(group, rows);
      rows.pieces.push(piece);
      rows.offsets.push(offset);
    });

    const partOf = (group: number, rows?: Table): Part => {
      const { pieces = [], offsets = [] } = waiting.get(group) ?? {};
      waiting.delete(group);
      const offsetOf = (row: number): number =>
        Number(layoutOf(rows!).positions[2]!.values.words.getBigInt64(8 * row, true));
      return {
        pieces: rows ? [...columnPieces(rows), ...pieces] : pieces,
        variant: partitioner.variants[group]!,
        records: (rows?.rows ?? 0) + offsets.length,
        firstOffset: rows ? offsetOf(0) : offsets[0]!,
        lastOffset: offsets.at(-1) ?? offsetOf(rows!.rows - 1),
      };
    };
    for (const [group, rows] of splitRows(table, this.groupsOf(table), spare)) {
      yield partOf(group, rows);
    }
    for (const group of waiting.keys()) yield partOf(group);
  }

  private turnTo(table: Table): Layout {
    this.rolesIn.set(table, (this.roles = this.rolesIn.get(table) ?? []));
    return (this.layout = layoutOf(table));
  }

  /** What all rows share is filled in only now, at once. */
  private groupsOf(table: Table, first = 0): Int32Array {
    const [topics, partitions] = layoutOf(table).positions as [Vector, Vector];
    shared.reset();
    shared.string(this.chunk.topic);
    topics.fillWith(shared.view());
    shared.reset();
    // Another engine may have promoted it.
    if (partitions.type.kind === 'int') shared.int32(this.chunk.partition);
    else shared.long(this.chunk.partition);
    partitions.fillWith(shared.view());
    const groups = this.partitioner.groupsOf(table, first);
    const roles = this.rolesIn.get(table) ?? [];
    for (let row = first, end = Math.min(roles.length, table.rows); row < end; row++) {
      const role = roles[row];
      if (role) groups[row - first] = this.partitioner.withRole(groups[row - first]!, role);
    }
    return groups;
  }

  private mayLack(column: string): boolean {
    const { role, key } = this;
    if (!role || (role.removes !== 'all' && key!.includes(column))) return false;
    return !role.has?.includes(column);
  }

  private plainName(source: SourceTable): PlainValues {
    if (this.named?.source !== source) {
      this.named = { source, name: new PlainValues() };
      this.named.name.string(textOf(source));
    }
    return this.named.name;
  }

  private keyedRow(layout: Layout, slot: number): PenstockError | undefined {
    const { table, sourcePosition, sourceTable } = layout;
    const { role, position } = this;
    if (hasValue(sourcePosition, slot)) return ownField(SOURCE_POSITION.name);
    if (hasValue(sourceTable, slot)) return ownField(SOURCE_TABLE.name);
    const source = role?.has && this.partitioner.columnsIn(table).find((one) => this.mayLack(one));
    if (source !== undefined) {
      const message = `the change leaves out "${source}", by which the table is partitioned`;
      return new PenstockError('record.bad-change', message);
    }
    if (!Number.isNaN(position)) {
      sourcePosition!.add(slot);
      sourcePosition!.values.long(position);
    }
    if (sourceTable && this.source) {
      sourceTable.add(slot);
      const name = this.plainName(this.source);
      sourceTable.values.append(name.views, 0, name.length);
    }
    this.roles[slot] = role;
    return undefined;
  }
}

function layoutOf(table: Table): Layout {
  const { root } = table;
  const layout = layouts.get(table) ?? {
    table,
    positions: POSITION_COLUMNS.map(({ name }) => root.children.find((one) => one.name === name)!),
    sourcePosition: root.children.find(({ name }) => name === SOURCE_POSITION.name),
    sourceTable: root.children.find(({ name }) => name === SOURCE_TABLE.name),
    required: requiredIn(root).filter(({ path }) => !isPositionColumn(path)),
  };
  layouts.set(table, layout);
  return layout;
}

function hasValue(vector: Vector | undefined, slot: number): boolean {
  if (vector === undefined || vector.count === 0) return false;
  return (vector.isAlike ? vector.count - 1 : vector.slots[vector.count - 1]) === slot;
}

function textOf({ namespace, table }: SourceTable): string {
  return `${namespace}.${table}`;
}

function requiredIn({ children }: Vector): Vector[] {
  return children.flatMap((one) => [...(one.type.isRequired ? [one] : []), ...requiredIn(one)]);
}

export function missingColumn(path: string): PenstockError {
  const message = `the table requires the column "${path}", and the record has no value for it`;
  return new PenstockError('record.missing-field', message);
}

function ownField(name: string): PenstockError {
  return new PenstockError(
    'record.repeated-field',
    `the table's column "${name}" holds the record's position; rename the field of that name`,
  );
}
