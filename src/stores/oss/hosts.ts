import { isIP } from 'node:net';
import type { Addressing } from '../settings.js';

/** What a host's name tells. */
export interface Host {
  addressing?: Addressing;
  region?: string;
  /** A bucket that is already in front. */
  bucket?: string;
  cloudBoxId?: string;
}

const BUCKET = '(?:(?<bucket>[^.]{3,})\\.)?';
const REGION = '(?<region>[a-z]{2,}-[^.]+?)(?:-internal)?';

/** What comes before `.aliyuncs.com`. The first match wins. */
const HOSTS = (
  [
    [`${BUCKET}oss-(?:internal|accelerate[^.]*)`, 'virtual'],
    [`${BUCKET}${REGION}\\.(?:oss|oss-data-acc)`, 'virtual'],
    [`${BUCKET}(?:vpc100-)?oss-${REGION}`, 'virtual'],
    [`${BUCKET}(?<cloudBoxId>cb-[^.]+)\\.${REGION}\\.oss-cloudbox`, 'virtual'],
    [`[^.]+\\.oss-${REGION}\\.oss-accesspoint`, 'cname'],
    [`.+\\.${REGION}\\.privatelink`, 'path'],
  ] as const
).map(([pattern, addressing]) => ({ pattern: new RegExp(`^${pattern}$`), addressing }));

/** Finance Cloud's hosts have names of their own. */
const FINANCE_REGIONS: [name: RegExp, region: string][] = [
  [/^cn-(hzjbp(-\w)?|hzfinance)$/, 'cn-hangzhou-finance'],
  [/^cn-szfinance$/, 'cn-shenzhen-finance-1'],
  [/^(cn-(?:shanghai|shenzhen|beijing)-finance)(-1-pub)?$/, '$1-1'],
];

export function readHost(hostname: string, bucket: string): Host {
  // ali-oss then puts the bucket's usual name in the Host header.
  if (isIP(hostname)) return { addressing: 'virtual' };
  const name = /^(.+)\.aliyuncs\.com$/.exec(hostname)?.[1];
  if (name === undefined) return hostname.startsWith(`${bucket}.`) ? { bucket } : {};
  const known = HOSTS.find(({ pattern }) => pattern.test(name));
  if (!known) return { addressing: 'virtual', ...(name.startsWith(`${bucket}.`) && { bucket }) };
  const { region, ...rest } = known.pattern.exec(name)!.groups as Host;
  return { ...rest, addressing: known.addressing, region: region && regionOf(region) };
}

function regionOf(name: string): string {
  return FINANCE_REGIONS.reduce((text, [alias, region]) => text.replace(alias, region), name);
}

export function hostOf(region: string, isInternal: boolean): string {
  const financeName = isInternal ? 'cn-hzjbp-a' : 'cn-hzfinance';
  const name = region === 'cn-hangzhou-finance' ? financeName : region;
  return `oss-${name}${isInternal ? '-internal' : ''}.aliyuncs.com`;
}
