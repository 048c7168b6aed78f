import { PenstockError } from '../../base/errors.js';
import type { JsonDocument } from './document.js';
import { Kind, MISSING, type JsonName, type JsonNode } from './view.js';

/** A member's name, with a node that spells it for when the member has to be added. */
export interface NameSegment extends JsonName {
  readonly node: JsonNode;
}
export type Segment = NameSegment | number;

/** Returns the same node for no change, and MISSING to remove it. */
export type Change = (node: JsonNode) => JsonNode;

export function find(json: JsonDocument, root: JsonNode, path: readonly Segment[]): JsonNode {
  let node = root;
  for (let i = 0; i < path.length && node !== MISSING; i++) {
    const segment = path[i]!;
    if (typeof segment === 'number') {
      const isThere = json.kind(node) === Kind.Array && segment < json.count(node);
      node = isThere ? json.valueAt(node, segment) : MISSING;
    } else {
      node = json.kind(node) === Kind.Object ? json.member(node, segment) : MISSING;
    }
  }
  return node;
}

/**
 * Changes what is at `path`, if anything. So that nothing escapes a mask, a name reaches every
 * member that has it, and every element of an array that it meets.
 */
export function update(
  json: JsonDocument,
  node: JsonNode,
  path: readonly Segment[],
  change: Change,
  depth = 0,
): JsonNode {
  if (depth === path.length) return change(node);
  const kind = json.kind(node);
  const segment = path[depth]!;
  const isIndex = typeof segment === 'number';
  if (kind === Kind.String && !isIndex) refuseJsonInText(json.text(node), segment);
  if (kind !== Kind.Array && (kind !== Kind.Object || isIndex)) return node;

  const mark = json.open();
  let isChanged = false;
  for (let i = 0, count = json.count(node); i < count; i++) {
    const old = json.valueAt(node, i);
    let value = old;
    if (!isIndex && kind === Kind.Array) {
      value = update(json, old, path, change, depth);
    } else if (isIndex ? i === segment : json.equals(json.nameAt(node, i), segment)) {
      value = update(json, old, path, change, depth + 1);
    }
    isChanged ||= value !== old;
    if (value === MISSING) continue;
    if (kind === Kind.Object) json.push(json.nameAt(node, i));
    json.push(value);
  }
  if (isChanged) return json.build(mark, kind);
  json.abandon(mark);
  return node;
}

/** Change feeds often carry a row as text. To call its field missing would let it escape a mask. */
function refuseJsonInText(text: string, name: NameSegment): void {
  if (!/^\s*[{[]/.test(text) || !text.includes(JSON.stringify(name.text))) return;
  throw new PenstockError(
    'record.wrong-type',
    `${name.text} is inside a string of JSON. Cast that string to json first`,
  );
}

/** Puts `value` at `path`, and makes the objects on the way that are missing or null. */
export function put(
  json: JsonDocument,
  node: JsonNode,
  path: readonly Segment[],
  value: JsonNode,
  depth = 0,
): JsonNode {
  if (depth === path.length) return value;
  const segment = path[depth]!;
  const mark = json.open();

  if (typeof segment === 'number') {
    const count = node !== MISSING && json.kind(node) === Kind.Array ? json.count(node) : 0;
    if (segment >= count) throw cannotPut(`[${segment}]`, 'an array that long');
    for (let i = 0; i < count; i++) {
      const old = json.valueAt(node, i);
      json.push(i === segment ? put(json, old, path, value, depth + 1) : old);
    }
    return json.build(mark, Kind.Array);
  }

  let copied = 0;
  if (!json.isAbsent(node)) {
    if (json.kind(node) !== Kind.Object) throw cannotPut(segment.text, 'an object');
    for (let i; (i = json.indexOf(node, segment, copied)) >= 0; copied = i + 1) {
      json.pushMembersOf(node, copied, i);
      const changed = put(json, json.valueAt(node, i), path, value, depth + 1);
      json.pushMember(json.nameAt(node, i), changed);
    }
    json.pushMembersOf(node, copied, json.count(node));
  }
  if (copied === 0) json.pushMember(segment.node, put(json, MISSING, path, value, depth + 1));
  return json.build(mark, Kind.Object);
}

function cannotPut(place: string, needed: string): PenstockError {
  return new PenstockError(
    'record.wrong-type',
    `Cannot set ${place}: what should hold it is not ${needed}`,
  );
}
