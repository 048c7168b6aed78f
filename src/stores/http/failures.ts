import { type ErrorCode, errnoOf, PenstockError } from '../../base/errors.js';
import { asShortage } from '../errors.js';

/** What a server said when it refused a request. */
interface Refusal {
  status: number;
  /** The server's name for the error, such as `NoSuchKey`. */
  code?: string;
  requestId?: string;
}

export type FailureMeaning = [code: ErrorCode, problem: string, retryable?: boolean];

/** A store's own words for what its failures mention. */
interface Terms {
  bucket: string;
  server: string;
  keyId: string;
  secret: string;
  token: string;
  /** What else can hide a bucket or spoil a signature. */
  hint: string;
}

/** An error that the server itself sent. `lead` names the call and the endpoint. */
export class RefusalError extends PenstockError {
  constructor(
    lead: string,
    readonly refusal: Refusal,
    [code, problem, retryable]: FailureMeaning,
  ) {
    const { status, requestId } = refusal;
    const facts = [status, refusal.code, requestId && `request ${requestId}`].filter(Boolean);
    super(code, `${lead}: ${problem} (${facts.join(', ')})`.replace(/\s+/g, ' '), { retryable });
  }
}

/** Resolves to undefined when the server answers with one of `codes`. */
export function unlessRefused<T>(call: Promise<T>, ...codes: string[]): Promise<T | undefined> {
  return call.catch((error: unknown) => {
    if (error instanceof RefusalError && codes.includes(error.refusal.code ?? '')) return undefined;
    throw error;
  });
}

/** What OSS and S3 mean alike, under the names that either gives it. */
export function diagnoseCommon(
  status: number,
  code: string,
  terms: Terms,
): FailureMeaning | undefined {
  const { bucket, server, keyId, secret, token, hint } = terms;
  switch (code) {
    case 'InvalidAccessKeyId':
      return ['store.bad-key', `${keyId} is unknown or disabled`];
    case 'SignatureDoesNotMatch':
      return ['store.bad-key', `${secret} is wrong${hint}`];
    case 'InvalidSecurityToken':
    case 'SecurityTokenExpired':
    case 'InvalidToken':
    case 'InvalidTokenId':
    case 'ExpiredToken':
      return ['store.bad-key', `${token} is invalid or has expired`];
    case 'InvalidObjectName':
    case 'XMinioInvalidObjectName':
    case 'KeyTooLongError':
      return ['store.bad-name', `${server} does not allow the name`];
    case 'SlowDown':
      return ['store.throttled', `${server} is limiting the request rate`, true];
    case 'NoSuchBucket':
      return [
        'store.no-bucket',
        `there is no bucket ${bucket}; create it, or correct the URL${hint}`,
      ];
    case 'RequestTimeTooSkewed':
      return ['store.clock', "this machine's clock is over 15 minutes off; set it", true];
    case 'InvalidObjectState':
      return ['store.archived', 'the object is archived; restore it first'];
    case 'InvalidDigest':
    case 'BadDigest':
    case 'XAmzContentChecksumMismatch':
    case 'XAmzContentSHA256Mismatch':
      return ['store.checksum', 'the bytes changed on the way', true];
    case 'RequestTimeout':
    case 'IncompleteBody':
      return ['store.unavailable', 'the request did not arrive whole', true];
  }
  return isOutageStatus(status) ? ['store.unavailable', 'the service is failing', true] : undefined;
}

export function isOutageStatus(status: number): boolean {
  return status === 408 || status === 429 || (status >= 500 && status !== 501);
}

export function networkError(
  action: string,
  endpoint: string,
  failure: Error,
  suspects = 'the endpoint, the region',
): PenstockError {
  const shortage = asShortage(failure, action);
  if (shortage) return shortage;
  const lead = `cannot ${action} at ${endpoint}`;
  const code = errnoOf(failure) ?? '';
  const options = { cause: failure, retryable: true };
  if (/CERT|SELF_SIGNED|UNABLE_TO_VERIFY/.test(code)) {
    const cure = 'check the endpoint, or name its authority in NODE_EXTRA_CA_CERTS';
    const message = `${lead}: its certificate is not trusted (${code}); ${cure}`;
    return new PenstockError('store.untrusted', message, options);
  }
  const cure = /EPROTO|WRONG_VERSION/.test(code)
    ? 'if it does not speak TLS, start the endpoint with http://'
    : `check ${suspects} and the network`;
  const message = `${lead}: ${code || failure.message}; ${cure}`;
  return new PenstockError('store.unreachable', message, options);
}
