import type { S3ClientResolvedConfig } from '@aws-sdk/client-s3';
import type { HttpRequest, RequestSigner } from '@smithy/types';
import type { PartBody } from '../http/part-body.js';

/** Directory buckets and multi-region access points are signed in other ways. */
const PLAIN_SIGNATURE = /^AWS4-HMAC-SHA256 Credential=[^,]*\/([^/,]+)\/s3\/aws4_request,/;
const SHARED_HEADERS = ['host', 'user-agent', 'content-type', 'x-amz-content-sha256'];

export interface PartInput {
  Bucket: string;
  Key: string;
  UploadId: string;
  PartNumber: number;
  Body: PartBody;
  ContentLength: number;
  ChecksumCRC32: string;
}

type SdkConfig = Pick<S3ClientResolvedConfig, 'signer' | 'systemClockOffset'>;

/**
 * Makes the requests for a bucket's parts after one that the SDK made. The SDK would work out its
 * middleware, the endpoint and the way to sign for each, which costs as much as sending the bytes.
 */
export class PartRequests {
  private signer: RequestSigner | undefined;

  private constructor(
    /** Its path ends where a key starts. */
    private readonly model: HttpRequest,
    private readonly region: string,
    private readonly config: SdkConfig,
  ) {}

  /** Undefined if `request`, which was for a part of `key`, is not of the usual kind. */
  static like(request: HttpRequest, key: string, config: SdkConfig): PartRequests | undefined {
    const region = PLAIN_SIGNATURE.exec(request.headers.authorization ?? '')?.[1];
    const name = pathOf(key);
    if (!region || !request.path.endsWith(name)) return undefined;
    const shared = Object.entries(request.headers).filter(([it]) => SHARED_HEADERS.includes(it));
    const path = request.path.slice(0, -name.length);
    const model = { ...request, path, headers: Object.fromEntries(shared), body: undefined };
    return new PartRequests(model, region, config);
  }

  async sign(part: PartInput): Promise<HttpRequest> {
    const { model, config } = this;
    const request = {
      ...model,
      path: model.path + pathOf(part.Key),
      query: { partNumber: `${part.PartNumber}`, uploadId: part.UploadId },
      headers: {
        'content-length': `${part.ContentLength}`,
        'x-amz-checksum-crc32': part.ChecksumCRC32,
        ...model.headers,
      },
      body: part.Body,
    };
    this.signer ??= await config.signer();
    return this.signer.sign(request, {
      signingDate: new Date(Date.now() + config.systemClockOffset),
      signingRegion: this.region,
      signingService: 's3',
    });
  }
}

/** A signature leaves fewer characters unescaped than a URL does. */
function pathOf(key: string): string {
  return encodeURIComponent(key).replace(/%2F|[!'()*]/g, (found) =>
    found === '%2F' ? '/' : `%${found.charCodeAt(0).toString(16).toUpperCase()}`,
  );
}
