import { z } from 'zod';
import { splitList } from '../base/conduit-values.js';
import { unlessThrown } from '../base/errors.js';
import { TOPIC_NAME } from './topic-choice.js';

export const topicName = z
  .string()
  .regex(TOPIC_NAME, 'expected a topic name: letters, digits, ".", "_" and "-"');

const brokers = z
  .union([z.string(), z.array(z.string())])
  .transform((given) => splitList(given).join(','))
  .pipe(z.string().min(1, 'expected at least one host:port'));

/** An instant with its offset from UTC, or milliseconds since 1970; read as milliseconds. */
export const instant = z.string().transform((text, context) => {
  const iso = z.iso.datetime({ offset: true }).safeParse(text.replace(' ', 'T'));
  if (iso.success) return Date.parse(iso.data);
  if (/^\d{12,13}$/.test(text)) return Number(text);
  context.issues.push({
    code: 'custom',
    message: 'expected a time with its zone, such as 2026-01-31T08:00:00+08:00',
    input: text,
  });
  return z.NEVER;
});

const start = z.union([z.enum(['earliest', 'latest', 'committed']), instant], {
  error:
    'expected earliest, latest, committed or a time with its zone, such as 2026-01-31T08:00:00Z',
});

export const kafkaSettings = z
  .strictObject({
    brokers: brokers.describe('Bootstrap brokers: `host:port`, comma-separated or as a list.'),
    topics: z.array(topicName).min(1).optional().describe('Topics to read.'),
    pattern: z
      .string()
      .refine((pattern) => unlessThrown(() => new RegExp(pattern)), 'expected a regular expression')
      .optional()
      .describe(
        'Read every topic whose whole name matches this regular expression, new ones included.',
      ),
    group: z.string().min(1).describe('Consumer group. Daemons that share it share the work.'),
    start: start
      .default('earliest')
      .describe(
        'Where a partition starts when it has no log and the group has no offset: `earliest`, ' +
          '`latest`, a time, or `committed`, which stops such a partition.',
      ),
    fetch: z
      .enum(['auto', 'librdkafka'])
      .default('auto')
      .describe('`auto` fetches whole batches, without librdkafka; `librdkafka` turns that off.'),
    properties: z
      .record(z.string(), z.union([z.string(), z.number(), z.boolean()]).transform(String))
      .default({})
      .describe('librdkafka properties, such as those for TLS and SASL.'),
    profile: z
      .string()
      .optional()
      .describe(
        '`throughput`, `low-latency`, `sasl-tls`, `apsaramq`, or a file of librdkafka properties with `name=value` on each line. `properties` win.',
      ),
  })
  .refine(({ topics, pattern }) => (topics === undefined) !== (pattern === undefined), {
    error: 'expected either `topics` or `pattern`',
  });

export type KafkaSettings = z.output<typeof kafkaSettings>;
