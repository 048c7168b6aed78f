import { z } from 'zod';
import { CODECS } from '../../../kafka/batches/layout.js';
import { kafkaSettings, topicName } from '../../../kafka/settings.js';
import { conduitBoolean, conduitDuration, conduitNumber } from '../../../base/conduit-values.js';

const { brokers, properties } = kafkaSettings.shape;

/** Conduit's names for how to reach brokers. */
export const connectionSettings = z.strictObject({
  clientID: z.string().min(1).default('penstock').describe('The name that brokers see.'),
  'tls.enabled': conduitBoolean
    .default(false)
    .describe('Connect with TLS. A certificate implies it.'),
  insecureSkipVerify: conduitBoolean.default(false).describe("Accept any broker's certificate."),
  caCert: z.string().optional().describe('The authorities to trust, as PEM text.'),
  clientCert: z.string().optional().describe("The client's certificate, as PEM text."),
  clientKey: z.string().optional().describe("The client's private key, as PEM text."),
  saslMechanism: z
    .enum(['PLAIN', 'SCRAM-SHA-256', 'SCRAM-SHA-512'])
    .optional()
    .describe('The default is `PLAIN` if there is a user name.'),
  saslUsername: z.string().optional().describe('The SASL user.'),
  saslPassword: z.string().optional().describe("That user's password."),
  properties: properties.describe(
    "Connection properties under librdkafka's names, such as `ssl.ca.location`.",
  ),
});

export const kafkaTargetSettings = z.strictObject({
  servers: brokers.describe('Bootstrap brokers: `host:port`, comma-separated or as a list.'),
  topic: z
    .string()
    .min(1)
    .optional()
    .describe(
      'A name, or a template such as `out-{value.country}`. The default is the ' +
        '`opencdc.collection` of an OpenCDC record, else the topic that the record came from.',
    ),
  partitioner: z
    .enum(['key', 'source'])
    .optional()
    .describe(
      "`key` places records as Kafka's Java producer does; `source` keeps the number of each " +
        "record's partition. The default is `key`, or `source` for an archive.",
    ),
  partitions: conduitNumber(z.int().min(1))
    .optional()
    .describe("For a topic that has to be created. The default is the broker's."),
  deadLetterTopic: topicName
    .optional()
    .describe('The default is `penstock-dead-letters-<group, or pipeline>`.'),
  positionsTopic: topicName
    .optional()
    .describe(
      "A compacted topic for the source's positions. The default is " +
        '`penstock-positions-<group, or pipeline>`.',
    ),
  acks: z
    .literal('all', 'expected all: a transaction needs every replica')
    .default('all')
    .describe('Only `all`, which transactions need.'),
  deliveryTimeout: conduitDuration
    .refine((ms) => ms >= 1000 && ms <= 600_000, 'expected a duration from 1s to 10m')
    .prefault('30s')
    .describe('How long a request is repeated before its transaction is begun again.'),
  compression: z.enum(CODECS).default('snappy').describe('The codec of record batches.'),
  batchBytes: conduitNumber(
    z
      .int()
      .min(512)
      .max(2 ** 26),
  )
    .default(1_000_012)
    .describe(
      'The largest batch, before compression. A larger record is a dead letter, unless it is restored.',
    ),
  ...connectionSettings.shape,
});

export type KafkaTargetSettings = z.output<typeof kafkaTargetSettings>;
