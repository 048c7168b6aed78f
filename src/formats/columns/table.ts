import { sum } from '../../base/collections.js';
import type { JsonDocument } from '../../base/json/document.js';
import type { JsonNode } from '../../base/json/view.js';
import { Fields } from './fields.js';
import { ColumnNames, MAX_COLUMNS } from './limits.js';
import type { Projection } from './projection.js';
import { NO_VALUES, PlainValues } from './plain.js';
import { fieldCount, isScalar, storedName } from './types.js';
import type { ColumnType, StructType } from './types.js';
import { wayOf } from './ways.js';

const FIRST_SLOTS = 8;
const NO_SLOTS = new Int32Array(0);

/** Stands for the repeated group between a list or a map and its elements. */
const ENTRY: StructType = { kind: 'struct', fields: [] };

/**
 * The values at one place in a table's rows. Each names its slot: the value of the parent that it
 * is in. A null takes nothing, so a row costs what it holds however many columns there are.
 */
export class Vector {
  count = 0;
  slots = NO_SLOTS;
  values = NO_VALUES;
  /** `fillWith` gave all the same value. `values` then has it once, and `slots` says nothing. */
  isAlike = false;
  /** Where each value begins in `values`, by which it is taken back. */
  private starts = NO_SLOTS;
  /** 0 until the table knows that it is in use. */
  private room = 0;
  private capacity = 0;

  /** In the order of the file's schema. */
  readonly children: Vector[] = [];
  /** Of a struct. `extra` is not among its fields. */
  readonly fields: Fields<Vector> | undefined;
  readonly extra: Vector | undefined;
  /** Of a list or a map. Its children are the element, or the key and the value. */
  readonly entry: Vector | undefined;
  /** The columns of the file at or below it. */
  readonly leaves: number;
  /** Tells it from its siblings, and from the same field under another type. */
  readonly key: string;
  readonly way: number;
  private names: ColumnNames | undefined;

  /** @param path As messages show it. */
  constructor(
    readonly table: Table,
    readonly parent: Vector | undefined,
    readonly name: string,
    readonly type: ColumnType,
    readonly path: string,
    isExtra = false,
  ) {
    this.key = `${isExtra ? 'extra' : storedName(type)} ${name}`;
    this.fields = this.extra = this.entry = this.names = undefined;
    this.way = wayOf(type);
    parent?.children.push(this);
    table.size++;
    if (type.kind === 'struct') {
      this.fields = new Fields();
      for (const { name, type: inner } of type.fields) {
        const isExtra = name === type.extra;
        const field = new Vector(table, this, name, inner, this.pathOf(name), isExtra);
        if (isExtra) this.extra = field;
        else this.fields.add(name, field);
      }
    } else if (!isScalar(type)) {
      const isMap = type.kind === 'map';
      const inside = isMap ? `${path}.*` : `${path}[]`;
      const entry = new Vector(table, this, isMap ? 'key_value' : 'list', ENTRY, inside);
      if (isMap) {
        const key = { ...(type.key ?? { kind: 'string' }), id: type.keyId, isRequired: true };
        new Vector(table, entry, 'key', key, inside);
      }
      new Vector(table, entry, isMap ? 'value' : 'element', type.element, inside);
      this.entry = entry;
    }
    const below = (this.entry ?? this).children;
    this.leaves = isScalar(type) ? 1 : sum(below, (child) => child.leaves);
  }

  /** Of a list or a map. */
  get element(): Vector {
    return this.entry!.children.at(-1)!;
  }

  pathOf(member: string): string {
    return this.parent ? `${this.path}.${member}` : member;
  }

  /** Whether a new member of this struct could get a column. */
  hasRoomFor(name: string): boolean {
    if (!this.names) {
      this.names = new ColumnNames((this.type as StructType).reserved);
      for (const child of this.children) this.names.claim(child.name);
    }
    return this.names.allows(name);
  }

  /** Begins a value in the parent's `slot`, and returns its own. A scalar is then appended. */
  add(slot: number): number {
    const { count } = this;
    if (count === this.room) this.reserve(1);
    this.slots[count] = slot | 0;
    this.starts[count] = this.values.length;
    this.count = count + 1;
    return count;
  }

  reserve(more: number): void {
    const { table } = this;
    if (this.isAlike && more === 0) return;
    this.spellOut();
    if (this.room === 0) table.used.push(this);
    if (this.values === NO_VALUES && isScalar(this.type)) this.values = new PlainValues();
    const needed = Math.max(1, this.count + more);
    if (needed > this.slots.length) {
      const length = Math.max(FIRST_SLOTS, needed, 2 * this.slots.length);
      this.slots = longer(this.slots, length);
      this.starts = longer(this.starts, length);
    }
    this.room = this.slots.length;
  }

  /** Gives the same value to each of the parent's next slots. Each before has one. */
  fillWith(value: Uint8Array, more = this.parent!.count - this.count): void {
    if (more === 0) return;
    // Further down, the slots are needed to tell a null from a missing parent.
    if (this.count === 0 && this.parent === this.table.root) {
      this.reserve(0);
      this.values.copy(value);
      this.isAlike = true;
    }
    if (this.isAlike && this.values.view().equals(value)) this.room = this.count += more;
    else this.repeat(value, more);
  }

  /** Gives each slot a copy of the value that they share. */
  spellOut(): void {
    if (!this.isAlike) return;
    const { count } = this;
    const value = Buffer.from(this.values.view());
    this.isAlike = false;
    this.count = this.values.length = 0;
    this.repeat(value, count);
  }

  private repeat(value: Uint8Array, more: number): void {
    this.reserve(more);
    const { slots, starts, values } = this;
    let at = values.extend(more * value.length);
    values.buffer.fill(value, at, values.length);
    for (let slot = this.count; slot < this.count + more; slot++, at += value.length) {
      slots[slot] = slot;
      starts[slot] = at;
    }
    this.count += more;
  }

  /** Where a value begins in `values`. After the last, where they end. */
  startOf(index: number): number {
    return index < this.count ? this.starts[index]! : this.values.length;
  }

  /** Drops the values in the parent's slots from `slot` on. */
  cutAt(slot: number): void {
    this.spellOut();
    let { count } = this;
    while (count > 0 && this.slots[count - 1]! >= slot) count--;
    if (count < this.count) this.values.length = this.starts[count]!;
    this.count = count;
  }

  clear(): void {
    const capacity = this.values.buffer.length + 2 * this.slots.byteLength;
    this.table.capacity += capacity - this.capacity;
    this.capacity = capacity;
    this.count = this.room = this.values.length = 0;
    this.isAlike = false;
  }
}

/** Rows of one schema, as columns. It is filled, read and cleared many times. */
export class Table {
  /** The number of its vectors. */
  size = 0;
  readonly root: Vector;
  /** The vectors that may have values, each after its parent. */
  readonly used: Vector[] = [];
  readonly isFull: boolean;
  /** The memory that its vectors had when it was last cleared. */
  capacity = 0;
  /** Set before the first row, if readers are to write one with each. */
  projection: Projection | undefined;

  /**
   * @param isClosed A member with no column is a fault.
   * @param isGrowing Such a member may be about to get one, so even its `[]` or `{}` is kept.
   */
  constructor(
    readonly columns: StructType,
    readonly isClosed: boolean,
    readonly isGrowing = false,
  ) {
    this.root = new Vector(this, undefined, 'schema', columns, '');
    this.isFull = fieldCount(columns) >= MAX_COLUMNS;
  }

  get rows(): number {
    return this.root.count;
  }

  /** Begins a row, and returns its slot. */
  addRow(): number {
    return this.root.add(this.root.count);
  }

  /** Keeps the first `rows`, and takes back whatever came after them, whole or not. */
  cutAt(rows: number): void {
    for (const vector of this.used) vector.cutAt(vector.parent?.count ?? rows);
  }

  clear(): void {
    for (const vector of this.used.splice(0)) vector.clear();
  }
}

/** The general rules of what fits, to which a decoder leaves its unusual values. */
export interface ValueReader {
  /** Appends one value of a row. False if the schema must grow for it; throws if it never can. */
  readValue(vector: Vector, json: JsonDocument, node: JsonNode, slot: number): boolean;
  /** Whether the source's type for a column has outgrown it, so that the schema has to follow. */
  promotes(vector: Vector, source: ColumnType | undefined): boolean;
}

export function longer(cells: Int32Array, length: number): Int32Array<ArrayBuffer> {
  const result = new Int32Array(length);
  result.set(cells);
  return result;
}
