import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import http, { type IncomingMessage, type ServerResponse } from 'node:http';
import https from 'node:https';
import type { AddressInfo } from 'node:net';
import { pipeline } from 'node:stream/promises';
import { md5 } from '../../../base/bytes/checksums.js';
import { messageOf } from '../../../base/errors.js';
import { GiB, MINUTE } from '../../../base/units.js';
import { Bodies, type Body, concat } from './bodies.js';
import { EmulatedBucket, type EmulatedObject, type Versioning } from './bucket.js';
import { findObject } from './object-calls.js';
import { type OssReply, type OssRequest, Refusal } from './protocol.js';
import { parseRequest, type RoutedRequest } from './routing.js';
import { type AccessKey, verifySignature } from './signature.js';

export interface EmulatorOptions {
  bucket?: string;
  region?: string;
  /** On 127.0.0.1. By default, any free one. */
  port?: number;
  versioning?: Versioning;
  /** A retention policy: no object can be replaced or deleted. */
  worm?: boolean;
  /** Keeps bodies in a folder under this one until `stop`. Their ETags are then not their MD5. */
  directory?: string;
  /** PEM. ali-oss checks the certificate against `<bucket>.oss-<region>.aliyuncs.com`. */
  tls?: { key: string; cert: string };
}

/** OSS takes 5 GB, but the emulator holds a request's body in memory. */
const MAX_BODY_BYTES = GiB;

/** One OSS bucket on loopback. */
export class OssEmulator {
  readonly bucket: string;
  readonly region: string;
  readonly keys: AccessKey = { accessKeyId: 'emulator', accessKeySecret: 'emulator-secret' };
  /** Known once it listens. */
  endpoint = '';
  protected readonly state: EmulatedBucket;
  private readonly server: http.Server;

  protected constructor(private readonly options: EmulatorOptions = {}) {
    const { directory, versioning, worm, tls } = options;
    this.bucket = options.bucket ?? 'penstock';
    this.region = options.region ?? 'cn-hangzhou';
    this.state = new EmulatedBucket(this.bucket, new Bodies(directory), versioning, worm);
    this.server = tls ? https.createServer(tls) : http.createServer();
    this.server.keepAliveTimeout = MINUTE;
    this.server.on('request', (message, response) => void this.handle(message, response));
  }

  static start(options?: EmulatorOptions): Promise<OssEmulator> {
    return new OssEmulator(options).listen();
  }

  /** All that a child process needs to sign requests, and to stay away from ECS metadata. */
  get env(): Record<string, string> {
    return {
      ALIBABA_CLOUD_ACCESS_KEY_ID: this.keys.accessKeyId,
      ALIBABA_CLOUD_ACCESS_KEY_SECRET: this.keys.accessKeySecret,
      ALIBABA_CLOUD_SECURITY_TOKEN: '',
      ALIBABA_CLOUD_ECS_METADATA_DISABLED: 'true',
    };
  }

  protected async listen(): Promise<this> {
    await once(this.server.listen(this.options.port ?? 0, '127.0.0.1'), 'listening');
    const { port } = this.server.address() as AddressInfo;
    this.endpoint = `${this.options.tls ? 'https' : 'http'}://127.0.0.1:${port}`;
    return this;
  }

  async stop(): Promise<void> {
    const closed = new Promise((resolve) => this.server.close(resolve));
    this.server.closeAllConnections();
    await closed;
    await this.state.bodies.close();
  }

  /** The store settings for a prefix of the bucket. */
  settings(prefix = ''): { url: string; region: string; endpoint: string } {
    const url = `oss://${this.bucket}${prefix && `/${prefix}`}`;
    return { url, region: this.region, endpoint: this.endpoint };
  }

  /** The visible objects, in order. Keys here are whole names, not relative to a sink. */
  objects(prefix = ''): EmulatedObject[] {
    return [...this.state.objects.scan(prefix)];
  }

  bytes(key: string): Buffer {
    return concat(findObject(this.state, key).bodies);
  }

  protected async answer(request: RoutedRequest, response: ServerResponse): Promise<OssReply> {
    this.admit(request);
    return this.apply(request, await receive(response.req));
  }

  /** The checks that OSS makes before it reads a body. */
  protected admit(request: OssRequest, keys = [this.keys], now = Date.now()): void {
    const { bucket, region } = this;
    if (request.bucket !== bucket) {
      throw new Refusal(404, 'NoSuchBucket', 'The specified bucket does not exist.');
    }
    if ((request.hostRegion ?? region) !== region) {
      throw new Refusal(403, 'AccessDenied', 'The bucket must be addressed at its own endpoint.', {
        Endpoint: `oss-${region}.aliyuncs.com`,
      });
    }
    verifySignature(request, region, keys, now);
  }

  protected async apply(request: RoutedRequest, pieces: Buffer[]): Promise<OssReply> {
    const digest = request.headers['content-md5'];
    if (digest !== undefined && digest !== md5(pieces).toString('base64')) {
      throw new Refusal(400, 'InvalidDigest', 'The Content-MD5 does not match the body.');
    }
    const body = await this.state.bodies.keep(pieces);
    try {
      return await this.call(request, body);
    } catch (error) {
      this.state.bodies.discard([body]);
      throw error;
    }
  }

  protected call(request: RoutedRequest, body: Body): OssReply | Promise<OssReply> {
    if (request.call) return request.call(this.state, request, body);
    throw new Refusal(501, 'NotImplemented', 'The emulator does not have this call.');
  }

  private async handle(message: IncomingMessage, response: ServerResponse): Promise<void> {
    const requestId = randomBytes(12).toString('hex').toUpperCase();
    response.setHeader('x-oss-request-id', requestId);
    let reply: OssReply;
    try {
      reply = await this.answer(parseRequest(message, this.bucket), response);
    } catch (error) {
      const refusal =
        error instanceof Refusal ? error : new Refusal(500, 'InternalError', messageOf(error));
      reply = refusal.toReply(requestId, message.method);
    }
    // Sending fails when the client has left, or the object is deleted while it is being read.
    await send(reply, response).catch(() => response.destroy());
  }
}

export async function receive(message: IncomingMessage): Promise<Buffer[]> {
  const pieces: Buffer[] = [];
  let size = 0;
  for await (const piece of message as AsyncIterable<Buffer>) {
    if ((size += piece.length) > MAX_BODY_BYTES) {
      throw new Refusal(400, 'EntityTooLarge', 'The emulator takes up to 1 GiB a request.');
    }
    pieces.push(piece);
  }
  return pieces;
}

async function send(
  { status, headers = {}, body = '' }: OssReply,
  response: ServerResponse,
): Promise<void> {
  response.statusCode = status;
  for (const [name, value] of Object.entries(headers)) response.setHeader(name, value!);
  if (typeof body === 'string') response.end(body);
  else await pipeline(body, response);
}
