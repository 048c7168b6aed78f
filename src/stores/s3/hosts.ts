import { otherBucket } from '../errors.js';
import type { Addressing, StoreSettings } from '../settings.js';

/** Other hosts under amazonaws.com, such as a load balancer's, are somebody's own server. */
const AWS_HOST =
  /^(?:(?<front>.+)\.)?(?<service>s3(?:-[a-z0-9-]+)?)(?:\.dualstack)?(?:\.[a-z]+-[a-z-]+-\d+)?(?:\.vpce)?\.(?:amazonaws\.com(?:\.cn)?|api\.aws)$/;
const AWS_REGION = /[.-]([a-z]{2}(?:-gov)?-[a-z]+-\d+)(?:\.vpce)?\.(?:amazonaws|api)\./;
/** A PrivateLink endpoint's own labels, which come after any bucket. */
const PRIVATE_LINK = /(^|\.)((bucket|accesspoint)\.)?vpce-[^.]+$/;

/** The region to sign for, unless the AWS settings give it, and how to name the bucket. */
export function findAddressing(
  bucket: string,
  { region, endpoint, addressing }: StoreSettings,
): { region?: string; addressing: Addressing } {
  if (endpoint === undefined) return { region, addressing: addressing ?? 'virtual' };
  const { hostname } = new URL(endpoint);
  const aws = AWS_HOST.exec(hostname)?.groups;
  if (!aws) {
    // OSS's S3 interface refuses a bucket in the path.
    const style =
      addressing ?? (/(^|\.)oss-[^.]+\.aliyuncs\.com$/.test(hostname) ? 'virtual' : 'path');
    return {
      region: region ?? (process.env.AWS_REGION || 'us-east-1'),
      addressing: style === 'virtual' && hostname.startsWith(`${bucket}.`) ? 'cname' : style,
    };
  }
  const front = aws.front?.replace(PRIVATE_LINK, '');
  if (front && front !== bucket && !aws.service!.startsWith('s3-accesspoint')) {
    throw otherBucket(endpoint, front, bucket);
  }
  return {
    region: region ?? AWS_REGION.exec(hostname)?.[1],
    addressing: front ? 'cname' : (addressing ?? 'virtual'),
  };
}
