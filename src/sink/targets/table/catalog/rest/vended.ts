// The storage settings and keys that a catalog sends with a table.
import { z } from 'zod';
import { keepPassingSecret } from '../../../../../base/secrets.js';
import type { Keys } from '../../../../../stores/oss/sdk.js';
import { plainUri } from '../uris.js';
import { type CatalogProperties, properties } from './client.js';
import type { Expiring } from '../../../../../base/renewing.js';

/** The names of an id, its secret and its token: Iceberg's for OSS, Hadoop's, and others'. */
const KEY_NAMES = {
  oss: [
    ['client.access-key-id', 'client.access-key-secret', 'client.security-token'],
    ['fs.oss.accessKeyId', 'fs.oss.accessKeySecret', 'fs.oss.securityToken'],
    ['oss.access-key-id', 'oss.secret-access-key', 'oss.security-token'],
  ],
  s3: [['s3.access-key-id', 's3.secret-access-key', 's3.session-token']],
} as const;
const EXPIRY_NAME = /expires-at-ms$|^expiration-time$/;

const vending = z.object({
  config: properties.catch({}),
  'storage-credentials': z.array(z.object({ prefix: z.string(), config: properties })).catch([]),
});

export type Vended = z.output<typeof vending>;

/** @param common What the catalog says for all its tables. */
export function vendedIn(reply: unknown, common: CatalogProperties, now: number): Expiring<Vended> {
  const value = vending.parse(reply);
  value.config = { ...common, ...value.config };
  const expiries = [value, ...value['storage-credentials']]
    .flatMap(({ config }) => Object.entries(config))
    .flatMap(([name, time]) => (EXPIRY_NAME.test(name) && Number(time)) || []);
  return { value, lifeMs: expiries.length > 0 ? Math.min(...expiries) - now : undefined };
}

/** @param folder A plain URI. Of the credentials that cover it, the most specific win. */
export function propertiesFor(vended: Vended, folder: string): CatalogProperties {
  // A table on OSS may be called by either scheme, and a prefix may be just a scheme.
  const bare = (uri: string): string => plainUri(uri).replace(/^(s3|oss)(:\/*|$)/, '');
  const [best] = vended['storage-credentials']
    .filter(({ prefix }) => bare(folder).startsWith(bare(prefix)))
    .sort((a, b) => bare(b.prefix).length - bare(a.prefix).length);
  if (!best) return vended.config;
  // A token belongs to its own key.
  const keyNames: string[] = Object.values(KEY_NAMES).flat(2);
  const rest = Object.entries(vended.config).filter(([name]) => !keyNames.includes(name));
  return { ...Object.fromEntries(rest), ...best.config };
}

export function keysIn(given: CatalogProperties, api: 'oss' | 's3'): Keys | undefined {
  for (const names of KEY_NAMES[api]) {
    const [accessKeyId, accessKeySecret, token] = names.map((name) => given[name]);
    if (!accessKeyId || !accessKeySecret) continue;
    keepPassingSecret(accessKeySecret);
    keepPassingSecret(token);
    return { accessKeyId, accessKeySecret, stsToken: token || undefined };
  }
  return undefined;
}
