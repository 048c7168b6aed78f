import net from 'node:net';
import tls from 'node:tls';
import { type Address, formatAddress } from '../../base/address.js';
import { kernels } from '../../base/bytes/native.js';
import { within } from '../../base/clock.js';
import { PenstockError, shortageOf } from '../../base/errors.js';
import { KiB, MiB } from '../../base/units.js';
import type { Loan } from '../batches/chunk.js';
import type { ConnectionOptions } from './properties.js';
import type { Api } from './versions.js';
import { protocolError, WireReader, WireWriter } from './wire.js';

/** Memory that a reply's body is read into. */
export type Landing = Pick<Loan, 'bytes' | 'release'>;

export function onHeap(length: number): Landing {
  return { bytes: Buffer.allocUnsafe(length), release: () => {} };
}

interface Exchange {
  maxBytes: number;
  land(length: number): Landing;
  resolve(landing: Landing): void;
  reject(error: PenstockError): void;
}

/** A reply starts with its size and its request's correlation ID; the size counts the latter. */
const PREFIX_BYTES = 8;
const CORRELATION_BYTES = 4;
const MAX_GREETING_BYTES = 64 * KiB;
/** A long reply is read in steps of this. Brokers send 100 KB at a time, and waking for each is dear. */
const READ_BYTES = MiB;
/** More than TLS can have taken from the socket and not yet handed on. */
const LAST_BYTES = 128 * KiB;

/**
 * One socket to one broker, with one request at a time. The kernel, or TLS, writes each reply
 * straight into the memory that the caller provides. Any fault ends the connection for good.
 */
export class Connection {
  private readonly socket: net.Socket;
  private readonly prefix = Buffer.alloc(PREFIX_BYTES);
  /** The body being read; undefined while the prefix is. */
  private landing: Landing | undefined;
  private filled = 0;
  private lowWater = 1;
  private exchange: Exchange | undefined;
  private correlationId = 0;
  private failure: PenstockError | undefined;
  private readonly connected: Promise<unknown>;
  /** Resolves when the socket points at no lent memory any more. */
  readonly closed: Promise<void>;

  constructor(
    readonly address: Address,
    readonly options: ConnectionOptions,
  ) {
    const { host, port } = address;
    const target = {
      host,
      port,
      family: options.family,
      onread: {
        buffer: () => (this.landing?.bytes ?? this.prefix).subarray(this.filled),
        callback: (count: number) => this.onRead(count),
      },
    };
    this.socket = options.tls
      ? tls.connect({ ...options.tls(), ...target, servername: net.isIP(host) ? '' : host })
      : net.connect(target);
    // Nothing is written before this, so no password can reach a broker that is not yet verified.
    const ready = options.tls ? 'secureConnect' : 'connect';
    this.connected = new Promise((resolve) => this.socket.once(ready, resolve));
    this.socket.setNoDelay(true);
    this.socket.on('error', (error) => this.lose(shortageOf(error) ?? error.message, error));
    this.closed = new Promise((resolve) => {
      this.socket.once('close', () => {
        this.lose('the broker closed it');
        this.landing?.release();
        this.landing = undefined;
        resolve();
      });
    });
  }

  get isOpen(): boolean {
    return !this.failure;
  }

  /** One of the small requests that start a connection. */
  async greet(api: Api, request = new WireWriter()): Promise<WireReader> {
    const { bytes } = await this.request(api, request.finish(), onHeap, 0, MAX_GREETING_BYTES);
    return new WireReader(bytes);
  }

  /** The reply's body goes into what `land` returns, which the caller then owns. `waitMs` adds to the timeout. */
  async request<T extends Landing>(
    api: Api,
    body: Buffer,
    land: (length: number) => T,
    waitMs = 0,
    maxBytes = this.options.maxResponseBytes,
  ): Promise<T> {
    if (this.failure) throw this.failure;
    const timeoutMs = this.options.timeoutMs + waitMs;
    this.correlationId = (this.correlationId + 1) % 2 ** 31;
    const header = new WireWriter()
      .int16(api.key)
      .int16(api.version)
      .int32(this.correlationId)
      .string(this.options.clientId)
      .finish();
    const size = new WireWriter().int32(header.length + body.length).finish();
    const reply = new Promise<Landing>((resolve, reject) => {
      this.exchange = { maxBytes, land, resolve, reject };
    });
    void this.connected.then(() => this.write(size, header, body));
    const late = (): Error => this.lose(`no reply came within ${timeoutMs} ms`);
    return within(timeoutMs, reply as Promise<T>, late);
  }

  close(): void {
    this.lose('it was closed');
  }

  private write(...pieces: Buffer[]): void {
    this.socket.cork();
    for (const piece of pieces) this.socket.write(piece);
    this.socket.uncork();
  }

  private onRead(count: number): true {
    this.filled += count;
    const { exchange, landing } = this;
    const left = (landing?.bytes ?? this.prefix).length - this.filled;
    this.wakeAt(Math.max(1, Math.min(READ_BYTES, left - LAST_BYTES)));
    if (left > 0) return true;
    this.filled = 0;
    if (!exchange) this.fail(protocolError('nothing was asked'));
    else if (!landing) this.beginBody(exchange);
    else {
      this.landing = this.exchange = undefined;
      exchange.resolve(landing);
    }
    return true;
  }

  private wakeAt(bytes: number): void {
    if (bytes === this.lowWater) return;
    this.lowWater = bytes;
    // Node has no call for this, and does not publish the descriptor.
    const { fd = -1 } = (this.socket as { _handle?: { fd?: number } })._handle ?? {};
    if (fd >= 0) kernels.setLowWater(fd, bytes);
  }

  private beginBody(exchange: Exchange): void {
    const length = this.prefix.readInt32BE(0) - CORRELATION_BYTES;
    if (length <= 0 || length > exchange.maxBytes) {
      this.fail(protocolError(`it claims ${length} bytes, and the limit is ${exchange.maxBytes}`));
    } else if (this.prefix.readInt32BE(4) !== this.correlationId) {
      this.fail(protocolError('it answers another request'));
    } else {
      this.landing = exchange.land(length);
    }
  }

  /** Returns the first fault. */
  private fail(error: PenstockError): PenstockError {
    this.failure ??= error;
    this.socket.destroy();
    this.exchange?.reject(this.failure);
    this.exchange = undefined;
    return this.failure;
  }

  private lose(why: string, cause?: unknown): PenstockError {
    const message = `The connection to ${formatAddress(this.address)} failed: ${why}`;
    return this.fail(new PenstockError('kafka.connection', message, { cause, retryable: true }));
  }
}
