import { setTimeout as delay } from 'node:timers/promises';
import type { EofEvent, Message, TopicPartitionOffset } from 'node-rdkafka';
import { nameOf } from '../../base/partition.js';
import { PenstockError } from '../../base/errors.js';
import { sum } from '../../base/collections.js';
import { HOUR, MiB } from '../../base/units.js';
import type { ChunkMemory, Reading } from '../batches/chunk.js';
import { packChunk } from '../batches/packer.js';
import { MAX_UNPACKED_BYTES } from '../../base/bytes/kernels.js';
import { giveBack } from '../../base/bytes/give-back.js';
import type { Client } from './client.js';
import { buffersOf, isBlank, sizeOf, splitByPartition, splitBySize } from './messages.js';
import type { ProbeResult, Probe } from './probe.js';

const CHUNK_BYTES = MiB;
/** More messages than this outlive the small nursery, and cost full collections. */
const MAX_POLL_RECORDS = 1_500;
const MAX_PAUSE_MS = 100;

export interface PollerEvents {
  /** False if the partition has been removed, to fetch `records` another way. */
  accepts(reading: Reading, records: Message[]): boolean;
  /** The partition cannot go on, and must be removed. */
  lost(reading: Reading, finding: ProbeResult): void;
  /** Some partition has met an error. */
  complained(message: string): void;
}

interface Subscription {
  reading: Reading;
  /** The offset after the last message or end event. */
  next: number;
  /** The poll that brought its last message or end event, or the last one before it was added. */
  heardAt: number;
}

/** Reads partitions through one librdkafka client, a record at a time, and packs them into chunks. */
export class Poller {
  private readonly wanted = new Map<string, Subscription>();
  /** What librdkafka has been told. It changes only between polls, so no reply is ever stale. */
  private assigned = new Map<string, Subscription>();
  private changed = false;
  private pollRecords = 100;
  private polls = 0;
  /** The last poll that ended on an error, or may have: the binding drops one that follows messages. */
  private doubtfulAt = -1;
  /** The last poll that left librdkafka's queue empty. */
  private drainedAt = -1;
  /** Some partition has had a harmless gap, so more are likely. */
  private hasGaps = false;
  private closed = false;
  private wake = (): void => {};
  /** When there was last room for more, and for a tenth of a second nothing had come. */
  starvedAt = -Infinity;

  constructor(
    readonly client: Client,
    private readonly probe: Probe,
    private readonly memory: ChunkMemory,
    private readonly events: PollerEvents,
  ) {}

  add(reading: Reading, offset: number): void {
    this.wanted.set(nameOf(reading), { reading, next: offset, heardAt: this.polls });
    this.changed = true;
    this.wake();
  }

  remove(reading: Reading): void {
    if (this.positionOf(reading) === undefined) return;
    this.wanted.delete(nameOf(reading));
    this.changed = true;
  }

  get isEmpty(): boolean {
    return this.wanted.size === 0;
  }

  positionOf(reading: Reading): number | undefined {
    const subscription = this.wanted.get(nameOf(reading));
    return subscription?.reading === reading ? subscription.next : undefined;
  }

  /** Finds out why a partition has stood still at `offset`, though it does not end there. Early on, the client may only be slow to start. */
  async examine(reading: Reading, offset: number, isEarly = false): Promise<ProbeResult> {
    const startedAt = this.polls;
    const finding = await this.probe.look(reading, offset);
    if (this.positionOf(reading) !== offset) return finding;
    if (finding.kind === 'end') this.reachEnd(this.wanted.get(nameOf(reading)), finding.offset);
    // A record that waits while the queue is empty: librdkafka gave up over a fault that has passed.
    const isGivenUp = finding.kind === 'record' && !isEarly && this.drainedAt >= startedAt;
    if (isGivenUp || finding.kind === 'unreadable' || finding.kind === 'out-of-range') {
      this.events.lost(reading, finding);
    }
    return finding;
  }

  /** Polls until `close`. */
  async run(): Promise<void> {
    let pauseMs = 1;
    for (;;) {
      await this.memory.room();
      if (this.closed) return;
      if (this.changed) this.reassign();
      const busy = this.assigned.size > 0 && (await this.pollOnce());
      pauseMs = busy ? 1 : Math.min(2 * pauseMs, MAX_PAUSE_MS);
      if (pauseMs === MAX_PAUSE_MS) this.starvedAt = performance.now();
      if (!busy) await (this.assigned.size > 0 ? delay(pauseMs) : this.park());
    }
  }

  async close(): Promise<void> {
    this.closed = true;
    this.wanted.clear();
    this.wake();
    await Promise.all([this.client.close(), this.probe.close()]);
  }

  /** Until `add` or `close`. The timer keeps the process alive while a partition sits out a ban. */
  private async park(): Promise<void> {
    const timer = setInterval(() => {}, HOUR);
    await new Promise<void>((resolve) => (this.wake = resolve));
    clearInterval(timer);
  }

  private reassign(): void {
    this.changed = false;
    const differing = (from: Map<string, Subscription>, to: typeof from): Subscription[] =>
      [...from].filter(([name, one]) => to.get(name) !== one).map(([, one]) => one);
    const removed = differing(this.assigned, this.wanted);
    const added = differing(this.wanted, this.assigned);
    if (removed.length > 0) this.client.consumer.incrementalUnassign(removed.map(placed));
    if (added.length > 0) this.client.consumer.incrementalAssign(added.map(placed));
    this.assigned = new Map(this.wanted);
  }

  private async pollOnce(): Promise<boolean> {
    const asked = this.pollRecords;
    // A look at every transaction's marker costs more than taking a trickle one by one.
    const singly = this.hasGaps && this.drainedAt === this.polls;
    const { messages, ends, error } = await (singly
      ? this.client.pollSingly(asked)
      : this.client.poll(asked));
    this.polls++;
    if (error) this.events.complained(error.message);

    const runs = splitByPartition(messages);
    await this.verifyGaps(runs, ends);
    const mayHideError = !singly && messages.length > 0 && messages.length < asked;
    if (error || mayHideError) this.doubtfulAt = this.polls;
    if (!error && messages.length < asked) this.drainedAt = this.polls;

    const fitting = Math.ceil((CHUNK_BYTES * messages.length) / (1 + sum(messages, sizeOf)));
    if (fitting > 0) this.pollRecords = Math.min(fitting, MAX_POLL_RECORDS);
    for (const [name, run] of runs) await this.deliverChecked(name, run);
    for (const end of ends) this.reachEnd(this.current(nameOf(end)), end.offset);
    return messages.length > 0 || ends.length > 0;
  }

  /**
   * librdkafka passes over a batch that it cannot read, and the binding may drop the error, which
   * leaves only a gap in the offsets: just like compaction or a transaction's marker. An error
   * always ends a poll, so such a gap lies before the first that is next heard of its partition,
   * which may be many polls later.
   */
  private async verifyGaps(runs: Map<string, Message[]>, ends: EofEvent[]): Promise<void> {
    const firsts = [
      ...[...runs.values()].map(([first]) => first as Message),
      ...ends.filter((end) => !runs.has(nameOf(end))),
    ];
    for (const first of firsts) {
      const subscription = this.current(nameOf(first));
      if (!subscription) continue;
      const doubtful = this.doubtfulAt >= subscription.heardAt;
      subscription.heardAt = this.polls;
      if (!doubtful || first.offset <= subscription.next) continue;
      const finding = await this.probe.look(first, subscription.next);
      const harmless = 'offset' in finding && finding.offset >= first.offset;
      if (harmless) this.hasGaps = true;
      else if (this.current(nameOf(first))) this.events.lost(subscription.reading, finding);
    }
  }

  /** Delivers a run up to its first record that cannot be trusted, and then lets the partition go. */
  private async deliverChecked(name: string, run: Message[]): Promise<void> {
    const subscription = this.current(name);
    if (!subscription) return;
    const { index, finding } = await this.firstFault(run);
    for (const part of splitBySize(run.slice(0, index), 2 * CHUNK_BYTES)) this.deliver(name, part);
    if (finding && this.current(name)) this.events.lost(subscription.reading, finding);
  }

  private async firstFault(run: Message[]): Promise<{ index: number; finding?: ProbeResult }> {
    let vouchedTo = 0;
    for (let index = 0; index < run.length; index++) {
      const message = run[index]!;
      if (sizeOf(message) > MAX_UNPACKED_BYTES) return { index, finding: tooLarge(message) };
      if (!isBlank(message) || message.offset < vouchedTo) continue;
      const finding = await this.probe.look(message, message.offset, 'batch');
      if (finding.kind !== 'batch') return { index, finding };
      vouchedTo = finding.end;
    }
    return { index: run.length };
  }

  private deliver(name: string, run: Message[]): void {
    const subscription = this.current(name);
    if (!subscription) return;
    const records = run.filter(({ offset }) => {
      if (offset < subscription.next) return false;
      subscription.next = offset + 1;
      return true;
    });
    if (records.length === 0 || !this.events.accepts(subscription.reading, records)) return;
    subscription.reading.deliver(packChunk(records, this.memory));
    // Only a part's last record can be an outlier.
    buffersOf(records.at(-1)!).forEach(giveBack);
  }

  private reachEnd(subscription: Subscription | undefined, offset: number): void {
    if (!subscription || offset < subscription.next) return;
    subscription.next = offset;
    subscription.reading.sawEnd(offset);
    subscription.reading.skipTo(offset);
  }

  /** Undefined if the partition has been removed, or added anew, since the poll began. */
  private current(name: string): Subscription | undefined {
    const subscription = this.assigned.get(name);
    return subscription === this.wanted.get(name) ? subscription : undefined;
  }
}

function placed({ reading: { topic, partition }, next }: Subscription): TopicPartitionOffset {
  return { topic, partition, offset: next };
}

function tooLarge(message: Message): ProbeResult {
  const what = `the record at offset ${message.offset} of ${nameOf(message)}`;
  const text = `${what} is over ${MAX_UNPACKED_BYTES / MiB} MiB, the limit`;
  return { kind: 'unreadable', error: new PenstockError('batch.too-large', text) };
}
