import { KiB } from '../base/units.js';
import { type Arena, costOf } from '../bytes/arena.js';
import type { Lease } from '../bytes/lease.js';
import type { FileRecord, RollReason } from '../commit/entry.js';
import type { FileFrame } from '../formats/layout-contract.js';
import type { Block } from '../transform/contract.js';
import type { FileTarget } from './multipart-target.js';

/** Small blocks are joined up to this size, or a trickle of records would be mostly overhead. */
const JOIN_BYTES = 8 * KiB;

/** Follows block memory through the sink, in the budget's units. */
export interface BlockLedger {
  readonly arena: Arena;
  /** A block waits for its part to fill. */
  hold(cost: number): void;
  /** Its part is on its way. */
  ship(cost: number): void;
  /** Nothing points at it any more. */
  release(cost: number): void;
}

export type FileSummary = Pick<
  FileRecord,
  'kind' | 'firstOffset' | 'lastOffset' | 'records' | 'variant' | 'openedAt'
>;

/** One file that is being filled: gathers blocks into parts and hands them to its target. */
export class PartFile {
  #buffers: Uint8Array[] = [];
  #leases: Lease[] = [];
  #pendingBytes = 0;
  /** The memory that shipping the next part would free. */
  pendingCost = 0;

  constructor(
    readonly summary: FileSummary,
    readonly target: FileTarget,
    readonly frame: FileFrame,
    readonly ledger: BlockLedger,
    readonly onFailure: (error: unknown) => void,
  ) {
    this.#push(frame.head);
  }

  get isFull(): boolean {
    return this.target.isFull(this.#pendingBytes);
  }

  /** A part under the store's minimum would fail only at Complete, after the commit point. */
  get canShip(): boolean {
    return this.#pendingBytes >= this.target.minPartBytes;
  }

  append(block: Block): void {
    this.summary.lastOffset = block.lastOffset;
    this.summary.records += block.records;
    this.frame.add(block);

    const { lease } = block;
    if ('start' in lease) this.#leases.push(lease);
    this.#push(this.ledger.arena.view(lease));
    this.pendingCost += costOf(lease);
    this.ledger.hold(costOf(lease));
    if (this.#pendingBytes >= this.target.partBytes && this.canShip) this.ship();
  }

  ship(): void {
    if (this.#pendingBytes === 0) return;
    const written = this.target.write(this.#buffers, this.#pendingBytes);
    written.finally(this.#takePending()).catch(this.onFailure);
  }

  async close(rolled: RollReason): Promise<FileRecord> {
    this.#push(this.frame.tail());
    this.ship();
    return { ...(await this.target.finish()), ...this.summary, rolled };
  }

  discard(): Promise<void> {
    this.#takePending()();
    return this.target.discard();
  }

  /** Returns the function that frees what was pending. */
  #takePending(): () => void {
    const leases = this.#leases;
    const cost = this.pendingCost;
    this.#buffers = [];
    this.#leases = [];
    this.#pendingBytes = 0;
    this.pendingCost = 0;
    this.ledger.ship(cost);
    return () => {
      for (const lease of leases) this.ledger.arena.free(lease);
      this.ledger.release(cost);
    };
  }

  #push(bytes: Uint8Array): void {
    if (bytes.length === 0) return;
    this.#pendingBytes += bytes.length;
    const last = this.#buffers.at(-1);
    if (!last || last.length + bytes.length > JOIN_BYTES) {
      this.#buffers.push(bytes);
      return;
    }
    const joined = new Uint8Array(last.length + bytes.length);
    joined.set(last);
    joined.set(bytes, last.length);
    this.#buffers[this.#buffers.length - 1] = joined;
  }
}
