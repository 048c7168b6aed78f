import { PenstockError } from '../../base/errors.js';
import { KEPT_BUFFER_BYTES, MAX_JSON_NODES } from '../limits.js';
import * as Char from './chars.js';
import { Kind, type JsonNode } from './view.js';

// A node's tag is its kind and these bits.

/** Its bytes are in the document's scratch buffer, not the record's. */
export const IN_SCRATCH = 8;
/** A container made by an edit. It has members, but no bytes of its own. */
export const BUILT = 16;
export const ESCAPED = 32;
/** A string with bytes above 127, or a container with such a string anywhere in it. */
export const NON_ASCII = 64;
/** A container with a line break anywhere in it. */
export const MULTILINE = 128;
/** A number with a fraction or an exponent. */
export const FRACTIONAL = 256;

// Local constants compile to immediates, where imported and exported ones are loaded on each use.
const KIND_BITS = 7;
const OBJECT = Kind.Object;
const NOT_INTACT = IN_SCRATCH | BUILT | MULTILINE;
const { COLON, COMMA, SPACE } = Char;
const CELLS_PER_NODE = 4;
const INITIAL_CELLS = 4096;

/** Whether the bytes between two nodes are this separator, and at most a space. */
function isOnly(separator: number, bytes: Buffer, start: number, end: number): boolean {
  const isShort = end === start + 1 || (end === start + 2 && bytes[start + 1] === SPACE);
  return isShort && bytes[start] === separator;
}

function grown(cells: Int32Array, needed: number): Int32Array<ArrayBuffer> {
  if (needed > MAX_JSON_NODES * CELLS_PER_NODE) {
    throw new PenstockError(
      'record.too-large',
      `The record needs more than ${MAX_JSON_NODES} JSON names and values`,
    );
  }
  const larger = new Int32Array(Math.min(needed * 2, MAX_JSON_NODES * CELLS_PER_NODE));
  larger.set(cells);
  return larger;
}

/**
 * A tree of JSON values in flat arrays, reused from record to record. Nodes never change: an edit
 * makes new containers that share the old members, so one record's outputs cannot affect each other.
 */
export class NodeTable {
  /** Four cells a node: its tag, start, end and, for a container, its place in `lists`. */
  private cells = new Int32Array(INITIAL_CELLS);
  private nodeCount = 0;
  /** Per container: a length, then its elements, or its names and values in turn. */
  private lists = new Int32Array(INITIAL_CELLS);
  private listsLength = 0;
  /** The members of the containers that are still open. */
  private stack = new Int32Array(INITIAL_CELLS);
  private stackLength = 0;

  private pinnedNodes = 0;
  private pinnedLists = 0;

  /** Every node is below this. */
  size(): number {
    return this.nodeCount;
  }

  tag(node: JsonNode): number {
    return this.cells[node * CELLS_PER_NODE]!;
  }

  kind(node: JsonNode): Kind {
    return (this.tag(node) & KIND_BITS) as Kind;
  }

  start(node: JsonNode): number {
    return this.cells[node * CELLS_PER_NODE + 1]!;
  }

  end(node: JsonNode): number {
    return this.cells[node * CELLS_PER_NODE + 2]!;
  }

  count(container: JsonNode): number {
    const length = this.lists[this.listOf(container)]!;
    return this.kind(container) === OBJECT ? length >> 1 : length;
  }

  nameAt(object: JsonNode, index: number): JsonNode {
    return this.lists[this.listOf(object) + 1 + 2 * index]!;
  }

  valueAt(container: JsonNode, index: number): JsonNode {
    const place = this.kind(container) === OBJECT ? 2 * index + 1 : index;
    return this.lists[this.listOf(container) + 1 + place]!;
  }

  add(tag: number, start: number, end: number): JsonNode {
    const at = this.nodeCount * CELLS_PER_NODE;
    if (at === this.cells.length) this.cells = grown(this.cells, at + CELLS_PER_NODE);
    const { cells } = this;
    cells[at] = tag;
    cells[at + 1] = start;
    cells[at + 2] = end;
    return this.nodeCount++;
  }

  /** The first member from `index` on whose name could be `length` bytes long, or -1. */
  nextNameOfLength(object: JsonNode, length: number, index: number): number {
    const { cells, lists } = this;
    const list = this.listOf(object) + 1;
    for (let i = index, count = lists[list - 1]! >> 1; i < count; i++) {
      const at = lists[list + 2 * i]! * CELLS_PER_NODE;
      if (cells[at + 2]! - cells[at + 1]! - 2 === length || cells[at]! & ESCAPED) return i;
    }
    return -1;
  }

  /** Begins a container. `push` its members, then `close` it or `abandon` it. */
  open(): number {
    return this.stackLength;
  }

  push(node: JsonNode): void {
    if (this.stackLength === this.stack.length)
      this.stack = grown(this.stack, this.stackLength + 1);
    this.stack[this.stackLength++] = node;
  }

  pushMember(name: JsonNode, value: JsonNode): void {
    this.push(name);
    this.push(value);
  }

  /** Pushes an object's members from `from` up to `to`. */
  pushMembersOf(object: JsonNode, from: number, to: number): void {
    const needed = this.stackLength + 2 * (to - from);
    if (needed > this.stack.length) this.stack = grown(this.stack, needed);
    const { lists, stack } = this;
    let place = this.listOf(object) + 1 + 2 * from;
    for (let at = this.stackLength; at < needed;) stack[at++] = lists[place++]!;
    this.stackLength = needed;
  }

  /** How many members from `index` on lie one after another, on one line, in `source`. */
  intactRun(object: JsonNode, index: number, source: Buffer): number {
    const { cells, lists } = this;
    const list = this.listOf(object) + 1;
    const count = lists[list - 1]! >> 1;
    let previousEnd = -1;
    let i = index;
    for (; i < count; i++) {
      const name = lists[list + 2 * i]! * CELLS_PER_NODE;
      const value = lists[list + 2 * i + 1]! * CELLS_PER_NODE;
      if ((cells[name]! | cells[value]!) & NOT_INTACT) break;
      if (!isOnly(COLON, source, cells[name + 2]!, cells[value + 1]!)) break;
      if (i > index && !isOnly(COMMA, source, previousEnd, cells[name + 1]!)) break;
      previousEnd = cells[value + 2]!;
    }
    return i - index;
  }

  close(mark: number, tag: number, start: number, end: number): JsonNode {
    const { stack, stackLength, listsLength: list } = this;
    const listEnd = list + 1 + stackLength - mark;
    if (listEnd > this.lists.length) this.lists = grown(this.lists, listEnd);
    const { lists } = this;
    lists[list] = stackLength - mark;
    for (let from = mark, to = list + 1; from < stackLength;) lists[to++] = stack[from++]!;
    this.listsLength = listEnd;
    this.stackLength = mark;

    const node = this.add(tag, start, end);
    this.cells[node * CELLS_PER_NODE + 3] = list;
    return node;
  }

  /** Closes a container that an edit made. */
  build(mark: number, kind: Kind): JsonNode {
    return this.close(mark, kind | BUILT, 0, 0);
  }

  abandon(mark: number): void {
    this.stackLength = mark;
  }

  /** Makes the nodes so far outlive `reset`. They are a pipeline's constants. */
  pin(): void {
    this.pinnedNodes = this.nodeCount;
    this.pinnedLists = this.listsLength;
  }

  reset(): void {
    this.nodeCount = this.pinnedNodes;
    this.listsLength = this.pinnedLists;
    this.stackLength = 0;
  }

  /** Resets, and lets go of memory that an outlier took. */
  trim(): void {
    this.reset();
    if (this.cells.byteLength + this.lists.byteLength <= KEPT_BUFFER_BYTES) return;
    this.cells = this.cells.slice(0, this.nodeCount * CELLS_PER_NODE + INITIAL_CELLS);
    this.lists = this.lists.slice(0, this.listsLength + INITIAL_CELLS);
    this.stack = new Int32Array(INITIAL_CELLS);
  }

  private listOf(container: JsonNode): number {
    return this.cells[container * CELLS_PER_NODE + 3]!;
  }
}
