import { z } from 'zod';
import { diagnoseCommon, type FailureMeaning } from '../http/failures.js';
import { hostOf } from './hosts.js';
import type { Endpoint } from './sdk.js';

const field = z.string().optional().catch(undefined);

/** The fields of an OSS error document that are safe to act on. */
export const errorDocument = z
  .object({ Code: field, Message: field, EC: field, Endpoint: field, RequestId: field })
  .catch({});

const WRONG_SIGNING_REGION = new Set(['0002-00000226', '0002-00000228']);

/** `keySource`: where the keys came from, in words. */
export function diagnoseOss(
  status: number,
  { Code = '', EC = '', Endpoint, Message = '' }: z.output<typeof errorDocument>,
  { bucket, region, addressing }: Endpoint,
  keySource: string,
): FailureMeaning {
  if (Endpoint && Code !== 'SecondLevelDomainForbidden' && Code !== 'PublicEndpointForbidden') {
    return ['store.wrong-region', `the bucket is at ${Endpoint}; set the region to match`];
  }
  if (WRONG_SIGNING_REGION.has(EC)) {
    return ['store.wrong-region', `the bucket is not in ${region}; set its region`];
  }
  switch (Code) {
    case 'AccessDenied':
      return [
        'store.denied',
        `access is denied to the keys from ${keySource}; grant what native-config/ram-policy.json lists`,
      ];
    case 'PublicEndpointForbidden':
      return [
        'store.denied',
        `accounts that began to use OSS on or after 20 March 2025 cannot use public endpoints in mainland China; set the endpoint to ${hostOf(region, true)} inside that region, or to a custom domain of the bucket`,
      ];
    case 'SecondLevelDomainForbidden':
      return [
        'store.rejected',
        'this endpoint needs the bucket in front; set `addressing: virtual`',
      ];
    case 'FileImmutable':
      return ['store.immutable', "the bucket's retention policy protects the object"];
  }
  let code = Code === 'BadRequest' ? 'IncompleteBody' : Code;
  if (status === 429 || Code.endsWith('LimitExceeded')) code = 'SlowDown';
  const common = diagnoseCommon(status, code, {
    bucket,
    server: 'OSS',
    keyId: `the access key ID from ${keySource}`,
    secret: `the access key secret from ${keySource}`,
    token: `the security token from ${keySource}`,
    // A server that wants the bucket named takes the key's first folder for it.
    hint:
      addressing === 'cname'
        ? '; if the endpoint is not a domain of this bucket, set `addressing`'
        : '',
  });
  if (common) return common;
  if (Code === '') {
    return ['store.bad-reply', 'the reply is not from OSS; check the endpoint', true];
  }
  return [status === 403 ? 'store.denied' : 'store.rejected', Message.slice(0, 200) || 'refused'];
}
