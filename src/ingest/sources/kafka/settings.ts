import { GiB } from '../../../base/units.js';
import { clientProperties } from '../../../kafka/librdkafka/properties.js';
import { kafkaSettings } from '../../../kafka/settings.js';
import { sourceType } from '../../source.js';

export const kafkaSource = sourceType({
  settings: kafkaSettings.describe('Kafka topics.'),
  // A topic has no end, so size must bound its copies.
  topicConfigs: { 'retention.ms': -1, 'retention.bytes': 16 * GiB },
  describe: (settings) => ({
    name: 'Kafka',
    topics: settings,
    groupId: settings.group,
    start: settings.start,
    reads: { cluster: settings },
    check: () => void clientProperties(settings),
  }),
});
