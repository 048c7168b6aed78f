import { realpathSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { unlessThrown } from '../../base/errors.js';
import {
  describeSource,
  hasSeveralTopics,
  sourceKeyOf,
  topicChoiceOf,
} from '../../ingest/sources/list.js';
import { type PipelineConfig, storeOf } from '../settings.js';
import { pathOf, writingOf } from '../../formats/settings.js';
import { principalOf, ticketSourceOf } from '../../kafka/sasl/kerberos.js';
import { mechanismOf } from '../../kafka/sasl/mechanisms.js';
import { includesTopic, type TopicChoice } from '../../kafka/topic-choice.js';
import { parsePathTemplate, type PathPart } from '../../worker/route/path-template.js';
import type { Problem } from './problem.js';
import { targetOf } from '../../sink/targets/list.js';

/** Pipelines that would fence each other, each get only some records, or read their own output. */
export function findConflicts(pipelines: PipelineConfig[]): Problem[] {
  const urls = clashes(pipelines, (pipeline) => storeOf(pipeline)?.url);
  const groups = clashes(pipelines, ({ source }) => describeSource(source).groupId);
  const problems = [
    ...urls.map(({ pipeline: { name }, other, topic }) => ({
      path: ['pipelines', name, 'sink', 'url'],
      message: `pipeline "${other}" also writes ${topic} here, so the two would share one log; give each its own URL`,
    })),
    ...groups.map(({ pipeline: { name, source }, other, topic }) => ({
      path: ['pipelines', name, 'source', sourceKeyOf(source), 'group'],
      message: `pipeline "${other}" also reads ${topic} in this group, so each would get only some records; give each its own group`,
    })),
    ...findFeedback(pipelines),
    ...rivalPrincipals(pipelines),
  ];
  return problems.length > 0 ? problems : sharedMarkers(pipelines);
}

/** librdkafka's clients share the process's one ticket cache, so each would log in as whoever filled it last. */
function rivalPrincipals(pipelines: PipelineConfig[]): Problem[] {
  const logins = pipelines.flatMap(({ name, source }) => {
    const { properties = {} } = describeSource(source).reads?.cluster ?? {};
    const fillsCache =
      mechanismOf(properties) === 'GSSAPI' && ticketSourceOf(properties) !== 'cache';
    return fillsCache ? [{ name, source, principal: principalOf(properties) }] : [];
  });
  const [first] = logins;
  return logins
    .filter(({ principal }) => principal !== first!.principal)
    .map(({ name, source }) => ({
      path: ['pipelines', name, 'source', sourceKeyOf(source), 'properties'],
      message: `pipeline "${first!.name}" reads as the Kerberos principal ${first!.principal}, and a daemon's sources share one ticket cache; use that principal, or another daemon`,
    }));
}

/** A pipeline judges a time folder by its own partitions, and would mark it too early for another. */
function sharedMarkers(pipelines: PipelineConfig[]): Problem[] {
  const byFolder = new Map<string, PipelineConfig>();
  return pipelines.flatMap((pipeline) => {
    const { name, sink, source } = pipeline;
    if (!storeOf(pipeline) || writingOf(sink).tables) return [];
    const timeFolder = timeFolderOf(pathOf(sink, hasSeveralTopics(source)));
    const hasTopic = timeFolder.some((part) => 'field' in part && part.field.root === 'topic');
    if (timeFolder.length === 0 || hasTopic) return [];
    const place = JSON.stringify([sink.url, timeFolder]);
    const other = byFolder.get(place);
    byFolder.set(place, pipeline);
    if (!other || !(sink.success.enabled || other.sink.success.enabled)) return [];
    const message = `pipeline "${other.name}" writes the same time folders, so either could mark one with _SUCCESS too early; put {topic} before the time in \`path\`, read both topics in one pipeline, or turn \`success\` off in both`;
    return [{ path: ['pipelines', name, 'sink', 'url'], message }];
  });
}

/** A path up to the end of its last name with a time in it. Empty if it has no time. */
function timeFolderOf(template: string): PathPart[] {
  // If it is wrong, planning the pipeline says how.
  const whole = unlessThrown(() => parsePathTemplate(template)) ?? [];
  // Letter by letter, so that it can be cut at a slash.
  const parts = whole.flatMap((part): PathPart[] =>
    'literal' in part ? [...part.literal].map((literal) => ({ literal })) : [part],
  );
  const lastTime = parts.findLastIndex((part) => 'time' in part);
  if (lastTime < 0) return [];
  const end = parts.findIndex(
    (part, at) => at > lastTime && 'literal' in part && part.literal === '/',
  );
  return end < 0 ? parts : parts.slice(0, end);
}

/** Pipelines that would append to one file, or read what they have written. */
function findFeedback(pipelines: PipelineConfig[]): Problem[] {
  const problems: Problem[] = [];
  const writers = new Map<string, PipelineConfig>();
  for (const pipeline of pipelines) {
    const { appendsTo } = targetOf(pipeline.sink);
    if (!appendsTo) continue;
    const path = withoutLinks(resolve(pipeline.baseDir, appendsTo.path));
    const other = writers.get(path);
    if (other) {
      const message = `pipeline "${other.name}" also appends to this file; give each its own`;
      problems.push({ path: ['pipelines', pipeline.name, 'sink', ...appendsTo.setting], message });
    } else {
      writers.set(path, pipeline);
    }
  }

  for (const pipeline of pipelines) {
    const setting = loopingSetting(pipeline, writers);
    if (!setting) continue;
    const message = 'the pipeline would read its own output; write somewhere else';
    problems.push({ path: ['pipelines', pipeline.name, 'sink', ...setting], message });
  }
  return problems;
}

function loopingSetting(
  pipeline: PipelineConfig,
  writers: Map<string, PipelineConfig>,
): string[] | undefined {
  const target = targetOf(pipeline.sink);
  const direct = target.feeds?.(describeSource(pipeline.source).reads ?? {});
  if (direct) return direct;
  // Files may lead back through other pipelines.
  const upstream = new Set([pipeline]);
  for (const { source, baseDir } of upstream) {
    const path = describeSource(source).reads?.path;
    const writer = path && writers.get(withoutLinks(resolve(baseDir, path)));
    if (writer === pipeline) return target.appendsTo?.setting;
    if (writer) upstream.add(writer);
  }
  return undefined;
}

/** As far as the path exists. */
function withoutLinks(path: string): string {
  if (dirname(path) === path) return path;
  const real = unlessThrown(() => realpathSync(path));
  return real ?? join(withoutLinks(dirname(path)), basename(path));
}

type Clash = { pipeline: PipelineConfig; other: string; topic: string };

/** Pipelines that have a topic and a resource in common with an earlier one. */
function clashes(
  pipelines: PipelineConfig[],
  resourceOf: (pipeline: PipelineConfig) => string | undefined,
): Clash[] {
  const found: Clash[] = [];
  const byResource = new Map<string, Readers>();
  for (const pipeline of pipelines) {
    const { name, source } = pipeline;
    const resource = resourceOf(pipeline);
    if (resource === undefined) continue;
    const readers = byResource.get(resource) ?? new Readers();
    byResource.set(resource, readers);
    const overlap = readers.overlap(topicChoiceOf(source));
    if (overlap) found.push({ pipeline, ...overlap });
    readers.add(name, topicChoiceOf(source));
  }
  return found;
}

/** Which pipeline reads what. Two different patterns cannot be compared without a broker. */
class Readers {
  private readonly topics = new Map<string, string>();
  private readonly patterns = new Map<string, string>();

  add(name: string, { topics = [], pattern }: TopicChoice): void {
    for (const topic of topics) this.topics.set(topic, name);
    if (pattern !== undefined) this.patterns.set(pattern, name);
  }

  overlap({ topics = [], pattern }: TopicChoice): Omit<Clash, 'pipeline'> | undefined {
    const twin = pattern === undefined ? undefined : this.patterns.get(pattern);
    if (twin) return { other: twin, topic: 'the same pattern' };
    const wanted =
      pattern === undefined
        ? topics
        : [...this.topics.keys()].filter((t) => includesTopic({ pattern }, t));
    for (const topic of wanted) {
      const other =
        this.topics.get(topic) ??
        [...this.patterns].find(([p]) => includesTopic({ pattern: p }, topic))?.[1];
      if (other) return { other, topic: `topic "${topic}"` };
    }
    return undefined;
  }
}
