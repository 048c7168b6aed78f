import { sum } from '../base/collections.js';
import { KiB, MiB } from '../base/units.js';
import type { ChunkMemory, Loan } from '../kafka/batches/chunk.js';
import { type Arena, costOf, NO_TASK, PAGE_BYTES } from '../base/bytes/arena.js';
import { OUTLIER_BYTES } from '../base/bytes/byte-writer.js';
import { giveBack } from '../base/bytes/give-back.js';
import type { SinkLoad } from '../sink/sink.js';
import type { Block } from '../worker/contract.js';

/** A waiting chunk is also promises and a job, which outweigh the bytes of a trickle's. */
const MIN_CHUNK_COST = 2 * KiB;

/** How the `memory` setting is spent. Each stage has its own part, so none can starve another. */
export function divideMemory(memory: number): Record<Account, number> {
  return { prefetch: memory / 8, chunks: memory / 8, moving: memory / 4, filling: memory / 2 };
}

/** In librdkafka's queues; before the workers; after them; in parts that are not yet full. */
type Account = 'prefetch' | 'chunks' | 'moving' | 'filling';

/** The daemon's one byte budget, of which each pipeline has a share. */
export class Budget {
  shares: Share[] = [];
  readonly limits: Record<Account, number>;
  /** All that one pipeline needs to keep the workers and the store busy. More is only latency. */
  private readonly enough: Record<'chunks' | 'moving', number>;

  constructor(
    readonly arena: Arena,
    /** The `memory` setting. */
    readonly limitBytes: number,
    workers: number,
    readonly onRoom: () => void,
  ) {
    this.limits = divideMemory(limitBytes);
    this.enough = { chunks: (2 * workers + 2) * MiB, moving: (8 * workers + 16) * MiB };
  }

  /** Pages that are leased, at any stage. Pieces under a page and librdkafka's queues are not seen. */
  get usedBytes(): number {
    const owners = new Int32Array(this.arena.memory.owners);
    let pages = 0;
    for (let page = 0; page < owners.length; page++) if (owners[page] !== 0) pages++;
    return pages * PAGE_BYTES;
  }

  share(): Share {
    const share = new Share(this);
    this.shares.push(share);
    return share;
  }

  /** For a pipeline that has closed. */
  withdraw(share: Share): void {
    this.shares = this.shares.filter((other) => other !== share);
    this.changed();
  }

  /** A pipeline can always have half of an equal part, whatever stalled neighbours hold. */
  allows(stage: 'chunks' | 'moving', used: number, expected = 0): boolean {
    const limit = this.limits[stage];
    if (used >= this.enough[stage]) return false;
    if (used + expected < limit / this.shares.length / 2) return true;
    const held = (share: Share): number =>
      stage === 'chunks' ? share.chunks + share.expected : share.moving;
    return sum(this.shares, held) < limit;
  }

  changed(): void {
    this.onRoom();
    for (const share of this.shares) share.offerRoom();
  }
}

/** One pipeline's part of the budget. */
export class Share implements ChunkMemory {
  chunks = 0;
  /** What fetches that are under way may bring. */
  expected = 0;
  /** Blocks that wait for an earlier chunk of their partition. */
  private reordering = 0;
  private handedToSink = 0;
  private sink: SinkLoad = { absorbed: 0, stalled: false };
  private waiting: (() => void)[] = [];

  constructor(readonly budget: Budget) {}

  get moving(): number {
    return this.reordering + this.sending;
  }

  private get sending(): number {
    return this.handedToSink - this.sink.absorbed;
  }

  /** A partition's oldest chunk waits only for the sink, or reordering could deadlock. */
  mayProcess(oldest: boolean): boolean {
    if (this.sink.stalled) return false;
    return this.budget.allows('moving', oldest ? this.sending : this.moving);
  }

  room(): Promise<void> {
    return new Promise((resolve) => {
      this.waiting.push(resolve);
      this.offerRoom();
    });
  }

  withRoom(bytes: number, fetch: () => Promise<void>): Promise<void> {
    return new Promise((resolve, reject) => {
      this.waiting.push(() => {
        this.expected += bytes;
        void Promise.resolve()
          .then(fetch)
          .then(resolve, reject)
          .finally(() => {
            this.expected -= bytes;
            this.budget.changed();
          });
      });
      this.offerRoom();
    });
  }

  borrow(length: number): Loan {
    const { arena } = this.budget;
    // Shared, or a worker would be sent a copy; and apart, since the arena may have no such room.
    const lease =
      length < 2 * OUTLIER_BYTES
        ? arena.lease(length, NO_TASK)
        : { bytes: new Uint8Array(new SharedArrayBuffer(length)) };
    const cost = Math.max(costOf(lease), MIN_CHUNK_COST);
    this.chunks += cost;
    const release = (): void => {
      if ('bytes' in lease) giveBack(lease.bytes);
      arena.free(lease);
      this.chunks -= cost;
      this.budget.changed();
    };
    return { lease, bytes: arena.view(lease), release };
  }

  enterReorder(blocks: Block[]): void {
    this.reordering += costOfAll(blocks);
  }

  leaveReorder(blocks: Block[]): void {
    this.reordering -= costOfAll(blocks);
  }

  /** Frees blocks that go nowhere. */
  discard(blocks: Block[]): void {
    for (const { lease } of blocks) this.budget.arena.free(lease);
    this.budget.changed();
  }

  handToSink(blocks: Block[]): void {
    this.handedToSink += costOfAll(blocks);
  }

  setSinkLoad(load: SinkLoad): void {
    this.sink = load;
    this.budget.changed();
  }

  offerRoom(): void {
    while (this.waiting.length > 0 && this.mayFetch()) this.waiting.shift()?.();
  }

  private mayFetch(): boolean {
    return this.budget.allows('chunks', this.chunks, this.expected) && this.mayProcess(false);
  }
}

function costOfAll(blocks: Block[]): number {
  return sum(blocks, ({ lease }) => costOf(lease));
}
