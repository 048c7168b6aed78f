import { readingOf, writingOf } from '../../formats/settings.js';
import type { ReaderTools } from '../../ingest/partition-reader.js';
import type { OpenOptions, Source } from '../../ingest/source.js';
import { openSource } from '../../ingest/sources/list.js';
import { targetOf } from '../../sink/targets/list.js';
import type { PipelineContext } from './context.js';
import type { PipelineConfig } from '../settings.js';
import type { Reporter } from '../telemetry/reporter.js';

/** By default for an operator's command, which asks and may read, but joins no group. */
export function openSourceOf(
  config: PipelineConfig,
  mode: OpenOptions['mode'] = 'command',
  reporter?: Reporter,
): Promise<Source> {
  return openSource(config.source, {
    ...readingOf(config),
    mode,
    baseDir: config.baseDir,
    warn: (failure) => reporter?.trouble(failure),
    log: (message) => reporter?.kafkaSaid(message),
  });
}

/** Joins a source to a pipeline's workers and its share of the budget. */
export async function connectReader(
  context: PipelineContext,
  source: Source,
): Promise<ReaderTools> {
  const { runtime, config, scratchDir, workers, share, reporter } = context;
  const { sink } = config;
  const sourceReader = await source.reader({
    memory: share,
    scratchDir,
    keepsHeaders: targetOf(sink).keepsHeaders === true || writingOf(sink).keepsHeaders === true,
    prefetchBytes: runtime.budget.limits.prefetch / runtime.config.pipelines.length,
    log: reporter.kafkaSaid,
    onLane: reporter.enteredLane,
    onTrouble: reporter.trouble,
    onFatal: runtime.fail,
  });
  context.onRelease(() => sourceReader.close());
  return {
    sourceReader,
    workers,
    share,
    schemas: context.schemas,
    openTables: (topic, shapes) => context.openTables!(topic, shapes),
    onTrouble: reporter.trouble,
  };
}

export interface ConnectedSource {
  source: Source;
  tools: ReaderTools;
}

/** For a command. By default, the pipeline's own source. */
export async function connectSource(
  context: PipelineContext,
  opening = openSourceOf(context.config),
): Promise<ConnectedSource> {
  const source = await opening;
  return { source, tools: await connectReader(context, source) };
}
