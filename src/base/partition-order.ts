import type { TopicPartition } from './partition.js';

/** The order in which people are shown partitions. */
export function comparePartitions(a: TopicPartition, b: TopicPartition): number {
  return a.topic.localeCompare(b.topic, 'en') || a.partition - b.partition;
}
