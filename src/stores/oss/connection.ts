import http from 'node:http';
import https from 'node:https';
import { z } from 'zod';
import { PenstockError, messageOf } from '../../base/errors.js';
import { SECOND } from '../../base/units.js';
import type { Credentials } from './credentials.js';
import { Exchange, type Reply, type Transport } from './exchange.js';
import {
  OssError,
  badReply,
  networkError,
  refusalError,
  type Context,
  type Refusal,
} from './failures.js';
import { createSdk, type Sdk, type Target } from './sdk.js';

const MAX_SOCKETS = 64;
/** OSS drops quiet connections without a word, so they are given up first. */
const IDLE_SOCKET_MS = 15 * SECOND;

const field = z.string().optional().catch(undefined);
const errorDocument = z
  .object({ Code: field, Message: field, EC: field, Endpoint: field, RequestId: field })
  .catch({});

export interface ConnectionOptions {
  /** How long a call may take, before the allowance for a large body. */
  timeoutMs?: number;
  /** Certificate authorities to trust in place of the system's. */
  ca?: string;
}

export interface Call<T> {
  /** For messages: `write oss://bucket/key`. */
  action: string;
  /** Makes one ali-oss call, with `ctx` among its options. */
  send(sdk: Sdk, ctx: Transport): Promise<T>;
  timeoutMs?: number;
}

export interface Answer<T> {
  result: T;
  headers: http.IncomingHttpHeaders;
  /** The body of a reply that is not streamed. */
  data: Buffer;
  /** The body of a streamed reply. */
  body(): AsyncGenerator<Buffer>;
}

/** Signed calls to one bucket, with every failure turned into a `store.*` error. */
export class Connection {
  readonly timeoutMs: number;
  private readonly sdk: Sdk;
  private readonly agent: http.Agent;
  private closed = false;

  constructor(
    private readonly target: Target,
    private readonly credentials: Credentials,
    { timeoutMs = 30 * SECOND, ca }: ConnectionOptions = {},
  ) {
    const pool = { keepAlive: true, maxSockets: MAX_SOCKETS, timeout: IDLE_SOCKET_MS };
    const isSecure = target.endpoint.startsWith('https:');
    this.agent = isSecure ? new https.Agent({ ...pool, ca }) : new http.Agent(pool);
    this.sdk = createSdk(target, credentials.keys);
    this.timeoutMs = timeoutMs;
  }

  async call<T>(call: Call<T>): Promise<Answer<T>> {
    const { keys } = this.credentials;
    try {
      return await this.attempt(call);
    } catch (error) {
      // A 403 changed nothing, so the same request can go again with newer keys.
      const isForbidden = error instanceof OssError && error.refusal.status === 403;
      if (isForbidden && (await this.credentials.replace(keys))) return this.attempt(call);
      throw error;
    }
  }

  /** For a reply that looked right and lacks something. */
  badReply(action: string, problem: string): PenstockError {
    return badReply(this.context(action), problem);
  }

  close(): void {
    this.closed = true;
    this.credentials.close();
    // The agent would open new sockets for the requests that wait for one.
    for (const waiting of Object.values(this.agent.requests).flat()) waiting?.destroy();
    this.agent.destroy();
  }

  private async attempt<T>(call: Call<T>): Promise<Answer<T>> {
    if (this.closed) {
      throw new PenstockError('store.closed', `cannot ${call.action}: the store is closed`);
    }
    const context = this.context(call.action);
    const exchange = new Exchange(this.agent, call.timeoutMs ?? this.timeoutMs);
    // Not through `refreshSTSToken`, which lets concurrent requests go on with the old token.
    Object.assign(this.sdk.options, this.credentials.keys);
    const sending = call.send(this.sdk, exchange.send.bind(exchange));
    const result = await sending.catch(async (error: unknown) => {
      throw await this.explain(error, exchange, context);
    });

    const { headers, data } = exchange.reply!;
    // ali-oss would take a proxy's page for success.
    if (!headers['x-oss-request-id']) throw refusalError({ status: 200 }, context);
    async function* body(): AsyncGenerator<Buffer> {
      try {
        yield* exchange.body();
      } catch (error) {
        throw networkError(error as Error, context);
      }
    }
    return { result, headers, data, body };
  }

  /** Never keeps ali-oss's error as a cause: it holds the request, body and token included. */
  private async explain(error: unknown, exchange: Exchange, context: Context): Promise<Error> {
    const { reply, failure } = exchange;
    if (failure) return networkError(failure, context);
    if (reply) return refusalError(await this.refusalOf(reply), context);
    return new PenstockError('store.rejected', `cannot ${context.action}: ${messageOf(error)}`);
  }

  private async refusalOf({ status, headers, data }: Reply): Promise<Refusal> {
    const headError = headers['x-oss-err'];
    const xml = typeof headError === 'string' ? Buffer.from(headError, 'base64') : data;
    const document = errorDocument.parse(await this.sdk.parseXML(xml).catch(() => undefined));
    return { status, ...document };
  }

  private context(action: string): Context {
    return { ...this.target, action, keySource: this.credentials.source };
  }
}
