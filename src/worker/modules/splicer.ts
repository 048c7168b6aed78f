import { PenstockError } from '../../base/errors.js';
import { MAX_NESTING } from '../../base/record-limits.js';
import { isDigit } from '../../base/json/chars.js';
import * as View from '../../base/json/view.js';
import type { JsonNode, Kind } from '../../base/json/view.js';
import { AddedNames } from './added-names.js';
import { badResult } from './bad-result.js';
import { ExactNumber } from './exact-number.js';
import { ObjectBuilder, type Original } from './object-builder.js';

// Local constants compile to immediates, where imported ones are loaded on every use.
const { MISSING } = View;
const { Array: ARRAY, Object: OBJECT } = View.Kind;

/** Up to this many members, or searches, searching an object beats filling a Map. */
const FEW_MEMBERS = 32;
const FEW_SEARCHES = 8;

const NOTHING: Original = {
  container: {},
  node: MISSING,
  names: [],
  values: [],
  previous: undefined,
};

const isObject = (value: unknown): value is object => typeof value === 'object' && value !== null;

/** `Object.is` is always a call, where `===` on one type is an instruction. */
const isSameScalar = (given: unknown, value: unknown): boolean => {
  if (typeof value === 'string') return typeof given === 'string' && given === value;
  if (typeof value !== 'number') return !isObject(value) && given === value;
  return typeof given === 'number' && Object.is(given, value);
};

function notJson(what: string): PenstockError {
  return badResult(`The value holds ${what}`);
}

/**
 * Also turns a JavaScript value back into nodes. Whatever still equals what a node gave is that
 * node, and so keeps its bytes. An array or object that was moved is known by its identity, and a
 * new one is compared with what was in its place.
 */
export class Splicer extends ObjectBuilder {
  private readonly addedNames = new AddedNames(this.json);

  override clear(): void {
    super.clear();
    this.addedNames.beginRecord();
  }

  /** `before` is the node that was in this place, or MISSING, and `given` what was read of it. */
  nodeOf(value: unknown, before: JsonNode, given?: unknown, depth = 0): JsonNode {
    if (!isObject(value) || value instanceof ExactNumber) {
      return before !== MISSING && Object.is(given, value) ? before : this.scalarOf(value);
    }
    if (depth >= MAX_NESTING) throw notJson(`a cycle, or over ${MAX_NESTING} levels of nesting`);

    const origin = this.originalOf(value);
    const base =
      origin ?? (before !== MISSING && isObject(given) ? this.originalOf(given) : undefined);
    if (Array.isArray(value)) return this.arrayOf(value, this.ifKind(base, ARRAY), depth + 1);
    if (
      origin === undefined &&
      (Object.getPrototypeOf(value) !== Object.prototype || 'toJSON' in value)
    ) {
      if (before !== MISSING && isCloneOfNumber(value, given)) return before;
      const plain = plainFormOf(value);
      if (plain !== value) return this.nodeOf(plain, before, given, depth + 1);
    }
    return this.objectOf(value, this.ifKind(base, OBJECT), depth + 1);
  }

  private ifKind(base: Original | undefined, kind: Kind): Original {
    return base !== undefined && this.json.kind(base.node) === kind ? base : NOTHING;
  }

  private nameOf(name: string): JsonNode {
    return this.addedNames.add(name) ?? this.scalarOf(name);
  }

  private scalarOf(value: unknown): JsonNode {
    const { json } = this;
    if (typeof value === 'string') return this.lossyNodeOf(value) ?? json.addText(value);
    if (typeof value === 'function' || typeof value === 'symbol')
      throw notJson(`a ${typeof value}`);
    if (typeof value === 'number') {
      if (Number.isFinite(value)) return json.addNumber(value);
      throw notJson(`${value}, which JSON has no number for`);
    }
    return json.addJsonText(String((value as bigint | boolean | null) ?? null));
  }

  private arrayOf(array: unknown[], { node: base, values }: Original, depth: number): JsonNode {
    const { json } = this;
    const count = base === MISSING ? -1 : values.length;
    const mark = json.open();
    let kept = 0;
    for (let i = 0; i < array.length; i++) {
      const before = i < count ? json.valueAt(base, i) : MISSING;
      const node = this.nodeOf(array[i], before, i < count ? values[i] : undefined, depth);
      if (kept === i && node === before) kept++;
      else json.push(node);
    }
    const isSame = kept === count && kept === array.length;
    return isSame ? base : this.close(mark, ARRAY, base, kept);
  }

  private objectOf(
    object: object,
    { node: base, names, values }: Original,
    depth: number,
  ): JsonNode {
    const { json } = this;
    const count = names.length;
    const mark = json.open();
    let places: Map<string, number> | undefined;
    let searches = 0;
    let written = 0;
    /** How many of the first members are as they were. */
    let kept = 0;
    let isSame = base !== MISSING;
    let isReordered = false;

    for (const name in object) {
      // In this exact form, V8 makes the test free.
      if (!Object.prototype.hasOwnProperty.call(object, name)) continue;
      const value = (object as Record<string, unknown>)[name];
      if (value === undefined) continue;
      let place = written++;
      // An unchanged member is usually where it was. Any other is sought from the end, since the
      // last of a repeated name is the one that was read.
      const isNamed = place < count && names[place] === name;
      if (isNamed && place === kept && isSameScalar(values[place], value)) {
        kept++;
        continue;
      }
      if (!isNamed || !Object.is(values[place], value)) {
        if (count > FEW_MEMBERS && ++searches > FEW_SEARCHES) places ??= placesOf(names);
        place = places ? (places.get(name) ?? -1) : lastPlaceOf(name, names);
        isReordered ||= place !== written - 1;
      }
      const before = place < 0 ? MISSING : json.valueAt(base, place);
      const node = this.nodeOf(value, before, place < 0 ? undefined : values[place], depth);
      isSame &&= node === before;
      if (node === before && place === kept && written === kept + 1) kept++;
      else json.pushMember(place < 0 ? this.nameOf(name) : json.nameAt(base, place), node);
    }
    if (isSame && (isReordered || written !== count)) isSame = differsByReading(names, written);
    if (!isSame) return this.close(mark, OBJECT, base, kept);
    json.abandon(mark);
    return base;
  }

  private close(mark: number, kind: Kind, base: JsonNode, kept: number): JsonNode {
    return kept > 0 ? this.json.extend(mark, base, kept) : this.json.build(mark, kind);
  }
}

/** `structuredClone` leaves only the double of an ExactNumber. */
function isCloneOfNumber(value: object, given: unknown): boolean {
  return value instanceof Number && given instanceof ExactNumber && Number(value) === Number(given);
}

/** Reading drops repeated names and moves numeric ones to the front. Neither is an edit. */
function differsByReading(read: readonly string[], written: number): boolean {
  const names = [...new Set(read)];
  if (names.length !== written) return false;
  return written < read.length || names.some((name) => isDigit(name.charCodeAt(0)));
}

function lastPlaceOf(name: string, names: readonly string[]): number {
  let place = names.length - 1;
  while (place >= 0 && names[place] !== name) place--;
  return place;
}

function placesOf(names: readonly string[]): Map<string, number> {
  return new Map(names.map((name, place) => [name, place]));
}

/** Refuses what `JSON.stringify` would quietly turn into `{}` or a list of bytes. */
function plainFormOf(value: object): unknown {
  if (ArrayBuffer.isView(value))
    throw notJson("a Buffer. Make text of it with .toString('base64')");
  if (value instanceof Promise) throw notJson('a Promise. Await it');
  if (value instanceof Date && Number.isNaN(value.getTime())) throw notJson('an invalid Date');
  const { toJSON } = value as { toJSON?: unknown };
  if (typeof toJSON === 'function') return toJSON.call(value);
  const type = Object.prototype.toString.call(value).slice('[object '.length, -1);
  if (type !== 'Object') throw notJson(`a ${type}, which JSON has no form for`);
  return value;
}
