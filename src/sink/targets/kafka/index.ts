import { includesTopic } from '../../../kafka/topic-choice.js';
import { describeDirect } from '../../direct/describe.js';
import type { TargetType } from '../../target.js';
import { deadLetterTopicOf } from './own-topics.js';
import { connectionOf } from './properties.js';
import { kafkaTargetSettings } from './settings.js';
import { topicTemplate } from './topic-template.js';

export const kafka: TargetType<typeof kafkaTargetSettings> = {
  settings: kafkaTargetSettings.describe('Kafka topics, written in transactions.'),
  describe(own, common) {
    const { topic, batchBytes } = own;
    const direct = describeDirect(common, async (request) =>
      (await import('./kafka-target.js')).KafkaTarget.open(own, request),
    );
    return {
      ...direct,
      deadLetterPlace: (owner) => `the topic ${deadLetterTopicOf(own, owner)}`,
      keepsHeaders: true,
      secrets: [own, own.properties],
      feeds({ cluster }) {
        if (!topic || topic.includes('{') || cluster?.brokers !== own.servers) return undefined;
        return includesTopic(cluster, topic) ? ['kafka', 'topic'] : undefined;
      },
      plan(input) {
        const { isEvent, restores } = input;
        const { output } = direct.plan(input);
        connectionOf(own);
        const { partitioner = restores ? 'source' : 'key' } = own;
        const unnamed = isEvent && !restores ? 'collection' : 'record';
        return {
          output: { ...output, path: topic === undefined ? '' : topicTemplate(topic) },
          messages: { topicFrom: topic ? 'template' : unnamed, partitioner, batchBytes, restores },
        };
      },
    };
  },
};
