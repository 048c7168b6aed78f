import type { JsonDocument } from '../../base/json/document.js';
import { Kind, type JsonNode } from '../../base/json/view.js';
import { Fields } from '../columns/fields.js';
import { cellsAllowed, MAX_COLUMN_DEPTH } from '../columns/limits.js';
import { SURE_DOUBLE_DIGITS } from '../columns/numbers.js';
import { repeatedName } from '../columns/repeated-name.js';
import { valueFits } from '../columns/scalars.js';
import {
  elementOf,
  isScalar,
  memberOf,
  type ColumnType,
  type ScalarType,
} from '../columns/types.js';
import { numeralOf, textFits } from '../columns/values.js';
import { promotionOf } from './promotion.js';
import {
  elementShape,
  kindsOf,
  memberCount,
  noteSource,
  RowShape,
  Seen,
  type Shape,
} from './shape.js';
import { NO_SOURCE, type SourceOf } from './sources.js';

type Type = ColumnType | undefined;

/** Lists no longer than this cannot fill too many cells. */
const SHORT_LIST = 64;
const ELEMENT_BYTES = 4;
const MAX_SEARCHES = 64;

/** A row, and what the reader that had no columns for it knows. */
export interface Uncovered {
  json: JsonDocument;
  sourceOf: SourceOf;
  /** A list or map in it that would take far more memory as columns than as text. */
  overfull: JsonNode | undefined;
}

/** Sums up the rows of a chunk that its schema does not cover. */
export class Survey {
  readonly shape = new RowShape();
  /** Finds members without making strings of their names. */
  private readonly indexes = new Map<Shape, Fields<Shape>>();
  /** The type that each place was last told of, which a list would tell for every element. */
  private readonly expected = new Map<Shape, ColumnType>();
  private readonly searches = new Map<Shape, number>();
  private json!: JsonDocument;
  private row!: Uncovered;

  /**
   * @param known The sink's columns.
   * @param source The source's type, for values that a step put in place of the source's.
   */
  add(row: Uncovered, root: JsonNode, known: Type, source: Type): void {
    this.row = row;
    this.json = row.json;
    this.addValue(this.shape.root, root, known, source, 0);
  }

  private addValue(
    shape: Shape,
    node: JsonNode,
    known: Type,
    alike: Type,
    depth: number,
    name = '',
  ): void {
    const { json } = this;
    shape.count++;
    const kind = json.kind(node);
    const scalar = known && isScalar(known) ? known : undefined;
    const source =
      this.sourceOf(shape, node, scalar, name) ?? (this.mayKeep(alike, node) ? alike : undefined);
    if (source && (depth > 0 || source.kind === 'struct')) this.expect(shape, source, known);
    const mayWiden = known?.mayWiden && kind === Kind.Number;
    if (kind === Kind.Null || (scalar && isFixed(known) && !mayWiden)) return;

    // A source's type holds a place only for as long as every value there fits it.
    const expected = shape.source ?? scalar;
    if (expected && !valueFits(json, node, expected)) shape.seen |= Seen.Unexpected;
    shape.seen |= seenOf(kind);
    if (!source) shape.untyped |= seenOf(kind);
    // What its source keeps exact never makes a double.
    if (source?.kind === 'decimal') shape.seen |= Seen.BeyondDouble;
    if (kind === Kind.Number) return this.addNumber(shape, node);
    if (kind < Kind.Array) return;

    const isRepeating = kind === Kind.Object && repeatedName(json, node) !== undefined;
    if (depth >= MAX_COLUMN_DEPTH || isRepeating || node === this.row.overfull) {
      shape.seen |= Seen.Irregular;
    } else if (kind === Kind.Array) {
      this.addElements(shape, node, known, source ?? alike, depth);
    } else {
      this.addMembers(shape, node, known, source ?? this.editedType(node) ?? alike, depth);
    }
  }

  /** Copies are sought for a while, and after that only where one would change something. */
  private sourceOf(
    shape: Shape,
    node: JsonNode,
    column: ScalarType | undefined,
    name: string,
  ): Type {
    const { json, sourceOf } = this.row;
    const type = sourceOf(node);
    if (type || sourceOf === NO_SOURCE) return type;
    const searches = this.searches.get(shape) ?? 0;
    const isMisfit = column && !json.isAbsent(node) && !valueFits(json, node, column);
    if (searches >= MAX_SEARCHES && shape.source?.kind !== 'binary' && !isMisfit) return undefined;
    this.searches.set(shape, searches + 1);
    return sourceOf(node, name);
  }

  /** Takes in the type that a source gives a place, even if its values there are null. */
  private expect(shape: Shape, type: ColumnType, known: Type): void {
    if (this.expected.get(shape) === type) return;
    this.expected.set(shape, type);
    if (isScalar(type)) {
      if (!isFixed(known) || promotionOf(known!, type)) noteSource(shape, type);
      return;
    }
    if (isFixed(known) && known!.kind !== type.kind) return;
    if (type.kind === 'map') this.shape.turnIntoMap(shape);
    shape.seen |= type.kind === 'list' ? Seen.Array : Seen.Object;
    if (type.kind !== 'struct') {
      return this.expect(elementShape(shape), type.element, elementOf(known));
    }
    shape.seen |= Seen.Struct;
    for (const { name, type: inner } of type.fields) {
      this.expect(this.shape.member(shape, name, true)!, inner, memberOf(known, name));
    }
  }

  /** Whether a value that a step made has the form of the source's. */
  private mayKeep(type: Type, node: JsonNode): boolean {
    const { json } = this;
    if (!type || !isScalar(type) || json.isAbsent(node)) return false;
    if (seenOf(json.kind(node)) & kindsOf(type)) return valueFits(json, node, type);
    const isFloating = type.kind === 'float' || type.kind === 'double';
    return isFloating && textFits(json.text(node), type);
  }

  /** The source's type for an object that a step has changed, by the names that are left. */
  private editedType(object: JsonNode): Type {
    const { json } = this;
    for (let index = 0, count = json.count(object); index < count; index++) {
      const type = this.row.sourceOf(json.nameAt(object, index));
      if (type) return type;
    }
    return undefined;
  }

  private addNumber(shape: Shape, node: JsonNode): void {
    const { json } = this;
    if (!json.isInteger(node)) shape.seen |= Seen.Fraction;
    // The common case: a short integer, no longer than one before it.
    const length = json.end(node) - json.start(node);
    const isShort = length <= shape.integerDigits && length <= SURE_DOUBLE_DIGITS;
    if (isShort && json.isInteger(node)) return;

    const number = numeralOf(json, node);
    if (!json.isInteger(node)) {
      if (!number.isDouble()) shape.seen |= Seen.BeyondDouble;
    } else if (!number.isSafeInteger()) {
      shape.seen |= number.isLong() ? Seen.BeyondDouble : Seen.BeyondDouble | Seen.BeyondLong;
    }
    shape.integerDigits = Math.max(shape.integerDigits, number.integerDigits);
    shape.scale = Math.max(shape.scale, number.writtenScale);
  }

  private addElements(shape: Shape, list: JsonNode, known: Type, alike: Type, depth: number): void {
    const { json } = this;
    const element = elementShape(shape);
    const count = json.count(list);
    let values = 0;
    for (let index = 0; index < count; index++) {
      const value = json.valueAt(list, index);
      values += json.kind(value) < Kind.Array ? 1 : 1 + json.count(value);
      this.addValue(element, value, elementOf(known), elementOf(alike), depth + 1);
    }
    // A long list of sparse structs takes far more room as columns than as text.
    if (count > SHORT_LIST && count * memberCount(element) > cellsAllowed(values * ELEMENT_BYTES)) {
      shape.seen |= Seen.Irregular;
    }
  }

  private addMembers(shape: Shape, node: JsonNode, known: Type, alike: Type, depth: number): void {
    const { json } = this;
    const outline = isFixed(known) || known?.kind === 'map' ? known : alike;
    if (outline?.kind === 'struct') shape.seen |= Seen.Struct;
    if (outline?.kind === 'map' && !(shape.seen & Seen.Map)) this.shape.turnIntoMap(shape);
    let index = this.indexes.get(shape);
    if (!index) this.indexes.set(shape, (index = new Fields()));
    index.beginObject();
    for (let at = 0, count = json.count(node); at < count; at++) {
      const value = json.valueAt(node, at);
      const field = shape.seen & Seen.Map ? undefined : index.find(json, json.nameAt(node, at));
      const name = field?.name.text ?? json.text(json.nameAt(node, at));
      const column = memberOf(known, name);
      if (!column && known?.kind === 'struct' && known.isFull) continue;
      const source = memberOf(alike, name);
      const isNamed = !!column || (!!source && alike!.kind === 'struct');
      if (!field && json.isAbsent(value) && !this.row.sourceOf(value, name)) continue;
      const member = field?.value ?? this.shape.member(shape, name, isNamed);
      if (!member) continue;
      if (!field && !(shape.seen & Seen.Map)) index.add(name, member);
      this.addValue(member, value, column, source, depth + 1, known?.kind === 'map' ? '' : name);
    }
  }
}

function isFixed(column: Type): boolean {
  return column !== undefined && !column.isTentative;
}

/** Of a value that is not null. */
function seenOf(kind: number): number {
  if (kind >= Kind.Array) return kind === Kind.Array ? Seen.Array : Seen.Object;
  if (kind === Kind.Number) return Seen.Number;
  return kind === Kind.String ? Seen.String : Seen.Boolean;
}
