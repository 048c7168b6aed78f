import { PenstockError, toFailure } from '../../base/errors.js';
import type { PipelineContext } from '../../daemon/lifecycle/context.js';
import { tableSettingsOf } from '../../formats/iceberg/settings.js';
import { writingOf } from '../../formats/settings.js';
import type { Access, TablePublisher } from '../../sink/commit/access.js';
import type { Retry } from '../../sink/commit/retry.js';
import { SinkAccount } from '../../sink/targets/files/pressure.js';
import type { Tables } from '../../sink/targets/table/tables.js';
import { requireStore } from '../selection.js';

/** A table tries its commit for as long as it can be loaded, which a person will not wait for. */
const MAX_CATALOG_FAILURES = 8;

/** What a command writes with, in place of the sink thread. */
export interface SinkParts {
  /** It folds entries into their tables. */
  access: Access;
  account: SinkAccount;
  /** Set if data files go to tables. */
  tables?: Tables;
}

/** The sink's parts on this thread, for as long as the process lasts. */
export async function openSinkParts(context: PipelineContext, access: Access): Promise<SinkParts> {
  const { config, plan, scratchDir, workers, share, reporter, onSchema } = context;
  const account = SinkAccount.reporting(share.budget.arena, scratchDir, workers.seal, (load) =>
    share.setSinkLoad(load),
  );
  const sink = requireStore(config);
  if (!writingOf(sink).tables) return { access, account };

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
  const publisher: TablePublisher = tables.committer.until(signal);
  return { access: { ...access, tables: publisher }, account, tables };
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
