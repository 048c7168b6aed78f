import type { IncomingHttpHeaders } from 'node:http';
import { Readable } from 'node:stream';
import { S3, type S3ClientConfig, S3ServiceException } from '@aws-sdk/client-s3';
import type { AwsCredentialIdentity, HttpRequest } from '@smithy/types';
import { messageOf, PenstockError } from '../../base/errors.js';
import { asShortage } from '../errors.js';
import { Bucket, type SocketOptions } from '../http/bucket.js';
import { type HttpExchange, inTime, type Reply } from '../http/exchange.js';
import { RefusalError } from '../http/failures.js';
import { PartBody } from '../http/part-body.js';
import { objectName } from '../keys.js';
import { type BucketLocation, parseEndpointFrom } from '../location.js';
import { inAwsTerms, type KeySource } from '../oss/key-sources.js';
import type { StoreSettings } from '../settings.js';
import { diagnoseS3 } from './diagnose.js';
import { findAddressing } from './hosts.js';
import { type PartInput, PartRequests } from './part-requests.js';

const NOT_S3 = 'the reply is not from S3; check the endpoint';

// The warning is about later releases of the SDK, and is no line of JSON.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';

export interface S3Options extends SocketOptions {
  /** In place of the standard chain. */
  credentials?: S3ClientConfig['credentials'];
  /** In place of both. It is asked before each request, and for fresh keys after a refusal. */
  keySource?: KeySource | undefined;
  /** No key is written twice, and the server may refuse a request that has a condition. */
  isTableBucket?: boolean;
}

/** The SDK hands a call's options on to its request handler. */
interface Via {
  exchange: HttpExchange;
  streamed?: boolean;
  /** What the SDK made of the call. */
  request?: HttpRequest;
  abortSignal?: undefined;
}

/** The last form of each of the SDK's methods. Its types are those of the form with a promise too. */
type WithCallback<In, Out> = (input: In, via: Via, done: (error: never, out?: Out) => void) => void;
type Input<Name extends keyof S3> = S3[Name] extends WithCallback<infer In, unknown> ? In : never;
type Output<Name extends keyof S3> = S3[Name] extends WithCallback<never, infer Out> ? Out : never;

/** Signed calls on the objects under one URL, with every failure turned into a `store.*` error. */
export class S3Caller extends Bucket {
  protected readonly idHeader = 'x-amz-request-id';
  /** What the SDK takes for the bucket: its name, or the endpoint that stands for it. */
  readonly bucket: string;
  protected readonly isTableBucket: boolean;
  private readonly sdk: S3;
  private partRequests: PartRequests | undefined;
  private wereKeysRefused = false;

  constructor(
    location: BucketLocation,
    settings: StoreSettings,
    { credentials, keySource, isTableBucket = false, ...socketOptions }: S3Options,
  ) {
    const { endpoint } = settings;
    const { region, addressing } = findAddressing(location.bucket, settings);
    super(location, settings, endpoint ?? 'S3', socketOptions);
    this.bucket = addressing === 'cname' ? endpoint! : location.bucket;
    this.isTableBucket = isTableBucket;
    this.sdk = new S3({
      region,
      endpoint,
      credentials: keySource ? () => this.keysFrom(keySource) : credentials,
      forcePathStyle: addressing === 'path',
      bucketEndpoint: addressing === 'cname',
      maxAttempts: 1,
      // With none, each failed part prints a line to the console, in the midst of a JSON log.
      logger: { debug: ignore, info: ignore, warn: ignore, error: ignore },
      expectContinueHeader: false,
      requestChecksumCalculation: 'WHEN_REQUIRED',
      requestHandler: { handle: this.handle.bind(this) },
    });
  }

  /** `server`: the reply's Server header. */
  async call<Name extends keyof S3>(
    action: string,
    name: Name,
    input: Input<Name>,
    { streamed = false, timeoutMs = this.timeoutMs } = {},
  ): Promise<Output<Name> & { server?: unknown }> {
    await this.requireIdentity(action, timeoutMs);
    return this.throughSdk(action, name, input, {
      exchange: this.exchange(action, timeoutMs),
      streamed,
    });
  }

  /** As a call of `uploadPart`. The SDK makes only the first request, and reads only refusals. */
  async sendPart(
    action: string,
    input: PartInput,
    timeoutMs: number,
  ): Promise<{ ETag?: string; ChecksumCRC32?: string }> {
    await this.requireIdentity(action, timeoutMs);
    const request = await this.partRequests?.sign(input).catch((error: unknown) => {
      throw this.explain(action, error);
    });
    const via: Via = { exchange: this.exchange(action, timeoutMs) };
    if (request) {
      const { status, headers } = await send(request, via).catch((error: unknown) => {
        throw via.exchange.failure ?? this.explain(action, error);
      });
      if (status === 200 && headers[this.idHeader] && headers.etag) {
        return { ETag: headers.etag, ChecksumCRC32: headers['x-amz-checksum-crc32'] as string };
      }
    }
    const result = await this.throughSdk(action, 'uploadPart', input, via);
    this.partRequests = via.request && PartRequests.like(via.request, input.Key, this.sdk.config);
    return result;
  }

  private async throughSdk<Name extends keyof S3>(
    action: string,
    name: Name,
    input: Input<Name>,
    via: Via,
  ): Promise<Output<Name> & { server?: unknown }> {
    const { exchange } = via;
    const call = this.sdk[name] as (input: unknown, via: Via) => Promise<Output<Name> & object>;
    const result = await call.call(this.sdk, input, via).catch((error: unknown) => {
      if (error instanceof PenstockError) throw error;
      throw exchange.failure ?? this.explain(action, error, exchange.reply);
    });
    // The SDK would take a proxy's page for success.
    const { headers = {} } = exchange.reply ?? {};
    if (headers[this.idHeader]) return { ...result, server: headers.server };
    throw this.badReply(action, NOT_S3);
  }

  /** The words for a message, and the parameters that name the object. */
  about(verb: string, key: string): [action: string, object: { Bucket: string; Key: string }] {
    const action = this.action(verb, key);
    return [action, { Bucket: this.bucket, Key: objectName(this.prefix, key, action) }];
  }

  private async keysFrom(source: KeySource): Promise<AwsCredentialIdentity> {
    const keys = await source.fetch({ fresh: this.wereKeysRefused });
    this.wereKeysRefused = false;
    // The source knows when to renew, so the SDK must not keep them.
    return { ...inAwsTerms(keys), expiration: new Date(0) };
  }

  private async requireIdentity(action: string, timeoutMs: number): Promise<void> {
    // The SDK would wait for ever for a `credential_process`. It keeps what is fetched here.
    await inTime(this.sdk.config.credentials(), timeoutMs).catch((error: unknown) => {
      if (error instanceof PenstockError) throw error;
      const message = `${this.lead(action)}: ${noKeys(error)}`;
      const missing = new PenstockError('store.no-credentials', message, { retryable: true });
      throw asShortage(error, action, true) ?? missing;
    });
    await this.sdk.config.region().catch((error: unknown) => {
      const message = `${this.lead(action)}: set \`region\` or AWS_REGION`;
      throw asShortage(error, action, true) ?? new PenstockError('config.store', message);
    });
  }

  /** Never keeps the SDK's error as a cause: it can quote the signed request, token included. */
  private explain(action: string, error: unknown, reply?: Reply): Error {
    if (!reply) {
      const message = `${this.lead(action)}: ${messageOf(error)}`;
      return asShortage(error, action) ?? new PenstockError('store.rejected', message);
    }
    const requestId = reply.headers[this.idHeader] as string | undefined;
    // A proxy's 404 must not pass for an absent object.
    if (!requestId || !(error instanceof S3ServiceException)) {
      return this.badReply(action, `${NOT_S3} (${reply.status})`);
    }
    // An expired token gets a 400, which to a HEAD has no code.
    if (reply.status === 400 || reply.status === 403) this.wereKeysRefused = true;
    const refusal = { status: reply.status, code: error.name, requestId };
    const diagnosis = diagnoseS3(error, reply, this.location.bucket);
    return new RefusalError(this.lead(action), refusal, diagnosis);
  }

  /** The credential chain's own requests, such as those to STS, come with no `via`. */
  private async handle(
    request: HttpRequest,
    via?: Partial<Via>,
  ): Promise<{ response: { statusCode: number; headers: IncomingHttpHeaders; body: Readable } }> {
    const exchange = via?.exchange ?? this.exchange('fetch credentials');
    if (via) via.request = request;
    const reply = exchange.reply ?? (await send(request, { ...via, exchange }));
    const pieces = exchange.isStreaming ? exchange.body() : [reply.data];
    const stream = Readable.from(pieces, { objectMode: false });
    return { response: { statusCode: reply.status, headers: reply.headers, body: stream } };
  }
}

export function noKeys(cause: unknown): string {
  const cure = 'set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, a profile or a role';
  return `there are no AWS credentials (${messageOf(cause)}); ${cure}`;
}

export function standardKeys(region: string): () => Promise<AwsCredentialIdentity> {
  return new S3({ region }).config.credentials;
}

/** What AWS_ENDPOINT_URL_S3, AWS_ENDPOINT_URL or the profile names, held to `endpoint`'s rules. */
export async function configuredEndpoint(): Promise<string | undefined> {
  const url = await new S3({}).config.serviceConfiguredEndpoint?.();
  const source = "AWS_ENDPOINT_URL, AWS_ENDPOINT_URL_S3 or the profile's endpoint_url";
  return url ? parseEndpointFrom(source, url) : undefined;
}

function send(request: HttpRequest, { exchange, streamed }: Via): Promise<Reply> {
  const { method, headers } = request;
  const body = request.body as PartBody | Buffer | string | undefined;
  return exchange.send(urlOf(request), {
    method,
    headers,
    customResponse: streamed,
    ...(body instanceof PartBody ? { stream: body } : { content: body }),
  });
}

function ignore(): void {}

function urlOf({ protocol, hostname, port, path, query = {} }: HttpRequest): string {
  const pairs = Object.entries(query).map((pair) =>
    pair.map(String).map(encodeURIComponent).join('='),
  );
  return `${protocol}//${hostname}${port ? `:${port}` : ''}${path}?${pairs.join('&')}`;
}
