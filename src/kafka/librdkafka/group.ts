import { setTimeout as delay } from 'node:timers/promises';
import type { LibrdKafkaError, TopicPartitionOffset } from 'node-rdkafka';
import { within } from '../../base/clock.js';
import { groupBy } from '../../base/collections.js';
import { coalesce } from '../../base/promises.js';
import { messageOf, PenstockError } from '../../base/errors.js';
import { nameOf, type TopicPartition, topicsOf } from '../../base/partition.js';
import { SECOND } from '../../base/units.js';
import { type Membership, type MembershipListener, NOT_OWNER } from '../membership.js';
import { Client, ERRORS, type KafkaLog } from './client.js';
import type { Cluster } from './cluster.js';
import type { Properties } from '../wire/properties.js';

/** Rebalances and the results of commits are reported only during a poll. */
const POLL_MS = 100;
const COMMIT_TIMEOUT_MS = 10 * SECOND;
/** Under the new group protocol, a member that is given no partitions is told nothing. */
const SILENT_JOIN_MS = 15 * SECOND;

const REFUSALS = new Set([
  ERRORS.ERR__FATAL,
  ERRORS.ERR_GROUP_AUTHORIZATION_FAILED,
  ERRORS.ERR_INCONSISTENT_GROUP_PROTOCOL,
  ERRORS.ERR_INVALID_GROUP_ID,
  ERRORS.ERR_INVALID_SESSION_TIMEOUT,
]);

const EVICTIONS = new Set([ERRORS.ERR_UNKNOWN_MEMBER_ID, ERRORS.ERR_FENCED_INSTANCE_ID]);
/** These pass once a rebalance ends, so they are final for a commit that a rebalance waits for. */
const OUTDATED = new Set([ERRORS.ERR_ILLEGAL_GENERATION, ERRORS.ERR_STALE_MEMBER_EPOCH]);

/**
 * A consumer that only belongs to the group and commits. It fetches nothing, so it always polls:
 * no slow store or transform can cost a daemon its partitions.
 */
export class Group implements Membership {
  private readonly client: Client;
  /** By what was sent, since a result carries nothing else. */
  private readonly commits = new Map<string, (error?: unknown) => void>();
  /** Kafka takes a member's commit for any partition, so the others' are held back here. */
  private readonly owned = new Set<string>();
  private revoking = false;
  private silentJoin: NodeJS.Timeout | undefined;
  private listener: MembershipListener | undefined;
  private topics = '';
  private leaving = false;

  private constructor(
    properties: Properties,
    readonly groupOffset: Membership['groupOffset'],
    private readonly log: KafkaLog,
  ) {
    this.client = new Client(properties, log, {
      rebalance_cb: (event: LibrdKafkaError, partitions: TopicPartition[]) =>
        void this.rebalance(event.code, partitions),
      offset_commit_cb: (error: unknown, offsets: TopicPartitionOffset[]) =>
        this.commits.get(describe(offsets))?.(error),
    });
  }

  static async connect(properties: Properties, cluster: Cluster, log: KafkaLog): Promise<Group> {
    const group = new Group(properties, cluster.groupOffset, log);
    await group.client.connect();
    return group;
  }

  join(partitions: TopicPartition[], listener: MembershipListener): void {
    const topics = topicsOf(partitions);
    if (topics.join() !== this.topics) this.client.consumer.subscribe(topics);
    this.topics = topics.join();
    if (this.listener) return;
    this.listener = listener;
    void this.keepPolling(listener);
    if (this.client.properties['group.protocol'] !== 'consumer') return;
    this.silentJoin = setTimeout(() => listener.assigned([]), SILENT_JOIN_MS);
  }

  commit({ topic, partition }: TopicPartition, offset: number): Promise<void> {
    // The binding would commit anything else as 0, without a word.
    if (!Number.isSafeInteger(offset) || offset < 0) {
      throw new PenstockError('system.invariant', `${offset} is not an offset`);
    }
    return this.commitTogether({ topic, partition, offset });
  }

  async leave(): Promise<void> {
    this.leaving = true;
    clearTimeout(this.silentJoin);
    await this.client.close();
  }

  /** A request for each topic, because librdkafka reports success if any partition had it. */
  private readonly commitTogether = coalesce(async (offsets: TopicPartitionOffset[]) => {
    const owned = offsets.filter((offset) => this.owned.has(nameOf(offset)));
    const byTopic = groupBy(owned, ({ topic }) => topic);
    const results = new Map([...byTopic].map(([topic, own]) => [topic, this.send(own)]));
    return Promise.all(
      offsets.map(async (offset) =>
        this.owned.has(nameOf(offset)) ? results.get(offset.topic) : notOwner(),
      ),
    );
  }) as (offset: TopicPartitionOffset) => Promise<void>;

  private async send(offsets: TopicPartitionOffset[]): Promise<PenstockError | undefined> {
    const latest = [...new Map(offsets.map((offset) => [offset.partition, offset])).values()];
    const key = describe(latest);
    const answer = new Promise((resolve) => {
      this.commits.set(key, resolve);
      this.client.consumer.commit(latest);
    });
    const late = (): Error => new Error('no answer came');
    const cause = await within(COMMIT_TIMEOUT_MS, answer, late).catch((error: unknown) => error);
    this.commits.delete(key);
    if (!cause) return undefined;
    const { code = 0 } = cause as { code?: number };
    if (EVICTIONS.has(code) || (this.revoking && OUTDATED.has(code))) return notOwner(cause);
    const message = `Kafka did not take the group's offsets: ${messageOf(cause)}`;
    return new PenstockError('kafka.commit-failed', message, { cause, retryable: true });
  }

  /** librdkafka tracks the group's assignment by itself; taking none of it means no fetching. */
  private async rebalance(event: number, changed: TopicPartition[]): Promise<void> {
    const { consumer } = this.client;
    clearTimeout(this.silentJoin);
    const partitions = changed.map(({ topic, partition }) => ({ topic, partition }));
    try {
      if (event === ERRORS.ERR__ASSIGN_PARTITIONS && !this.leaving) {
        consumer.incrementalAssign([]);
        for (const partition of partitions) this.owned.add(nameOf(partition));
        this.listener?.assigned(partitions);
        return;
      }
      this.revoking = true;
      if (!this.leaving) await this.listener?.revoked(partitions);
      this.revoking = false;
      for (const partition of partitions) this.owned.delete(nameOf(partition));
      consumer.incrementalUnassign([]);
    } catch (error) {
      if (!this.leaving) this.log(`a rebalance failed: ${messageOf(error)}`);
    }
  }

  private async keepPolling(listener: MembershipListener): Promise<void> {
    while (!this.leaving) {
      const { error } = await this.client.poll(1);
      if (error && REFUSALS.has(error.code)) {
        const group = this.client.properties['group.id'];
        const why = error.code === ERRORS.ERR__FATAL ? this.client.explain(error) : error.message;
        const message = `cannot be a member of group "${group}": ${why}`;
        listener.refused(new PenstockError('kafka.group-refused', message));
      } else if (error) {
        this.log(error.message);
      }
      await delay(this.commits.size > 0 ? POLL_MS / 20 : POLL_MS);
    }
  }
}

function notOwner(cause?: unknown): PenstockError {
  const message = 'the group has dropped this member, or given the partition to another';
  return new PenstockError(NOT_OWNER, message, { cause, retryable: true });
}

function describe(offsets: TopicPartitionOffset[]): string {
  return offsets
    .map(({ topic, partition, offset }) => `${topic}/${partition}@${offset}`)
    .sort()
    .join();
}
