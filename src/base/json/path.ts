import { PenstockError } from '../errors.js';
import { MAX_JSON_NODES } from '../record-limits.js';
import type { JsonDocument } from './document.js';
import { formHolding, insideText } from './in-text.js';
import { NameCursor, type NameSegment, type Segment } from './names.js';
import { DOUBTFUL } from './nodes.js';
import * as View from './view.js';
import type { JsonNode } from './view.js';

// Local constants compile to immediates, where imported ones are loaded on every use.
const { Kind, MISSING } = View;

/** A node or, below zero, a miss: how many segments were followed, and what was in the way. */
export type PathResult = number;

const IN_ARRAY = 1;
/** And up, one for each form of text. */
const IN_TEXT = 2;
const OBSTACLE_SHIFT = 20;

function miss(depth: number, obstacle = 0): PathResult {
  return MISSING - ((obstacle << OBSTACLE_SHIFT) | depth);
}

export function depthOf(miss: PathResult): number {
  return (MISSING - miss) & ((1 << OBSTACLE_SHIFT) - 1);
}

/** One place in a value, however it is spelt: `a.b` is also the member `"a.b"`. */
export class JsonPath {
  private readonly cursor: NameCursor;
  /** Most paths are one name, and take a short way. */
  private readonly onlyName: NameSegment | undefined;

  /** `gathers`: members such as `"a.b"` are read as an object `a`, or as more of it. */
  constructor(
    private readonly json: JsonDocument,
    private readonly segments: readonly Segment[],
    private readonly gathers = false,
  ) {
    this.cursor = new NameCursor(json, segments);
    const [first] = segments;
    this.onlyName = segments.length === 1 && typeof first === 'object' ? first : undefined;
  }

  /** Prefers the most nested spelling. */
  find(root: JsonNode): PathResult {
    const { json, onlyName } = this;
    if (onlyName === undefined || !json.isObject(root) || json.isShared())
      return this.findFrom(root, 0);
    const member = json.member(root, onlyName);
    if (member === MISSING) return this.gathers ? this.findDotted(root, 0, miss(0)) : miss(0);
    return this.gathers && json.isObject(member) ? this.findDotted(root, 0, member) : member;
  }

  private findFrom(node: JsonNode, depth: number): PathResult {
    if (node === MISSING || depth === this.segments.length) return node;
    const memo = this.json.memoFor(this, node);
    if (!memo) return this.findIn(node, depth);
    const key = depth * MAX_JSON_NODES + node;
    if (!memo.has(key)) memo.set(key, this.findIn(node, depth));
    return memo.get(key) as PathResult;
  }

  /** MISSING, or an error if the field may well be there, where a read cannot get at it. */
  missing(miss: PathResult, field: { text: string; textUpTo(depth: number): string }): JsonNode {
    const obstacle = (MISSING - miss) >> OBSTACLE_SHIFT;
    if (obstacle === 0) return MISSING;
    const depth = depthOf(miss);
    if (obstacle >= IN_TEXT) throw insideText(this.segments[depth]!, obstacle - IN_TEXT);
    const array = field.textUpTo(depth);
    throw new PenstockError(
      'record.wrong-type',
      `${field.text} cannot be read, as ${array} is an array. Put \`split: ${array}\` first, or ` +
        `name one element, as in ${array}[0]`,
    );
  }

  /** Sets every spelling that is there. If none is, makes the objects that are missing or null. */
  put(root: JsonNode, value: JsonNode): JsonNode {
    const { json, onlyName } = this;
    const isNew =
      onlyName !== undefined &&
      json.isObject(root) &&
      json.lastIndexOf(root, onlyName, json.count(root)) < 0;
    return isNew ? json.withMember(root, onlyName.node, value) : this.putFrom(root, value, 0);
  }

  private putFrom(node: JsonNode, value: JsonNode, depth: number): JsonNode {
    const { json, segments } = this;
    if (depth === segments.length) return value;
    const segment = segments[depth]!;
    const mark = json.open();

    if (typeof segment === 'number') {
      const count = node !== MISSING && json.kind(node) === Kind.Array ? json.count(node) : 0;
      if (segment >= count) throw cannotPut(`[${segment}]`, 'an array that long');
      json.push(this.putFrom(json.valueAt(node, segment), value, depth + 1));
      json.pushMembersOf(node, segment + 1, count);
      return json.extend(mark, node, segment);
    }

    if (json.isAbsent(node)) {
      json.pushMember(segment.node, this.putFrom(MISSING, value, depth + 1));
      return json.build(mark, Kind.Object);
    }
    if (json.kind(node) !== Kind.Object) {
      const hint = json.kind(node) === Kind.Array ? ', but an array. Use `split` first' : '';
      throw cannotPut(segment.text, `an object${hint}`);
    }
    const mayBeDotted = depth + 1 < segments.length && json.mayHaveDots(node);
    const dotted = mayBeDotted ? this.putDotted(node, value, depth) : MISSING;
    return dotted === MISSING ? this.putNamed(node, segment, value, depth) : dotted;
  }

  private findIn(node: JsonNode, depth: number): PathResult {
    const { json, segments, gathers } = this;
    const segment = segments[depth]!;
    const kind = json.kind(node);
    if (kind === Kind.Object && typeof segment !== 'number') {
      const member = json.member(node, segment);
      const found = member === MISSING ? miss(depth) : this.findFrom(member, depth + 1);
      if (found >= 0 && !(gathers && json.isObject(found))) return found;
      return gathers || depth + 1 < segments.length ? this.findDotted(node, depth, found) : found;
    }
    if (kind === Kind.String) {
      const form = formHolding(json, node, segment);
      return miss(depth, form < 0 ? 0 : IN_TEXT + form);
    }
    const count = kind === Kind.Array ? json.count(node) : 0;
    if (typeof segment !== 'number') return miss(depth, count > 0 ? IN_ARRAY : 0);
    return segment < count ? this.findFrom(json.valueAt(node, segment), depth + 1) : miss(depth);
  }

  /** `nested` is what the member with the segment's own name gave. */
  private findDotted(object: JsonNode, depth: number, nested: PathResult): PathResult {
    const { json, segments, gathers } = this;
    if (!json.mayHaveDots(object)) return nested;
    const mark = json.open();
    let best = nested;
    let bestEnd = nested < 0 ? Infinity : depth + 1;
    for (let i = 0, count = json.count(object); i < count; i++) {
      const end = this.depthAfter(json.nameAt(object, i), depth);
      if (end <= depth + 1) continue;
      const value = json.valueAt(object, i);
      if (end > segments.length) {
        if (gathers) json.pushMember(json.addString(this.cursor.rest()), value);
        continue;
      }
      let other = this.findFrom(value, end);
      if (other < 0 && best < 0) best = Math.min(best, other);
      if (other >= 0 && end <= bestEnd) [best, other, bestEnd] = [other, best, end];
      if (gathers && json.isObject(other)) json.pushMembersOf(other, 0, json.count(other));
    }
    if (json.open() === mark || (best >= 0 && !json.isObject(best))) {
      json.abandon(mark);
      return best;
    }
    if (best >= 0) json.pushMembersOf(best, 0, json.count(best));
    return json.build(mark, Kind.Object, DOUBTFUL);
  }

  /** Where a member's name leads: nowhere (0), to a depth, or past the path's end. */
  private depthAfter(name: JsonNode, depth: number): number {
    const { cursor, segments } = this;
    cursor.open(name);
    for (let at = depth; at < segments.length;) {
      const segment = segments[at++]!;
      if (typeof segment === 'number' || !cursor.take(segment)) return 0;
      if (cursor.isDone()) return at;
    }
    return segments.length + 1;
  }

  private putNamed(object: JsonNode, name: NameSegment, value: JsonNode, depth: number): JsonNode {
    const { json } = this;
    const mark = json.open();
    const count = json.count(object);
    let first = count;
    let last = -1;
    for (let i; (i = json.lastIndexOf(object, name, first)) >= 0; first = i)
      last = Math.max(last, i);
    if (last < 0) json.pushMember(name.node, this.putFrom(MISSING, value, depth + 1));
    for (let i = first; i <= last; i++) {
      const own = json.nameAt(object, i);
      const old = json.valueAt(object, i);
      json.pushMember(own, json.isName(own, name) ? this.putFrom(old, value, depth + 1) : old);
    }
    if (last >= 0) json.pushMembersOf(object, last + 1, count);
    return json.extend(mark, object, first);
  }

  /** MISSING if no name with a dot in it has the field, or the object that is to hold it. */
  private putDotted(object: JsonNode, value: JsonNode, depth: number): JsonNode {
    const { json, segments } = this;
    const count = json.count(object);
    let isThere: boolean | undefined;
    let holder = -1;
    for (let i = 0; i < count; i++) {
      const end = this.depthAfter(json.nameAt(object, i), depth);
      if (end <= depth + 1 || end > segments.length) continue;
      isThere ??= this.findFrom(object, depth) >= 0;
      if (isThere || json.isObject(json.valueAt(object, i))) holder = i;
    }
    if (holder < 0) return MISSING;
    const mark = json.open();
    for (let i = 0; i < count; i++) {
      const name = json.nameAt(object, i);
      const old = json.valueAt(object, i);
      const end = this.depthAfter(name, depth);
      const isSet = isThere
        ? end > 0 && end <= segments.length && this.findFrom(old, end) >= 0
        : i === holder;
      json.pushMember(name, isSet ? this.putFrom(old, value, end) : old);
    }
    return json.build(mark, Kind.Object);
  }
}

function cannotPut(place: string, needed: string): PenstockError {
  return new PenstockError(
    'record.wrong-type',
    `Cannot set ${place}: what should hold it is not ${needed}`,
  );
}
