import { createRequire } from 'node:module';
import type OSS from 'ali-oss';
import type { HttpExchange, SdkRequest } from '../http/exchange.js';
import type { Addressing } from '../settings.js';

export interface Keys {
  accessKeyId: string;
  accessKeySecret: string;
  stsToken: string | undefined;
}

/** With what the published types leave out. */
export interface Sdk extends OSS {
  options: Keys;
  delete(
    name: string,
    options?: OSS.RequestOptions & { versionId?: string },
  ): Promise<OSS.DeleteResult>;
  parseXML(xml: Buffer): Promise<unknown>;
}

export interface Endpoint {
  bucket: string;
  /** Without `oss-`. */
  region: string;
  /** An origin, such as `https://oss-cn-hangzhou.aliyuncs.com`. */
  endpoint: string;
  addressing: Addressing;
  /** Takes the region's place in a signature. */
  cloudBoxId?: string;
}

const Client = createRequire(import.meta.url)('ali-oss') as new (options: object) => Sdk;

/** For one request, so that it has the newest keys and its own exchange. */
export function createSdk(target: Endpoint, keys: Keys, exchange: Pick<HttpExchange, 'send'>): Sdk {
  const { bucket, region, endpoint, addressing, cloudBoxId } = target;
  const sdk = new Client({
    accessKeyId: keys.accessKeyId,
    accessKeySecret: keys.accessKeySecret,
    bucket,
    region: `oss-${region}`,
    endpoint,
    cname: addressing === 'cname',
    sldEnable: addressing === 'path',
    cloudBoxId,
    authorizationV4: true,
    // The stock transport cannot cancel one request, and a part's memory is reused at once.
    urllib: {
      request: (url: string, request: SdkRequest) => {
        // For an IP address ali-oss makes up a host with the bucket in it. That header is not signed.
        if (addressing !== 'virtual') delete request.headers.host;
        return exchange.send(url, request);
      },
    },
  });
  // The constructor would print a warning for a token that it cannot refresh.
  sdk.options.stsToken = keys.stsToken;
  return sdk;
}
