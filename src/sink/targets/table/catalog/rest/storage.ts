// How to reach a folder that a catalog chose.
import { PenstockError } from '../../../../../base/errors.js';
import {
  type BucketLocation,
  formatLocation,
  parseEndpointFrom,
  parseLocation,
} from '../../../../../stores/location.js';
import { hostOf, readHost } from '../../../../../stores/oss/hosts.js';
import { addressingOf } from '../../../../../stores/oss/target.js';
import { findAddressing } from '../../../../../stores/s3/hosts.js';
import type { StoreSettings } from '../../../../../stores/settings.js';
import type { CatalogClient, CatalogProperties } from './client.js';
import { keysIn } from './vended.js';

type Route = Pick<StoreSettings, 'endpoint' | 'region' | 'addressing'>;
type CatalogFacts = Pick<CatalogClient, 'service' | 'settings'>;

const VENDED_ENCRYPTIONS: Partial<Record<string, 'AES256' | 'KMS'>> = { s3: 'AES256', kms: 'KMS' };

/** OSS also speaks S3's API, and the buckets of OSS Tables speak no other. */
export function apiFor(
  { scheme }: BucketLocation,
  vended: CatalogProperties,
  { service }: CatalogFacts,
): 'oss' | 's3' {
  const hasOnlyS3Keys = keysIn(vended, 's3') && !keysIn(vended, 'oss');
  return hasOnlyS3Keys || service?.name === 'osstables' ? 's3' : scheme;
}

/** @param location Its scheme is the API. */
export function settingsFor(
  location: BucketLocation,
  vended: CatalogProperties,
  { service, settings: { storage = {} } }: CatalogFacts,
  sink: StoreSettings,
): StoreSettings {
  const url = formatLocation(location);
  const isAlike = !service?.isManaged && parseLocation(sink.url).scheme === location.scheme;
  const told = vendedRoute(location, vended);
  const region = storage.region ?? told.region;
  let route: Route = {
    ...told,
    region: region ?? service?.region ?? (isAlike ? sink.region : undefined),
  };
  if (storage.endpoint) {
    route.endpoint = parseEndpointFrom('`catalog.storage.endpoint`', storage.endpoint);
  } else if (!told.endpoint && service?.isAlibabas) {
    route.endpoint = `https://${hostOf(route.region!, service.isInternal)}`;
  } else if (!told.endpoint && isAlike) {
    const own = sinksRoute(location, sink);
    route = { ...own, region: region ?? own.region ?? route.region };
  }
  const { encryption, encryptionKeyId, storageClass }: Partial<StoreSettings> = isAlike ? sink : {};
  return {
    url,
    ...route,
    addressing: storage.addressing ?? route.addressing,
    storageClass,
    ...(encryption ? { encryption, encryptionKeyId } : vendedEncryption(vended)),
  };
}

function vendedRoute({ scheme }: BucketLocation, vended: CatalogProperties): Route {
  const [s3, oss] = [vended['s3.endpoint'], vended['oss.endpoint'] ?? vended['fs.oss.endpoint']];
  const endpoint = scheme === 's3' ? s3 || oss : oss;
  const isPathStyle = vended[`${scheme}.path-style-access`]?.toLowerCase();
  // With no word on it, an unknown host would be taken for one bucket's own.
  const isVirtual = isPathStyle === 'false' || scheme === 'oss';
  return {
    endpoint: endpoint ? parseEndpointFrom("the catalog's storage endpoint", endpoint) : undefined,
    region: vended[`${scheme}.region`] || vended['client.region'] || undefined,
    addressing: isPathStyle === 'true' ? 'path' : isVirtual ? 'virtual' : undefined,
  };
}

function vendedEncryption(vended: CatalogProperties): Partial<StoreSettings> {
  const encryption = VENDED_ENCRYPTIONS[vended['s3.sse.type']?.toLowerCase() ?? ''];
  return { encryption, encryptionKeyId: encryption === 'KMS' ? vended['s3.sse.key'] : undefined };
}

function sinksRoute({ bucket }: BucketLocation, sink: StoreSettings): Route {
  const own = parseLocation(sink.url) as BucketLocation;
  const { region, endpoint = own.endpoint && `https://${own.endpoint}` } = sink;
  const host = endpoint ? readHost(new URL(endpoint).hostname, own.bucket) : {};
  const addressing =
    own.scheme === 'oss' ? addressingOf(host, sink) : findAddressing(own.bucket, sink).addressing;
  if (addressing !== 'cname' || bucket === own.bucket) return { endpoint, region, addressing };
  // The files would go to the sink's bucket, where no reader looks.
  const message = `a table is in the bucket ${bucket}, and the sink's endpoint stands for ${own.bucket}; give \`table.catalog.storage.endpoint\``;
  throw new PenstockError('config.store', message);
}
