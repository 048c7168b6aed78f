import { Arena, costOf, type Lease, PAGE_BYTES } from '../../src/base/bytes/arena.js';
import type { Delivery } from '../../src/sink/sink.js';

const NO_MEMORY = Arena.create(0).memory;

/** Knows which pages are out, and spoils those that come back, so that a later use shows. */
export class TrackedArena extends Arena {
  readonly leased = new Map<Lease, Buffer>();
  /** Of every block so far, in the budget's units. */
  cost = 0;
  freedTwice = false;

  constructor() {
    super(NO_MEMORY);
  }

  /** What a worker does with a chunk's finished blocks. */
  keep(delivery: Delivery): Delivery {
    const blocks = delivery.blocks.map((block) => {
      const bytes = super.view(block.lease);
      const lease = this.lease(bytes.length);
      bytes.copy(this.view(lease));
      this.cost += costOf(lease);
      return { ...block, lease };
    });
    return { ...delivery, blocks };
  }

  override lease(length: number): Lease {
    if (length < PAGE_BYTES) return { bytes: Buffer.allocUnsafe(length).fill(0) };
    const lease = { start: 0, length };
    this.leased.set(lease, Buffer.alloc(length));
    return lease;
  }

  override view(lease: Lease) {
    return 'bytes' in lease ? super.view(lease) : this.leased.get(lease)!;
  }

  override free(lease: Lease) {
    if ('bytes' in lease) return;
    this.leased.get(lease)?.fill('#');
    if (!this.leased.delete(lease)) this.freedTwice = true;
  }
}
