import { PenstockError } from '../base/errors.js';

/** What `init` writes, and other commands take from the current folder if they are given no job. */
export const DEFAULT_CONFIG = 'pipelines.yaml';

/** Together they stand for a config. */
export const JOB_FLAGS = ['outputOssDir', 'kafkaBrokers', 'inputTopic', 'inputTopicGroup'] as const;

/** For flags and arguments that cannot be followed. */
export function refuse(message: string): never {
  throw new PenstockError('usage.invalid', message);
}
