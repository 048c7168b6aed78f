import type { Address } from '../../base/address.js';
import { PenstockError, shortageOf, toFailure } from '../../base/errors.js';
import { nameOf } from '../../base/partition.js';
import { MINUTE, SECOND } from '../../base/units.js';
import type { ChunkMemory } from '../batches/chunk.js';
import { HEADER_BYTES } from '../batches/layout.js';
import { MISREAD_FETCH_VERSION, oldFormat } from './old-format.js';
import type { FetchCursor } from './cursor.js';
import { encodeFetch, fetchRefused, parseFetch, type FetchedPartition } from './fetch.js';
import { Link } from '../wire/link.js';
import type { ConnectionOptions } from '../wire/properties.js';
import { SharedLoan } from './shared-loan.js';
import { crcOfOverlap, findSpans, SPAN_BYTES } from './spans.js';
import { FETCH, FETCH_NEARBY } from '../wire/versions.js';
import { NONE, protocolError } from '../wire/wire.js';

/** A backlog takes all of it. Its part then fills at once, where shares would leave one filling for each. */
const RESPONSE_BYTES = 2 * SPAN_BYTES;
const MAX_THROTTLE_MS = 30 * SECOND;
/** Replies in a row that owe a partition a batch and give none, before the lane gives it up. */
const MAX_STALLS = 8;
/** After so many replies this fast, a partition has left tiered storage behind. */
const QUICK_REPLIES = 4;
const QUICK_MS = 100;
const MAX_WAIT_MS = 10 * MINUTE;

export interface FetchOptions {
  connection: ConnectionOptions;
  memory: ChunkMemory;
  /** A partition that was not fetched, or had nothing new, for this long must prove that it is still the same one. */
  pauseMs?: number;
}

interface FetcherOptions extends Required<FetchOptions> {
  isPatient: boolean;
  rack: string | undefined;
  /** Must `remove` the cursor, or do nothing if that has been done. */
  giveUp: (cursor: FetchCursor, error: PenstockError) => void;
  /** Must move the cursor to a patient fetcher, or back from one. */
  handOver(cursor: FetchCursor): void;
  /** Must move the cursor to that broker, or without one to its leader. */
  redirect(cursor: FetchCursor, brokerId?: number): void;
}

/**
 * Fetches the partitions that one broker serves, until the last is removed.
 *
 * Waiting happens here and never in the broker: a long poll for idle partitions cannot be cut
 * short, and would hold up one with a backlog that becomes ready meanwhile.
 *
 * The exception is a patient fetcher. Kafka 3.6 and 3.7 cancel a read from tiered storage when the
 * fetch's wait ends, and answer with no records and no error. They also make one such read for
 * each fetch. So partitions that are owed a batch are asked for singly, on another connection.
 */
export class Fetcher {
  /** Least recently served first. Only the first with data is sure of a batch however large. */
  readonly cursors = new Set<FetchCursor>();
  readonly link: Link;
  private throttledUntil = 0;
  private wake = (): void => {};
  private canFallBackOnOldFormat = false;
  private rack: string | undefined;
  isClosed = false;

  constructor(
    address: Address,
    private readonly options: FetcherOptions,
  ) {
    this.link = new Link(address, options.connection);
    this.run().catch((error: unknown) => this.failAll(error));
  }

  add(cursor: FetchCursor): void {
    this.cursors.add(cursor);
    this.wake();
  }

  remove(cursor: FetchCursor): void {
    if (!this.cursors.delete(cursor) || this.cursors.size > 0) return;
    this.isClosed = true;
    this.link.close();
    this.wake();
  }

  /** Partitions that are caught up are all fetched together, once per tick. */
  tick(): void {
    for (const cursor of this.cursors) cursor.isDue = true;
    this.wake();
  }

  private async run(): Promise<void> {
    const supports = await this.link.open();
    this.canFallBackOnOldFormat = !supports({ ...FETCH, version: MISREAD_FETCH_VERSION });
    const { memory, isPatient, rack } = this.options;
    if (supports(FETCH_NEARBY)) this.rack = rack;
    while (!this.isClosed) {
      if (this.ready().length === 0) {
        await new Promise<void>((resolve) => (this.wake = resolve));
        continue;
      }
      // Room that was kept through a long wait would be missing to the other partitions.
      await memory.withRoom(isPatient ? 0 : RESPONSE_BYTES, async () => {
        const cursors = this.ready().slice(0, isPatient ? 1 : undefined);
        if (cursors.length > 0) await this.fetch(cursors);
      });
    }
  }

  private ready(): FetchCursor[] {
    if (performance.now() < this.throttledUntil) return [];
    return [...this.cursors].filter(
      ({ isBehind, isDue, tap }) => (isBehind || isDue) && tap.wantsMore(),
    );
  }

  private async fetch(cursors: FetchCursor[]): Promise<void> {
    const { connection, memory, isPatient } = this.options;
    const waitMs = isPatient ? cursors[0]!.waitMs : 0;
    const request = encodeFetch({
      readCommitted: connection.readCommitted,
      waitMs,
      maxBytes: RESPONSE_BYTES,
      rack: this.rack,
      partitions: cursors.map((cursor) => ({
        topic: cursor.tap.topic,
        partition: cursor.tap.partition,
        offset: cursor.ask(this.options.pauseMs),
      })),
    });
    const land = (size: number): SharedLoan => new SharedLoan(memory.borrow(size));
    const api = this.rack === undefined ? FETCH : FETCH_NEARBY;
    const loan = await this.link.request(api, request, land, waitMs);
    try {
      this.distribute(loan, cursors);
    } finally {
      loan.release();
    }
  }

  private distribute(loan: SharedLoan, cursors: FetchCursor[]): void {
    const { throttleMs, partitions } = parseFetch(loan.bytes, this.rack !== undefined);
    if (throttleMs < 0 || throttleMs > MAX_THROTTLE_MS) {
      const message = `The broker asked for a pause of ${throttleMs} ms`;
      throw new PenstockError('kafka.throttled', message, { retryable: true });
    }
    this.throttledUntil = performance.now() + throttleMs;
    // A broker that enforces a quota leaves out every partition.
    if (throttleMs > 0 && partitions.length === 0) return;

    const unanswered = new Map(cursors.map((cursor) => [nameOf(cursor.tap), cursor]));
    let isFirstInLine = true;
    for (const fetched of partitions) {
      const cursor = unanswered.get(nameOf(fetched));
      if (!cursor) throw protocolError('it holds a partition that was not asked for');
      unanswered.delete(nameOf(fetched));
      this.advance(cursor, fetched, loan, isFirstInLine && throttleMs === 0);
      // A remote read takes the turn of those after it, though it may bring nothing.
      isFirstInLine &&= fetched.records.length === 0 && cursor.stalls === 0;
      const isPlaceOld = cursor.stalls === 0 && performance.now() > cursor.placedUntil;
      if (isPlaceOld && this.cursors.has(cursor)) this.options.redirect(cursor);
    }
    for (const cursor of unanswered.values()) {
      this.options.giveUp(cursor, protocolError('it leaves out a partition'));
    }
  }

  /** Any call of the tap may remove its cursor. */
  private advance(
    cursor: FetchCursor,
    fetched: FetchedPartition,
    loan: SharedLoan,
    isOwedBatch: boolean,
  ): void {
    const { connection, pauseMs, giveUp } = this.options;
    const { errorCode, records, abortedTransactions } = fetched;
    if (errorCode !== 0) return giveUp(cursor, fetchRefused(errorCode));
    const end = connection.readCommitted ? fetched.lastStableOffset : fetched.highWatermark;
    if (fetched.preferredReplica !== NONE) {
      cursor.leaderEnd = end;
      return this.options.redirect(cursor, fetched.preferredReplica);
    }
    if (end < 0 || !Number.isSafeInteger(end)) {
      return giveUp(cursor, protocolError('it gives no end offset'));
    }

    const crc = crcOfOverlap(records, cursor.offset);
    if (crc !== undefined && crc !== (cursor.lastCrc ?? crc)) {
      const message = `The batch before offset ${cursor.offset} is no longer the one that was read`;
      return giveUp(cursor, new PenstockError('kafka.changed', message, { retryable: true }));
    }
    const hasNews = records.length >= HEADER_BYTES;
    if (hasNews && !cursor.takesNews(pauseMs, fetched.logStartOffset)) return;

    if (this.cursors.has(cursor)) cursor.tap.sawEnd(Math.max(end, cursor.leaderEnd));
    const { spans, error, isOld } = findSpans(records, cursor.offset, abortedTransactions);
    for (const span of spans) {
      if (!this.cursors.has(cursor)) return;
      cursor.offset = span.to;
      cursor.lastCrc = span.crc;
      cursor.proof = 'needless';
      cursor.tap.deliver(loan.cut(records, span));
    }
    const fault = isOld ? oldFormat(cursor.tap, cursor.offset, this.canFallBackOnOldFormat) : error;
    if (fault) return giveUp(cursor, fault);
    if (!this.cursors.has(cursor)) return;

    cursor.isBehind = cursor.offset < end;
    if (spans.length > 0) this.noteProgress(cursor);
    else if (cursor.offset >= Math.max(end, cursor.leaderEnd)) this.noteIdle(cursor);
    // A follower that has yet to catch up owes nothing, and is asked again at the next tick.
    else if (!cursor.isBehind) cursor.stalls = 0;
    else if (isOwedBatch && cursor.proof !== 'just-given') this.noteStall(cursor, end);
  }

  private noteProgress(cursor: FetchCursor): void {
    cursor.stalls = 0;
    cursor.lastDataAt = performance.now();
    this.sendToBack(cursor);
    if (!this.options.isPatient) return;
    const isQuick = cursor.lastDataAt - cursor.askedAt < QUICK_MS;
    cursor.quickReplies = isQuick ? cursor.quickReplies + 1 : 0;
    if (!cursor.isBehind || cursor.quickReplies >= QUICK_REPLIES) this.options.handOver(cursor);
  }

  private noteIdle(cursor: FetchCursor): void {
    cursor.stalls = 0;
    if (this.options.isPatient) this.options.handOver(cursor);
    if (cursor.isIdle) return;
    cursor.isIdle = true;
    cursor.proof = 'needless';
    cursor.tap.skipTo(cursor.offset);
  }

  private sendToBack(cursor: FetchCursor): void {
    this.cursors.delete(cursor);
    this.cursors.add(cursor);
  }

  private noteStall(cursor: FetchCursor, end: number): void {
    cursor.stalls++;
    cursor.quickReplies = 0;
    if (!this.options.isPatient) return this.options.handOver(cursor);
    // Asking again at once would only spin.
    cursor.isBehind = false;
    cursor.waitMs = Math.min(2 * cursor.waitMs, MAX_WAIT_MS);
    this.sendToBack(cursor);
    if (cursor.stalls <= MAX_STALLS) return;
    const message = `The broker gives no batch at offset ${cursor.offset}, though the partition ends at ${end}`;
    const error = new PenstockError('kafka.no-progress', message, { retryable: true });
    this.options.giveUp(cursor, error);
  }

  private failAll(cause: unknown): void {
    // Certificates are read for each connection.
    const failure = toFailure(cause);
    const error = PenstockError.from({ ...failure, message: shortageOf(cause) ?? failure.message });
    for (const cursor of [...this.cursors]) this.options.giveUp(cursor, error);
  }
}
