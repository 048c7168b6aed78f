import { PenstockError } from '../../base/errors.js';
import type { OssLocation } from '../location.js';
import type { StoreSettings } from '../settings.js';
import { instanceRegion, type Machine } from './machine.js';
import type { Target } from './sdk.js';

const REGIONAL_HOST = /[/.]oss-(?!accelerate)([a-z0-9-]+?)(?:-internal)?\.aliyuncs\.com(?::\d+)?$/;

/** Works out the region and the endpoint from whichever of them is known. */
export async function findTarget(
  location: OssLocation,
  settings: Pick<StoreSettings, 'region' | 'endpoint'>,
  machine: Machine,
): Promise<Target> {
  const { bucket } = location;
  const endpoint = settings.endpoint ?? (location.endpoint && `https://${location.endpoint}`);
  const endpointRegion = REGIONAL_HOST.exec(endpoint ?? '')?.[1];
  const givenRegion = settings.region ?? endpointRegion;
  if (endpointRegion && endpointRegion !== givenRegion) {
    throw new PenstockError(
      'config.store',
      `the endpoint ${endpoint} is not in the region ${givenRegion}; correct one of them`,
    );
  }
  if (endpoint && givenRegion) return { bucket, region: givenRegion, endpoint };

  const localRegion = await instanceRegion(machine);
  const region = givenRegion ?? localRegion;
  if (!region) {
    throw new PenstockError(
      'config.store',
      `the region of the bucket ${bucket} is unknown; give --oss-region or sink.region, such as cn-hangzhou`,
    );
  }
  const network = region === localRegion ? '-internal' : '';
  return { bucket, region, endpoint: endpoint ?? `https://oss-${region}${network}.aliyuncs.com` };
}
