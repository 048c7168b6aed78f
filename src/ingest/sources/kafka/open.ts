import { PenstockError } from '../../../base/errors.js';
import { nameOf, type TopicPartition } from '../../../base/partition.js';
import { retryAtStart, retryBriefly } from '../../../base/retry.js';
import { ERRORS } from '../../../kafka/librdkafka/client.js';
import { Cluster } from '../../../kafka/librdkafka/cluster.js';
import { Group } from '../../../kafka/librdkafka/group.js';
import { Probe } from '../../../kafka/librdkafka/probe.js';
import { clientProperties } from '../../../kafka/librdkafka/properties.js';
import { choosePartitions, requirePartitions } from '../../../kafka/librdkafka/topics.js';
import type { KafkaSettings } from '../../../kafka/settings.js';
import type { OpenOptions, PartitionOffset, Source } from '../../source.js';
import { KafkaReader } from '../../../kafka/reader.js';
import { kafkaSource } from './settings.js';

/** What Kafka tells an outsider who commits for a group that has members. */
const GROUP_IS_IN_USE = [
  ERRORS.ERR_UNKNOWN_MEMBER_ID,
  ERRORS.ERR_ILLEGAL_GENERATION,
  ERRORS.ERR_REBALANCE_IN_PROGRESS,
];

export async function open(settings: KafkaSettings, { mode, log }: OpenOptions): Promise<Source> {
  const properties = clientProperties(settings);
  const cluster = await Cluster.connect(properties, log);
  const ask: typeof retryBriefly = mode === 'command' ? retryBriefly : (attempt) => attempt();
  return {
    ...kafkaSource.describe(settings),
    hasEnd: false,
    hasLag: true,
    partitions: ({ allowMissing } = {}) =>
      allowMissing
        ? ask(async () => choosePartitions(await cluster.topics(), settings))
        : retryAtStart(() => requirePartitions(cluster, settings)),
    extent: (partition) => ask(() => cluster.extent(partition)),
    offsetAtTime: (partition, time) => ask(() => cluster.offsetAtTime(partition, time)),
    group: {
      offset: (partition) => ask(() => cluster.groupOffset(partition)),
      setOffsets: (offsets) => commitAsOutsider(cluster, offsets),
      join: () => Group.connect(properties, cluster, log),
    },
    proveReadable: (partitions) => fetchFromEach(partitions, cluster, new Probe(properties, log)),
    reader: (options) =>
      KafkaReader.connect({ ...options, properties, cluster, express: settings.fetch === 'auto' }),
    close: () => cluster.close(),
  };
}

function commitAsOutsider(cluster: Cluster, offsets: PartitionOffset[]): boolean {
  try {
    cluster.client.consumer.commitSync(offsets);
    return true;
  } catch (error) {
    if (GROUP_IS_IN_USE.includes((error as { code: number }).code)) return false;
    throw error;
  }
}

/** Listing a topic takes less right than fetching from it. */
async function fetchFromEach(all: TopicPartition[], cluster: Cluster, probe: Probe): Promise<void> {
  try {
    for (const partition of new Map(all.map((one) => [one.topic, one])).values()) {
      const finding = await probe.look(partition, await cluster.firstOffset(partition));
      if (finding.kind === 'unreadable') throw finding.error;
      if (finding.kind !== 'unknown') continue;
      const message = `cannot fetch from ${nameOf(partition)}; check that this client may read the topic`;
      throw new PenstockError('kafka.unanswered', message);
    }
  } finally {
    await probe.close();
  }
}
