export interface TopicPartition {
  topic: string;
  partition: number;
}

/** For messages and as a map key; a topic name cannot hold a slash. */
export function nameOf({ topic, partition }: TopicPartition): string {
  return `${topic}/${partition}`;
}

export function topicsOf(partitions: TopicPartition[]): string[] {
  return [...new Set(partitions.map(({ topic }) => topic))];
}

export function partitionFlags({ topic, partition }: TopicPartition): string {
  return `--topic ${topic} --partition ${partition}`;
}

/** For messages. It names the partition, or the seek would move all of them. */
export function seekCommand(partition: TopicPartition, to: number | string): string {
  return `\`penstock seek ${partitionFlags(partition)} --to ${to}\``;
}

/** The order in which people are shown partitions. */
export function comparePartitions(a: TopicPartition, b: TopicPartition): number {
  return a.topic.localeCompare(b.topic, 'en') || a.partition - b.partition;
}
