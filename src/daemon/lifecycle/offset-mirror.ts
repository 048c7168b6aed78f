import { unlessAborted } from '../../base/clock.js';
import { type Failure, toFailure } from '../../base/errors.js';
import type { TopicPartition } from '../../base/partition.js';
import { retry } from '../../base/retry.js';
import { SECOND } from '../../base/units.js';
import { type Membership, NOT_OWNER } from '../../kafka/membership.js';

const MAX_PAUSE_MS = 2 * SECOND;

/** Keeps the group's offset of one partition equal to what is visible in the store. */
export class OffsetMirror {
  /** Everything before this is visible. */
  stored: number | undefined;
  /** Resolves once Kafka has taken the offset, the partition is another's, or the signal aborts. */
  settled: Promise<void> = Promise.resolve();
  private unsent = false;
  private isSending = false;
  private wasRefused = false;

  /** Nothing is committed once `signal` aborts, since the partition may have a new owner. */
  constructor(
    private readonly partition: TopicPartition,
    private readonly membership: Membership,
    private readonly signal: AbortSignal,
    private readonly onTrouble: (failure: Failure) => void,
  ) {}

  set(offset: number): void {
    this.stored = offset;
    this.unsent = true;
    if (!this.isSending) this.settled = this.send();
  }

  /** A rebalance refuses a commit even for a partition that stays. */
  resendIfRefused(): void {
    if (this.wasRefused) this.set(this.stored!);
  }

  private async send(): Promise<void> {
    const { membership, partition, signal } = this;
    const commit = (): Promise<void> => {
      this.unsent = false;
      return unlessAborted(membership.commit(partition, this.stored as number), signal);
    };
    const shouldRetry = (error: unknown, failures: number): boolean => {
      if (signal.aborted) return false;
      const failure = toFailure(error);
      // A commit that meets a rebalance fails once, which is no news.
      if (failures > 1 || failure.code === NOT_OWNER) this.onTrouble(failure);
      return failure.code !== NOT_OWNER;
    };
    this.isSending = true;
    this.wasRefused = false;
    try {
      while (this.unsent) await retry(commit, { maxPauseMs: MAX_PAUSE_MS, signal, shouldRetry });
    } catch {
      // The next owner's claim brings the group's offset up to the log.
      this.wasRefused = !signal.aborted;
    }
    this.isSending = false;
  }
}
