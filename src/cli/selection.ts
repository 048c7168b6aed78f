import { hasCode, messageOf, PenstockError } from '../base/errors.js';
import { comparePartitions, type TopicPartition } from '../base/partition.js';
import { type Access, openAccess } from '../sink/commit/access.js';
import { logsIn } from '../sink/commit/find-logs.js';
import { isTemplate } from '../formats/iceberg/names.js';
import { readingOf, writingOf } from '../formats/settings.js';
import type { Source } from '../ingest/source.js';
import { hasSeveralTopics, type SourceSettings, topicChoiceOf } from '../ingest/sources/list.js';
import { type Config, groupOf, type PipelineConfig, storeOf } from '../daemon/settings.js';
import { includesTopic } from '../kafka/topic-choice.js';
import type { SinkSettings } from '../sink/targets/files/settings.js';
import { targetOf } from '../sink/targets/list.js';
import { warn } from '../base/terminal.js';
import { configOf } from './config-of.js';
import type { FlinkFlags } from './flink-flags.js';
import { refuse } from './usage.js';

/** What `--pipeline`, `--topic` and `--partition` narrow a command to. */
export interface Selection {
  pipeline?: string;
  topic?: string;
  partition?: number;
}

/** The flags that every command on an existing job takes. */
export interface JobFlags extends FlinkFlags, Selection {
  outputOssDir?: string;
}

function loadJob(path: string | undefined, options: JobFlags): Promise<Config> {
  // The folder exists, whatever its name looks like.
  const outputOssDir = options.outputOssDir && { literal: options.outputOssDir };
  return configOf(path, { ...options, outputOssDir });
}

function selectPipelines(config: Config, { pipeline, topic }: Selection): PipelineConfig[] {
  const named = config.pipelines.filter(({ name }) => (pipeline ?? name) === name);
  if (named.length === 0) throw whichPipeline(config.pipelines);
  const chosen = named.filter(({ source }) => topic === undefined || reads(source, topic));
  if (chosen.length > 0) return chosen;
  const subject = pipeline === undefined ? 'no pipeline reads' : `${pipeline} does not read`;
  refuse(`--topic: ${subject} "${topic}"`);
}

/** For commands that write, which never take several pipelines at once. */
export async function selectPipeline(
  path: string | undefined,
  options: JobFlags,
): Promise<{ config: Config; pipeline: PipelineConfig }> {
  const config = await loadJob(path, options);
  const chosen = selectPipelines(config, options);
  if (chosen.length > 1) throw whichPipeline(chosen);
  return { config, pipeline: chosen[0]! };
}

export function requireStore(pipeline: PipelineConfig): SinkSettings {
  const store = storeOf(pipeline);
  if (store) return store;
  const letters = targetOf(pipeline.sink).deadLetterPlace(groupOf(pipeline), pipeline.baseDir);
  throw new PenstockError(
    'usage.no-store',
    `pipeline "${pipeline.name}" has no log of files, since its sink is not a \`url\`; only \`penstock seek\` works on it. Its dead letters are in ${letters}`,
  );
}

function onlyTopicOf({ source }: PipelineConfig): string | undefined {
  return hasSeveralTopics(source) ? undefined : topicChoiceOf(source).topics?.[0];
}

/** The table that gets all of a topic's rows, if one does. */
export function tableOfTopic(
  pipeline: PipelineConfig,
  topic = onlyTopicOf(pipeline),
): string | undefined {
  const { tables } = writingOf(requireStore(pipeline));
  const name = tables
    ?.template(hasSeveralTopics(pipeline.source), readingOf(pipeline).hasChanges)
    .replaceAll('{record:topic}', (whole) =>
      topic === undefined ? whole : tables.nameOf(topic, 'the topic'),
    );
  return name === undefined || isTemplate(name) ? undefined : name;
}

export async function selectPartitions(
  source: Source,
  selection: Selection,
): Promise<TopicPartition[]> {
  const chosen = (await source.partitions()).filter((partition) =>
    isSelected(partition, selection),
  );
  if (chosen.length > 0) return chosen;
  refuse(`${source.name} has no ${describe(selection)}`);
}

/** The selected partitions that have a log. None is an error, since the URL may be mistyped. */
export async function selectLogs(
  access: Access,
  { source }: PipelineConfig,
  selection: Selection,
): Promise<TopicPartition[]> {
  const chosen: TopicPartition[] = [];
  for await (const log of logsIn(access)) {
    if (reads(source, log.topic) && isSelected(log, selection)) chosen.push(log);
  }
  if (chosen.length > 0) return chosen.sort(comparePartitions);
  const { topics, pattern = '.*' } = topicChoiceOf(source);
  const topic = selection.topic ?? topics?.join(', ') ?? `/${pattern}/`;
  const message = `${access.store.url} has no log of ${describe({ ...selection, topic })}`;
  throw new PenstockError('log.absent', message);
}

export interface PipelineLogs {
  pipeline: PipelineConfig;
  access: Access;
  partitions: TopicPartition[];
}

/** The logs of each selected pipeline. One with none is passed over, if another has some. */
export async function* selectAllLogs(
  path: string | undefined,
  options: JobFlags,
  { onlyOne = false } = {},
): AsyncGenerator<PipelineLogs> {
  const pipelines = selectPipelines(await loadJob(path, options), options);
  if (onlyOne && pipelines.length > 1) throw whichPipeline(pipelines);
  let absent = 0;
  for (const pipeline of pipelines) {
    try {
      using access = await openAccess(requireStore(pipeline));
      yield { pipeline, access, partitions: await selectLogs(access, pipeline, options) };
    } catch (error) {
      const hasNone = hasCode(error, 'log.absent') || hasCode(error, 'usage.no-store');
      if (!hasNone || ++absent === pipelines.length) throw error;
      warn(messageOf(error));
    }
  }
}

function isSelected({ topic, partition }: TopicPartition, selection: Selection): boolean {
  return (selection.topic ?? topic) === topic && (selection.partition ?? partition) === partition;
}

function reads(source: SourceSettings, topic: string): boolean {
  return includesTopic(topicChoiceOf(source), topic);
}

function describe({ topic, partition }: Selection): string {
  const parts = [partition !== undefined && `partition ${partition}`, topic && `topic ${topic}`];
  return parts.filter(Boolean).join(' of ');
}

function whichPipeline(pipelines: PipelineConfig[]): PenstockError {
  const names = pipelines.map(({ name }) => name).join(', ');
  return new PenstockError('usage.invalid', `--pipeline must be one of ${names}`);
}
