import type { IncomingHttpHeaders, OutgoingHttpHeaders } from 'node:http';
import { PenstockError, messageOf } from '../../base/errors.js';
import { Bucket, type SocketOptions } from '../http/bucket.js';
import type { HttpExchange, Reply } from '../http/exchange.js';
import { RefusalError, unlessRefused } from '../http/failures.js';
import { objectName } from '../keys.js';
import type { BucketLocation } from '../location.js';
import type { StoreSettings } from '../settings.js';
import type { Credentials } from './credentials.js';
import { diagnoseOss, errorDocument } from './diagnose.js';
import { createSdk, type Endpoint, type Sdk } from './sdk.js';

export const FORBID_OVERWRITE = { 'x-oss-forbid-overwrite': 'true' };
/** The second comes from a bucket with a retention policy. */
export const KEY_TAKEN = ['FileAlreadyExists', 'FileImmutable'];

/** Makes one ali-oss call. */
type Send<T> = (sdk: Sdk) => Promise<T>;

interface Answer<T> extends Reply {
  result: T;
  exchange: HttpExchange;
}

/** Signed calls on the objects under one URL, with every failure turned into a `store.*` error. */
export class OssClient extends Bucket {
  protected readonly idHeader = 'x-oss-request-id';

  constructor(
    location: BucketLocation,
    settings: StoreSettings,
    private readonly target: Endpoint,
    private readonly credentials: Credentials,
    options: SocketOptions,
  ) {
    super(location, settings, target.endpoint, options);
  }

  /** A call on one object. */
  async call<T>(
    verb: string,
    key: string,
    send: (sdk: Sdk, name: string) => Promise<T>,
    timeoutMs?: number,
  ): Promise<Answer<T>> {
    const action = this.action(verb, key);
    const name = objectName(this.prefix, key, action);
    return this.request(action, (sdk) => send(sdk, name), timeoutMs);
  }

  async request<T>(action: string, send: Send<T>, timeoutMs?: number): Promise<Answer<T>> {
    const { keys } = this.credentials;
    try {
      return await this.attempt(action, send, timeoutMs);
    } catch (error) {
      // A 403 changed nothing, so the same request can go again with newer keys.
      const isForbidden = error instanceof RefusalError && error.refusal.status === 403;
      if (!isForbidden || !(await this.credentials.replace(keys))) throw error;
      return this.attempt(action, send, timeoutMs);
    }
  }

  async headersOf(key: string): Promise<IncomingHttpHeaders | undefined> {
    const heading = this.call('read', key, (sdk, name) => sdk.head(name));
    return (await unlessRefused(heading, 'NoSuchKey'))?.headers;
  }

  /** The headers that say how a new object is kept. */
  keeping(storageClass: string | undefined, { withKeyId = true } = {}): OutgoingHttpHeaders {
    const { encryption, encryptionKeyId } = this.settings;
    return present({
      'x-oss-storage-class': storageClass,
      'x-oss-server-side-encryption': encryption,
      'x-oss-server-side-encryption-key-id': withKeyId ? encryptionKeyId : undefined,
    });
  }

  override close(): void {
    this.credentials.close();
    super.close();
  }

  private async attempt<T>(action: string, send: Send<T>, timeoutMs?: number): Promise<Answer<T>> {
    const exchange = this.exchange(action, timeoutMs);
    const sdk = createSdk(this.target, this.credentials.keys, exchange);
    const result = await send(sdk).catch(async (error: unknown) => {
      throw exchange.failure ?? (await this.explain(action, error, sdk, exchange.reply));
    });
    const reply = exchange.reply!;
    // ali-oss would take a proxy's page for success.
    if (!reply.headers[this.idHeader]) throw this.refusal(action, 200);
    return { ...reply, result, exchange };
  }

  /** Never keeps ali-oss's error as a cause: it holds the request, body and token included. */
  private async explain(action: string, error: unknown, sdk: Sdk, reply?: Reply): Promise<Error> {
    if (!reply) return new PenstockError('store.rejected', `cannot ${action}: ${messageOf(error)}`);
    const headError = reply.headers['x-oss-err'];
    const xml = typeof headError === 'string' ? Buffer.from(headError, 'base64') : reply.data;
    return this.refusal(action, reply.status, await sdk.parseXML(xml).catch(() => undefined));
  }

  private refusal(action: string, status: number, parsed?: unknown): RefusalError {
    const document = errorDocument.parse(parsed);
    const refusal = { status, code: document.Code, requestId: document.RequestId };
    const diagnosis = diagnoseOss(status, document, this.target, this.credentials.source.name);
    return new RefusalError(this.lead(action), refusal, diagnosis);
  }
}

/** Leaves out empty values, which ali-oss signs differently from the service. */
export function present(values: Record<string, string | null | undefined>): Record<string, string> {
  return Object.fromEntries(
    Object.entries(values).filter((entry): entry is [string, string] => Boolean(entry[1])),
  );
}
