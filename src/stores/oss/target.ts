import { PenstockError } from '../../base/errors.js';
import { otherBucket } from '../errors.js';
import type { BucketLocation } from '../location.js';
import type { Addressing, StoreSettings } from '../settings.js';
import { type Host, hostOf, readHost } from './hosts.js';
import { instanceRegion, type Machine } from './machine.js';
import type { Endpoint } from './sdk.js';

/** Works out the region, the endpoint and the addressing from whichever of them is known. */
export async function findEndpoint(
  location: BucketLocation,
  settings: Pick<StoreSettings, 'region' | 'endpoint' | 'addressing'>,
  machine: Machine,
): Promise<Endpoint> {
  const { bucket } = location;
  const given = settings.endpoint ?? (location.endpoint && `https://${location.endpoint}`);
  const host = given ? readHost(new URL(given).hostname, bucket) : {};
  if (host.bucket && host.bucket !== bucket) throw otherBucket(given!, host.bucket, bucket);
  const givenRegion = settings.region ?? host.region;
  const localRegion = given && givenRegion ? undefined : await instanceRegion(machine);
  const region = givenRegion ?? localRegion;
  if (!region) {
    throw new PenstockError(
      'config.store',
      `the region of the bucket ${bucket} is unknown; give --oss-region or sink.region, such as cn-hangzhou`,
    );
  }
  return {
    bucket,
    region,
    endpoint: given ?? `https://${hostOf(region, region === localRegion)}`,
    addressing: addressingOf(host, settings),
    cloudBoxId: host.cloudBoxId,
  };
}

export function addressingOf(
  host: Host,
  { endpoint, addressing }: Pick<StoreSettings, 'endpoint' | 'addressing'>,
): Addressing {
  if (host.bucket && endpoint && addressing !== 'path') return 'cname';
  // Hadoop's form has the bucket in front, whatever the host.
  return addressing ?? host.addressing ?? (endpoint ? 'cname' : 'virtual');
}
