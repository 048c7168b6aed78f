import { sum } from '../../base/collections.js';
import { MAX_COLUMNS, MAX_NAME_LENGTH, MAX_STRUCT_FIELDS } from '../columns/limits.js';
import { isScalar, type ColumnType, type ScalarType } from '../columns/types.js';
import { widerOf } from './promotion.js';

/** What has been seen in one place. Bits are only ever added. */
export const Seen = {
  Boolean: 1,
  Number: 2,
  String: 4,
  Array: 8,
  Object: 16,
  /** Something that only JSON text can hold. */
  Irregular: 32,
  /** A number written with a point or an exponent. */
  Fraction: 64,
  BeyondLong: 128,
  BeyondDouble: 256,
  /** A value that the source's type cannot hold. */
  Unexpected: 512,
  /** An object that stays a struct, since a map would undo the types of its fields. */
  Struct: 1024,
  /** A member of such an object that can have no column. */
  Stray: 2048,
  /** An object that is taken for a map. */
  Map: 4096,
} as const;

export const KINDS =
  Seen.Boolean | Seen.Number | Seen.String | Seen.Array | Seen.Object | Seen.Irregular;

/**
 * All the values at one place in some rows, summed up as far as choosing a type needs. It is plain
 * data, so workers send theirs to the sink, which merges them.
 */
export interface Shape {
  seen: number;
  integerDigits: number;
  scale: number;
  /** The type that the values had at their source. */
  source: ScalarType | undefined;
  members: Map<string, Shape> | undefined;
  /** A list's elements, or a map's values. */
  element: Shape | undefined;
}

export function newShape(seen = 0): Shape {
  const empty = { source: undefined, members: undefined, element: undefined };
  return { seen, integerDigits: 0, scale: 0, ...empty };
}

export function memberCount({ members, element }: Shape): number {
  const inMembers = sum(members?.values() ?? [], (member) => 1 + memberCount(member));
  return inMembers + (element ? memberCount(element) : 0);
}

/** Whether a source has given the type of every value. */
export function isFromSource({ seen, source, members, element }: Shape): boolean {
  if (source) return !(seen & Seen.Unexpected);
  if (seen & (Seen.Boolean | Seen.Number | Seen.String | Seen.Irregular)) return false;
  return [...(members?.values() ?? []), ...(element ? [element] : [])].every(isFromSource);
}

export function elementShape(shape: Shape): Shape {
  return (shape.element ??= newShape());
}

/** The shape of some rows. It only grows, and never past `MAX_COLUMNS` members. */
export class RowShape {
  readonly root = newShape(Seen.Object | Seen.Struct);
  private memberCount = 0;

  /** Where a member's values go, if anywhere. An object that has no room turns into a map. */
  member(object: Shape, name: string): Shape | undefined {
    if (object.seen & Seen.Map) return elementShape(object);
    const members = (object.members ??= new Map<string, Shape>());
    const known = members.get(name);
    if (known) return known;

    const staysStruct = (object.seen & Seen.Struct) !== 0;
    const hasRoom =
      this.memberCount < MAX_COLUMNS && (staysStruct || members.size < MAX_STRUCT_FIELDS);
    if (hasRoom && name.length <= MAX_NAME_LENGTH) {
      this.memberCount++;
      return members.set(name, newShape()).get(name);
    }
    if (!staysStruct) return this.turnIntoMap(object);
    object.seen |= Seen.Stray;
    return undefined;
  }

  merge(from: Shape, into = this.root): void {
    if (from.seen & Seen.Map) this.turnIntoMap(into);
    into.seen |= from.seen;
    into.integerDigits = Math.max(into.integerDigits, from.integerDigits);
    into.scale = Math.max(into.scale, from.scale);
    if (from.source) noteSource(into, from.source);
    if (from.element) this.merge(from.element, elementShape(into));
    for (const [name, member] of from.members ?? []) {
      const place = this.member(into, name);
      if (place) this.merge(member, place);
    }
  }

  /** Takes in the type that a source gives a place, even if its values there are null. */
  expect(type: ColumnType, into = this.root): void {
    if (isScalar(type)) return noteSource(into, type);
    if (type.kind === 'map') this.turnIntoMap(into);
    into.seen |= type.kind === 'list' ? Seen.Array : Seen.Object;
    if (type.kind !== 'struct') return this.expect(type.element, elementShape(into));
    into.seen |= Seen.Struct;
    for (const field of type.fields) {
      const place = this.member(into, field.name);
      if (place) this.expect(field.type, place);
    }
  }

  /** Returns the shape of its values. */
  turnIntoMap(object: Shape): Shape {
    const members = [...(object.members?.values() ?? [])];
    const element = elementShape(object);
    this.memberCount -= sum(members, (member) => 1 + memberCount(member));
    object.seen |= Seen.Map;
    object.members = undefined;
    for (const member of members) this.merge(member, element);
    return element;
  }
}

function noteSource(shape: Shape, type: ScalarType): void {
  const wider = widerOf(shape.source ?? type, type);
  if (wider) shape.source = wider;
  else shape.seen |= Seen.Unexpected;
}
