import { basename, dirname, resolve } from 'node:path';
import { z } from 'zod';
import { MiB } from '../base/units.js';
import { inputSettings, readingOf } from '../formats/settings.js';
import type { Connector, Side } from './conduit/api.js';
import type { BridgeEnd, BridgeSpec } from './conduit/bridge.js';
import { findConflicts } from '../daemon/config/conflicts.js';
import { keepSecretsOf } from '../daemon/config/load.js';
import { formatProblem, invalidConfig, type Path, type Problem } from '../daemon/config/problem.js';
import { validate } from '../daemon/config/validate.js';
import { sourceTypeOf } from '../ingest/sources/list.js';
import { librdkafkaProperties } from '../sink/targets/kafka/properties.js';
import type { NewTopic } from '../kafka/wire/topics.js';
import { pipelineSettings, type Config, type PipelineConfig } from '../daemon/settings.js';
import { kafkaSettings, type KafkaSettings } from '../kafka/settings.js';
import { asText, builtInName, needsConduit, onConduit } from './connectors.js';
import { forConsumers, forProducers } from './kafka-properties.js';
import {
  appIdSettings,
  builtInSources,
  jobOptions,
  pluginSettings,
  sourceOptions,
} from './settings.js';
import type { JobDescription } from './types.js';

/** Conduit writes one record at a time unless told otherwise, and commits every 5s. */
const CONDUIT_PRODUCER = { 'sdk.batch.size': '1000', 'sdk.batch.delay': '50ms' };
const CONDUIT_CONSUMER = { readFromBeginning: 'true', commitOffsetsDelay: '1s' };

export interface JobPlan {
  /** Penstock's own pipelines, each feeding the next. */
  config: Config;
  /** The closures between the nearest source and sink that are Penstock's, for a dry run. */
  shortcut: PipelineConfig;
  /** Each as its reader sees it. */
  topics?: { source: KafkaSettings; sink: KafkaSettings; created: NewTopic };
  /** Present whenever the job names a Conduit, even if no end runs there. */
  bridge?: BridgeSpec;
}

/** Some of a pipeline's settings, as YAML would give them. */
type Fragment = Record<string, unknown>;
type End = { own: Fragment; plugin?: undefined } | { own?: undefined; plugin: Connector };

/** Checks a job and makes ordinary pipelines of it. `file` is its own, which workers load. */
export function planJob(description: JobDescription, file: string): JobPlan {
  return new Planner(description, file).plan();
}

class Planner {
  private readonly appId: string;
  private readonly options: z.output<typeof jobOptions>;

  constructor(
    private readonly given: JobDescription,
    private readonly file: string,
  ) {
    this.appId = this.check(appIdSettings, given.appId, ['app id']);
    this.options = this.check(jobOptions, given.options, ['options']);
    const { brokers, conduit, conduitBrokers } = this.options;
    if (conduit && !brokers)
      this.fail(['options', 'conduit'], 'needs `brokers`, where the two meet');
    if (conduitBrokers && !conduit) {
      this.fail(['options', 'conduitBrokers'], 'has no effect without `conduit`');
    }
  }

  plan(): JobPlan {
    const { appId, given } = this;
    const { brokers, conduit, memory, workers, scratch, shutdownTimeout } = this.options;
    const [source, sink] = [this.source(), this.sink()];
    const closures = { transforms: given.hasSteps ? [{ module: basename(this.file) }] : [] };
    const daemon = {
      memory,
      workers,
      shutdownTimeout,
      scratch: scratch && resolve(dirname(this.file), scratch),
    };
    const sinkTopic = this.writing('sink', { forConduit: !sink.own });
    const shortcut = this.pipeline(
      appId,
      source.own ?? this.reading('source'),
      closures,
      sink.own ?? sinkTopic,
    );
    if (!brokers) return { config: { ...daemon, pipelines: [shortcut] }, shortcut };

    const pipelines = [
      source.own && this.pipeline(`${appId}-source`, source.own, this.writing('source')),
      this.pipeline(`${appId}-map`, this.reading('source'), closures, sinkTopic),
      sink.own && this.pipeline(`${appId}-sink`, this.reading('sink'), sink.own),
    ].filter((pipeline) => pipeline !== undefined);
    const conflicts = findConflicts(pipelines);
    if (conflicts.length > 0) throw this.refuse(conflicts);
    const ends = [source.plugin, sink.plugin].flatMap((one) => (one ? [this.bridging(one)] : []));
    return {
      config: { ...daemon, pipelines },
      shortcut,
      topics: {
        source: this.readerOf('source'),
        sink: this.readerOf('sink'),
        created: this.newTopic(),
      },
      ...(conduit && { bridge: { url: conduit, appId, ends } }),
    };
  }

  private source(): End {
    const { plugin, settings = {}, reading } = this.given.source;
    const { wrap, parseRaw, ...own } = this.check(sourceOptions, reading, ['source']);
    const name = this.builtIn({ plugin, settings }, 'source');
    const givesValues =
      name !== undefined &&
      !readingOf(inputSettings.parse({ decode: sourceTypeOf(name)?.decode })).isEvent;
    for (const [option, value] of Object.entries({ wrap, ...own })) {
      if (value === undefined || givesValues) continue;
      this.fail(['source', option], 'is only for the built-in file, kafka and archive');
    }
    if (name === undefined) return this.remote(plugin, 'source', settings);
    const opencdc = { wrap: wrap ?? givesValues, parseRaw };
    const source = { [name]: name === 'kafka' ? this.kafkaSource(settings) : settings };
    if (!own.decode) return { own: { source, opencdc, ...own } };
    if (!readingOf(inputSettings.parse(own)).hasChanges || wrap || parseRaw) {
      this.fail(['source', 'decode'], 'must be a format of changes, with no `wrap` or `parseRaw`');
    }
    return { own: { source, ...own } };
  }

  private sink(): End {
    const { sink, options } = this.given;
    const { time, checkpoint, retention } = options;
    if ('store' in sink) return { own: { sink: sink.store, time, checkpoint, retention } };
    const name = this.builtIn(sink, 'destination');
    const unused = { time, retention, ...(!name && { checkpoint }) };
    for (const [option, value] of Object.entries(unused)) {
      if (value !== undefined) this.fail(['options', option], 'has no effect with this sink');
    }
    if (name === undefined) return this.remote(sink.plugin, 'destination', sink.settings);
    return { own: { sink: { [name]: sink.settings }, checkpoint } };
  }

  private builtIn(
    { plugin, settings }: { plugin: string; settings: unknown },
    side: Side,
  ): string | undefined {
    const name = builtInName(this.check(z.string().min(1), plugin, [partOf(side)]), side);
    if (name === undefined && !this.options.conduit)
      this.fail([partOf(side)], needsConduit(plugin, side));
    const ofSdk = name && Object.keys(settings ?? {}).find((key) => key.startsWith('sdk.'));
    if (ofSdk) {
      const hint = `leave it out, or run the plugin on Conduit as "conduit:${name}"`;
      this.fail([partOf(side), name], `"${ofSdk}" is only Conduit's; ${hint}`);
    }
    return name;
  }

  private remote(plugin: string, side: Side, settings: unknown): End {
    return {
      plugin: onConduit(plugin, side, this.check(pluginSettings, settings, [partOf(side)])),
    };
  }

  private kafkaSource(given: unknown): z.input<typeof kafkaSettings> {
    const settings = this.check(builtInSources.kafka, given, ['source', 'kafka']);
    return {
      brokers: settings.servers,
      topics: settings.topics,
      group: settings.groupID ?? this.appId,
      start: settings.readFromBeginning ? 'earliest' : 'latest',
      properties: librdkafkaProperties(settings),
    };
  }

  private newTopic(): NewTopic {
    const { partitions, kafka } = this.options;
    const configs = {
      ...sourceTypeOf(builtInName(this.given.source.plugin, 'source') ?? '')?.topicConfigs,
      ...(kafka.batchBytes > MiB && { 'max.message.bytes': kafka.batchBytes }),
    };
    return { partitions, configs };
  }

  /** A group is named as the pipeline that it serves. */
  private readerOf(topic: 'source' | 'sink'): KafkaSettings {
    const { appId, options } = this;
    return kafkaSettings.parse({
      brokers: options.brokers,
      topics: [`${appId}-${topic}`],
      group: `${appId}-${topic === 'source' ? 'map' : 'sink'}`,
      properties: librdkafkaProperties(forConsumers(options.kafka)),
    });
  }

  private reading(topic: 'source' | 'sink'): Fragment {
    const parseRaw = topic === 'source' && this.given.source.reading.parseRaw;
    return { source: { kafka: this.readerOf(topic) }, ...(parseRaw && { opencdc: { parseRaw } }) };
  }

  private writing(topic: 'source' | 'sink', opencdc = { forConduit: false }): Fragment {
    const { brokers: servers, kafka } = this.options;
    const destination = {
      ...forProducers(kafka),
      servers,
      topic: `${this.appId}-${topic}`,
      partitioner: 'key',
    };
    return { sink: { kafka: destination, opencdc } };
  }

  private bridging(plugin: Connector): BridgeEnd {
    const { brokers, conduitBrokers } = this.options;
    // `properties` are librdkafka's, which Conduit does not use.
    const connection = { ...this.given.options.kafka, properties: undefined };
    const { topics, group } = this.readerOf(partOf(plugin.side));
    const own =
      plugin.side === 'source'
        ? { ...CONDUIT_PRODUCER, topic: topics }
        : { ...CONDUIT_CONSUMER, topics, groupID: group, batchBytes: undefined };
    const kafkaSettings = asText({ ...connection, ...own, servers: conduitBrokers ?? brokers });
    return { plugin, kafkaSettings };
  }

  private pipeline(name: string, ...fragments: Fragment[]): PipelineConfig {
    const shared = { decode: 'opencdc', errors: this.given.options.errors };
    const settings = this.check(pipelineSettings, Object.assign(shared, ...fragments), []);
    const pipeline = { ...settings, name, baseDir: dirname(this.file) };
    keepSecretsOf(pipeline);
    return pipeline;
  }

  private check<Schema extends z.ZodType>(
    schema: Schema,
    data: unknown,
    at: Path,
  ): z.output<Schema> {
    return validate(schema, data, (problems) =>
      this.refuse(problems.map(({ path, message }) => ({ path: [...at, ...path], message }))),
    );
  }

  private fail(path: Path, message: string): never {
    throw this.refuse([{ path, message }]);
  }

  private refuse(problems: Problem[]): Error {
    return invalidConfig(problems.map((problem) => formatProblem(basename(this.file), problem)));
  }
}

function partOf(side: Side): 'source' | 'sink' {
  return side === 'source' ? 'source' : 'sink';
}
