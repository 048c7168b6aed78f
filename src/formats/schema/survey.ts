import type { JsonDocument } from '../../base/json/document.js';
import { Kind, type JsonNode } from '../../base/json/view.js';
import { Fields } from '../columns/fields.js';
import { cellsAllowed, MAX_COLUMN_DEPTH } from '../columns/limits.js';
import { SURE_DOUBLE_DIGITS } from '../columns/numbers.js';
import { repeatedName } from '../columns/repeated-name.js';
import { valueFits } from '../columns/scalars.js';
import { elementOf, isScalar, memberOf, type ColumnType } from '../columns/types.js';
import { numeralOf } from '../columns/values.js';
import { elementShape, memberCount, RowShape, Seen, type Shape } from './shape.js';
import type { SourceOf } from './sources.js';

type Type = ColumnType | undefined;

/** Lists no longer than this cannot fill too many cells. */
const SHORT_LIST = 64;
const ELEMENT_BYTES = 4;

/** Null, `[]` and `{}` tell no type, and nor does what holds only them. */
export function tellsType(json: JsonDocument, node: JsonNode, sourceOf: SourceOf): boolean {
  const kind = json.kind(node);
  if ((kind !== Kind.Null && kind < Kind.Array) || sourceOf(node)) return true;
  for (let index = kind === Kind.Null ? 0 : json.count(node); --index >= 0;) {
    if (tellsType(json, json.valueAt(node, index), sourceOf)) return true;
  }
  return false;
}

/** Sums up the rows of a chunk that its schema does not cover. */
export class Survey {
  readonly shape = new RowShape();
  /** Finds members without making strings of their names. */
  private readonly indexes = new Map<Shape, Fields<Shape>>();
  private json!: JsonDocument;
  private sourceOf!: SourceOf;

  /**
   * @param known The sink's columns.
   * @param source The source's type, for values that a module gave back under the same name.
   */
  add(json: JsonDocument, row: JsonNode, known: Type, source: Type, sourceOf: SourceOf): void {
    this.json = json;
    this.sourceOf = sourceOf;
    this.addValue(this.shape.root, row, known, source, 0);
  }

  private addValue(shape: Shape, node: JsonNode, known: Type, alike: Type, depth: number): void {
    const { json } = this;
    const kind = json.kind(node);
    const fixed = known?.isTentative ? undefined : known;
    const source = this.sourceOf(node) ?? (this.mayKeep(alike, node) ? alike : undefined);
    if (source && (depth > 0 || source.kind === 'struct')) this.shape.expect(source, shape);
    if (kind === Kind.Null || (fixed && isScalar(fixed))) return;

    // A source's type holds a place only for as long as every value there fits it.
    const expected = shape.source ?? (known && isScalar(known) ? known : undefined);
    if (expected && !valueFits(json, node, expected)) shape.seen |= Seen.Unexpected;
    if (kind === Kind.Number) return this.addNumber(shape, node);
    if (kind < Kind.Array) {
      shape.seen |= kind === Kind.String ? Seen.String : Seen.Boolean;
      return;
    }

    shape.seen |= kind === Kind.Array ? Seen.Array : Seen.Object;
    const isRepeating = kind === Kind.Object && repeatedName(json, node) !== undefined;
    if (depth >= MAX_COLUMN_DEPTH || isRepeating) shape.seen |= Seen.Irregular;
    else if (kind === Kind.Array) this.addElements(shape, node, known, source ?? alike, depth);
    else this.addMembers(shape, node, known, source ?? alike, depth);
  }

  /** A hash or a word can look like base64, so bytes keep their type only by their node. */
  private mayKeep(type: Type, node: JsonNode): boolean {
    if (!type || !isScalar(type) || type.kind === 'binary') return false;
    return this.json.isAbsent(node) || valueFits(this.json, node, type);
  }

  private addNumber(shape: Shape, node: JsonNode): void {
    const { json } = this;
    shape.seen |= json.isInteger(node) ? Seen.Number : Seen.Number | Seen.Fraction;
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
    const count = json.count(list);
    const element = elementShape(shape);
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
    if (known?.kind === 'struct' && !known.isTentative) shape.seen |= Seen.Struct;
    if (known?.kind === 'map' && !(shape.seen & Seen.Map)) this.shape.turnIntoMap(shape);
    let index = this.indexes.get(shape);
    if (!index) this.indexes.set(shape, (index = new Fields()));
    index.beginObject();
    for (let at = 0, count = json.count(node); at < count; at++) {
      const value = json.valueAt(node, at);
      const field = shape.seen & Seen.Map ? undefined : index.find(json, json.nameAt(node, at));
      const name = field?.name.text ?? json.text(json.nameAt(node, at));
      const source = memberOf(alike, name);
      if (!field && !source && !tellsType(json, value, this.sourceOf)) continue;
      const member = field?.value ?? this.shape.member(shape, name);
      if (!member) continue;
      if (!field && !(shape.seen & Seen.Map)) index.add(name, member);
      this.addValue(member, value, memberOf(known, name), source, depth + 1);
    }
  }
}
