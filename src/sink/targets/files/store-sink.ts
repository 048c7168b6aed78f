import pLimit from 'p-limit';
import { type Clock, sleep, unlessAborted } from '../../../base/clock.js';
import { type Failure, hasCode, PenstockError, toFailure } from '../../../base/errors.js';
import { nameOf, type TopicPartition } from '../../../base/partition.js';
import { whileUnderWay } from '../../../base/shared-calls.js';
import { SECOND } from '../../../base/units.js';
import type { Block } from '../../../worker/contract.js';
import { Checkpointer, type Claim, newAborter, type OpenTarget } from '../../checkpointer.js';
import { claimLog, type ClaimRequest } from '../../commit/claim.js';
import type { Access } from '../../commit/access.js';
import type { RollReason } from '../../commit/entry.js';
import { PartitionLog } from '../../commit/partition-log.js';
import { type Retry, retryUntilAborted } from '../../commit/retry.js';
import { pinStartOffsets } from '../../commit/start-offsets.js';
import type { Author } from '../../commit/succession.js';
import { sweepUploads } from '../../commit/sweep.js';
import type { SchemaNews, SchemaRules } from '../../schema/keeper.js';
import { SinkSchemas } from '../../schema/sink-schemas.js';
import { TopicKeeper } from '../../schema/topic-keeper.js';
import type { Tables, TablesHost } from '../table/tables.js';
import type { Store } from '../../../stores/store.js';
import { FileFactory, type FileSetup } from './file-factory.js';
import { FilesClaim, type FilesPolicy } from './files-claim.js';
import type { Pressure, SinkAccount } from './pressure.js';
import type { SuccessSettings } from './settings.js';
import type { Sink, Writer, WriterListener } from '../../sink.js';
import { SuccessMarkers } from './success-markers.js';
import type { AskPositions } from './watermarks.js';

const UPLOADS_AT_ONCE = 16;
const LOG_CALLS_AT_ONCE = 32;
/** Without a new claim or an unclear reply, only a stale owner leaves uploads, which is rare. */
const CHECKPOINTS_BETWEEN_SWEEPS = 20;
/** What is left is for the next drain. */
const PRUNE_AT_END_MS = 5 * SECOND;
const CLOSE_WITHIN_MS = 30 * SECOND;

export interface StoreSinkOptions {
  store: Store;
  author: Author;
  policy: FilesPolicy;
  rollBytes: number;
  success: SuccessSettings;
  layouts: FileSetup['layouts'];
  account: SinkAccount;
  /** Set if data files have the sink's one schema. */
  schemaRules?: SchemaRules | undefined;
  onSchema?: (topic: string, news: SchemaNews) => void;
  /** Set if data files go to tables. */
  openTables?: (host: TablesHost) => Tables;
  pressure: Pressure;
  positions: AskPositions;
  /** Something failed that will be tried again. */
  onTrouble: (failure: Failure) => void;
}

/** One pipeline's sink: plain logic over a store and a clock, with no thread or socket. */
export class FilesSink implements Sink, OpenTarget {
  readonly clock: Clock;
  readonly policy: FilesPolicy;
  readonly tables: Tables | undefined;
  private readonly aborter = newAborter();
  private readonly uploads = pLimit(UPLOADS_AT_ONCE);
  private readonly logCalls = pLimit(LOG_CALLS_AT_ONCE);
  private readonly access: Access;
  private readonly markers: SuccessMarkers;
  private readonly schemas: SinkSchemas | undefined;
  /** By partition name. One that has ended stays until it has been tidied up after. */
  private readonly writers = new Map<string, FilesClaim>();
  /** By name, every partition that was ever claimed here. */
  private readonly claimed = new Map<string, TopicPartition>();
  private sweepIn = CHECKPOINTS_BETWEEN_SWEEPS;
  private alignedAt = -Infinity;
  private mustProbe = false;
  private closing = false;
  private tidying: Promise<void> | undefined;

  constructor(readonly options: StoreSinkOptions) {
    this.clock = options.author.clock;
    this.policy = options.policy;
    const { schemaRules, positions, onSchema = () => {} } = options;
    const access = (this.access = this.logAccess(this.aborter.signal));
    const { signal } = this.aborter;
    const retry = this.retry(signal);
    const host = { sink: access, retry, signal, tell: onSchema, onTrouble: this.report };
    const tables = (this.tables = options.openTables?.(host));
    this.markers = new SuccessMarkers(access, options.success, positions);
    this.schemas =
      schemaRules &&
      new SinkSchemas(
        this.clock,
        positions,
        (topic, wait) =>
          tables?.keepersOf(topic, wait) ??
          new TopicKeeper(access, topic, schemaRules, (news) => onSchema(topic, news), wait),
      );
    // Rows that wait for their group need as much again to be encoded and sent.
    if (options.layouts.data.groupBytes) options.account.weight = 2;
    options.pressure.accounts.add(options.account);
    void this.tidyRegularly();
  }

  writer(partition: TopicPartition, listener: WriterListener): Writer {
    return new Checkpointer(partition, this, listener);
  }

  async claim(checkpointer: Checkpointer, request: ClaimRequest): Promise<Claim> {
    const { store, author, policy, account, pressure, rollBytes } = this.options;
    const { partition, signal } = checkpointer;
    const { tables } = this;
    const access = { ...this.logAccess(signal), tables: tables?.committer.until(signal) };
    if (this.mustProbe) await access.retry(() => store.prepare());
    this.mustProbe = false;

    const log = new PartitionLog(partition, access);
    const member = this.schemas?.join(partition, signal);
    if (member) await unlessAborted(member.ready, signal);
    const entry = await claimLog(log, request, author);
    signal.throwIfAborted();
    const closed = this.aborter.signal;
    const uploads = { store, retry: this.retry(signal), limit: this.uploads, rollBytes, closed };
    const setup = { ...this.options, tables };
    const factory = new FileFactory(partition.partition, entry, setup, uploads, member?.keepers);
    const host = {
      author,
      policy,
      onStaged(to: number) {
        member?.staged(to);
        pressure.relieve(account);
      },
      onCommitting: (reason: RollReason) => {
        if (tables && reason === 'checkpoint') this.align(checkpointer);
        return tables?.committer.expect(entry.logId);
      },
      onCommitted: () => member?.committed(),
      beforeLastEntry: this.shedInherited,
      onTrouble: this.report,
    };
    const claim = new FilesClaim(entry, checkpointer, log, factory, host);
    claim.commitAt = member?.claimed(entry.to) ?? Infinity;
    this.writers.set(nameOf(partition), claim);
    this.claimed.set(nameOf(partition), partition);
    account.writers.add(claim);
    signal.addEventListener('abort', () => {
      account.writers.delete(claim);
      account.onChange();
    });
    if (entry.seq > 0) this.sweepIn = 0;
    return claim;
  }

  drop(blocks: Block[]): void {
    this.options.account.drop(blocks);
  }

  pinStart(topic: string, offsets: number[]): Promise<number[]> {
    return pinStartOffsets(this.access, topic, offsets);
  }

  /** What is left undone is the next owner's: it sweeps, marks and prunes too. */
  async close(drained: boolean, withinMs = CLOSE_WITHIN_MS): Promise<void> {
    const { pressure, account, onTrouble } = this.options;
    const end = (): void =>
      this.aborter.abort(new PenstockError('log.abandoned', 'the sink has closed'));
    const cancelTimer = this.clock.after(withinMs, () => {
      const message =
        'tidying up ran out of time; the next run marks finished folders and aborts stale uploads';
      onTrouble({ code: 'log.abandoned', message, retryable: true });
      end();
    });
    this.closing = true;
    await unlessAborted(this.tidyLast(drained), this.aborter.signal).catch(this.report);
    cancelTimer();
    end();
    this.tables?.close();
    pressure.accounts.delete(account);
  }

  /** Partitions that commit together share a table's snapshot. */
  private align(first: Checkpointer): void {
    if (this.clock.now() - this.alignedAt < this.policy.checkpointMs / 2) return;
    this.alignedAt = this.clock.now();
    for (const { checkpointer, filling } of this.options.account.writers) {
      if (checkpointer !== first && filling.count > 0) checkpointer.commitSoon('checkpoint');
    }
  }

  /** Partitions that end together share one look. */
  private readonly shedInherited = whileUnderWay(() =>
    this.markers.shedInherited(this.writers).catch(this.report),
  );

  private async tidyLast(drained: boolean): Promise<void> {
    await this.tidying;
    this.sweepIn = 0;
    await this.tidy(drained);
    if (drained && !this.aborter.signal.aborted) await this.pruneLogs();
    if (drained) await this.tables?.upkeep.finished;
  }

  private logAccess(signal: AbortSignal): Access {
    const retry = this.retry(signal);
    return {
      store: this.options.store,
      clock: this.clock,
      retry: (attempt, kind) =>
        this.logCalls(() => retry(attempt, kind)).catch((error: unknown) => {
          if (!hasCode(error, 'store.versioning-changed')) throw error;
          // A claim made after a new probe is safe again.
          this.mustProbe = true;
          throw PenstockError.from({ ...toFailure(error), retryable: true });
        }),
    };
  }

  private retry(signal: AbortSignal): Retry {
    return retryUntilAborted(this.clock, signal, (error) => {
      // A repeated request to begin an upload leaves a twin, which is stale after the checkpoint.
      this.sweepIn = Math.min(this.sweepIn, 3);
      this.report(error);
    });
  }

  private readonly report = (error: unknown): void => {
    if (!hasCode(error, 'log.abandoned')) this.options.onTrouble(toFailure(error));
  };

  private async tidyRegularly(): Promise<void> {
    for (;;) {
      await sleep(this.clock, this.policy.checkpointMs, this.aborter.signal).catch(() => {});
      if (this.closing) return;
      await (this.tidying = this.tidy(false));
    }
  }

  /** Writers prune hours apart, and a drain seldom lasts that long. */
  private async pruneLogs(): Promise<void> {
    const aborter = newAborter();
    const access = this.logAccess(aborter.signal);
    const cancelTimer = this.clock.after(PRUNE_AT_END_MS, () => aborter.abort());
    const cutoff = this.clock.now() - this.policy.retentionMs;
    const pruning = Promise.all(
      [...this.claimed.values()].map((partition) =>
        new PartitionLog(partition, access).prune(cutoff),
      ),
    );
    await unlessAborted(pruning, aborter.signal).catch((error: unknown) => {
      if (!aborter.signal.aborted) this.report(error);
    });
    cancelTimer();
    aborter.abort();
  }

  private async tidy(drained: boolean): Promise<void> {
    const ended = [...this.writers].filter(([, writer]) => writer.ended);
    await Promise.all(ended.map(([, writer]) => writer.discarded));
    const writers = new Map(this.writers);
    // An ended writer is about to be forgotten, and after a drain it has no successor to sweep.
    if (--this.sweepIn <= 0 || ended.length > 0) {
      this.sweepIn = CHECKPOINTS_BETWEEN_SWEEPS;
      await sweepUploads(this.access, [...writers.values()]).catch(this.report);
      await this.tables?.sweep([...writers.values()]);
    }
    if (!this.closing) this.tables?.tidy();
    await this.schemas?.renew().catch(this.report);
    await this.markers.mark(writers, { drained, isLast: this.closing }).catch(this.report);
    if (this.closing) return;
    for (const [name, writer] of ended) {
      if (this.writers.get(name) === writer) this.writers.delete(name);
    }
  }
}
