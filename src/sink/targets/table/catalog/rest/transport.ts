import { z } from 'zod';
import {
  type ErrorCode,
  errnoOf,
  PenstockError,
  unlessThrown,
} from '../../../../../base/errors.js';
import { conceal } from '../../../../../base/secrets.js';
import { MiB, SECOND } from '../../../../../base/units.js';
import { parseExactly } from '../../../../../formats/iceberg/metadata-json.js';
import { Connections } from '../../../../../stores/http/connections.js';
import { HttpExchange } from '../../../../../stores/http/exchange.js';
import { isOutageStatus, networkError } from '../../../../../stores/http/failures.js';

const MAX_SOCKETS = 8;
/** A table's metadata comes whole. S3 Tables allows it 50 MB. */
const MAX_REPLY_BYTES = 64 * MiB;
const MAX_REASON_LENGTH = 300;

export interface CatalogRequest {
  method: 'GET' | 'POST';
  url: URL;
  headers: Record<string, string>;
  body?: string | undefined;
}

const text = z.string().optional().catch(undefined);
/** Iceberg's, OAuth's, and that of a gateway before either. */
const errorDocument = z
  .object({
    error: z
      .union([z.string(), z.object({ type: text, message: text })])
      .optional()
      .catch(undefined),
    error_description: text,
    message: text,
    Message: text,
  })
  .catch({});

export class CatalogResponse {
  /** Undefined if the body is not JSON. */
  readonly json: unknown;

  /** @param lead How the message of a failure starts. */
  constructor(
    private readonly lead: string,
    readonly status: number,
    body: Buffer,
  ) {
    this.json = unlessThrown(() => parseExactly(body.toString()));
  }

  get isOk(): boolean {
    return this.status >= 200 && this.status < 300;
  }

  /** A catalog itself refuses. A proxy's 404 must not pass for a table that was dropped. */
  get isCatalogs(): boolean {
    return typeof errorDocument.parse(this.json).error === 'object';
  }

  /** The server's own words, or nothing. */
  get reason(): string {
    const { error, error_description, message, Message } = errorDocument.parse(this.json);
    const words = typeof error === 'object' ? [error.type, error.message] : [error];
    return [...words, error_description ?? message ?? Message].filter(Boolean).join(': ');
  }

  failure(code: ErrorCode, problem: string): PenstockError {
    // Concealed first, since a secret that was cut would not be recognised.
    const reason = conceal(this.reason).replace(/[\s\p{Cc}]+/gu, ' ');
    const facts = [this.status, reason.slice(0, MAX_REASON_LENGTH)].filter(Boolean).join(', ');
    const retryable = code === 'catalog.unavailable';
    return new PenstockError(code, `${this.lead}: ${problem} (${facts})`, { retryable });
  }
}

/** Requests with a deadline and a bounded reply. It follows no redirect, which would pass secrets on. */
export class Transport {
  private readonly connections = new Connections(MAX_SOCKETS);

  constructor(readonly timeoutMs = 30 * SECOND) {}

  /** Rejects for an outage. `action` is for messages, such as `load the table a.b`. */
  async send(
    action: string,
    { method, url, headers, body }: CatalogRequest,
  ): Promise<CatalogResponse> {
    const { agents, isClosed } = this.connections;
    if (isClosed)
      throw new PenstockError('store.closed', `cannot ${action}: the catalog is closed`);
    const exchange = new HttpExchange(agents, this.timeoutMs, '', (e) => e, MAX_REPLY_BYTES);
    const { status, data } = await exchange
      .send(url.href, { method, headers, content: body })
      .catch((failure: Error) => {
        const { code, message } = networkError(action, url.origin, failure, 'the address');
        throw code === 'store.untrusted' || errnoOf(failure) === 'EPROTO'
          ? new PenstockError('catalog.bad-address', message)
          : new PenstockError('catalog.unavailable', message, { retryable: true });
      });
    const answer = new CatalogResponse(`cannot ${action} at ${url.origin}`, status, data);
    if (isOutageStatus(status))
      throw answer.failure('catalog.unavailable', 'the service is failing');
    return answer;
  }

  close(): void {
    this.connections.close();
  }
}
