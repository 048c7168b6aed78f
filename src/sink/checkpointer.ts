import { setMaxListeners } from 'node:events';
import type { Clock } from '../base/clock.js';
import { hasCode, PenstockError, toFailure } from '../base/errors.js';
import type { TopicPartition } from '../base/partition.js';
import type { Block } from '../worker/contract.js';
import type { ClaimRequest } from './commit/claim.js';
import type { RollReason } from './commit/entry.js';
import { type ErrorPolicy, ErrorWindow } from './error-window.js';
import type { Claimed, Committed, Delivery, Writer, WriterListener } from './sink.js';

/** An idle owner looks for a seek this many checkpoints apart; each look is a billed request. */
const IDLE_CHECKPOINTS = 10;

export interface CheckpointPolicy extends ErrorPolicy {
  checkpointMs: number;
}

/** What a checkpointer needs of a target. */
export interface OpenTarget {
  readonly clock: Clock;
  readonly policy: CheckpointPolicy;
  /** Ends the last owner's right to write the checkpointer's partition. */
  claim(checkpointer: Checkpointer, request: ClaimRequest): Promise<Claim>;
  /** Frees blocks that no claim will take. */
  drop(blocks: Block[]): void;
}

/**
 * The sole right to write one partition. Its async calls never overlap, and none follows one that
 * rejected. It drops what is staged and undecided when the checkpointer's `signal` aborts.
 */
export interface Claim {
  readonly start: Claimed;
  /** When a checkpoint is due at the latest, if that is still to come. */
  readonly hurryUntil?: number;
  /** Takes over the blocks, which no reader may see yet. `to` never goes back. */
  stage(delivery: Delivery): void;
  /** Makes what is staged visible, or the oldest part of it, while more is being staged. */
  commit(reason: RollReason): Promise<Omit<Committed, 'from' | 'durationMs'>>;
  /** For a partition that has been quiet for a checkpoint, and now and then `again`. */
  idle?(again: boolean): Promise<void>;
  /** Follows the last commit. */
  close?(): Promise<void>;
}

/** Says when one claim commits, and when it ends. */
export class Checkpointer implements Writer {
  private readonly aborter = newAborter();
  readonly signal: AbortSignal = this.aborter.signal;
  private readonly errors = new ErrorWindow();
  private held: Claim | undefined;
  private stagedTo = 0;
  private committedTo = 0;
  private checkpoint: 'none' | 'timed' | 'queued' = 'none';
  private steps: Promise<void> = Promise.resolve();
  private cancelTimer = (): void => {};

  constructor(
    readonly partition: TopicPartition,
    private readonly target: OpenTarget,
    private readonly listener: WriterListener,
  ) {}

  async claim(request: ClaimRequest): Promise<Claimed> {
    const claim = (this.held = await this.target.claim(this, request));
    this.stagedTo = this.committedTo = claim.start.to;
    this.whenIdle(claim, 1);
    return claim.start;
  }

  append(delivery: Delivery): void {
    const { held: claim, target } = this;
    if (!claim || this.signal.aborted) return target.drop(delivery.blocks);
    // A broker that lost records reports an earlier end, and going back would write records twice.
    this.stagedTo = Math.max(this.stagedTo, delivery.to);
    try {
      claim.stage({ ...delivery, to: this.stagedTo });
      this.errors.check(delivery, this.partition, target.policy);
    } catch (error) {
      // Nobody awaits an append, and the next one must not move past a half-staged chunk.
      return this.fail(error);
    }

    // Timed from the first record, so that a burst after a lull is not cut in two.
    if (this.checkpoint !== 'none' || this.stagedTo === this.committedTo) return;
    this.checkpoint = 'timed';
    const hurryMs = (claim.hurryUntil ?? 0) - target.clock.now();
    const ms = hurryMs > 0 ? hurryMs : target.policy.checkpointMs;
    this.setTimer(ms, () => this.commitSoon('checkpoint'));
  }

  /** Never commits before the caller has returned. */
  commitSoon(reason: RollReason): void {
    if (this.checkpoint === 'queued' || !this.held) return;
    this.checkpoint = 'queued';
    this.cancelTimer();
    this.enqueue((claim) => this.commit(claim, reason));
  }

  async finish(): Promise<void> {
    this.enqueue(async (claim) => {
      await this.commit(claim, 'close');
      await claim.close?.();
    });
    await this.steps;
    this.signal.throwIfAborted();
    this.abandon();
  }

  abandon(reason = givenUp()): void {
    this.cancelTimer();
    this.aborter.abort(reason);
  }

  readonly fail = (error: unknown): void => {
    if (this.signal.aborted) return;
    // A newer claim aborts older ones' uploads, and so may a lifecycle rule. Either way, start over.
    const gone = hasCode(error, 'store.upload-gone');
    const failure = { ...toFailure(error), ...(gone && { retryable: true }) };
    this.abandon(PenstockError.from(failure));
    this.listener.failed(failure);
  };

  private async commit(claim: Claim, reason: RollReason): Promise<void> {
    const { clock } = this.target;
    this.checkpoint = 'none';
    this.whenIdle(claim, 1);
    for (const wanted = this.stagedTo; this.committedTo < wanted;) {
      const [from, startedAt] = [this.committedTo, clock.now()];
      const committed = await claim.commit(reason);
      this.signal.throwIfAborted();
      this.committedTo = committed.to;
      this.listener.committed({ ...committed, from, durationMs: clock.now() - startedAt });
    }
  }

  private whenIdle(claim: Claim, checkpoints: number): void {
    if (!claim.idle) return;
    this.setTimer(checkpoints * this.target.policy.checkpointMs, () =>
      this.enqueue(async () => {
        await claim.idle?.(checkpoints > 1);
        if (this.checkpoint === 'none') this.whenIdle(claim, IDLE_CHECKPOINTS);
      }),
    );
  }

  private setTimer(ms: number, callback: () => void): void {
    this.cancelTimer();
    if (!this.signal.aborted) this.cancelTimer = this.target.clock.after(ms, callback);
  }

  private enqueue(step: (claim: Claim) => Promise<void>): void {
    this.steps = this.steps
      .then(() => (this.held && !this.signal.aborted ? step(this.held) : undefined))
      .catch(this.fail);
  }
}

export function givenUp(): PenstockError {
  return new PenstockError('log.abandoned', 'the claim was given up');
}

export function newAborter(): AbortController {
  const aborter = new AbortController();
  // Every call that waits to be retried listens.
  setMaxListeners(0, aborter.signal);
  return aborter;
}
