import { backoff, sleep, systemClock } from '../base/clock.js';
import { type Failure, toFailure } from '../base/errors.js';
import type { TopicPartition } from '../base/partition.js';
import { SECOND } from '../base/units.js';
import type { Membership } from '../ingest/membership.js';

const MAX_PAUSE_MS = 2 * SECOND;

/** Keeps the group's offset of one partition equal to what is visible in the store. */
export class OffsetMirror {
  /** Everything before this is visible. */
  stored: number | undefined;
  #unsent = false;
  #sending: Promise<void> | undefined;

  /** Nothing is committed once `signal` aborts, since the partition may have a new owner. */
  constructor(
    readonly partition: TopicPartition,
    readonly membership: Membership,
    readonly signal: AbortSignal,
    readonly onTrouble: (failure: Failure) => void,
  ) {}

  set(offset: number): void {
    this.stored = offset;
    this.#unsent = true;
    this.#sending ??= this.#send().finally(() => (this.#sending = undefined));
  }

  /** Resolves once Kafka has taken the offset, or the signal has aborted. */
  async settled(): Promise<void> {
    await this.#sending;
  }

  async #send(): Promise<void> {
    for (let failures = 0; this.#unsent && !this.signal.aborted;) {
      this.#unsent = false;
      try {
        await this.membership.commit(this.partition, this.stored as number);
      } catch (error) {
        this.#unsent = true;
        // A commit that meets a rebalance fails once, which is no news.
        if (failures > 0) this.onTrouble(toFailure(error));
        await sleep(systemClock, backoff(systemClock, failures++, MAX_PAUSE_MS));
      }
    }
  }
}
