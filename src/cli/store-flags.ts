import { parseInAnyCase } from '../base/setting-checks.js';
import { storeSettings, type StoreSettings } from '../stores/settings.js';
import { refuse } from './usage.js';

/** Each is `--oss-` and the name of a store's setting. */
export interface OssFlags {
  ossRegion?: string;
  ossEndpoint?: string;
  ossAddressing?: string;
}

export function ossSettingsOf(flags: OssFlags): Record<string, string | undefined> {
  return { region: flags.ossRegion, endpoint: flags.ossEndpoint, addressing: flags.ossAddressing };
}

/** `urlFlag` is named in an error about the URL, unless that was an argument. */
export function storeFromFlags(url: string, flags: OssFlags, urlFlag?: string): StoreSettings {
  const oss = ossSettingsOf(flags);
  const { data, error } = parseInAnyCase(storeSettings, { url, ...oss });
  if (data) return data;
  const { path, message } = error.issues[0]!;
  const setting = String(path[0]);
  const flag = setting in oss ? `--oss-${setting}` : urlFlag;
  refuse(flag ? `${flag}: ${message}` : message);
}
