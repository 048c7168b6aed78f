import { setTimeout as delay } from 'node:timers/promises';
import { PenstockError, toFailure } from '../../base/errors.js';
import { nameOf, type TopicPartition } from '../../base/partition.js';
import { sum } from '../../base/collections.js';
import { MINUTE, SECOND } from '../../base/units.js';
import type { MembershipListener } from '../../kafka/membership.js';
import { fractionDone, withProgress } from '../../base/progress.js';
import { PartitionOwner } from './partition-owner.js';
import type { OffsetBounds, PipelineParts } from './parts.js';
import { PipelineWatch, type Subject } from './pipeline-watch.js';

/** The whole group waits on a revoke. After this long, the next owner reads the records again. */
const REVOKE_TIMEOUT_MS = 20 * SECOND;
/** New topics are looked for as often as seeks are, within these bounds. */
const MIN_DISCOVERY_MS = 2 * SECOND;
const MAX_DISCOVERY_MS = 30 * SECOND;
/** Leaving needs the coordinator, and is worth only a short wait. */
const LEAVE_TIMEOUT_MS = 5 * SECOND;
const DRAIN_POLL_MS = 250;

/** One source, its transforms and one sink: an owner for each partition that the group assigns. */
export class Pipeline implements MembershipListener, Subject {
  readonly owners = new Map<string, PartitionOwner>();
  hasJoined = false;
  known: TopicPartition[];
  readonly watch: PipelineWatch;
  private readonly closing = new AbortController();
  private readonly readWaits = new Map<string, Promise<void>>();
  private claimedAny = false;
  private drained = false;
  private isAlone = (): boolean => true;
  private reject: (error: unknown) => void = () => {};

  private onClosed!: (how: { drained: boolean }) => void;
  /** `drained`: it had come to the end of its input, and stored all of it. */
  readonly closed = new Promise<{ drained: boolean }>((resolve) => (this.onClosed = resolve));
  /** Makes a run that has no end stop at these offsets after all. */
  drainTo!: (until: OffsetBounds['until']) => void;
  private readonly lateEnd = new Promise<OffsetBounds['until']>(
    (resolve) => (this.drainTo = resolve),
  );

  constructor(readonly parts: PipelineParts) {
    this.known = parts.partitions;
    this.watch = new PipelineWatch(this);
  }

  get isClosing(): boolean {
    return this.closing.signal.aborted;
  }

  /**
   * Resolves only if the run ends by itself.
   * @param isAlone Whether the daemon has no other pipeline, which a failure would end too.
   */
  run(isAlone = this.isAlone): Promise<void> {
    this.isAlone = isAlone;
    return new Promise((resolve, reject) => {
      const { membership, partitions, isEndless, reporter, sink } = this.parts;
      reporter.metrics.watchPipeline(reporter.pipeline, this.watch);
      sink.insight?.onTimings(reporter.timed);
      void this.watch.keepAskingExtents(this.closing.signal);
      this.reject = reject;
      membership.join(partitions, this);
      if (isEndless) void this.keepDiscovering();
      const ending = isEndless && this.lateEnd.then((until) => this.claimAgainUpTo(until));
      const drain = (): Promise<void> => withProgress(this.describeProgress, () => this.drain());
      (ending ? ending.then(drain) : drain()).then(resolve, reject);
    });
  }

  /** Rejects if the last checkpoint could not be finished in time. */
  async close(timeoutMs: number): Promise<void> {
    const { sink, membership, reading, source } = this.parts;
    this.closing.abort();
    const endsAt = Date.now() + timeoutMs;
    const deadline = delay(timeoutMs, undefined, { ref: false });
    const owners = [...this.owners.values()];
    const clean = await Promise.all(owners.map((owner) => owner.release(timeoutMs)));
    try {
      await Promise.race([sink.close(this.drained, Math.max(0, endsAt - Date.now())), deadline]);
    } finally {
      // After a reload the process lives on, and a member that stayed would keep its partitions.
      const left = Promise.all([membership.leave(), reading.sourceReader.close(), source.close()]);
      await Promise.race([left, delay(LEAVE_TIMEOUT_MS, undefined, { ref: false })]);
    }

    // A dry run has had no commit to do it.
    this.parts.reporter.tellUnseenFields();
    const unfinished = owners.filter((_, index) => !clean[index]);
    this.onClosed({ drained: this.drained && unfinished.length === 0 });
    if (unfinished.length === 0) return;
    throw new PenstockError(
      'system.unfinished',
      `the last checkpoint of ${describe(unfinished)} did not finish; nothing is lost, and the ` +
        'next run goes on from the log',
    );
  }

  /** Stopped partitions try again now, since what stopped them may have been mended. */
  retryStopped(): void {
    for (const owner of this.owners.values()) owner.retryIfStopped();
  }

  assigned(partitions: TopicPartition[]): void {
    if (this.isClosing) return;
    this.hasJoined = true;
    this.parts.reporter.assigned(partitions);
    this.watch.others.rebalanced();
    for (const owner of this.owners.values()) owner.kept();
    for (const partition of partitions) {
      if (this.owners.has(nameOf(partition))) continue;
      const atStart = !this.claimedAny;
      const owner = new PartitionOwner(partition, {
        ...this.parts,
        recheckMs: Math.min(this.parts.checkpointMs, MINUTE),
        othersRead: () => (this.parts.infersTypes ? this.allRead(partition.topic) : undefined),
        onStop: (failure) => {
          // Most likely a mistake in the config, which should not look like a healthy service.
          const isMistake =
            failure.code === 'table.partition-field'
              ? this.parts.hasOneTable && this.isAlone()
              : atStart && failure.code === 'log.other-group';
          if (isMistake) this.reject(PenstockError.from(failure));
        },
      });
      this.owners.set(nameOf(partition), owner);
      void this.watch.askExtent(partition, owner.lag);
    }
    this.claimedAny ||= partitions.length > 0;
  }

  async revoked(partitions: TopicPartition[]): Promise<void> {
    this.parts.reporter.revoked(partitions);
    await Promise.all(
      partitions.map(nameOf).map(async (name) => {
        // `drainTo` may put another owner in this one's place meanwhile.
        for (let owner; (owner = this.owners.get(name));) {
          await owner.release(REVOKE_TIMEOUT_MS);
          if (this.owners.get(name) === owner) this.owners.delete(name);
        }
      }),
    );
  }

  refused(error: PenstockError): void {
    this.reject(error);
  }

  private async keepDiscovering(): Promise<void> {
    const { source, membership, reporter, checkpointMs } = this.parts;
    const pauseMs = Math.min(Math.max(checkpointMs, MIN_DISCOVERY_MS), MAX_DISCOVERY_MS);
    for (;;) {
      await delay(pauseMs, undefined, { ref: false });
      try {
        const partitions = this.isClosing ? [] : await source.partitions({ allowMissing: true });
        if (this.isClosing) return;
        if (partitions.length === 0) continue;
        this.known = partitions;
        membership.join(partitions, this);
      } catch (error) {
        reporter.trouble(toFailure(error));
      }
    }
  }

  /** An owner reads its bounds once, as it claims. */
  private async claimAgainUpTo(until: OffsetBounds['until']): Promise<void> {
    this.parts.bounds = { ...this.parts.bounds, until };
    await Promise.all(
      [...this.owners].map(async ([name, owner]) => {
        await owner.release(REVOKE_TIMEOUT_MS);
        if (this.isClosing || this.owners.get(name) !== owner) return;
        this.owners.delete(name);
        this.assigned([owner.partition]);
      }),
    );
  }

  private async drain(): Promise<void> {
    while (!this.isClosing && !(await this.isDrained())) {
      await delay(this.ownersAreFinished() ? DRAIN_POLL_MS : DRAIN_POLL_MS / 10);
    }
    const stopped = [...this.owners.values()].filter(({ stop }) => stop);
    const [first] = stopped;
    this.drained = !this.isClosing && !first;
    if (!first?.stop) return;
    throw new PenstockError(first.stop.code, `${describe(stopped)} stopped: ${first.stop.message}`);
  }

  private readonly describeProgress = (): string => {
    const name = this.parts.reporter.pipeline;
    const lags = [...this.owners.values()].map(({ lag }) => lag);
    const done = sum(lags, (lag) => lag.readRecords);
    const left = sum(lags, (lag) => lag.unreadRecords);
    if (done + left === 0) return `${name}: starting`;
    return `${name}: ${fractionDone(done, done + left, 'offsets')}`;
  };

  /** The owners of a topic share one wait, since there may be thousands. */
  private allRead(topic: string): Promise<void> | undefined {
    if (!this.isStillReading(topic)) return undefined;
    const poll = async (): Promise<void> => {
      do await delay(DRAIN_POLL_MS / 10);
      while (!this.isClosing && this.isStillReading(topic));
      this.readWaits.delete(topic);
    };
    if (!this.readWaits.has(topic)) this.readWaits.set(topic, poll());
    return this.readWaits.get(topic);
  }

  private isStillReading(topic: string): boolean {
    return [...this.owners.values()].some(
      ({ partition, hasReadAll, stop }) => partition.topic === topic && !hasReadAll && !stop,
    );
  }

  private ownersAreFinished(): boolean {
    return this.hasJoined && [...this.owners.values()].every(({ isDone, stop }) => isDone || stop);
  }

  /** Other members' partitions count too: they may be on their way here. */
  private async isDrained(): Promise<boolean> {
    const { partitions, membership, bounds } = this.parts;
    if (!this.ownersAreFinished()) return false;
    const owners = [...this.owners.values()];
    const others = partitions.filter((partition) => !this.owners.has(nameOf(partition)));
    const stored = await Promise.all(
      others.map(async (partition) => {
        const offset = await membership.groupOffset(partition).catch(() => undefined);
        return offset !== undefined && offset >= bounds.until(partition);
      }),
    );
    const keptAll = owners.every((owner) => this.owners.get(nameOf(owner.partition)) === owner);
    return stored.every(Boolean) && keptAll && this.ownersAreFinished();
  }
}

function describe(owners: PartitionOwner[]): string {
  const [first, ...rest] = owners.map(({ partition }) => nameOf(partition));
  return rest.length === 0 ? `${first}` : `${first} and ${rest.length} more`;
}
