import type { JsonDocument } from './document.js';
import { formHolding, insideText } from './in-text.js';
import { NameCursor, NameTable, remember, type NameSegment, type Segment } from './names.js';
import * as View from './view.js';
import type { JsonNode } from './view.js';

// Local constants compile to immediates, where imported ones are loaded on every use.
const { Kind, MISSING } = View;
const { Array: ARRAY, String: STRING } = Kind;

/** Of one editor, whose paths may each lead through another object. */
const KEPT_DESTINATIONS = 1 << 18;

/** Returns the same node for no change, and MISSING to remove it. */
export type NodeEdit = (node: JsonNode) => JsonNode;

export interface PathEdit {
  segments: readonly Segment[];
  change: NodeEdit;
  /** A member such as `"a.b"` counts as part of the target `a`. */
  reachesUnder?: boolean;
}

/** Where paths lead: to a target, or on to members and elements. */
export interface PathNode<Leaf extends PathEdit> {
  target: Leaf | undefined;
  members: NameTable<PathNode<Leaf> & { name: NameSegment }>;
  elements: Map<number, PathNode<Leaf>>;
  /** Where the names that were met lead. Null is nowhere. */
  byId: (PathNode<Leaf> | null | undefined)[];
}

function placeOf<Leaf extends PathEdit>(targets: readonly Leaf[], depth: number): PathNode<Leaf> {
  const groups = new Map<string | number, Leaf[]>();
  for (const target of targets.filter(({ segments }) => segments.length > depth)) {
    const segment = target.segments[depth]!;
    const key = typeof segment === 'number' ? segment : String(segment.capitals ?? segment.text);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key)!.push(target);
  }
  const members: (PathNode<Leaf> & { name: NameSegment })[] = [];
  const elements = new Map<number, PathNode<Leaf>>();
  for (const group of groups.values()) {
    const name = group[0]!.segments[depth]!;
    if (typeof name === 'number') elements.set(name, placeOf(group, depth + 1));
    else members.push({ name, ...placeOf(group, depth + 1) });
  }
  const target = targets.find(({ segments }) => segments.length === depth);
  return { target, members: new NameTable(members), elements, byId: [] };
}

/**
 * Changes whichever targets are there, in one pass. So that nothing escapes a mask, a name reaches
 * every member that spells it, and every element of an array that it meets.
 */
export class Editor<Leaf extends PathEdit = PathEdit> {
  protected readonly cursor: NameCursor;
  private readonly top: PathNode<Leaf>;
  private readonly keptIds: number;

  /** `prunes`: whatever no path names is removed. */
  constructor(
    protected readonly json: JsonDocument,
    targets: readonly Leaf[],
    private readonly prunes = false,
  ) {
    this.top = placeOf(targets, 0);
    this.keptIds = KEPT_DESTINATIONS / targets.length;
    this.cursor = new NameCursor(
      json,
      targets.flatMap(({ segments }) => segments),
    );
  }

  apply(node: JsonNode, place = this.top): JsonNode {
    const memo = this.json.memoFor(place, node);
    if (!memo) return this.visit(node, place);
    if (!memo.has(node)) memo.set(node, this.visit(node, place));
    return memo.get(node) as JsonNode;
  }

  protected visit(node: JsonNode, place: PathNode<Leaf>): JsonNode {
    if (place.target) return place.target.change(node);
    const { json, prunes } = this;
    const kind = json.kind(node);
    if (kind === STRING) this.refuseJsonInText(node, place);
    if (kind < ARRAY) return prunes && kind !== Kind.Null ? MISSING : node;

    const mark = json.open();
    const count = json.count(node);
    const list = json.listOf(node);
    if (kind === ARRAY) {
      const everyElement = place.members.entries.length > 0 ? place : undefined;
      for (let i = 0; i < count; i++) {
        this.edit(i, MISSING, json.listed(list + i), place.elements.get(i) ?? everyElement);
      }
    } else {
      for (let i = 0; (i = prunes ? i : this.skip(list, i, count, place)) < count; i++) {
        const name = json.listed(list + 2 * i);
        this.edit(i, name, json.listed(list + 2 * i + 1), this.destinationOf(name, place));
      }
    }
    return json.patch(mark, node);
  }

  private edit(
    index: number,
    name: JsonNode,
    old: JsonNode,
    next: PathNode<Leaf> | undefined,
  ): void {
    const value = next !== undefined ? this.apply(old, next) : this.prunes ? MISSING : old;
    if (value !== old) this.json.pushChange(index, name, value);
  }

  /** Passes over the members from `index` on whose names are known to lead nowhere. */
  protected skip(list: number, index: number, count: number, { byId }: PathNode<Leaf>): number {
    const { json } = this;
    let i = index | 0;
    for (; i < count; i = (i + 1) | 0) {
      const id = json.idOf(json.listed((list + (i << 1)) | 0));
      if (id >= byId.length || byId[id] !== null) break;
    }
    return i;
  }

  /** As `follow`, which it calls only once for a name with an id. */
  protected destinationOf(name: JsonNode, from: PathNode<Leaf>): PathNode<Leaf> | undefined {
    const id = this.json.idOf(name);
    const known = id < from.byId.length ? from.byId[id] : undefined;
    if (known !== undefined) return known ?? undefined;
    const place = this.follow(name, from);
    if (id !== 0 && id < this.keptIds) remember(from.byId, id, place ?? null);
    return place;
  }

  /** Where a member's name leads, if anywhere. */
  protected follow(name: JsonNode, from: PathNode<Leaf>): PathNode<Leaf> | undefined {
    const { cursor } = this;
    cursor.open(name);
    let place = from.members.take(cursor);
    while (place && !cursor.isDone() && !place.target?.reachesUnder) {
      place = place.members.take(cursor);
    }
    return place;
  }

  private refuseJsonInText(string: JsonNode, { members, elements }: PathNode<Leaf>): void {
    for (const segment of [...members.entries.map(({ name }) => name), ...elements.keys()]) {
      const form = formHolding(this.json, string, segment);
      if (form >= 0) throw insideText(segment, form);
    }
  }
}
