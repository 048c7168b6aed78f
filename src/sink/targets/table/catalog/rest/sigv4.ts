import { createHash, createHmac, hash } from 'node:crypto';
import { SignatureV4 } from '@smithy/signature-v4';
import type { AwsCredentialIdentity, HeaderBag, HttpRequest, SourceData } from '@smithy/types';
import { messageOf, PenstockError, toFailure } from '../../../../../base/errors.js';
import { keepPassingSecret } from '../../../../../base/secrets.js';
import { inTime } from '../../../../../stores/http/exchange.js';
import { inAwsTerms, type KeySource } from '../../../../../stores/oss/key-sources.js';
import type { Auth } from './auth.js';
import type { Service } from './services.js';

type Keys = (options: { fresh: boolean }) => Promise<AwsCredentialIdentity>;

/**
 * Iceberg's Java client gives a body's hash in base64, and signs it in hex as usual. That is the
 * client that every service accepts, so this one does the same.
 */
class Signer extends SignatureV4 {
  protected override createCanonicalRequest(request: HttpRequest, headers: HeaderBag): string {
    const body = request.body as string | undefined;
    return super.createCanonicalRequest(request, headers, hash('sha256', body ?? ''));
  }
}

/** The signer takes its hash as a class. */
class Sha256 {
  private readonly hash;

  constructor(secret?: SourceData) {
    this.hash = secret ? createHmac('sha256', secret as Uint8Array) : createHash('sha256');
  }

  update(data: Uint8Array): void {
    this.hash.update(data);
  }

  digest(): Promise<Uint8Array> {
    return Promise.resolve(this.hash.digest());
  }
}

export function sigv4(service: Service, alibabaKeys: () => KeySource, timeoutMs: number): Auth {
  const { name, region, isAlibabas } = service;
  const keysOf: Keys = isAlibabas
    ? async (options) => inAwsTerms(await alibabaKeys().fetch(options))
    : awsKeys(region);
  return {
    cure: `check the ${isAlibabas ? 'Alibaba Cloud' : 'AWS'} keys and their policy, and that the service is ${name} in ${region}`,
    async headersFor({ method, url, headers, body }, options) {
      const credentials = await inTime(keysOf(options), timeoutMs).catch((error: unknown) => {
        const retryable = toFailure(error).retryable;
        const message = `cannot sign for the catalog at ${url.origin}: ${messageOf(error)}`;
        throw new PenstockError('catalog.bad-key', message, { retryable });
      });
      keepPassingSecret(credentials.secretAccessKey);
      // A refusal quotes the request as it was signed, with the token.
      keepPassingSecret(credentials.sessionToken);
      const signed = await new Signer({ service: name, region, credentials, sha256: Sha256 }).sign({
        method,
        protocol: url.protocol,
        hostname: url.hostname,
        path: url.pathname,
        query: Object.fromEntries(url.searchParams),
        headers: {
          ...headers,
          host: url.host,
          'x-amz-content-sha256': hash('sha256', body ?? '', body === undefined ? 'hex' : 'base64'),
        },
        body,
      });
      return signed.headers;
    },
  };
}

/** The SDK's chain, which renews them itself. */
function awsKeys(region: string): Keys {
  let chain: (() => Promise<AwsCredentialIdentity>) | undefined;
  return async () => {
    const { noKeys, standardKeys } = await import('../../../../../stores/s3/client.js');
    return (chain ??= standardKeys(region))().catch((error: unknown) => {
      throw new Error(noKeys(error));
    });
  };
}
