import pLimit from 'p-limit';
import { PenstockError, toFailure } from '../../base/errors.js';
import { createLogger } from '../../base/log.js';
import type { TopicPartition } from '../../base/partition.js';
import { openContext, type PipelineContext } from '../../daemon/lifecycle/context.js';
import { Runtime } from '../../daemon/lifecycle/runtime.js';
import type { Config, PipelineConfig } from '../../daemon/settings.js';
import { tableSettingsOf } from '../../formats/iceberg/settings.js';
import { fileLayout } from '../../formats/layout.js';
import { writingOf } from '../../formats/settings.js';
import type { Access } from '../../sink/commit/access.js';
import type { Entry } from '../../sink/commit/entry.js';
import type { Retry } from '../../sink/commit/retry.js';
import type { Keepers } from '../../sink/schema/keeper.js';
import { TopicKeeper } from '../../sink/schema/topic-keeper.js';
import { FileFactory } from '../../sink/targets/files/file-factory.js';
import { SinkAccount } from '../../sink/targets/files/pressure.js';
import type { Tables } from '../../sink/targets/table/tables.js';
import { requireStore } from '../selection.js';

/** A table tries its commit for as long as it can be loaded, which a person will not wait for. */
const MAX_CATALOG_FAILURES = 8;
const UPLOADS_AT_ONCE = 8;

/** What a command writes with, in place of the sink thread. */
export class SinkParts {
  private readonly keepers = new Map<string, Keepers>();

  constructor(
    readonly context: PipelineContext,
    /** It folds entries into their tables. */
    readonly access: Access,
    readonly account: SinkAccount,
    /** Set if data files go to tables. */
    readonly tables?: Tables,
  ) {}

  /** Undefined if the sink's files have none. */
  async loadSchema(topic: string): Promise<Keepers | undefined> {
    const { plan, onSchema } = this.context;
    const { grouping } = writingOf(plan.output);
    if (!grouping) return undefined;
    const keepers =
      this.keepers.get(topic) ??
      this.tables?.keepersOf(topic, () => Promise.resolve()) ??
      new TopicKeeper(this.access, topic, grouping, (news) => onSchema(topic, news));
    this.keepers.set(topic, keepers);
    await keepers.load();
    return keepers;
  }

  /** Files that are no table's go to the store that is given. */
  async factoryOf(
    { topic, partition }: TopicPartition,
    claim: Pick<Entry, 'logId' | 'claim'>,
    { store, retry }: Access,
    rollBytes: number,
  ): Promise<FileFactory> {
    const { plan } = this.context;
    const layouts = {
      data: fileLayout(plan, 'data'),
      'dead-letter': fileLayout(plan, 'dead-letter'),
    };
    const setup = { layouts, account: this.account, tables: this.tables };
    const uploads = { store, retry, limit: pLimit(UPLOADS_AT_ONCE), rollBytes };
    return new FileFactory(partition, claim, setup, uploads, await this.loadSchema(topic));
  }
}

/** A runtime for one of a config's pipelines, for as long as the process lasts. */
export async function openAlone(
  config: Config,
  pipeline: PipelineConfig,
  logLevel = 'warn',
): Promise<PipelineContext> {
  const runtime = await Runtime.start({ ...config, pipelines: [pipeline] }, createLogger(logLevel));
  return openContext(runtime, pipeline);
}

/** The sink's parts on this thread, for as long as the process lasts. */
export async function openSinkParts(context: PipelineContext, access: Access): Promise<SinkParts> {
  const { config, plan, scratchDir, workers, share, reporter, onSchema } = context;
  const account = SinkAccount.reporting(share.budget.arena, scratchDir, workers.seal, (load) =>
    share.setSinkLoad(load),
  );
  const sink = requireStore(config);
  if (!writingOf(sink).tables) return new SinkParts(context, access, account);

  const { prepareTables } = await import('../../sink/targets/table/prepare.js');
  const settings = { ...sink, table: { ...tableSettingsOf(sink), upkeep: false } };
  const { scratch } = account;
  const open = await prepareTables({
    settings,
    plan,
    store: access.store,
    scratch,
    checkpointMs: 0,
  });
  const { signal } = new AbortController();
  const tables = open({
    sink: access,
    retry: sparing(access.retry),
    signal,
    tell: onSchema,
    onTrouble: (error) => reporter.trouble(toFailure(error)),
  });
  context.openTables = (topic, shapes) => tables.admit(topic, shapes);
  return new SinkParts(
    context,
    { ...access, tables: tables.committer.until(signal) },
    account,
    tables,
  );
}

function sparing(retry: Retry): Retry {
  let failures = 0;
  const count = (error: unknown): never => {
    const failure = toFailure(error);
    if (failure.code !== 'catalog.unavailable' || ++failures < MAX_CATALOG_FAILURES) throw error;
    throw PenstockError.from({ ...failure, retryable: false });
  };
  return (attempt, kind) => retry(() => attempt().catch(count), kind);
}
