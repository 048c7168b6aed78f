export interface TopicPartition {
  topic: string;
  partition: number;
}

/** For messages and as a map key; a topic name cannot hold a slash. */
export function nameOf({ topic, partition }: TopicPartition): string {
  return `${topic}/${partition}`;
}
