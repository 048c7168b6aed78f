import { type Address, formatAddress } from '../../base/address.js';
import { unlessAborted } from '../../base/clock.js';
import { messageOf, PenstockError, shortageOf } from '../../base/errors.js';
import { SECOND } from '../../base/units.js';
import type { PartitionTap } from '../batches/chunk.js';
import { FetchCursor } from './cursor.js';
import { Fetcher, type FetchOptions } from './fetcher.js';

export interface ExpressLaneOptions extends FetchOptions {
  leaderOf(tap: PartitionTap): Promise<Address>;
  /** As the last `leaderOf` learned it. */
  addressOf?(brokerId: number): Address | undefined;
  /** The tap goes on from its leader. */
  onFollowerFailure?(tap: PartitionTap, error: PenstockError): void;
  /** The tap has been removed. What it was given before is still good. */
  onFailure(tap: PartitionTap, error: PenstockError): void;
  /** How often partitions that are caught up are fetched, so that a trickle makes few chunks. */
  tickMs?: number;
  /** Under `client.rack`, how often a partition's leader is asked which replica to read. */
  placeMs?: number;
}

const TICK_MS = 250;
/** After this long with nothing new anywhere, ticks come half as often. */
const LULL_MS = 5000;
const TICK_MS_PER_PARTITION = 2;
const MAX_TICK_MS = 2000;
/** Longer than any tick. */
const PAUSE_MS = MAX_TICK_MS + 1000;
/** Connections to one broker for reads from tiered storage. */
const PATIENT_FETCHERS = 4;
/**
 * A follower that has lost its leader only seems to have nothing new. Kafka takes 30 s to notice, and
 * this must follow before the default `sink.success.idle` is over.
 */
const PLACE_MS = 20 * SECOND;

/**
 * Fetches whole record batches into shared memory, without looking at a record. It asks a partition's
 * leader, which may send it on to a follower. At any trouble with a leader it hands the partition back.
 */
export class ExpressLane {
  private readonly cursors = new Map<PartitionTap, FetchCursor>();
  private readonly fetchers = new Map<string, Fetcher>();
  private ticker: NodeJS.Timeout | undefined;
  private isClosed = false;

  constructor(private readonly options: ExpressLaneOptions) {}

  /** Delivers to `tap` from `offset` on, in place of any earlier stay. A batch may start early. */
  add(tap: PartitionTap, offset: number): void {
    if (this.isClosed) return;
    this.remove(tap);
    const cursor = new FetchCursor(tap, offset);
    this.cursors.set(tap, cursor);
    this.ticker ??= this.nextTick();
    this.toLeader(cursor, 'leader');
  }

  /** From now on the tap is not called, whatever is in flight. */
  remove(tap: PartitionTap): void {
    const cursor = this.cursors.get(tap);
    if (!cursor) return;
    this.cursors.delete(tap);
    this.leaveFetcher(cursor);
    if (this.cursors.size > 0) return;
    clearTimeout(this.ticker);
    this.ticker = undefined;
  }

  /** Removes every tap at once, and resolves when the sockets have closed. It never rejects. */
  async close(): Promise<void> {
    this.isClosed = true;
    for (const tap of this.cursors.keys()) this.remove(tap);
    await Promise.all([...this.fetchers.values()].map(({ link }) => link.closed()));
  }

  private isCurrent(cursor: FetchCursor): boolean {
    return this.cursors.get(cursor.tap) === cursor;
  }

  private toLeader(cursor: FetchCursor, place: FetchCursor['place']): void {
    const { connection, placeMs = PLACE_MS } = this.options;
    this.leaveFetcher(cursor);
    Object.assign(cursor, { place, leaderEnd: 0, isDue: true });
    if (connection.rack !== undefined) cursor.placedUntil = performance.now() + placeMs;
    unlessAborted(this.options.leaderOf(cursor.tap), AbortSignal.timeout(connection.timeoutMs))
      .then((leader) => this.joinFetcher(cursor, leader, false))
      .catch((cause: unknown) => this.giveUp(cursor, noLeader(cause)));
  }

  private redirect(cursor: FetchCursor, brokerId?: number): void {
    if (!this.isCurrent(cursor)) return;
    if (brokerId === undefined) return this.toLeader(cursor, 'leader');
    const follower = this.options.addressOf?.(brokerId);
    // Two brokers that both thought they led could pass it back and forth.
    if (!follower || cursor.place === 'follower') return this.toLeader(cursor, 'leader-only');
    cursor.place = 'follower';
    cursor.isDue = true;
    this.joinFetcher(cursor, follower, false);
  }

  private leaveFetcher(cursor: FetchCursor): void {
    for (const fetcher of this.fetchers.values()) fetcher.remove(cursor);
  }

  private joinFetcher(cursor: FetchCursor, address: Address, isPatient: boolean): void {
    if (!this.isCurrent(cursor)) return;
    this.leaveFetcher(cursor);
    const rack = cursor.place === 'leader-only' ? undefined : this.options.connection.rack;
    // A request names the rack for all of its partitions, or for none.
    const broker = `${formatAddress(address)}/${rack ?? ''}`;
    const sizeOf = (name: string): number => this.fetchers.get(name)?.cursors.size ?? 0;
    const patient = Array.from({ length: PATIENT_FETCHERS }, (_, i) => `${broker}#${i}`);
    const name = isPatient ? patient.reduce((a, b) => (sizeOf(b) < sizeOf(a) ? b : a)) : broker;
    let fetcher = this.fetchers.get(name);
    if (!fetcher || fetcher.isClosed) {
      fetcher = new Fetcher(address, {
        pauseMs: PAUSE_MS,
        ...this.options,
        isPatient,
        rack,
        giveUp: (failed, error) => this.giveUp(failed, error),
        handOver: (moved) => this.joinFetcher(moved, address, !isPatient),
        redirect: (moved, brokerId) => this.redirect(moved, brokerId),
      });
      this.fetchers.set(name, fetcher);
    }
    fetcher.add(cursor);
  }

  /** Each partition with news costs a worker's task, so many partitions are fetched less often. */
  private nextTick(): NodeJS.Timeout {
    const lullStart = performance.now() - LULL_MS;
    const isLull = [...this.cursors.values()].every(({ lastDataAt }) => lastDataAt < lullStart);
    const leastMs = isLull ? 2 * TICK_MS : TICK_MS;
    const pacedMs = Math.min(this.cursors.size * TICK_MS_PER_PARTITION, MAX_TICK_MS);
    return setTimeout(() => this.tick(), this.options.tickMs ?? Math.max(leastMs, pacedMs));
  }

  private tick(): void {
    this.ticker = this.nextTick();
    for (const [broker, fetcher] of this.fetchers) {
      if (fetcher.isClosed) this.fetchers.delete(broker);
      else fetcher.tick();
    }
  }

  private giveUp(cursor: FetchCursor, error: PenstockError): void {
    const { tap } = cursor;
    if (!this.isCurrent(cursor)) return;
    if (cursor.place === 'follower' && error.code !== 'kafka.changed') {
      this.options.onFollowerFailure?.(tap, error);
      // The leader would name the same follower for as long as that counts as in sync.
      return this.toLeader(cursor, 'leader-only');
    }
    this.remove(tap);
    this.options.onFailure(tap, error);
  }
}

/** A broker that cannot be spoken to is reported as it would be for a fetch. */
function noLeader(cause: unknown): PenstockError {
  if (cause instanceof PenstockError && cause.code !== 'kafka.not-yet') return cause;
  const message = `Cannot find the partition's leader: ${shortageOf(cause) ?? messageOf(cause)}`;
  return new PenstockError('kafka.no-leader', message, { cause, retryable: true });
}
