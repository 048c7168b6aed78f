import { promisify } from 'node:util';
import type { TopicPartitionOffset } from 'node-rdkafka';
import { groupBy } from '../../base/collections.js';
import { coalesce } from '../../base/promises.js';
import { messageOf, PenstockError, shortageNow } from '../../base/errors.js';
import { nameOf, type TopicPartition } from '../../base/partition.js';
import { SECOND } from '../../base/units.js';
import { Client, type KafkaLog, outsideGroup } from './client.js';
import type { Properties } from '../wire/properties.js';

const TIMEOUT_MS = 5 * SECOND;
const EARLIEST = -2;
const LATEST = -1;

type Ask = (partitions: TopicPartition[], ms: number) => Promise<(TopicPartitionOffset | Error)[]>;
type Answers = (partition: TopicPartition) => number | undefined | Error;

/**
 * Questions for the Kafka cluster. librdkafka asks them, since it can reach every cluster.
 * Each is one attempt, and fails with a retryable error.
 */
export class Cluster {
  private asking: Promise<unknown> | undefined;

  private constructor(readonly client: Client) {}

  static async connect(properties: Properties, log: KafkaLog): Promise<Cluster> {
    return new Cluster(await new Client(outsideGroup(properties), log).connect());
  }

  /** Every topic that may be seen, with its number of partitions. */
  readonly topics = coalesce<void, Map<string, number>>(async (askers) => {
    const { consumer } = this.client;
    const getMetadata = promisify(consumer.getMetadata.bind(consumer));
    const { topics } = await getMetadata({ allTopics: true, timeout: TIMEOUT_MS }).catch(
      (cause: unknown) => Promise.reject(unanswered('its topics', cause)),
    );
    const listed = topics.filter(({ partitions }) => partitions.length > 0);
    const counts = new Map(listed.map(({ name, partitions }) => [name, partitions.length]));
    return askers.map(() => counts);
  });

  firstOffset(partition: TopicPartition): Promise<number> {
    return this.offsetAt(partition, EARLIEST);
  }

  /** Under `read_committed`, the end stops at the first open transaction. */
  endOffset(partition: TopicPartition): Promise<number> {
    return this.offsetAt(partition, LATEST);
  }

  async extent(partition: TopicPartition): Promise<{ first: number; end: number }> {
    const [first, end] = await Promise.all([
      this.firstOffset(partition),
      this.endOffset(partition),
    ]);
    return { first, end };
  }

  /** The first record at or after `time`, else the end. */
  async offsetAtTime(partition: TopicPartition, time: number): Promise<number> {
    // Asked first, or a record that came between the two answers would be passed over.
    const end = await this.endOffset(partition);
    const offset = await this.offsetAt(partition, time);
    return offset < 0 ? end : offset;
  }

  readonly groupOffset = coalesce(async (partitions: TopicPartition[]) => {
    const answerFor = await this.askEach('committed', "the group's offset", partitions);
    return partitions.map(answerFor).map((answer) => (isNegative(answer) ? undefined : answer));
  });

  async close(): Promise<void> {
    // The binding takes no lock for `committed`, and would delete the client under it.
    for (let asking; asking !== this.asking;) await Promise.allSettled([(asking = this.asking)]);
    await this.client.close();
  }

  private offsetAt({ topic, partition }: TopicPartition, time: number): Promise<number> {
    return this.listOffsets({ topic, partition, offset: time });
  }

  private readonly listOffsets = coalesce<TopicPartitionOffset, number>(async (questions) => {
    const byTime = new Map<number, Answers>();
    // A request may name a partition only once.
    for (const [time, alike] of groupBy(questions, ({ offset }) => offset)) {
      byTime.set(time, await this.askEach('offsetsForTimes', 'an offset', alike));
    }
    return questions.map((question) => {
      const answer = byTime.get(question.offset)!(question);
      // A question that no broker answered comes back as it was sent.
      return answer === undefined || (isNegative(answer) && question.offset < 0)
        ? unanswered(`an offset of ${nameOf(question)}`, 'no broker leads it')
        : answer;
    });
  });

  /** Asks once for each distinct partition. */
  private async askEach(
    method: 'committed' | 'offsetsForTimes',
    what: string,
    questions: TopicPartition[],
  ): Promise<Answers> {
    const { consumer } = this.client;
    const ask = promisify(consumer[method].bind(consumer)) as Ask;
    const distinct = [...new Map(questions.map((asked) => [nameOf(asked), asked])).values()];
    const asking = ask(distinct, TIMEOUT_MS);
    if (method === 'committed') this.asking = asking;
    const replies = await asking.catch((cause: unknown) => Promise.reject(unanswered(what, cause)));
    // A partition in error comes back as a bare Error, with no name.
    const error = replies.find((reply) => reply instanceof Error);
    const named = new Map(replies.map((one) => [one instanceof Error ? '' : nameOf(one), one]));
    return (asked) => {
      const reply = named.get(nameOf(asked)) as TopicPartitionOffset | undefined;
      return reply ? reply.offset : unanswered(`${what} of ${nameOf(asked)}`, error);
    };
  }
}

const isNegative = (answer: unknown): boolean => typeof answer === 'number' && answer < 0;

function unanswered(what: string, cause: unknown): PenstockError {
  const message = `Kafka did not give ${what}: ${shortageNow() ?? messageOf(cause)}`;
  return new PenstockError('kafka.unanswered', message, { cause, retryable: true });
}
