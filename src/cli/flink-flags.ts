import { PenstockError } from '../base/errors.js';
import { daemonSettings, pipelineSettings, type Config } from '../daemon/settings.js';
import { formatPath, type Problem } from '../daemon/config/problem.js';
import { validate } from '../daemon/config/validate.js';
import { type OssFlags, ossSettingsOf } from './store-flags.js';
import { DEFAULT_CONFIG, JOB_FLAGS } from './usage.js';

/** The four flags of Alibaba's Flink demo job, and some of our own. */
export interface FlinkFlags extends OssFlags {
  outputOssDir?: string | { literal: string };
  kafkaBrokers?: string;
  inputTopic?: string;
  inputTopicGroup?: string;
  checkpoint?: string;
}

const OPTIONAL = ['ossRegion', 'ossEndpoint', 'ossAddressing', 'checkpoint'] as const;

const FLAG_BY_SETTING = {
  'source.kafka.brokers': '--kafkaBrokers',
  'source.kafka.topics': '--inputTopic',
  'source.kafka.group': '--inputTopicGroup',
  'sink.url': '--outputOssDir',
  'sink.region': '--oss-region',
  'sink.endpoint': '--oss-endpoint',
  'sink.addressing': '--oss-addressing',
  checkpoint: '--checkpoint',
};

/** One pipeline that files records as the Flink job does: by the clock, in the host's zone. */
export function configFromFlags(flags: FlinkFlags): Config {
  const { kafkaBrokers: brokers, inputTopic: topic, inputTopicGroup: group } = flags;
  const settings = {
    source: { kafka: { brokers, topics: [topic], group } },
    time: 'processing',
    sink: {
      url: flags.outputOssDir,
      ...ossSettingsOf(flags),
      timezone: hostTimeZone(),
      success: { enabled: false },
    },
    checkpoint: flags.checkpoint,
  };
  const pipeline = validate(
    pipelineSettings,
    settings,
    (problems) => new PenstockError('usage.flags', problems.map(inTermsOfFlags).join('; ')),
  );
  return {
    ...daemonSettings.parse({ pipelines: {} }),
    pipelines: [{ ...pipeline, name: String(topic), baseDir: process.cwd() }],
  };
}

export function requireFlags(flags: FlinkFlags): FlinkFlags {
  const missing = JOB_FLAGS.filter((flag) => flags[flag] === undefined).map((flag) => `--${flag}`);
  if (missing.length === 0) return flags;
  const wanted = `give a config file, or else ${missing.join(', ')}`;
  const noDefault = `there is no ${DEFAULT_CONFIG} here, which \`penstock init\` writes; `;
  throw new PenstockError(
    'usage.flags',
    (missing.length === JOB_FLAGS.length ? noDefault : '') + wanted,
  );
}

export function refuseFlags(flags: FlinkFlags): void {
  if ([...JOB_FLAGS, ...OPTIONAL].every((flag) => flags[flag] === undefined)) return;
  const message = 'give either a config file or the flags that describe a job, not both';
  throw new PenstockError('usage.flags', message);
}

function inTermsOfFlags({ path, message }: Problem): string {
  const setting = formatPath(path);
  const [, flag = setting] =
    Object.entries(FLAG_BY_SETTING).find(([prefix]) => setting.startsWith(prefix)) ?? [];
  return `${flag}: ${message}`;
}

function hostTimeZone(): string {
  // With a TZ that has no IANA name, such as `CST-8`, only the offset is known.
  const { timeZone } = Intl.DateTimeFormat().resolvedOptions();
  if (timeZone && timeZone !== 'Etc/Unknown') return timeZone;
  const hours = new Date().getTimezoneOffset() / 60;
  return `Etc/GMT${hours < 0 ? '' : '+'}${hours}`;
}
