import { randomBytes } from 'node:crypto';
import type { ServerResponse } from 'node:http';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { HOUR } from '../../../src/base/units.js';
import { type Body, stream } from '../../../src/cli/demo/oss-emulator/bodies.js';
import type { Versioning } from '../../../src/cli/demo/oss-emulator/bucket.js';
import * as plain from '../../../src/cli/demo/oss-emulator/index.js';
import { findObject } from '../../../src/cli/demo/oss-emulator/object-calls.js';
import { type OssReply, Refusal, xmlReply } from '../../../src/cli/demo/oss-emulator/protocol.js';
import type { RoutedRequest } from '../../../src/cli/demo/oss-emulator/routing.js';
import type { AccessKey } from '../../../src/cli/demo/oss-emulator/signature.js';
import { type Fault, type FaultChooser, type FaultMatch, Faults } from './faults.js';

export type { Fault, FaultMatch, Versioning };

export interface EmulatorOptions extends plain.EmulatorOptions {
  keys?: AccessKey;
}

export interface TemporaryKey extends Required<AccessKey> {
  /** Lower it to make the token expire early. */
  expiresAt: number;
}

/** `racing-writes`: the other two conditions hold only against writes that have already ended. */
type Condition = 'forbid-overwrite' | 'append-position' | 'racing-writes';

/** `status` is that of the reply, once the request has been decided. */
type LoggedRequest = RoutedRequest & { status?: number };

const MAX_LOGGED_REQUESTS = 10_000;
/** From the check to the write, where racing writes are ignored. */
const RACE_WINDOW_MS = 100;

/** The demo's emulator, with faults on demand and a view of what it holds. */
export class OssEmulator extends plain.OssEmulator {
  /** The latest 10,000, oldest first. */
  readonly requests: LoggedRequest[] = [];
  /** Times that a visible object was replaced or extended. */
  overwrites = 0;
  private readonly faults = new Faults();
  private readonly temporaryKeys: TemporaryKey[] = [];
  private readonly ignored = new Set<Condition>();
  private maxPageSize: number | undefined;
  private clockSkewMs = 0;

  static override start(options: EmulatorOptions = {}) {
    const emulator = new OssEmulator(options);
    Object.assign(emulator.keys, options.keys);
    return emulator.listen();
  }

  override stop() {
    const stopping = super.stop();
    this.clearFaults();
    return stopping;
  }

  /** As `bytes`, in bounded memory. */
  read(key: string): AsyncIterable<Buffer> {
    return stream(findObject(this.state, key).bodies);
  }

  uploads(prefix = '') {
    return [...this.state.uploads.scan(prefix)];
  }

  /** The keys that have any version or delete marker. */
  versionedKeys() {
    return [...this.state.versions.keys()];
  }

  /** Removes an object behind the client's back, leaving no delete marker. */
  removeObject(key: string) {
    for (const { id } of this.state.versions.get(key) ?? []) this.state.delete(key, id);
  }

  /** Removes an unfinished upload, as a lifecycle rule would. */
  removeUpload(uploadId: string) {
    const upload = this.uploads().find((candidate) => candidate.uploadId === uploadId);
    if (upload) this.state.endUpload(upload);
  }

  inject(fault: Fault | FaultChooser, match: FaultMatch = {}) {
    return this.faults.inject(fault, match);
  }

  clearFaults() {
    this.faults.clear();
  }

  setVersioning(versioning: Versioning) {
    this.state.versioning = versioning;
  }

  /** Cuts every page of a listing short, at `entries`. */
  setMaxPageSize(entries: number) {
    this.maxPageSize = entries;
  }

  /** Moves the clock against which signatures and tokens are checked. */
  setClockSkew(ms: number) {
    this.clockSkewMs = ms;
  }

  /** Stops honouring a condition without saying so, as a careless imitation of OSS might. */
  ignore(condition: Condition) {
    this.ignored.add(condition);
  }

  /** Keys with a security token, as STS gives them. */
  issueTemporaryKey(lifeMs = HOUR): TemporaryKey {
    const key = {
      accessKeyId: `STS.${randomBytes(8).toString('hex')}`,
      accessKeySecret: randomBytes(16).toString('hex'),
      securityToken: randomBytes(48).toString('base64'),
      expiresAt: Date.now() + lifeMs,
    };
    this.temporaryKeys.push(key);
    return key;
  }

  protected override async answer(request: LoggedRequest, response: ServerResponse) {
    if (this.requests.push(request) > MAX_LOGGED_REQUESTS) this.requests.shift();
    try {
      const reply = await this.answerWithFault(request, response);
      request.status ??= reply?.status;
      if (!reply) response.destroy();
      return reply ?? { status: 500 };
    } catch (error) {
      request.status ??= error instanceof Refusal ? error.status : 500;
      throw error;
    }
  }

  protected override admit(request: RoutedRequest) {
    const now = Date.now() + this.clockSkewMs;
    super.admit(request, [this.keys, ...this.temporaryKeys], now);
    const token = request.headers['x-oss-security-token'];
    if (this.temporaryKeys.some((key) => key.securityToken === token && key.expiresAt <= now)) {
      throw new Refusal(403, 'SecurityTokenExpired', 'The security token has expired.');
    }
  }

  protected override async call(request: LoggedRequest, body: Body) {
    const { key, operation } = request;
    if (request.query.has('bucketInfo')) return this.bucketInfo();
    const isCreate = /^(Put|Append)Object$/.test(operation) && !this.state.objects.get(key);
    if (isCreate && this.ignored.has('racing-writes')) {
      await sleep(RACE_WINDOW_MS);
      this.removeObject(key);
    }
    const changes =
      /^(Put|Complete)/.test(operation) || (operation === 'AppendObject' && body.size > 0);
    const overwrites = changes && this.state.objects.get(key) !== undefined;
    const reply = await super.call(this.asHeeded(request), body);
    if (overwrites) this.overwrites++;
    request.status = reply.status;
    return reply;
  }

  /** Penstock never asks for this. Alibaba's Python SDK does. */
  private bucketInfo() {
    const { bucket, region, state } = this;
    return xmlReply('BucketInfo', {
      Bucket: {
        Name: bucket,
        Location: `oss-${region}`,
        CreationDate: new Date(0).toISOString(),
        ExtranetEndpoint: `oss-${region}.aliyuncs.com`,
        IntranetEndpoint: `oss-${region}-internal.aliyuncs.com`,
        StorageClass: 'Standard',
        Owner: { ID: 'emulator', DisplayName: 'emulator' },
        AccessControlList: { Grant: 'private' },
        Versioning: { off: undefined, enabled: 'Enabled', suspended: 'Suspended' }[
          state.versioning
        ],
      },
    });
  }

  /** The request without its ignored conditions, and with its page cut short. */
  private asHeeded(request: RoutedRequest): RoutedRequest {
    const [headers, query] = [{ ...request.headers }, new Map(request.query)];
    if (this.ignored.has('forbid-overwrite')) delete headers['x-oss-forbid-overwrite'];
    if (this.ignored.has('append-position')) {
      query.set('position', String(this.state.objects.get(request.key)?.size ?? 0));
    }
    for (const name of this.maxPageSize ? ['max-keys', 'max-uploads', 'max-parts'] : []) {
      query.set(name, String(Math.min(Number(query.get(name) ?? 1000), this.maxPageSize!)));
    }
    return { ...request, headers, query };
  }

  /** Resolves to undefined to cut the connection. */
  private async answerWithFault(
    request: RoutedRequest,
    response: ServerResponse,
  ): Promise<OssReply | undefined> {
    this.admit(request);
    const receive = () => plain.receive(response.req);
    const apply = async () => this.apply(request, await receive());
    const injected = this.faults.find(request);
    if (!injected) return apply();

    const { fault, injection } = injected;
    switch (fault.type) {
      case 'fail':
        if (fault.when === 'after') await apply().catch(() => undefined);
        injection.markReached();
        throw new Refusal(fault.status, fault.code, 'This failure was injected.');
      case 'stall': {
        if (fault.when === 'after') return apply().finally(() => injection.stall(fault.ms));
        const pieces = await receive();
        await injection.stall(fault.ms);
        return this.apply(request, pieces);
      }
      case 'drop-reply':
      case 'drop-request':
        if (fault.type === 'drop-reply') await apply().catch(() => undefined);
        injection.markReached();
        return undefined;
      case 'corrupt': {
        const pieces = await receive();
        injection.markReached();
        return damageObject(await this.apply(request, [flipBit(Buffer.concat(pieces))]));
      }
      case 'reply':
        injection.markReached();
        response.removeHeader('x-oss-request-id');
        return fault.reply;
    }
  }
}

function flipBit(bytes: Buffer): Buffer {
  if (bytes.length > 0) bytes[bytes.length >> 1]! ^= 1;
  return bytes;
}

async function damageObject(reply: OssReply): Promise<OssReply> {
  if (typeof reply.body !== 'object') return reply;
  return { ...reply, body: Readable.from([flipBit(await buffer(reply.body))]) };
}
