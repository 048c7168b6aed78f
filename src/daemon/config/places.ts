import { PenstockError } from '../../base/errors.js';
import { SettingError } from '../../base/setting-error.js';
import type { PipelineConfig } from '../settings.js';
import type { YamlReader } from './yaml-reader.js';

/** Kept beside configs, which are compared and cloned. Copies of a pipeline share its steps. */
const files = new WeakMap<PipelineConfig['transforms'], { name: string; yaml: YamlReader }>();

export function rememberFile({ name, transforms }: PipelineConfig, yaml: YamlReader): void {
  files.set(transforms, { name, yaml });
}

/** Leads an error's message with `file:line:column`, if those are known. */
export function withPlace(cause: unknown, { transforms }: PipelineConfig): unknown {
  const file = files.get(transforms);
  if (!file || !(cause instanceof SettingError)) return cause;
  const { path, offset } = cause.place;
  const place = file.yaml.placeOf(['pipelines', file.name, ...path], offset);
  return new PenstockError(cause.code, `${place}: ${cause.message}`, { cause });
}
