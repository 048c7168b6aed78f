import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { TopicPartition } from '../base/partition.js';
import { retryAtStart } from '../base/retry-briefly.js';
import { MINUTE } from '../base/units.js';
import { fileLayout } from '../formats/layout.js';
import { Cluster } from '../ingest/kafka/cluster.js';
import { KafkaSource } from '../ingest/kafka/kafka-source.js';
import { clientProperties, type Properties } from '../ingest/kafka/properties.js';
import { requirePartitions } from '../ingest/kafka/topics.js';
import type { Share } from '../ingest/budget.js';
import type { Workers } from '../pool/pool.js';
import { Reporter } from '../telemetry/reporter.js';
import { planRecords, type RecordPlan } from '../transform/plan.js';
import type { Engine } from './engine.js';
import { keepScratch } from './scratch-directory.js';
import type { PipelineConfig } from './settings.js';

/** A pipeline's place in the engine, before it has connected to anything. */
export interface Seat {
  engine: Engine;
  config: PipelineConfig;
  properties: Properties;
  plan: RecordPlan;
  scratchDir: string;
  workers: Workers;
  share: Share;
  reporter: Reporter;
}

/** Checks all that can be checked offline, modules included. */
export async function takeSeat(engine: Engine, config: PipelineConfig): Promise<Seat> {
  const { topics } = config.source.kafka;
  const properties = clientProperties(config.source.kafka);
  const scratchDir = join(engine.scratchDir, `pipeline-${engine.config.pipelines.indexOf(config)}`);
  await mkdir(scratchDir, { recursive: true });
  const plan = await planRecords({
    records: config,
    output: config.sink,
    severalTopics: topics?.length !== 1,
    baseDir: config.baseDir,
    scratchDir,
  });
  const bundles = Object.values(plan.modules).map(({ url }) => fileURLToPath(url));
  if (bundles.length > 0 || fileLayout(plan, 'data').sealed) {
    const paths = [engine.scratchDir, scratchDir, ...bundles];
    keepScratch(paths, Math.min(config.checkpoint, MINUTE), engine.fail);
  }
  const workers = engine.pool.join(plan, config.errors.timeout);
  await workers.load();
  const reporter = new Reporter(config.name, engine.log, engine.metrics);
  const share = engine.budget.share();
  return { engine, config, properties, plan, scratchDir, workers, share, reporter };
}

export interface KafkaInput {
  cluster: Cluster;
  partitions: TopicPartition[];
}

export async function connectCluster({ config, properties, reporter }: Seat): Promise<KafkaInput> {
  const cluster = await Cluster.connect(properties, reporter.kafkaSaid);
  const partitions = await retryAtStart(() => requirePartitions(cluster, config.source.kafka));
  return { cluster, partitions };
}

export function connectSource(seat: Seat, cluster: Cluster): Promise<KafkaSource> {
  const { engine, config, properties, share, reporter } = seat;
  return KafkaSource.connect({
    properties,
    cluster,
    memory: share,
    express: config.source.kafka.fetch === 'auto',
    prefetchBytes: engine.budget.limits.prefetch / engine.config.pipelines.length,
    log: reporter.kafkaSaid,
    onLane: reporter.enteredLane,
    onTrouble: reporter.trouble,
    onFatal: engine.fail,
  });
}
