import { type Arena, costOf, type Lease } from '../../../base/bytes/arena.js';
import type { FileUpload } from './multipart-upload.js';
import { PendingPart } from './pending-part.js';

/** Follows block memory through the sink, in the budget's units. */
export interface BlockLedger {
  readonly arena: Arena;
  /** A worker has made memory for the sink alone, which from now on counts as a block does. */
  adopt(cost: number): void;
  /** A block waits for its part to fill. */
  hold(cost: number): void;
  /** Its part is on its way. */
  ship(cost: number): void;
  /** Nothing points at it any more. */
  release(cost: number): void;
}

/** Gathers a file's bytes into parts, and hands them to its target. */
export class PartBuffer {
  private pending: PendingPart;
  private shippedBytes = 0;
  /** The memory that shipping the next part would free. */
  cost = 0;

  constructor(
    private readonly target: FileUpload,
    private readonly ledger: BlockLedger,
    private readonly onFailure: (error: unknown) => void,
  ) {
    this.pending = new PendingPart(ledger.arena);
  }

  get size(): number {
    return this.pending.size;
  }

  /** A part under the store's minimum would fail only at Complete, after the commit point. */
  get canShip(): boolean {
    return this.size > 0 && this.size >= this.target.parts.minPartBytes;
  }

  /** For the few bytes around a file's blocks, which the budget does not count. */
  addFrame(bytes: Buffer): void {
    this.pending.add({ bytes });
  }

  /** Ships a part once it has `partBytes`. */
  add(lease: Lease, partBytes = this.target.parts.partBytes): void {
    this.pending.add(lease);
    this.cost += costOf(lease);
    this.ledger.hold(costOf(lease));
    if (this.size >= partBytes && this.canShip) this.shipAligned();
  }

  ship(isLast = false): void {
    const { pending } = this;
    if (pending.size === 0) return;
    this.shippedBytes += pending.size;
    const written = this.target.write(pending.buffers(), pending.size, isLast);
    written.finally(this.takePending()).catch(this.onFailure);
  }

  discard(): void {
    this.takePending()();
  }

  /** What lies past the last boundary starts the next part, and takes its cost along. */
  private shipAligned(): void {
    const overhang = (this.shippedBytes + this.size) % (this.target.parts.partAlignment ?? 1);
    if (overhang === 0) return this.ship();
    if (overhang >= this.size) return;
    const lease = this.pending.cutEnd(overhang);
    const cost = Math.min(costOf(lease), this.cost);
    this.cost -= cost;
    this.ship();
    this.pending.add(lease);
    this.cost = cost;
  }

  /** Returns the function that frees what was pending. */
  private takePending(): () => void {
    const { pending, cost } = this;
    this.pending = new PendingPart(this.ledger.arena);
    this.cost = 0;
    this.ledger.ship(cost);
    return () => {
      pending.free();
      this.ledger.release(cost);
    };
  }
}
