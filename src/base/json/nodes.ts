import { PenstockError } from '../errors.js';
import { KEPT_BUFFER_BYTES, MAX_JSON_NODES } from '../record-limits.js';
import { Kind, type JsonNode } from './view.js';

// A node's tag is its kind and these bits.

/** Its bytes are in the document's scratch buffer, not the record's. */
export const IN_SCRATCH = 8;
/** A container made by an edit. It has members, but no bytes of its own. */
export const BUILT = 16;
/** A string with a backslash, or a scanned container with such a string anywhere in it. */
export const ESCAPED = 32;
/** A string with bytes above 127, or a container with such a string anywhere in it. */
export const NON_ASCII = 64;
/** A container with a line break anywhere in it. */
export const MULTILINE = 128;
/** A number with a fraction or an exponent. */
export const FRACTIONAL = 256;
/** A container that may have a name twice, or lie past `ORDINARY_DEPTH`; or a scanned one around it. */
export const DOUBTFUL = 256;
export const ORDINARY_DEPTH = 32;
/** A built container whose first members are as they were scanned. The node before it spans them. */
export const HEADED = 512;

/** Above those bits lies a container's number of members. */
const SIZE_SHIFT = 10;

// Local constants compile to immediates, where imported and exported ones are loaded on each use.
const Bit = { BUILT, DOUBTFUL, HEADED, IN_SCRATCH, MULTILINE };
const KIND_BITS = 7;
const OBJECT = Kind.Object;
/** A node has four cells. */
const CELL_SHIFT = 2;
const MAX_CELLS = MAX_JSON_NODES << CELL_SHIFT;
const INITIAL_CELLS = 4096;
const SMALL_BYTES = 256;

type Memo = Map<unknown, unknown>;

function tooManyNodes(): PenstockError {
  return new PenstockError(
    'record.too-large',
    `The record needs more than ${MAX_JSON_NODES} JSON names and values`,
  );
}

function grown(cells: Int32Array, needed: number): Int32Array<ArrayBuffer> {
  if (needed > MAX_CELLS) throw tooManyNodes();
  const larger = new Int32Array(Math.min(needed * 2, MAX_CELLS));
  larger.set(cells);
  return larger;
}

/** How many entries of a list make one member. */
const widthOf = (tag: number): number => ((tag & KIND_BITS) === OBJECT ? 2 : 1);

/** Lists the nodes from `first` up to `stop`, and returns where they end. A turn costs more than a store. */
const listNodes = (lists: Int32Array, start: number, first: JsonNode, stop: JsonNode): number => {
  let to = start | 0;
  let node = first | 0;
  for (; ((node + 4) | 0) <= stop; node = (node + 4) | 0, to = (to + 4) | 0) {
    lists[to] = node;
    lists[(to + 1) | 0] = node + 1;
    lists[(to + 2) | 0] = node + 2;
    lists[(to + 3) | 0] = node + 3;
  }
  for (; node < stop; node = (node + 1) | 0, to = (to + 1) | 0) lists[to] = node;
  return to;
};

/**
 * A tree of JSON values in flat arrays, reused from record to record. Nodes never change: an edit
 * makes new containers that share the old members, so one record's outputs cannot affect each other.
 */
export class NodeTable {
  /** Four cells a node: its tag, start, end, and a container's place in `lists` or a name's id. */
  private cells = new Int32Array(INITIAL_CELLS);
  private nodeCount = 0;
  /** Per container: its elements, or its names and values in turn. */
  private lists = new Int32Array(INITIAL_CELLS);
  private listsLength = 0;
  /** The members of the containers that are still open. */
  private stack = new Int32Array(INITIAL_CELLS);
  private stackLength = 0;

  /** No built container has more levels of built ones. A doubtful one counts as too many. */
  protected builds = 0;
  private pinnedBuilds = 0;
  private pinnedNodes = 0;
  private pinnedLists = 0;
  /** By who asked, what was worked out from nodes that many outputs share. */
  private memos: Map<object, Memo> | undefined;

  /** Every node is below this. */
  size(): number {
    return this.nodeCount;
  }

  tag(node: JsonNode): number {
    return this.cells[node << CELL_SHIFT]!;
  }

  kind(node: JsonNode): Kind {
    return (this.cells[node << CELL_SHIFT]! & KIND_BITS) as Kind;
  }

  start(node: JsonNode): number {
    return this.cells[(node << CELL_SHIFT) | 1]!;
  }

  end(node: JsonNode): number {
    return this.cells[(node << CELL_SHIFT) | 2]!;
  }

  count(container: JsonNode): number {
    return this.cells[container << CELL_SHIFT]! >>> SIZE_SHIFT;
  }

  nameAt(object: JsonNode, index: number): JsonNode {
    return this.lists[this.listOf(object) + (index << 1)]!;
  }

  valueAt(container: JsonNode, index: number): JsonNode {
    const place = this.kind(container) === OBJECT ? (index << 1) | 1 : index;
    return this.lists[this.listOf(container) + place]!;
  }

  /** For loops: where `listed` has a container's elements, or its names and values in turn. */
  listOf(container: JsonNode): number {
    return this.cells[(container << CELL_SHIFT) | 3]!;
  }

  listed(place: number): JsonNode {
    return this.lists[place]!;
  }

  /** Names with the same id have the same text. Zero tells nothing. */
  idOf(name: JsonNode): number {
    return this.cells[(name << CELL_SHIFT) | 3]!;
  }

  setId(name: JsonNode, id: number): void {
    this.cells[(name << CELL_SHIFT) | 3] = id;
  }

  /** The last member before `index` whose name has this id or none, or -1. */
  previousWithId(object: JsonNode, id: number, index: number): number {
    const { cells, lists } = this;
    const list = this.listOf(object);
    let at = (list + 2 * index - 2) | 0;
    for (; at >= list; at = (at - 2) | 0) {
      const own = cells[(lists[at]! << CELL_SHIFT) | 3]!;
      if (own === id || own === 0) break;
    }
    return (at - list) >> 1;
  }

  /** Begins a container. `push` its members, then `close` it or `abandon` it. */
  open(): number {
    return this.stackLength;
  }

  push(node: JsonNode): void {
    const at = this.stackLength;
    if (at === this.stack.length) this.growStack(at + 1);
    this.stack[at] = node;
    this.stackLength = at + 1;
  }

  pushMember(name: JsonNode, value: JsonNode): void {
    const at = this.stackLength;
    if (at + 1 >= this.stack.length) this.growStack(at + 2);
    const { stack } = this;
    stack[at] = name;
    stack[(at + 1) | 0] = value;
    this.stackLength = (at + 2) | 0;
  }

  /** `add` for a name and its scalar, in little more than the time of one. */
  addPair(
    nameTag: number,
    name: number,
    nameEnd: number,
    id: number,
    tag: number,
    start: number,
    end: number,
  ): void {
    const node = this.nodeCount;
    const at = node << CELL_SHIFT;
    if (at + 7 >= this.cells.length) this.growCells(2);
    const { cells } = this;
    cells[at] = nameTag;
    cells[at | 1] = name;
    cells[at | 2] = nameEnd;
    cells[at | 3] = id;
    cells[(at + 4) | 0] = tag;
    cells[(at + 5) | 0] = start;
    cells[(at + 6) | 0] = end;
    cells[(at + 7) | 0] = 0;
    this.nodeCount = (node + 2) | 0;
  }

  /**
   * Closes a container whose members were never pushed: they are the nodes from `first` on, less
   * those inside inner containers. Each container pushes where its inside begins and ends.
   */
  closeScanned(mark: number, first: JsonNode, tag: number, start: number, end: number): void {
    const { stack, stackLength, nodeCount, listsLength: list } = this;
    let length = nodeCount - first;
    for (let at = mark; at < stackLength; at += 2) length -= stack[at + 1]! - stack[at]!;
    if (list + length > this.lists.length) this.lists = grown(this.lists, list + length);
    const { lists } = this;
    for (let at = mark, node = first | 0, to = list | 0; ; at += 2) {
      to = listNodes(lists, to, node, at < stackLength ? stack[at]! : nodeCount);
      if (at >= stackLength) break;
      node = stack[at + 1]!;
    }
    this.listsLength = list + length;
    this.stackLength = mark;
    const count = length >> (widthOf(tag) - 1);
    this.pushMember(first, this.add(tag | (count << SIZE_SHIFT), start, end, list));
  }

  /** Pushes a container's members from `from` up to `to`. */
  pushMembersOf(container: JsonNode, from: number, to: number): void {
    const width = widthOf(this.tag(container));
    const needed = this.stackLength + width * (to - from);
    if (needed > this.stack.length) this.growStack(needed);
    const { lists, stack } = this;
    let place = this.listOf(container) + width * from;
    for (let at = this.stackLength; at < needed;) stack[at++] = lists[place++]!;
    this.stackLength = needed;
  }

  close(mark: number, tag: number, start: number, end: number): JsonNode {
    return this.closeList(this.listsLength, mark, tag, start, end);
  }

  /** Closes a container that an edit made. Edits repeat no name, unless they say so in `bits`. */
  build(mark: number, kind: Kind, bits = 0): JsonNode {
    this.builds += bits & Bit.DOUBTFUL ? ORDINARY_DEPTH : 1;
    return this.close(mark, kind | Bit.BUILT | bits, 0, 0);
  }

  /** Closes a container that has the first `kept` members of `base`, and then those pushed. */
  extend(mark: number, base: JsonNode, kept: number): JsonNode {
    let list = this.listOf(base);
    const keptEnd = list + kept * widthOf(this.tag(base));
    // The newest list can be shared, since no other container looks past its end.
    if (keptEnd !== this.listsLength) list = this.appendToLists(this.lists, list, keptEnd);
    return this.closeEdited(list, mark, base, kept);
  }

  /** For `patch`, in rising order of `index`. MISSING removes the member. An array ignores `name`. */
  pushChange(index: number, name: JsonNode, value: JsonNode): void {
    this.push(index);
    this.pushMember(name, value);
  }

  /** Closes a copy of `base` with the changes that were pushed, or returns `base` if none was. */
  patch(mark: number, base: JsonNode): JsonNode {
    const { stack, stackLength, listsLength: list } = this;
    if (stackLength === mark) return base;
    const tag = this.tag(base);
    const width = widthOf(tag);
    const first = this.listOf(base);
    const length = width * this.count(base);
    if (list + length > this.lists.length) this.lists = grown(this.lists, list + length);
    const { lists } = this;
    let to = list | 0;
    for (let at = mark, from = first; ; at += 3) {
      const stop = first + (at < stackLength ? width * stack[at]! : length);
      for (; from < stop; from = (from + 1) | 0, to = (to + 1) | 0) lists[to] = lists[from]!;
      if (at >= stackLength) break;
      from += width;
      if (stack[at + 2]! < 0) continue;
      if (width === 2) lists[to++] = stack[at + 1]!;
      lists[to++] = stack[at + 2]!;
    }
    this.listsLength = to;
    this.stackLength = mark;
    return this.closeEdited(list, mark, base, stack[mark]!);
  }

  /** A copy of an object, with one more member at its end. */
  withMember(object: JsonNode, name: JsonNode, value: JsonNode): JsonNode {
    const mark = this.open();
    this.pushMember(name, value);
    return this.extend(mark, object, this.count(object));
  }

  abandon(mark: number): void {
    this.stackLength = mark;
  }

  /** Says that the record has many outputs, which would each redo the work on what they share. */
  share(): void {
    this.memos ??= new Map();
  }

  isShared(): boolean {
    return this.memos !== undefined;
  }

  /** Where `owner` may keep results until the next record, if that is worth it for `node`. */
  memoFor(owner: object, node?: JsonNode): Memo | undefined {
    const { memos } = this;
    if (!memos || (node !== undefined && this.isSmall(node))) return undefined;
    if (!memos.has(owner)) memos.set(owner, new Map());
    return memos.get(owner);
  }

  /** Makes the nodes so far outlive `reset`. They are a pipeline's constants. */
  pin(): void {
    this.pinnedNodes = this.nodeCount;
    this.pinnedBuilds = this.builds;
    this.pinnedLists = this.listsLength;
  }

  reset(): void {
    this.nodeCount = this.pinnedNodes;
    this.builds = this.pinnedBuilds;
    this.listsLength = this.pinnedLists;
    this.stackLength = 0;
    this.memos = undefined;
  }

  /** Resets, and lets go of memory that an outlier took. */
  trim(): void {
    this.reset();
    if (this.cells.byteLength + this.lists.byteLength <= KEPT_BUFFER_BYTES) return;
    this.cells = this.cells.slice(0, (this.nodeCount << CELL_SHIFT) + INITIAL_CELLS);
    this.lists = this.lists.slice(0, this.listsLength + INITIAL_CELLS);
    this.stack = new Int32Array(INITIAL_CELLS);
  }

  private isSmall(node: JsonNode): boolean {
    return (
      node < 0 || (!(this.tag(node) & Bit.BUILT) && this.end(node) - this.start(node) < SMALL_BYTES)
    );
  }

  /** `more` is a name's id. */
  add(tag: number, start: number, end: number, more = 0): JsonNode {
    const node = this.nodeCount;
    const at = node << CELL_SHIFT;
    if (at === this.cells.length) this.growCells(1);
    const { cells } = this;
    cells[at] = tag;
    cells[at | 1] = start;
    cells[at | 2] = end;
    cells[at | 3] = more;
    this.nodeCount = node + 1;
    return node;
  }

  private closeEdited(list: number, mark: number, base: JsonNode, kept: number): JsonNode {
    const tag = this.tag(base) & (KIND_BITS | Bit.DOUBTFUL);
    this.builds++;
    return this.closeList(
      list,
      mark,
      tag | Bit.BUILT | (this.addHead(base, kept) ? Bit.HEADED : 0),
      0,
      0,
    );
  }

  /** Adds a node for the bytes of the first members of `base`, if they lie together on one line. */
  private addHead(base: JsonNode, kept: number): boolean {
    const span = this.tag(base) & Bit.HEADED ? base - 1 : base;
    const tag = this.tag(span);
    const count = Math.min(kept, tag >>> SIZE_SHIFT);
    if (count === 0 || tag & (Bit.BUILT | Bit.MULTILINE)) return false;
    const start = this.start(this.lists[this.listOf(base)]!);
    const end = this.end(this.valueAt(base, count - 1));
    this.add((tag & Bit.IN_SCRATCH) | (count << SIZE_SHIFT), start, end);
    return true;
  }

  /** The container's list begins at `list`, and ends with what was pushed. */
  private closeList(list: number, mark: number, tag: number, start: number, end: number): JsonNode {
    this.appendToLists(this.stack, mark, this.stackLength);
    this.stackLength = mark;
    const count = (this.listsLength - list) >> (widthOf(tag) - 1);
    if (count > MAX_JSON_NODES) throw tooManyNodes();
    return this.add(tag | (count << SIZE_SHIFT), start, end, list);
  }

  /** Returns where the copy begins. */
  private appendToLists(nodes: Int32Array, start: number, end: number): number {
    const list = this.listsLength;
    const listEnd = list + end - start;
    if (listEnd > this.lists.length) this.lists = grown(this.lists, listEnd);
    const { lists } = this;
    for (let from = start | 0, to = list | 0; from < end; from = (from + 1) | 0) {
      lists[to] = nodes[from]!;
      to = (to + 1) | 0;
    }
    this.listsLength = listEnd;
    return list;
  }

  private growCells(more: number): void {
    this.cells = grown(this.cells, (this.nodeCount + more) << CELL_SHIFT);
  }

  private growStack(needed: number): void {
    this.stack = grown(this.stack, needed);
  }
}
