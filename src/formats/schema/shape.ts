import { sum } from '../../base/collections.js';
import { MAX_COLUMNS, MAX_NAME_LENGTH, MAX_STRUCT_FIELDS } from '../columns/limits.js';
import { fieldCount, memberOf, type ScalarType, type StructType } from '../columns/types.js';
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
  /** A member that the sink's schema or its source's names. It has a place however full the shape. */
  Named: 8192,
} as const;

const LEAVES = Seen.Boolean | Seen.Number | Seen.String | Seen.Irregular;
export const KINDS = LEAVES | Seen.Array | Seen.Object;

/** Fewer rows may each be one of a kind, and wide. */
const ROWS_TO_JUDGE = 100;

/**
 * All the values at one place in some rows, summed up as far as choosing a type needs. It is plain
 * data, so workers send theirs to the sink, which merges them.
 */
export interface Shape {
  seen: number;
  /** Of the values, where that is known. */
  count: number;
  /** The kinds of the values that had no type at their source. */
  untyped: number;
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
  return { seen, count: 0, untyped: 0, integerDigits: 0, scale: 0, ...empty };
}

export function memberCount({ members, element }: Shape): number {
  const inMembers = sum(members?.values() ?? [], (member) => 1 + memberCount(member));
  return inMembers + (element ? memberCount(element) : 0);
}

/** Whether there are types, and a source has given every one. */
export function isFromSource(shape: Shape): boolean {
  const told = placesIn(shape).filter(({ seen, source }) => source ?? seen & LEAVES);
  return told.length > 0 && told.every(keepsSource);
}

function placesIn(shape: Shape, places: Shape[] = []): Shape[] {
  const { members, element, source } = shape;
  places.push(shape);
  if (source) return places;
  for (const member of members?.values() ?? []) placesIn(member, places);
  return element ? placesIn(element, places) : places;
}

/** Whether the source's type suits all the values. After a `cast`, only nulls still have it. */
export function keepsSource({ seen, source, untyped }: Shape): boolean {
  return !!source && !(seen & Seen.Unexpected) && !(untyped & ~kindsOf(source));
}

/** The kinds of JSON that a step may put in place of a type's values. */
export function kindsOf(type: ScalarType): number {
  switch (type.kind) {
    case 'json':
      return KINDS;
    // Only its node tells bytes from a word or a hash.
    case 'binary':
      return 0;
    case 'boolean':
      return Seen.Boolean;
    case 'timestamp':
      return type.unit ? Seen.String | Seen.Number : Seen.String;
    case 'string':
    case 'date':
    case 'time':
      return Seen.String;
    default:
      return Seen.Number;
  }
}

export function elementShape(shape: Shape): Shape {
  return (shape.element ??= newShape());
}

/** The shape of some rows. It grows by `MAX_COLUMNS` unnamed members at most. */
export class RowShape {
  readonly root = newShape(Seen.Object | Seen.Struct);
  private memberCount = 0;

  /** Where a member's values go, if anywhere. An object that has no room turns into a map. */
  member(object: Shape, name: string, isNamed = false): Shape | undefined {
    if (object.seen & Seen.Map) return elementShape(object);
    const members = (object.members ??= new Map<string, Shape>());
    const known = members.get(name);
    if (known) return known;

    const hasRoom =
      this.memberCount < MAX_COLUMNS && (object === this.root || members.size < MAX_STRUCT_FIELDS);
    if (isNamed || (hasRoom && name.length <= MAX_NAME_LENGTH)) {
      this.memberCount++;
      return members.set(name, newShape(isNamed ? Seen.Named : 0)).get(name);
    }
    if (!(object.seen & Seen.Struct)) return this.turnIntoMap(object);
    object.seen |= Seen.Stray;
    return undefined;
  }

  merge(from: Shape, into = this.root): void {
    if (from.seen & Seen.Map) this.turnIntoMap(into);
    into.seen |= from.seen;
    into.count += from.count;
    into.untyped |= from.untyped;
    into.integerDigits = Math.max(into.integerDigits, from.integerDigits);
    into.scale = Math.max(into.scale, from.scale);
    if (from.source) noteSource(into, from.source);
    if (from.element) this.merge(from.element, elementShape(into));
    for (const [name, member] of from.members ?? []) {
      const place = this.member(into, name, (member.seen & Seen.Named) !== 0);
      if (place) this.merge(member, place);
    }
  }

  /**
   * Whether the new top-level names are data, such as ids, as most have come only once. It is sure
   * when they would fill the schema.
   */
  namesChange(known: StructType): 'no' | 'maybe' | 'surely' {
    const columns = (members: Shape[]): number => sum(members, (one) => 1 + memberCount(one));
    const fresh = this.membersBeyond(known).map(([, member]) => member);
    const all = columns(fresh);
    const once = columns(fresh.filter(({ count }) => count === 1));
    if (once === 0 || once < 0.75 * all) return 'no';
    const fills = Math.max(fieldCount(known) + all, this.memberCount) >= MAX_COLUMNS;
    const isSure = fills && once >= MAX_COLUMNS / 2 && this.root.count >= ROWS_TO_JUDGE;
    return isSure ? 'surely' : 'maybe';
  }

  /** Makes strays of the new top-level names that have come only once. */
  dropSingles(known: StructType): void {
    for (const [name, member] of this.membersBeyond(known)) {
      if (member.count !== 1) continue;
      this.root.members!.delete(name);
      this.root.seen |= Seen.Stray;
      this.memberCount -= 1 + memberCount(member);
    }
  }

  private membersBeyond(known: StructType): [string, Shape][] {
    const members = [...(this.root.members ?? [])];
    return members.filter(([name, { seen }]) => !(seen & Seen.Named) && !memberOf(known, name));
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

export function noteSource(shape: Shape, type: ScalarType): void {
  const wider = widerOf(shape.source ?? type, type);
  if (wider) shape.source = wider;
  else shape.seen |= Seen.Unexpected;
}
