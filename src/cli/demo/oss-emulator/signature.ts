import { createHash, createHmac } from 'node:crypto';
import { MINUTE } from '../../../base/units.js';
import { Refusal, percentEncode, type OssRequest } from './protocol.js';

const ALGORITHM = 'OSS4-HMAC-SHA256';
const AUTHORIZATION =
  /^OSS4-HMAC-SHA256 Credential=([^/]+)\/(\d{8})\/([^/]+)\/oss\/aliyun_v4_request, ?(?:AdditionalHeaders=([^,]+), ?)?Signature=([0-9a-f]{64})$/;
const TIMESTAMP = /^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)Z$/;
const MAX_SKEW_MS = 15 * MINUTE;

export interface AccessKey {
  accessKeyId: string;
  accessKeySecret: string;
  securityToken?: string;
}

/** Refuses a request unless one of `keys` has given it a V4 signature for `ownRegion`. */
export function verifySignature(
  request: OssRequest,
  ownRegion: string,
  keys: AccessKey[],
  now: number,
): void {
  const match = AUTHORIZATION.exec(request.headers.authorization ?? '');
  if (!match) throw new Refusal(403, 'AccessDenied', 'The request needs a V4 signature.');
  const [, keyId = '', day = '', region, extraHeaders = '', signature] = match;
  if (region !== ownRegion) {
    throw new Refusal(400, 'InvalidArgument', 'Invalid signing region in Authorization header.', {
      EC: '0002-00000226',
    });
  }
  const timestamp = request.headers['x-oss-date'] ?? '';
  const signedAt = Date.parse(timestamp.replace(TIMESTAMP, '$1-$2-$3T$4:$5:$6Z'));
  if (!timestamp.startsWith(day) || !(Math.abs(signedAt - now) <= MAX_SKEW_MS)) {
    throw new Refusal(403, 'RequestTimeTooSkewed', 'The request time is too far from now.');
  }

  const key = keys.find(({ accessKeyId }) => accessKeyId === keyId);
  const token = request.headers['x-oss-security-token'];
  if (!key || (key.securityToken && !token)) {
    throw new Refusal(403, 'InvalidAccessKeyId', 'The access key ID does not exist.');
  }
  if (token !== key.securityToken) {
    throw new Refusal(403, 'InvalidSecurityToken', 'The security token is not valid.');
  }

  const scope = [day, region, 'oss', 'aliyun_v4_request'];
  const digest = createHash('sha256').update(canonicalRequest(request, extraHeaders));
  const toSign = [ALGORITHM, timestamp, scope.join('/'), digest.digest('hex')].join('\n');
  const expected = [...scope, toSign].reduce<Buffer>(
    (secret, text) => createHmac('sha256', secret).update(text).digest(),
    Buffer.from(`aliyun_v4${key.accessKeySecret}`),
  );
  if (expected.toString('hex') !== signature) {
    throw new Refusal(403, 'SignatureDoesNotMatch', 'The signature does not match the request.');
  }
}

function canonicalRequest(request: OssRequest, extraHeaders: string): string {
  const path = percentEncode(`/${request.bucket}/${request.key}`).replaceAll('%2F', '/');
  const query = [...request.query]
    .map(([name, value]) => [percentEncode(name), percentEncode(value)] as const)
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([name, value]) => (value === '' ? name : `${name}=${value}`))
    .join('&');
  const named = ['content-type', 'content-md5', ...extraHeaders.split(';')];
  const headers = Object.keys(request.headers)
    .filter((name) => name.startsWith('x-oss-') || named.includes(name))
    .sort()
    .map((name) => `${name}:${request.headers[name]}\n`)
    .join('');
  return [request.method, path, query, headers, extraHeaders, 'UNSIGNED-PAYLOAD'].join('\n');
}
