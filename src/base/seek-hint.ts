import type { TopicPartition } from './partition.js';

export function partitionFlags({ topic, partition }: TopicPartition): string {
  return `--topic ${topic} --partition ${partition}`;
}

/** For messages. It names the partition, or the seek would move all of them. */
export function seekCommand(partition: TopicPartition, to: number | string): string {
  return `\`penstock seek ${partitionFlags(partition)} --to ${to}\``;
}
