import { hasCode } from '../../../base/errors.js';
import { DAY, HOUR } from '../../../base/units.js';
import type { Checkpointer, CheckpointPolicy, Claim } from '../../checkpointer.js';
import { finishEntry } from '../../commit/claim.js';
import type { Entry, RollReason } from '../../commit/entry.js';
import type { PartitionLog } from '../../commit/partition-log.js';
import { type Author, nextEntry } from '../../commit/succession.js';
import type { UploadOwner } from '../../commit/sweep.js';
import type { SchemaWatch } from '../../schema/keeper.js';
import type { Claimed, Delivery } from '../../sink.js';
import type { FileFactory } from './file-factory.js';
import { OpenFiles } from './open-files.js';
import { Progress } from './progress.js';

const MAX_PRUNE_INTERVAL_MS = 6 * HOUR;

export interface FilesPolicy extends CheckpointPolicy {
  retentionMs: number;
  timeFolderOf: (folder: string) => string | undefined;
}

interface ClaimHost {
  author: Author;
  policy: FilesPolicy;
  onStaged: (to: number) => void;
  /** Returns what to call once that commit has ended, however it did. */
  onCommitting: (reason: RollReason) => (() => void) | undefined;
  onCommitted: () => void;
  /** Lets `progress` forget folders before the last entry. It never rejects. */
  beforeLastEntry: () => Promise<void>;
  /** A chore failed, and will be tried again. */
  onTrouble: (error: unknown) => void;
}

/** A claim on a commit log. A commit ends the open files, decides them and publishes them. */
export class FilesClaim implements Claim, UploadOwner {
  readonly start: Claimed;
  /** After a takeover, records have already waited for the last owner's checkpoint. */
  readonly hurryUntil: number;
  readonly progress: Progress;
  /** The newest entry, once its files are visible. */
  head: Entry;
  filling: OpenFiles;
  /** Resolves when a claim that ended early has tried to abort its uploads. */
  discarded: Promise<unknown> = Promise.resolve();
  publishedFiles = 0;
  /** An offset at which a checkpoint comes early. */
  commitAt = Infinity;

  /** The files that are being committed, for as long as it is safe to discard them. */
  private undecided: OpenFiles | undefined;
  private pruneAt: number;
  private readonly watch: SchemaWatch | undefined;

  constructor(
    readonly claimEntry: Entry,
    readonly checkpointer: Checkpointer,
    private readonly log: PartitionLog,
    private readonly factory: FileFactory,
    private readonly host: ClaimHost,
  ) {
    const { author, policy } = host;
    const head = (this.head = claimEntry);
    this.start = { claim: head.claim, to: head.to, last: head.last };
    this.hurryUntil = head.seq > 0 ? head.at + policy.checkpointMs / 2 : 0;
    this.progress = new Progress(head, policy.timeFolderOf);
    this.filling = new OpenFiles(factory, checkpointer.fail);
    this.watch = factory.keepers?.watch?.();
    // Partitions that were claimed together should not all prune together.
    this.pruneAt = head.at + this.pruneInterval() * author.clock.random();
    checkpointer.signal.addEventListener('abort', () => {
      this.discarded = Promise.all([this.filling.discard(), this.undecided?.discard()]);
    });
  }

  get ended(): boolean {
    return this.checkpointer.signal.aborted;
  }

  /** Files that are not visible yet. */
  get stagedFiles(): number {
    return this.factory.count - this.publishedFiles;
  }

  stage(delivery: Delivery): void {
    this.filling.append(delivery);
    this.progress.add(delivery);
    this.host.onStaged(delivery.to);
    if (delivery.to < this.commitAt) return;
    this.commitAt = Infinity;
    this.checkpointer.commitSoon('checkpoint');
  }

  async commit(reason: RollReason): ReturnType<Claim['commit']> {
    const ended = this.host.onCommitting(reason);
    return this.commitFiles(reason).finally(ended);
  }

  private async commitFiles(reason: RollReason): ReturnType<Claim['commit']> {
    if (this.factory.keepers) await this.filling.publishSchemas();
    this.checkpointer.signal.throwIfAborted();
    const ending = (this.undecided = this.filling);
    const reached = this.progress.snapshot();
    const namedFiles = this.factory.count;
    this.filling = new OpenFiles(this.factory, this.checkpointer.fail);

    const files = await ending.close(reason);
    if (this.factory.keepers) await ending.confirmSchemas();
    if (this.watch) await this.watch(ending.counts.deadLetters > 0);
    const { tables } = this.factory.setup;
    const named = tables && (await tables.committer.namesFor(this.head, files));
    this.checkpointer.signal.throwIfAborted();
    const { counts } = ending;
    const changes = { ...reached, ...named, counts, files };
    const entry = nextEntry(this.head, 'data', this.host.author, changes);
    // From the first attempt on, the entry may be in force, and its uploads are the next owner's.
    this.undecided = undefined;
    await this.log.decide(entry).catch((error: unknown) => {
      // Fenced: the entry was never in force, or a newer claim has already published it.
      if (hasCode(error, 'log.fenced')) this.undecided = ending;
      throw error;
    });
    await finishEntry(this.log, entry);

    this.head = entry;
    this.publishedFiles = namedFiles;
    this.host.onCommitted();
    void this.pruneIfDue();
    return { to: entry.to, counts, files: files.map(({ size, rolled }) => ({ size, rolled })) };
  }

  async idle(again: boolean): Promise<void> {
    // The daily entry keeps the log ahead of a lifecycle rule.
    const stale = this.host.author.clock.now() - this.head.at >= DAY;
    if (this.head.files.length > 0 || stale) await this.writeIdleEntry();
    else if (again) await this.log.confirmNewest(this.head);
    void this.pruneIfDue();
  }

  /** Leaves a log whose newest entry has no files, so that it depends on none. */
  async close(): Promise<void> {
    if (this.head.files.length === 0) return;
    if (this.claimEntry.unmarked.length > 0) await this.host.beforeLastEntry();
    await this.writeIdleEntry();
  }

  private async writeIdleEntry(): Promise<void> {
    const unmarked = this.head.unmarked.filter(([folder]) => this.progress.unmarked.has(folder));
    const entry = nextEntry(this.head, 'idle', this.host.author, { unmarked });
    await this.log.decide(entry);
    this.head = entry;
  }

  /** Thousands of deletes take minutes, and write no entry, so no commit waits for them. */
  private async pruneIfDue(): Promise<void> {
    const { author, policy, onTrouble } = this.host;
    const now = author.clock.now();
    if (now < this.pruneAt) return;
    this.pruneAt = Infinity;
    await this.log.prune(now - policy.retentionMs).catch((error: unknown) => {
      if (!this.ended) onTrouble(error);
    });
    this.pruneAt = now + this.pruneInterval();
  }

  private pruneInterval(): number {
    return Math.min(MAX_PRUNE_INTERVAL_MS, this.host.policy.retentionMs / 2);
  }
}
