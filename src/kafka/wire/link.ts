import { type Address, formatAddress } from '../../base/address.js';
import { PenstockError } from '../../base/errors.js';
import { MINUTE } from '../../base/units.js';
import { authenticate } from './authenticate.js';
import { Connection, type Landing } from './connection.js';
import type { ConnectionOptions } from './properties.js';
import { check } from './refusals.js';
import { type Api, API_VERSIONS, type Supports } from './versions.js';

/** Load balancers forget an idle connection in silence, and a request on it then times out. */
const MAX_IDLE_MS = MINUTE;
/** A broker closes a connection at its first request after the SASL session's end. */
const SESSION_SHARE = 0.8;

/**
 * The way to one broker, for one request at a time. Between requests it replaces a connection that
 * has ended, or may have. It never repeats a request.
 */
export class Link {
  private connection: Connection | undefined;
  private supports: Supports = () => false;
  private sessionEnd = 0;
  private usedAt = 0;
  private isClosed = false;

  constructor(
    private readonly address: Address,
    private readonly options: ConnectionOptions,
  ) {}

  /** Connects if need be, and tells which requests the broker takes. */
  async open(): Promise<Supports> {
    const isFresh = Date.now() < Math.min(this.sessionEnd, this.usedAt + MAX_IDLE_MS);
    if (!(isFresh && this.connection?.isOpen)) await this.connect();
    return this.supports;
  }

  /** As `Connection.request`. */
  async request<T extends Landing>(
    api: Api,
    body: Buffer,
    land: (size: number) => T,
    waitMs = 0,
  ): Promise<T> {
    // The broker would close the connection without a word.
    if (!(await this.open())(api)) {
      const what = `The broker at ${formatAddress(this.address)} does not take ${api.name} v${api.version}`;
      throw new PenstockError('kafka.version', `${what}, as Kafka 2.1 to 4.1 do`);
    }
    const reply = await this.connection!.request(api, body, land, waitMs);
    this.usedAt = Date.now();
    return reply;
  }

  close(): void {
    this.isClosed = true;
    this.connection?.close();
  }

  /** After `close`, resolves when no socket points at lent memory. */
  async closed(): Promise<void> {
    await this.connection?.closed;
  }

  private async connect(): Promise<void> {
    this.connection?.close();
    await this.closed();
    if (this.isClosed) throw new PenstockError('log.abandoned', 'the connection was closed');
    const { sasl } = this.options;
    const startedAt = (this.usedAt = Date.now());
    const connection = (this.connection = new Connection(this.address, this.options));
    try {
      this.supports = await askVersions(connection);
      const lifetimeMs = sasl ? await authenticate(connection, sasl, this.supports) : Infinity;
      this.sessionEnd = startedAt + SESSION_SHARE * lifetimeMs;
    } catch (error) {
      connection.close();
      throw error;
    }
  }
}

async function askVersions(connection: Connection): Promise<Supports> {
  const reply = await connection.greet(API_VERSIONS);
  check(reply.int16(), 'list its versions');
  const ranges = reply.array(() => [reply.int16(), reply.int16(), reply.int16()] as const);
  return ({ key, version }) =>
    ranges.some(([known, min, max]) => key === known && min <= version && version <= max);
}
