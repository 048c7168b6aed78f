import http, { type ClientRequest, type IncomingMessage } from 'node:http';
import https from 'node:https';
import { within } from '../../base/clock.js';
import { MiB } from '../../base/units.js';
import type { PartBody } from './part-body.js';

/** Far above the largest listing, 1,000 keys of 1 KB with every byte escaped. */
const MAX_REPLY_BYTES = 16 * MiB;

/** A signed request, as an SDK hands it to its transport. */
export interface SdkRequest {
  method: string;
  headers: http.OutgoingHttpHeaders;
  content?: Buffer | string;
  stream?: PartBody;
  /** The caller wants a successful reply's body as a stream. */
  customResponse?: boolean;
}

export interface Reply {
  status: number;
  headers: http.IncomingHttpHeaders;
  /** Empty when the body is streamed. */
  data: Buffer;
}

/** One HTTP request and what came of it, kept because an SDK's errors lose most of that. */
export class HttpExchange {
  reply?: Reply;
  /** Why there is no whole reply. */
  failure?: Error;
  /** The reply's body is left for `body`. */
  isStreaming = false;
  private request?: ClientRequest;
  private response?: IncomingMessage;

  constructor(
    private readonly agents: Record<'http' | 'https', http.Agent>,
    private readonly timeoutMs: number,
    /** Only the store's own replies have this header. */
    private readonly idHeader: string,
    private readonly explain: (failure: Error) => Error,
    private readonly maxReplyBytes = MAX_REPLY_BYTES,
  ) {}

  /** When this settles, no socket points at the request's body. */
  async send(url: string, sdkRequest: SdkRequest): Promise<Reply & { res: Reply }> {
    const { method, headers, content, stream, customResponse } = sdkRequest;
    const request = url.startsWith('https:')
      ? https.request(url, { method, headers, agent: this.agents.https })
      : http.request(url, { method, headers, agent: this.agents.http });
    const closed = new Promise((resolve) => request.once('close', resolve));
    const responded = new Promise<IncomingMessage>((resolve, reject) => {
      request.once('response', resolve).on('error', reject);
    });
    this.request = request;
    if (stream) stream.sendTo(request);
    else request.end(content);

    try {
      const receiving = responded.then((res) => this.receive(res, customResponse));
      this.reply = await inTime(receiving, this.timeoutMs);
      return { res: this.reply, ...this.reply };
    } catch (error) {
      this.failure = this.explain(error as Error);
      throw error;
    } finally {
      // A refusal can arrive while the body is still going out.
      if (this.failure || (stream && !request.writableFinished)) {
        const hasSocket = request.socket !== null;
        request.destroy();
        if (hasSocket) await closed;
      }
    }
  }

  /** The streamed body. The timeout applies to each piece, so a slow reader is never cut off. */
  async *body(): AsyncGenerator<Buffer> {
    const response = this.response!;
    const pieces = response[Symbol.asyncIterator]() as AsyncIterator<Buffer, undefined>;
    try {
      for (;;) {
        const { done, value } = await inTime(pieces.next(), this.timeoutMs);
        if (done) return;
        yield value;
      }
    } catch (error) {
      throw this.explain(error as Error);
    } finally {
      if (!response.readableEnded) this.request?.destroy();
    }
  }

  private async receive(response: IncomingMessage, streamed = false): Promise<Reply> {
    const { statusCode: status = 0, headers } = response;
    this.response = response;
    this.isStreaming = streamed && status === 200 && this.idHeader in headers;
    if (this.isStreaming) return { status, headers, data: Buffer.alloc(0) };
    const pieces: Buffer[] = [];
    let size = 0;
    await new Promise((resolve, reject) => {
      response.on('end', resolve).on('error', reject);
      response.on('data', (piece: Buffer) => {
        if ((size += piece.length) > this.maxReplyBytes)
          reject(new Error('the reply is too large'));
        else pieces.push(piece);
      });
    });
    return { status, headers, data: Buffer.concat(pieces, size) };
  }
}

export function inTime<T>(work: Promise<T>, timeoutMs: number): Promise<T> {
  return within(timeoutMs, work, () => new Error(`no reply in ${Math.ceil(timeoutMs / 1000)} s`));
}
