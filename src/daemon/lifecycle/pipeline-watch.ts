import { setTimeout as delay } from 'node:timers/promises';
import { DAEMON_NAME } from '../../base/daemon-name.js';
import { nameOf, type TopicPartition } from '../../base/partition.js';
import { conceal } from '../../base/secrets.js';
import { sum } from '../../base/collections.js';
import { SECOND } from '../../base/units.js';
import type { Share } from '../../ingest/budget.js';
import type { TableReport } from '../../sink/insight.js';
import { isLate, type PartitionLag } from '../telemetry/lag.js';
import type { PartitionStatus, TableStatus } from '../telemetry/status.js';
import type { PipelineSample, PipelineState, Wait, WatchedPipeline } from '../telemetry/watched.js';
import { OtherPartitions } from './other-partitions.js';
import type { PartitionOwner } from './partition-owner.js';
import type { PipelineParts } from './parts.js';

const TABLES_PATIENCE_MS = SECOND;
const EXTENT_PAUSE_MS = 5 * SECOND;
/** A source is silent once a question has gone unanswered for this long. */
const SILENCE_MS = 5 * SECOND;

/** What the watch may see of its pipeline. */
export interface Subject {
  readonly parts: PipelineParts;
  readonly owners: ReadonlyMap<string, PartitionOwner>;
  readonly hasJoined: boolean;
  readonly isClosing: boolean;
  /** All that exist, whoever has them. */
  readonly known: TopicPartition[];
}

/** Sums up a pipeline's partitions for the metrics and `status`. It steers nothing. */
export class PipelineWatch implements WatchedPipeline {
  readonly others: OtherPartitions;
  /** Kept at 0 once seen, so that a series does not come and go. */
  private readonly lanesSeen = new Set<string>();
  private unansweredSince: number | undefined;
  private tableReports: TableReport[] = [];
  private askingTables: Promise<unknown> | undefined;

  constructor(readonly subject: Subject) {
    this.others = new OtherPartitions(subject.parts);
  }

  get state(): PipelineState {
    const { parts, hasJoined } = this.subject;
    const now = Date.now();
    const owners = this.owners();
    const partitions = { claiming: 0, running: 0, stopped: 0 };
    const lanes = new Map([...this.lanesSeen].map((lane) => [lane, 0]));
    for (const { state, lane } of owners) {
      partitions[state]++;
      if (lane === undefined) continue;
      this.lanesSeen.add(lane);
      lanes.set(lane, (lanes.get(lane) ?? 0) + 1);
    }
    const working = owners.filter(({ stop }) => !stop);
    const { chunks, moving } = parts.reading.share;
    return {
      hasJoined,
      partitions,
      lanes,
      lagRecords: sum(owners, ({ lag }) => lag.records),
      lagSeconds: greatest(owners, ({ lag }) => lag.seconds(now)),
      headroom: leastHeadroom(owners),
      unreadSeconds: greatest(working, ({ lag }) => lag.unread.ageSeconds(now)),
      checkpointAgeSeconds: checkpointAge(working, now),
      commitAgeSeconds: greatest(owners, ({ lag }) => lag.commitAgeSeconds(now)),
      scratch: (['failing', 'short'] as const).find((how) =>
        working.some(({ scratch }) => scratch === how),
      ),
      checkpointSeconds: parts.checkpointMs / SECOND,
      isCommitLate: this.isCommitLate(working, now),
      isSourceSilent: this.isSourceSilent(now),
      memoryBytes: chunks + moving,
      reported: parts.reporter.reported,
    };
  }

  sample(): PipelineSample {
    const { reading, reporter } = this.subject.parts;
    const working = this.owners().filter(({ stop }) => !stop);
    return {
      wait: this.wait(working),
      busySeconds: reading.workers.busySeconds(),
      recordsRead: reporter.recordsRead,
      unreadRecords: sum(working, ({ lag }) => lag.unreadRecords),
      waitingJobs: () => reading.workers.waitingJobs(),
    };
  }

  async partitions(): Promise<PartitionStatus[]> {
    // A question must not reach a client that is being closed.
    if (!this.subject.isClosing) await this.others.refresh(this.elsewhere());
    return [
      ...this.owners().map(describeOwn),
      ...this.elsewhere().map((one) => this.others.describe(one)),
    ];
  }

  async tables(): Promise<TableStatus[]> {
    const { insight } = this.subject.parts.sink;
    if (insight?.tables && !this.subject.isClosing) {
      this.askingTables ??= insight
        .tables()
        .then(
          (reports) => (this.tableReports = reports),
          () => {},
        )
        .finally(() => (this.askingTables = undefined));
      await Promise.race([this.askingTables, delay(TABLES_PATIENCE_MS, undefined, { ref: false })]);
    }
    return this.tableReports.map(describeTable);
  }

  /** Fetches tell the ends too, but they stop when the sink is down or a partition is stopped. */
  async keepAskingExtents(closed: AbortSignal): Promise<void> {
    while (this.subject.parts.source.hasLag && !closed.aborted) {
      this.unansweredSince ??= Date.now();
      const { owners, known } = this.subject;
      if (this.subject.hasJoined) this.others.follow(this.elsewhere());
      // A long outage of the brokers takes every partition away, and must not then look mended.
      const asked: { partition: TopicPartition; lag?: PartitionLag }[] =
        owners.size > 0 ? this.owners() : known.slice(0, 1).map((partition) => ({ partition }));
      const answered = await Promise.all(
        asked.map((one) => this.askExtent(one.partition, one.lag)),
      );
      if (answered.every(Boolean)) this.unansweredSince = undefined;
      await delay(EXTENT_PAUSE_MS, undefined, { ref: false, signal: closed }).catch(() => {});
    }
  }

  /** Resolves to whether the source answered. */
  async askExtent(partition: TopicPartition, lag?: PartitionLag): Promise<boolean> {
    const { source } = this.subject.parts;
    if (!source.hasLag) return false;
    const extent = await source.extent(partition).catch(() => undefined);
    if (extent) lag?.sawExtent(extent, Date.now());
    return extent !== undefined;
  }

  /** Pressure runs backwards, so the last stage that is full is the one to name. */
  private wait(working: PartitionOwner[]): Wait | undefined {
    const { reading, sink } = this.subject.parts;
    const { share, workers } = reading;
    const now = Date.now();
    const waits = new Set(working.map(({ waitsFor }) => waitsFor));
    const atSink = sink.insight?.isSealing() ? 'seal' : 'sink';
    if (waits.has('sink') || this.isCommitLate(working, now)) return atSink;
    if (!share.mayProcess(true)) return isCrowdedOut(share) ? 'memory' : atSink;

    const wantsFetch = waits.has('source') || this.isSourceSilent(now);
    if (!working.some(({ isTransforming }) => isTransforming)) {
      return wantsFetch ? 'source' : undefined;
    }
    // Workers that take each chunk as it comes are waiting for the source, however often they run.
    const hasRoom = share.mayProcess(false) && share.budget.allows('chunks', share.chunks);
    return wantsFetch && hasRoom && workers.waitingJobs() === 0 ? 'source' : 'transform';
  }

  private owners(): PartitionOwner[] {
    return [...this.subject.owners.values()];
  }

  private elsewhere(): TopicPartition[] {
    const { known, owners } = this.subject;
    return known.filter((one) => !owners.has(nameOf(one)));
  }

  private isCommitLate(working: PartitionOwner[], now: number): boolean {
    return isLate(checkpointAge(working, now), this.subject.parts.checkpointMs);
  }

  private isSourceSilent(now: number): boolean {
    // A pipeline that has finished stays in view, and its last question may have been cut off.
    return !this.subject.isClosing && now - (this.unansweredSince ?? now) > SILENCE_MS;
  }
}

function describeOwn({ partition, state, lane, lag, stop }: PartitionOwner): PartitionStatus {
  const isKnown = lag.end !== undefined;
  return {
    topic: partition.topic,
    partition: partition.partition,
    state,
    owner: DAEMON_NAME,
    lane,
    committed: lag.stored,
    end: lag.end,
    lagRecords: isKnown ? lag.records : undefined,
    lagSeconds: isKnown ? lag.seconds(Date.now()) : undefined,
    headroomRecords: lag.headroomRecords,
    lastCommitAt: lag.lastCommitAt ? new Date(lag.lastCommitAt).toISOString() : undefined,
    stop: stop && { code: stop.code, message: conceal(stop.message) },
  };
}

function describeTable({ snapshotAt, waitingSince, ...counts }: TableReport): TableStatus {
  return {
    ...counts,
    // Another engine may have written any number there.
    snapshotAt: snapshotAt === undefined ? undefined : (new Date(snapshotAt).toJSON() ?? undefined),
    waitingSeconds: Math.max(0, Date.now() - (waitingSince ?? Infinity)) / SECOND,
  };
}

/** The budget for output is spent, and this pipeline has less than an equal part of it. */
function isCrowdedOut({ moving, budget: { shares, limits } }: Share): boolean {
  const isSpent = sum(shares, (share) => share.moving) >= limits.moving;
  return isSpent && moving < limits.moving / shares.length;
}

function checkpointAge(owners: PartitionOwner[], now: number): number {
  return greatest(owners, ({ lag }) => lag.uncommitted.ageSeconds(now));
}

function leastHeadroom(owners: PartitionOwner[]): PipelineState['headroom'] {
  const headrooms = owners.flatMap(({ lag: { headroomRecords: records, records: unstored } }) =>
    records === undefined
      ? []
      : { records, ratio: unstored > 0 ? records / (records + unstored) : 1 },
  );
  return headrooms.sort((a, b) => a.ratio - b.ratio)[0] ?? { records: 0, ratio: 1 };
}

function greatest<T>(items: T[], valueOf: (item: T) => number): number {
  return items.reduce((most, item) => Math.max(most, valueOf(item)), 0);
}
