import { didYouMean } from '../../base/suggestions.js';
import { PenstockError } from '../../base/errors.js';
import type { TopicPartition } from '../../base/partition.js';
import type { KafkaSettings } from '../settings.js';
import { includesTopic, type TopicChoice } from '../topic-choice.js';
import type { Cluster } from './cluster.js';

/** The partitions that the settings name. A topic that is missing is an error. */
export async function requirePartitions(
  cluster: Cluster,
  settings: KafkaSettings,
): Promise<TopicPartition[]> {
  const all = await cluster.topics();
  const where = `on ${settings.brokers} that this client may see`;
  const missing = settings.topics?.find((topic) => !all.has(topic));
  if (missing !== undefined) {
    const names = [...all.keys()].filter((name) => !isInternal(name));
    const hint = didYouMean(missing, names);
    throw new PenstockError('kafka.no-topic', `there is no topic "${missing}" ${where}${hint}`);
  }
  const partitions = choosePartitions(all, settings);
  if (partitions.length > 0) return partitions;
  throw new PenstockError('kafka.no-topic', `no topic ${where} matches /${settings.pattern}/`);
}

/** `all` has each topic's number of partitions. */
export function choosePartitions(all: Map<string, number>, choice: TopicChoice): TopicPartition[] {
  return [...all]
    .filter(([topic]) => includesTopic(choice, topic) && (choice.topics || !isInternal(topic)))
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .flatMap(([topic, count]) =>
      Array.from({ length: count }, (_, partition) => ({ topic, partition })),
    );
}

function isInternal(topic: string): boolean {
  return topic.startsWith('__');
}
