import { z } from 'zod';
import { conduitBoolean, conduitList } from '../base/conduit-values.js';
import { connectionSettings, kafkaTargetSettings } from '../sink/targets/kafka/settings.js';
import { destinationSettings } from '../sink/targets/list.js';
import { sourceSettings } from '../ingest/sources/list.js';
import { daemonSettings, pipelineSettings } from '../daemon/settings.js';
import { kafkaSettings } from '../kafka/settings.js';
import { inputSettings } from '../formats/settings.js';
import { openCdcInputSettings } from '../formats/opencdc/settings.js';

const { brokers, topics } = kafkaSettings.shape;
const { time, checkpoint, retention, errors } = pipelineSettings.in.shape;

/** Conduit allows a pipeline's name 128 characters, of which the job's needs 21. */
export const appIdSettings = z
  .string()
  .regex(/^\w[\w.-]{0,99}$/, 'expected up to 100 letters, digits, ".", "_" and "-"');

/** Penstock's own Kafka source, under the names of Conduit's. */
const kafkaSourceSettings = connectionSettings.extend({
  servers: kafkaTargetSettings.shape.servers,
  topics: conduitList(topics.unwrap().element).describe('Topics to read.'),
  groupID: z.string().min(1).optional().describe('The consumer group. The default is the app id.'),
  readFromBeginning: conduitBoolean
    .default(false)
    .describe('Where the group has no offset, start at the beginning and not at the end.'),
});

// The first two are named only for their place in messages and in the reference.
const { generator, file, ...others } = z.object(sourceSettings.shape).required().shape;
export const builtInSources = { generator, file, ...others, kafka: kafkaSourceSettings };

export const builtInSinks = destinationSettings.required().shape;

/** Conduit takes text. A setting that is undefined is left out. */
export const pluginSettings = z.record(
  z.string(),
  z
    .union([z.string(), z.number(), z.bigint(), z.boolean(), z.array(z.string())], {
      error: 'expected text, a number, true, false or a list of text',
    })
    .optional(),
);

export const sourceOptions = z.strictObject({
  wrap: z
    .boolean()
    .optional()
    .describe('`false` if the values of `file`, `kafka` or `archive` are OpenCDC records already.'),
  parseRaw: openCdcInputSettings.shape.parseRaw,
  decode: inputSettings.shape.decode
    .unwrap()
    .optional()
    .describe('`debezium` or `canal`, if the values of `file`, `kafka` or `archive` are theirs.'),
  avro: inputSettings.shape.avro,
  debezium: inputSettings.shape.debezium,
});

const conduitUrl = z
  .url({ protocol: /^https?$/, error: 'expected a URL such as http://localhost:8080' })
  .refine((url) => !url.includes('@'), "expected no user or password: Conduit's API has none");

export const jobOptions = z.strictObject({
  brokers: brokers.optional().describe("Where the job's two topics are. Without them it has none."),
  kafka: connectionSettings
    .extend({ batchBytes: kafkaTargetSettings.shape.batchBytes })
    .prefault({})
    .describe('TLS and SASL for those brokers, and the largest record.'),
  partitions: z.int().min(1).default(1).describe('Of each topic, when it is created.'),
  conduit: conduitUrl.optional().describe("Conduit's HTTP API, for plugins that are not built in."),
  conduitBrokers: brokers.optional().describe('The same brokers, as Conduit reaches them.'),
  time,
  checkpoint,
  retention,
  errors,
  ...daemonSettings.omit({ pipelines: true }).shape,
});
