import { setTimeout as delay } from 'node:timers/promises';
import pLimit from 'p-limit';
import { DAEMON_NAME } from '../../base/daemon-name.js';
import { nameOf, type TopicPartition } from '../../base/partition.js';
import { SECOND } from '../../base/units.js';
import { isLate, PartitionLag } from '../telemetry/lag.js';
import type { PartitionStatus } from '../telemetry/status.js';
import type { PipelineParts } from './parts.js';

/** `status` is wanted most when the broker or the store is not answering. */
const PATIENCE_MS = SECOND;
const OFFSETS_FRESH_MS = SECOND;
/** Each look at a log is five billed requests. */
const WRITERS_FRESH_MS = 30 * SECOND;
/** For a while after a rebalance, the new owners are still claiming. */
const SETTLING_MS = 15 * SECOND;
const SETTLING_FRESH_MS = 2 * SECOND;
const LOGS_AT_ONCE = 8;

type Learned = Partial<PartitionStatus>;

/** The group's partitions that this daemon does not have. The store is read only when someone asks. */
export class OtherPartitions {
  private readonly offsets: Answers;
  private readonly writers: Answers;
  private readonly lags = new Map<string, PartitionLag>();
  private settledAt = 0;

  constructor({ membership, source, sink, checkpointMs }: PipelineParts) {
    const limit = pLimit(LOGS_AT_ONCE);
    this.offsets = new Answers(
      () => OFFSETS_FRESH_MS,
      async (partition) => {
        const [committed, held] = await Promise.all([
          membership.groupOffset(partition),
          source.hasLag ? source.extent(partition) : undefined,
        ]);
        if (!held) return { committed };
        const stored = committed ?? held.first;
        const age = this.commitAge(partition, stored, held.end);
        const commitAgeSeconds = isLate(age, checkpointMs) ? age : undefined;
        return {
          committed,
          end: held.end,
          lagRecords: Math.max(0, held.end - stored),
          commitAgeSeconds,
        };
      },
    );
    const writersFreshMs = (answeredAt: number): number =>
      answeredAt < this.settledAt ? SETTLING_FRESH_MS : WRITERS_FRESH_MS;
    this.writers = new Answers(writersFreshMs, async (partition) => {
      const { owner, at } = (await limit(() => sink.insight?.lastWriter(partition))) ?? {};
      return {
        // The next owner has not claimed it yet.
        owner: owner === DAEMON_NAME ? undefined : owner,
        lastCommitAt: at === undefined ? undefined : new Date(at).toISOString(),
      };
    });
  }

  rebalanced(): void {
    this.settledAt = Date.now() + SETTLING_MS;
  }

  /** To be called every few seconds: only a series of offsets shows that an owner has died. */
  follow(partitions: TopicPartition[]): void {
    for (const partition of partitions) void this.offsets.refresh(partition);
  }

  async refresh(partitions: TopicPartition[]): Promise<void> {
    const answers = [this.offsets, this.writers];
    const refreshed = partitions.flatMap((one) => answers.map((answer) => answer.refresh(one)));
    await Promise.race([Promise.all(refreshed), delay(PATIENCE_MS, undefined, { ref: false })]);
  }

  describe({ topic, partition }: TopicPartition): PartitionStatus {
    const place = { topic, partition };
    return {
      ...place,
      state: 'elsewhere',
      ...this.offsets.latest(place),
      ...this.writers.latest(place),
    };
  }

  /** Takes in the latest offsets, and says how long records have waited with no commit. */
  private commitAge(partition: TopicPartition, stored: number, end: number): number {
    const now = Date.now();
    const lag = this.lags.get(nameOf(partition)) ?? new PartitionLag(Infinity);
    this.lags.set(nameOf(partition), lag);
    if (stored > (lag.stored ?? Infinity)) lag.committedTo(stored, now);
    else if (stored !== lag.stored) lag.resumeAt(stored, now);
    lag.sawEnd(end, now);
    return lag.commitAgeSeconds(now);
  }
}

/** The latest answer for each partition, with one question under way at most. */
class Answers {
  private readonly known = new Map<
    string,
    { at: number; asked: Promise<void>; answer?: Learned }
  >();

  constructor(
    readonly freshMs: (answeredAt: number) => number,
    readonly ask: (partition: TopicPartition) => Promise<Learned>,
  ) {}

  latest(partition: TopicPartition): Learned | undefined {
    return this.known.get(nameOf(partition))?.answer;
  }

  refresh(partition: TopicPartition): Promise<void> {
    const known = this.known.get(nameOf(partition)) ?? { at: 0, asked: Promise.resolve() };
    this.known.set(nameOf(partition), known);
    if (Date.now() < known.at + this.freshMs(known.at)) return known.asked;
    known.at = Infinity;
    known.asked = this.ask(partition)
      .catch(() => undefined)
      .then((answer) => {
        known.answer = answer;
        known.at = Date.now();
      });
    return known.asked;
  }
}
