import { PenstockError } from '../../base/errors.js';
import { MAX_RECORD_BYTES, tooLarge } from '../../base/record-limits.js';
import { CLOSE_BRACE, COLON, COMMA, OPEN_BRACE } from '../../base/json/chars.js';
import type { JsonDocument } from '../../base/json/document.js';
import { IN_SCRATCH } from '../../base/json/nodes.js';
import { Kind, type JsonNode } from '../../base/json/view.js';
import { isWidenedFor, promotionOf } from '../schema/promotion.js';
import { NO_SOURCE, tellsType, type SourceOf } from '../schema/sources.js';
import type { Uncovered } from '../schema/survey.js';
import type { TimeReader } from '../time/reader.js';
import { cellsAllowed, MAX_STRUCT_FIELDS } from './limits.js';
import { repeatedName } from './repeated-name.js';
import { refuseRepeats, repeatedField, unknownField } from './row.js';
import { putScalar } from './scalars.js';
import type { Table, ValueReader, Vector } from './table.js';
import { elementOf, memberOf, type ColumnType, type ScalarType, type StructType } from './types.js';
import * as Usual from './usual.js';
import { describeType, excerpt, numeralOf } from './values.js';

// Local constants compile to immediates, where imported ones are loaded on every use.
const { Array: ARRAY, Null: NULL, Object: OBJECT, String: STRING } = Kind;
const { putUsual } = Usual;
const SLOT_BYTES = 4;
const MAX_ROW_BYTES = 2 * MAX_RECORD_BYTES;

/**
 * Writes scanned or edited JSON into a table. Every rule of what fits is here; the readers that go
 * straight from bytes take only what is sure, and leave the rest to this.
 */
export class TreeReader implements ValueReader, Uncovered {
  /** What the last row took. */
  bytes = 0;
  sourceOf: SourceOf = NO_SOURCE;
  /** Looks for promotions even where the values fit. */
  isThorough = false;
  /** The last row had a `[]` or `{}` with no column, which was left out. */
  hasEmpties = false;
  json!: JsonDocument;
  overfull: JsonNode | undefined;
  private cells = 0;
  /** The outermost list or map that has filled the most cells. */
  private fullest: Vector | undefined;
  private fullestNode: JsonNode | undefined;
  private fullestCells = 0;
  private isCovered = true;

  /** @param isFinal The schema was made for these rows, and will not grow for them. */
  constructor(
    readonly times: TimeReader,
    private readonly declared: ColumnType | undefined,
    private readonly isFinal: boolean,
  ) {}

  /**
   * Appends a row. False if the schema must grow for it, and a `record.*` error if it never can.
   * Either way the caller cuts the table back.
   */
  read(table: Table, json: JsonDocument, row: JsonNode): boolean {
    this.begin(json);
    this.members(table.root, row, table.addRow());
    return this.end();
  }

  readValue(vector: Vector, json: JsonDocument, node: JsonNode, slot: number): boolean {
    this.begin(json);
    this.value(vector, node, slot);
    return this.end() && !(this.hasEmpties && vector.table.isGrowing);
  }

  private begin(json: JsonDocument): void {
    this.json = json;
    this.bytes = this.cells = this.fullestCells = 0;
    this.overfull = undefined;
    this.hasEmpties = false;
    this.isCovered = true;
  }

  private end(): boolean {
    if (!this.isCovered || this.cells <= cellsAllowed(this.bytes)) return this.isCovered;
    this.overfull = this.fullestNode;
    if (this.fullest!.type.isTentative) return false;
    throw new PenstockError(
      'record.too-large',
      `"${this.fullest!.path}" would take far more memory as columns than as text; declare it as json`,
    );
  }

  private value(vector: Vector, node: JsonNode, slot: number): void {
    const { json } = this;
    if (this.isThorough) this.compare(vector, node);
    if (json.kind(node) === NULL) return;
    const own = vector.add(slot);
    const { values } = vector;
    const before = values.length;
    if (!putUsual(json, node, vector.way, values)) this.otherValue(vector, node, own);
    // Edits can put one large node in many places.
    if ((this.bytes += values.length - before + SLOT_BYTES) > MAX_ROW_BYTES) throw tooLarge();
  }

  private otherValue(vector: Vector, node: JsonNode, own: number): void {
    const { json } = this;
    const { type, values } = vector;
    if (vector.children.length === 0) {
      if (!putScalar(json, node, type as ScalarType, values, this.times)) this.misfit(vector, node);
    } else if (json.kind(node) !== (type.kind === 'list' ? ARRAY : OBJECT)) {
      this.misfit(vector, node);
    } else if (vector.entry) {
      this.entries(vector, node, own);
    } else {
      this.members(vector, node, own);
    }
  }

  private members(struct: Vector, object: JsonNode, slot: number): void {
    const { json } = this;
    const fields = struct.fields!;
    let straysAt = -1;
    let hasUnknown = false;
    fields.beginObject();
    for (let at = json.listOf(object), end = at + 2 * json.count(object); at < end; at += 2) {
      const name = json.listed(at);
      const value = json.listed(at + 1);
      const field = fields.find(json, name);
      if (field !== undefined) {
        if (fields.isRepeat(field)) return this.repeated(struct, field.name.text);
        this.value(field.value, value, slot);
      } else if (struct.table.isClosed) {
        const path = struct.pathOf(json.text(name));
        throw unknownField(path, 'add it to schema, set undeclared: infer');
      } else if (tellsType(json, value, this.sourceOf)) {
        hasUnknown = true;
        const isStray = struct.extra && (this.isFinal || !this.hasRoom(struct, name, value));
        if (isStray) straysAt = this.stray(struct.extra, name, value, slot, straysAt);
        else this.isCovered = false;
      } else if (json.kind(value) !== NULL) {
        this.hasEmpties = true;
      }
    }
    const repeated = hasUnknown ? repeatedName(json, object) : undefined;
    if (repeated !== undefined) return this.repeated(struct, repeated);
    if (straysAt < 0) return;
    const { values } = struct.extra!;
    values.byte(CLOSE_BRACE);
    values.closeBytes(straysAt);
  }

  private hasRoom(struct: Vector, name: JsonNode, value: JsonNode): boolean {
    if (struct.table.isFull || (struct.type as StructType).isFull) return false;
    const isFull = struct.parent && struct.children.length >= MAX_STRUCT_FIELDS;
    return struct.hasRoomFor(this.json.text(name)) && (!isFull || !!this.sourceOf(value));
  }

  /** Returns the mark of the object's strays, which is -1 before the first. */
  private stray(extra: Vector, name: JsonNode, value: JsonNode, slot: number, at: number): number {
    if (at < 0) extra.add(slot);
    const { values } = extra;
    const before = values.length;
    const mark = at < 0 ? values.openBytes() : at;
    values.byte(at < 0 ? OPEN_BRACE : COMMA);
    this.json.write(name, values);
    values.byte(COLON);
    this.json.write(value, values);
    if ((this.bytes += values.length - before) > MAX_RECORD_BYTES) throw tooLarge();
    return mark;
  }

  private entries(container: Vector, node: JsonNode, slot: number): void {
    const { json } = this;
    const { element } = container;
    const entry = container.entry!;
    const key = container.type.kind === 'map' ? entry.children[0] : undefined;
    const count = json.count(node);
    if (key && container.type.isTentative && repeatedName(json, node) !== undefined) {
      this.isCovered = false;
    } else if (key) {
      refuseRepeats(json, node, `${container.path}.`);
    }
    const before = this.cells;
    this.cells += count * container.leaves;
    this.bytes += count * SLOT_BYTES;
    for (let index = 0; index < count; index++) {
      const own = entry.add(slot);
      if (key) this.value(key, json.nameAt(node, index), own);
      this.value(element, json.valueAt(node, index), own);
    }
    if (this.cells - before < this.fullestCells) return;
    this.fullestCells = this.cells - before;
    this.fullest = container;
    this.fullestNode = node;
  }

  /** A nested object can still turn into JSON text, unless its type is fixed. */
  private repeated(struct: Vector, name: string): void {
    if (!struct.type.isTentative) throw repeatedField(struct.pathOf(name));
    this.isCovered = false;
  }

  private compare(vector: Vector, node: JsonNode): void {
    const source = this.sourceOf(node);
    if (!this.promotes(vector, source)) return;
    this.isCovered = false;
    if (isTextForBytes(vector.type, source) && !this.json.isAbsent(node)) this.misfit(vector, node);
  }

  promotes(vector: Vector, source: ColumnType | undefined): boolean {
    const { type } = vector;
    const differs = !!promotionOf(type, source) || isTextForBytes(type, source);
    return differs && !this.declaredTypeOf(vector);
  }

  private declaredTypeOf({ parent, name }: Vector): ColumnType | undefined {
    if (!parent) return this.declared;
    if (parent.entry) return this.declaredTypeOf(parent);
    const outer = this.declaredTypeOf(parent);
    return parent.parent?.entry ? elementOf(outer) : memberOf(outer, name);
  }

  private misfit(vector: Vector, node: JsonNode): void {
    const { json } = this;
    const { type, path } = vector;
    const declared = this.declaredTypeOf(vector);
    const name = vector.parent?.parent?.entry ? '' : vector.name;
    const mayGrow = type.isTentative || (type.mayWiden && isWidenedFor(json, node, type));
    if (mayGrow || (!declared && promotionOf(type, this.sourceOf(node, name)))) {
      this.isCovered = false;
      return;
    }
    const text = excerpt(json.text(node));
    const value = json.kind(node) === STRING ? JSON.stringify(text) : text;
    const isInferred = !declared && type.mayWiden === undefined;
    const cure = roundingCure(json, node, type) ?? (isInferred ? DECLARE_WIDER : '');
    throw new PenstockError(
      'record.wrong-type',
      `the column "${path}" is ${describeType(type)} and cannot hold ${value}${cure}`,
    );
  }
}

const DECLARE_WIDER =
  '. Stored files have that type: declare a wider one in `sink.schema` with ' +
  '`undeclared: infer`, and replay the dead letters';

/** A wider column is no cure for the stray digits of a computed number, such as 244.89999999999998. */
function roundingCure(json: JsonDocument, node: JsonNode, type: ColumnType): string | undefined {
  if (json.kind(node) !== Kind.Number || !(json.tag(node) & IN_SCRATCH)) return undefined;
  const { scale, integerDigits } = numeralOf(json, node);
  if (type.kind === 'double' && scale > 0) {
    return '. It has more digits than a double: write round(…, 2) or cast(… as double) in an `expr`';
  }
  if (type.kind !== 'decimal' || integerDigits > type.precision - type.scale) return undefined;
  return (
    `. A step gave it over ${type.scale} decimals, as arithmetic on doubles does in a module. ` +
    `Round it, with Number(x.toFixed(${type.scale})) there or round(x, ${type.scale}) in an \`expr\`, ` +
    'whose arithmetic is exact'
  );
}

/** A word can look like base64, and would be stored as other bytes. */
function isTextForBytes(column: ColumnType, source: ColumnType | undefined): boolean {
  return column.kind === 'binary' && source?.kind === 'string';
}
