import { sleep, systemClock, unlessAborted } from '../../base/clock.js';
import { type ErrorCode, type Failure, PenstockError, toFailure } from '../../base/errors.js';
import { nameOf, type TopicPartition } from '../../base/partition.js';
import { backoffMs } from '../../base/retry.js';
import { SECOND } from '../../base/units.js';
import { PartitionReader } from '../../ingest/partition-reader.js';
import type { Claimed, Delivery, Writer } from '../../sink/sink.js';
import { PartitionLag } from '../telemetry/lag.js';
import type { OwnState } from '../telemetry/status.js';
import type { PipelineState } from '../telemetry/watched.js';
import { OffsetMirror } from './offset-mirror.js';
import type { PipelineParts } from './parts.js';
import { Standby } from './standby.js';

const BACKOFF = { firstPauseMs: 200, maxPauseMs: 10 * SECOND };
/** The log holds the truth, so a release does not wait out a Kafka outage for its mirror. */
const LAST_COMMIT_MS = 10 * SECOND;
/** A stopped partition tries again by itself this seldom, since each try writes a claim. */
const RECHECKS_BETWEEN_TRIES = 10;
/** Kafka no longer has what was stored. Time can only hide that, so these wait for a seek. */
const LASTING_STOPS: readonly ErrorCode[] = ['kafka.out-of-range', 'kafka.record-differs'];

export interface OwnerTools extends PipelineParts {
  /** How often a stopped partition looks for an operator's seek or repair. */
  recheckMs: number;
  onStop: (failure: Failure) => void;
  /** What the last checkpoint of a range should wait for, if anything. */
  othersRead: () => Promise<void> | undefined;
}

/** One partition for as long as it is assigned: claim, read, finish, and again if need be. */
export class PartitionOwner {
  /** Why the partition is stopped, while it is. */
  stop: Failure | undefined;
  /** The whole range is stored. */
  isDone = false;
  hasReadAll = false;
  /** What the scratch directory has done to the last checkpoint, if anything. */
  scratch: PipelineState['scratch'];
  readonly lag: PartitionLag;

  /** Resolves once the range is stored, or after `release`; to false if work was dropped. */
  private readonly ended: Promise<boolean>;
  private readonly standby: Standby;
  private readonly mirror: OffsetMirror;
  /** Asks for a last checkpoint. */
  private readonly releasing = new AbortController();
  /** Gives up on it. */
  private readonly dropping = new AbortController();
  private reader: PartitionReader | undefined;
  private claim: number | undefined;
  private rechecks = 0;
  /** Whose answer the claim needs next. */
  private claimWaitsFor: 'source' | 'sink' = 'source';
  private endPause = (): void => {};

  constructor(
    readonly partition: TopicPartition,
    private readonly tools: OwnerTools,
  ) {
    const { membership, reporter, bounds } = tools;
    this.lag = new PartitionLag(bounds.until(partition));
    this.mirror = new OffsetMirror(partition, membership, this.dropping.signal, reporter.trouble);
    this.standby = new Standby(tools.checkpointMs);
    this.ended = this.run();
  }

  get state(): OwnState {
    return this.stop ? 'stopped' : this.reader ? 'running' : 'claiming';
  }

  get lane(): string | undefined {
    return this.reader && !this.isDone
      ? this.tools.reading.sourceReader.laneOf(this.reader)
      : undefined;
  }

  get isTransforming(): boolean {
    return this.reader?.hasChunks ?? false;
  }

  /** What a claim, or records that are known and not yet fetched, wait for. */
  get waitsFor(): 'source' | 'sink' | undefined {
    if (!this.reader) return this.claimWaitsFor;
    return this.reader.fetchedTo < (this.lag.end ?? 0) ? 'source' : undefined;
  }

  retryIfStopped(): void {
    if (!this.stop) return;
    this.rechecks = RECHECKS_BETWEEN_TRIES - 1;
    this.endPause();
  }

  /** The group has formed again, and the partition is still this daemon's. */
  kept(): void {
    this.mirror.resendIfRefused();
  }

  /** Commits what has been read, if that takes at most `timeoutMs`. */
  async release(timeoutMs: number): Promise<boolean> {
    const released = new PenstockError('log.abandoned', 'the partition was released');
    const timer = setTimeout(() => this.dropping.abort(released), timeoutMs);
    this.releasing.abort(released);
    const clean = await this.ended;
    const patience = AbortSignal.timeout(LAST_COMMIT_MS);
    await unlessAborted(this.mirror.settled, patience).catch(() => {
      const message = `the group's offset stays behind the log of ${nameOf(this.partition)} until its next claim`;
      this.tools.reporter.trouble({ code: 'kafka.offset-behind', message, retryable: true });
    });
    clearTimeout(timer);
    this.dropping.abort(released);
    return clean;
  }

  private async run(): Promise<boolean> {
    const { signal } = this.releasing;
    let failures = 0;
    for (let isRetry = false; !signal.aborted; isRetry = true) {
      const storedBefore = this.mirror.stored;
      try {
        if (isRetry) await unlessAborted(this.proveMembership(), signal);
        await this.ownOnce();
        // A drain ends only once the group knows of it.
        await unlessAborted(this.mirror.settled, signal).catch(() => {});
        this.isDone = !signal.aborted;
        return true;
      } catch (error) {
        const failure = toFailure(error);
        const hadWork = this.reader !== undefined;
        this.reader = undefined;
        if (failure.code === 'system.scratch') this.scratch = 'failing';
        if (signal.aborted) {
          if (failure.code !== 'log.abandoned') this.tools.reporter.trouble(failure);
          // What a fenced writer had, or one that must read again, is its successor's to store.
          return !hadWork || failure.code === 'log.fenced' || failure.code === 'schema.changed';
        }
        if (failure.code === 'log.fenced' && this.tools.takesTurns) this.noteFencing();
        // The tries of a stopped partition must not lengthen the pause after a seek has fenced one.
        failures = failure.retryable && this.mirror.stored === storedBefore ? failures + 1 : 0;
        await this.pauseAfter(failure, failures).catch(() => {});
      }
    }
    return true;
  }

  private async ownOnce(): Promise<void> {
    const { sink, reporter } = this.tools;
    const { partition } = this;
    const failed = new AbortController();
    this.hasReadAll = false;
    const writer = sink.writer(partition, {
      committed: (checkpoint) => {
        reporter.committed(partition, checkpoint);
        this.lag.committedTo(checkpoint.to, Date.now());
        const isShort = checkpoint.files.some(({ rolled }) => rolled === 'scratch');
        this.scratch = isShort ? 'short' : undefined;
        this.mirror.set(checkpoint.to);
      },
      failed: (failure) => failed.abort(PenstockError.from(failure)),
    });
    try {
      const claimed = await this.claimWith(writer);
      const readFailure = await this.read(claimed, writer, failed.signal);
      if (!readFailure) await this.awaitOthers(failed.signal);
      failed.signal.throwIfAborted();
      // What came before a fault in the input is good, and is kept.
      await unlessAborted(writer.finish(), this.dropping.signal);
      if (readFailure && !this.releasing.signal.aborted) throw readFailure;
    } finally {
      writer.abandon();
    }
  }

  /** So that a short partition does not choose the types of a whole drain. Checkpoints go on. */
  private async awaitOthers(failed: AbortSignal): Promise<void> {
    this.hasReadAll = true;
    const isStaged = (this.mirror.stored ?? 0) < (this.reader?.fetchedTo ?? 0);
    const { signal } = this.releasing;
    // Asking starts a watch, which partitions with no end would keep up for good.
    const others = isStaged && !failed.aborted && !signal.aborted && this.tools.othersRead();
    if (others) await unlessAborted(unlessAborted(others, failed), signal).catch(() => {});
  }

  private async claimWith(writer: Writer): Promise<Claimed> {
    const { membership, bounds, reporter } = this.tools;
    const { signal } = this.releasing;
    this.claimWaitsFor = 'source';
    const groupOffset = await unlessAborted(membership.groupOffset(this.partition), signal);
    const start = groupOffset ?? (await unlessAborted(bounds.start(this.partition), signal));
    // Lag must show even if the claim never succeeds.
    if (this.lag.stored === undefined && start !== undefined) this.lag.resumeAt(start, Date.now());
    this.claimWaitsFor = 'sink';
    const { leftMs } = this.standby;
    if (leftMs > 0) await sleep(systemClock, leftMs, signal);
    // A stop that the claim itself raises is judged afresh each time.
    if (!this.waitsForOperator()) this.claim = undefined;
    const stoppedClaim = this.claim;
    const claimed = await unlessAborted(writer.claim({ groupOffset, start, stoppedClaim }), signal);
    this.stop = undefined;
    this.claim = claimed.claim;
    this.lag.resumeAt(claimed.to, Date.now());
    this.mirror.set(claimed.to);
    reporter.claimed(this.partition, claimed);
    return claimed;
  }

  private noteFencing(): void {
    const standbyMs = this.standby.fenced();
    if (standbyMs === 0) return;
    const message =
      `another daemon seems to run this pipeline, so ${nameOf(this.partition)} stands by for ` +
      `${standbyMs / SECOND}s; only a Kafka source can be shared, so stop one of them`;
    this.tools.reporter.trouble({ code: 'log.rival', message, retryable: true });
  }

  /** A mended broker or store, unlike a seek or a repair, leaves no mark in the log. */
  private waitsForOperator(): boolean {
    if (!this.stop) return false;
    return LASTING_STOPS.includes(this.stop.code) || ++this.rechecks % RECHECKS_BETWEEN_TRIES > 0;
  }

  /** Reads until the range ends, a release, or a failure, which it returns if it is the input's. */
  private async read(
    { to, last }: Claimed,
    writer: Writer,
    failed: AbortSignal,
  ): Promise<PenstockError | undefined> {
    const { reading, bounds, reporter } = this.tools;
    const { partition, lag } = this;
    const range = { from: to, until: bounds.until(partition), last };
    const handOn = (delivery: Delivery): void => {
      reporter.processed(partition, delivery, reading.sourceReader.laneOf(reader));
      lag.handedTo(delivery.to, Date.now());
      writer.append(delivery);
    };
    const reader = new PartitionReader(partition, range, reading, handOn, {
      sawEnd: (offset) => lag.sawEnd(offset, Date.now()),
      fetched(offset, bytes, timestamp) {
        lag.fetched(offset, timestamp, Date.now());
        reporter.fetched(bytes);
      },
    });
    this.reader = reader;
    reporter.startedReading(reading.sourceReader.laneOf(reader));
    const ended = reader.done.then(
      () => undefined,
      (error: PenstockError) => error,
    );
    return unlessAborted(unlessAborted(ended, failed), this.releasing.signal)
      .catch(() => undefined)
      .finally(() => reader.stop());
  }

  private async pauseAfter(failure: Failure, failures: number): Promise<void> {
    const { reporter, recheckMs, onStop } = this.tools;
    const { signal } = this.releasing;
    if (failure.retryable) {
      reporter.trouble(failure);
      await sleep(systemClock, backoffMs(failures + 1, BACKOFF), signal);
    } else {
      if (failure.code !== 'log.still-stopped' && failure.message !== this.stop?.message) {
        this.stop = failure;
        reporter.stopped(this.partition, failure);
        onStop(failure);
      }
      const paused = new Promise<void>((resolve) => (this.endPause = resolve));
      const cancel = systemClock.after(recheckMs, this.endPause);
      await unlessAborted(paused, signal).finally(cancel);
    }
  }

  /** Or a daemon that the group has dropped would go on fencing the rightful owner. */
  private async proveMembership(): Promise<void> {
    const { membership } = this.tools;
    this.claimWaitsFor = 'source';
    await this.mirror.settled;
    // Repeating what the group has moves nothing, whatever became of the log meanwhile.
    const offset = (await membership.groupOffset(this.partition)) ?? this.mirror.stored;
    if (offset !== undefined) await membership.commit(this.partition, offset);
  }
}
