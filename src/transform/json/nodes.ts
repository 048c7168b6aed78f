import { PenstockError } from '../../base/errors.js';
import { KEPT_BUFFER_BYTES, MAX_JSON_NODES } from '../limits.js';
import { Kind, type JsonNode } from './view.js';

/** A node's tag is its kind and these bits. */
export const KIND_BITS = 7;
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

const CELLS_PER_NODE = 4;
const INITIAL_CELLS = 4096;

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
    return this.kind(container) === Kind.Object ? length >> 1 : length;
  }

  nameAt(object: JsonNode, index: number): JsonNode {
    return this.lists[this.listOf(object) + 1 + 2 * index]!;
  }

  valueAt(container: JsonNode, index: number): JsonNode {
    const place = this.kind(container) === Kind.Object ? 2 * index + 1 : index;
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
