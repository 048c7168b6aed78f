import { setTimeout as delay } from 'node:timers/promises';
import { PenstockError, toFailure } from '../base/errors.js';
import { nameOf, type TopicPartition } from '../base/partition.js';
import { retryBriefly } from '../base/retry.js';
import { MINUTE, SECOND } from '../base/units.js';
import { Brokers } from '../kafka/wire/brokers.js';
import { type NewTopic, Topics } from '../kafka/wire/topics.js';
import { connectionOptions, type Properties } from '../kafka/wire/properties.js';
import type { KafkaLog } from '../kafka/librdkafka/client.js';
import { Cluster } from '../kafka/librdkafka/cluster.js';
import { Probe } from '../kafka/librdkafka/probe.js';
import { clientProperties } from '../kafka/librdkafka/properties.js';
import { requirePartitions } from '../kafka/librdkafka/topics.js';
import type { KafkaSettings } from '../kafka/settings.js';
import type { OffsetBounds } from '../daemon/lifecycle/parts.js';

const ADMIN_PATIENCE_MS = 10 * SECOND;
const POLL_MS = 200;
/** A new member of a group can wait 45s for a dead one's session to end. */
const NO_PROGRESS_MS = 2 * MINUTE;

type End = TopicPartition & { end: number };

/** One of a job's two topics, as the group that reads it sees it. */
export class JobTopic {
  private readonly properties: Properties;

  constructor(
    private readonly settings: KafkaSettings,
    private readonly log: KafkaLog,
  ) {
    // A transaction is committed a moment before its markers are written. Until then, the end that
    // `read_committed` gives is short of its records.
    this.properties = { ...clientProperties(settings), 'isolation.level': 'read_uncommitted' };
  }

  exists(): Promise<boolean> {
    return this.administering((topics, name) => topics.exists(name));
  }

  /** One that exists is left as it is, and needs no right to create topics. */
  async create(topic: NewTopic): Promise<void> {
    await this.administering((topics, name) => topics.ensure(name, () => Promise.resolve(topic)));
  }

  /** Past everything that has been written so far. */
  async ends(): Promise<OffsetBounds['until']> {
    const ends = await this.asking((_, all) => new Map(all.map((one) => [nameOf(one), one.end])));
    return (partition) => ends.get(nameOf(partition)) ?? 0;
  }

  /** Waits until the group has committed everything that has been written so far. */
  async awaitRead(signal: AbortSignal): Promise<void> {
    const probe = new Probe(this.properties, this.log);
    await this.asking(async (cluster, ends) => {
      for (const one of ends) await this.awaitEnd(one, cluster, probe, signal);
    }).finally(() => probe.close());
  }

  private async awaitEnd(
    { end, ...partition }: End,
    cluster: Cluster,
    probe: Probe,
    signal: AbortSignal,
  ): Promise<void> {
    for (let seen = -1, since = 0; !signal.aborted; await delay(POLL_MS)) {
      const offset = await retryBriefly(
        async () => (await cluster.groupOffset(partition)) ?? cluster.firstOffset(partition),
      );
      if (offset >= end) return;
      // Conduit commits past its last record, and not past the transaction's marker.
      const next = await probe.look(partition, offset);
      if ('offset' in next && next.offset >= end) return;
      if (offset !== seen) [seen, since] = [offset, Date.now()];
      if (Date.now() - since < NO_PROGRESS_MS) continue;
      throw new PenstockError(
        'system.conduit-stuck',
        `Conduit has taken nothing from ${nameOf(partition)} for ${NO_PROGRESS_MS / MINUTE} minutes; ` +
          `the records from offset ${offset} on wait there for it`,
      );
    }
  }

  private async administering<T>(
    attempt: (topics: Topics, name: string) => Promise<T>,
  ): Promise<T> {
    const { brokers: servers, topics: names, properties } = this.settings;
    const brokers = new Brokers(servers, connectionOptions(properties), ADMIN_PATIENCE_MS);
    const topics = new Topics(brokers);
    const name = names![0]!;
    try {
      return await brokers.persist(() => attempt(topics, name));
    } catch (cause) {
      const { code, message } = toFailure(cause);
      throw new PenstockError(code, `the job's Kafka topic ${name}: ${message}`, { cause });
    } finally {
      brokers.close();
    }
  }

  /** `ask` is given a connection, and the partitions with their ends. */
  private async asking<T>(ask: (cluster: Cluster, ends: End[]) => Promise<T> | T): Promise<T> {
    const cluster = await Cluster.connect(this.properties, this.log);
    return retryBriefly(async () => {
      const partitions = await requirePartitions(cluster, this.settings);
      return Promise.all(
        partitions.map(async (one) => ({ ...one, end: await cluster.endOffset(one) })),
      );
    })
      .then((ends) => ask(cluster, ends))
      .finally(() => cluster.close());
  }
}
