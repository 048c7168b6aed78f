import { z } from 'zod';
import { duration, size } from '../base/quantities.js';
import { DAY, GiB, HOUR, MiB, SECOND } from '../base/units.js';
import { defaultFormat } from '../formats/settings.js';
import { type SinkChoice, sinkSettings, targetOf, usesStore } from '../sink/targets/list.js';
import {
  describeSource,
  sourceKeyOf,
  sourceSettings,
  sourceTypeOf,
} from '../ingest/sources/list.js';
import { type SinkSettings } from '../sink/targets/files/settings.js';
import { recordSettings } from '../worker/settings.js';

const RETENTION_DAYS = 7;

const errorSettings = z.strictObject({
  maxRatio: z
    .number()
    .min(0)
    .max(1)
    .default(0.5)
    .describe(
      'Stop a partition when more than this share of its last 1,000 or so records, and of at ' +
        'least 100, became dead letters. `1` never stops.',
    ),
  timeout: duration
    .refine((ms) => ms >= 100, 'expected at least 100ms')
    .prefault('30s')
    .describe('How long a module may hold one record before its worker is replaced.'),
  keepOriginals: z
    .boolean()
    .default(false)
    .describe('Dead letters hold their records in clear, although steps `mask` or `hash` them.'),
});

const { decode } = recordSettings.shape;

export const pipelineSettings = z
  .strictObject({
    source: sourceSettings.describe('Where records come from: one of the sources below.'),
    ...recordSettings.shape,
    decode: decode
      .unwrap()
      .optional()
      .describe(`${decode.description} The default is \`raw\`, or \`opencdc\` for the generator.`),
    sink: sinkSettings,
    checkpoint: duration
      .refine((ms) => ms >= 100 && ms <= 12 * HOUR, 'expected a duration from 100ms to 12h')
      .optional()
      .describe(
        'How long records wait before they are committed: 30s for a `url` sink, 10m for Parquet, 1m for tables, and 500ms for the other sinks.',
      ),
    retention: duration
      .refine((ms) => ms >= SECOND, 'expected at least 1s')
      .prefault(`${RETENTION_DAYS}d`)
      .describe('How long log entries are kept. Data files are never deleted.'),
    errors: errorSettings.prefault({}).describe('What happens to records that fail.'),
  })
  .superRefine(({ sink, time, retention }, context) => {
    if (usesStore(sink)) return;
    const message = 'has no effect without `sink.url`';
    if (time !== 'kafka') context.addIssue({ code: 'custom', path: ['time'], message });
    if (retention !== RETENTION_DAYS * DAY)
      context.addIssue({ code: 'custom', path: ['retention'], message });
  })
  .transform(({ sink, checkpoint, ...pipeline }) => {
    const decode = pipeline.decode ?? sourceTypeOf(sourceKeyOf(pipeline.source))?.decode ?? 'raw';
    const format = sink.format ?? defaultFormat({ ...pipeline, decode });
    const chosen: SinkChoice = { ...sink, format };
    checkpoint ??= targetOf(chosen).checkpointMs;
    return { ...pipeline, decode, sink: chosen, checkpoint };
  });

const pipelineName = z
  .string()
  .regex(/^[\w.-]{1,249}$/, 'expected a name of letters, digits, ".", "_" and "-"');

export const daemonSettings = z.strictObject({
  memory: size
    .refine((bytes) => bytes >= 16 * MiB && bytes <= 3 * GiB, 'expected a size from 16MiB to 3GiB')
    .prefault('256MiB')
    .describe('The budget for records on their way, shared by all pipelines.'),
  workers: z
    .int()
    .min(1)
    .max(256)
    .optional()
    .describe('Worker threads. The default is the number of cores available, at most 8.'),
  scratch: z
    .string()
    .optional()
    .describe(
      'Where zstd and Parquet files are built: about 4GiB a pipeline at most, and less on a ' +
        'small disk. A restart needs nothing from it. The default is `$TMPDIR`, else `/var/tmp`.',
    ),
  shutdownTimeout: duration
    .prefault('60s')
    .describe('How long the last checkpoint may take after SIGTERM, before an exit with 1.'),
  pipelines: z.record(pipelineName, pipelineSettings).describe('Pipelines, by name.'),
});

export type PipelineConfig = z.output<typeof pipelineSettings> & {
  name: string;
  /** The folder that relative paths in the settings start from. */
  baseDir: string;
};

export type Config = Omit<z.output<typeof daemonSettings>, 'pipelines'> & {
  pipelines: PipelineConfig[];
};

/** Whose progress the sink records. The name stands in for a source with no consumer group. */
export function groupOf({ source, name }: PipelineConfig): string {
  return describeSource(source).groupId ?? name;
}

/** Undefined if the sink keeps no commit log. */
export function storeOf({ sink }: PipelineConfig): SinkSettings | undefined {
  return targetOf(sink).store;
}
