import type { ConnectRequest } from '../../sink/direct/contract.js';
import { targetOf } from '../../sink/targets/list.js';
import type { SinkSettings } from '../../sink/targets/files/settings.js';
import type { Sink } from '../../sink/sink.js';
import type { Logger } from '../../base/log.js';
import type { RecordPlan } from '../../worker/plan.js';
import type { PipelineContext } from './context.js';
import { groupOf, type PipelineConfig } from '../settings.js';
import { describeSource } from '../../ingest/sources/list.js';
import type { OpenRequest } from '../../sink/target.js';

/** A store, and whose logs are kept in it. */
export interface StoreTarget {
  settings: SinkSettings;
  group: string;
}

export async function openSink(
  context: PipelineContext,
  asked: Pick<OpenRequest, 'sourcePartitions' | 'positions' | 'dryRun'>,
  /** In place of the pipeline's own. */
  other?: StoreTarget,
): Promise<Sink> {
  const { runtime, config, plan, scratchDir, workers, share, reporter, onSchema } = context;
  const target = targetOf(other?.settings ?? config.sink);
  const deadLetterPlace = target.deadLetterPlace(groupOf(config), config.baseDir);
  reporter.deadLetterPlace = asked.dryRun ? 'the output' : deadLetterPlace;
  const sink = await target.open({
    ...connectRequestOf(config, plan, runtime.log, asked.sourcePartitions),
    ...asked,
    ...(other && { owner: other.group }),
    checkpointMs: config.checkpoint,
    retentionMs: config.retention,
    maxErrorRatio: config.errors.maxRatio,
    deadLetterPlace,
    scratchDir,
    share,
    thread: () => runtime.sinkThread,
    trouble: reporter.trouble,
    seal: workers.seal,
    onSchema,
  });
  context.openTables = sink.openTables;
  return sink;
}

export function connectRequestOf(
  config: PipelineConfig,
  plan: RecordPlan,
  log: Logger,
  sourcePartitions: ConnectRequest['sourcePartitions'],
): ConnectRequest {
  return {
    owner: groupOf(config),
    plan,
    log: log.child({ pipeline: config.name }),
    sourcePartitions,
    kafkaSource: describeSource(config.source).reads?.cluster,
  };
}
