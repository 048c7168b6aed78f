import { PenstockError } from '../../../base/errors.js';
import { nameOf, type TopicPartition } from '../../../base/partition.js';
import { Frame, frameEnd, NO_KEY } from '../../../kafka/produce/frame.js';
import { keyHash } from '../../../formats/messages/key-hash.js';
import type { MessagePlan } from '../../../formats/messages/plan.js';
import { LF } from '../../../base/json/chars.js';
import { type PartitionMessages, ownFrames } from '../../../kafka/produce/batch.js';

/** Sorts one source partition's output by the partition that it goes to. */
export class Outbox {
  private readonly byTopic = new Map<string, PartitionMessages[]>();

  constructor(
    private readonly source: TopicPartition,
    private readonly partitioner: MessagePlan['partitioner'],
  ) {}

  get messages(): PartitionMessages[] {
    return [...this.byTopic.values()].flat();
  }

  addFrames(topic: string, partitionCount: number, frames: Buffer): void {
    const partitions = this.byTopic.get(topic) ?? [];
    this.byTopic.set(topic, partitions);
    for (let start = 0; start < frames.length; start = frameEnd(frames, start)) {
      const route = frames.readInt32LE(start + Frame.route);
      if (this.partitioner === 'source' && route >= partitionCount) {
        throw tooFewPartitions(topic, partitionCount, route + 1);
      }
      // Records without a key stay together, and so in order.
      const partition = (route === NO_KEY ? this.source.partition : route) % partitionCount;
      const messages = (partitions[partition] ??= { topic, partition, buffers: [], starts: [] });
      messages.buffers.push(frames);
      messages.starts.push(start);
    }
  }

  /** Each line is a message whose key is the source partition. */
  addDeadLetters(topic: string, partitionCount: number, lines: Buffer): void {
    const key = nameOf(this.source);
    const pairs: [string, Buffer][] = [];
    for (let start = 0, end; (end = lines.indexOf(LF, start)) >= 0; start = end + 1) {
      pairs.push([key, lines.subarray(start, end)]);
    }
    const partition = keyHash(Buffer.from(key)) % partitionCount;
    this.addFrames(topic, partitionCount, ownFrames(pairs, partition));
  }
}

function tooFewPartitions(topic: string, count: number, needed: number): PenstockError {
  return new PenstockError(
    'kafka.too-few-partitions',
    `${topic} has ${count} partitions, and keeping each record's partition needs ${needed}. Add ` +
      'some, or set sink.kafka.partitioner to `key`',
  );
}
