import { isDeepStrictEqual } from 'node:util';
import { PenstockError } from '../../base/errors.js';
import { SECOND } from '../../base/units.js';
import { formatLocation, type BucketLocation } from '../location.js';
import type { StoreSettings } from '../settings.js';
import { Connections } from './connections.js';
import { HttpExchange } from './exchange.js';
import { networkError } from './failures.js';

export const MAX_PAGE = 1000;
const MAX_SOCKETS = 64;

export interface SocketOptions {
  /** How long a call may take, before the allowance for a large body. */
  timeoutMs?: number;
  /** Certificate authorities to trust in place of the system's. */
  ca?: string;
}

/** Where a page starts. The first page has none. */
type Marks = (string | undefined)[];

/** What OSS and S3 do alike. Keys are relative to the URL. */
export abstract class Bucket {
  readonly url: string;
  readonly prefix: string;
  readonly timeoutMs: number;
  /** Only the store's own replies have this header. */
  protected abstract readonly idHeader: string;
  private readonly connections: Connections;

  constructor(
    readonly location: BucketLocation,
    readonly settings: StoreSettings,
    /** For messages. */
    private readonly endpoint: string,
    { timeoutMs = 30 * SECOND, ca }: SocketOptions,
  ) {
    this.url = formatLocation(location);
    this.prefix = location.prefix;
    this.timeoutMs = timeoutMs;
    this.connections = new Connections(MAX_SOCKETS, ca);
  }

  exchange(action: string, timeoutMs = this.timeoutMs): HttpExchange {
    if (this.connections.isClosed) {
      throw new PenstockError('store.closed', `cannot ${action}: the store is closed`);
    }
    const explain = (failure: Error): Error => networkError(action, this.endpoint, failure);
    return new HttpExchange(this.connections.agents, timeoutMs, this.idHeader, explain);
  }

  /** A part is durable once the server has acknowledged it. */
  flushUpload(): Promise<void> {
    return Promise.resolve();
  }

  close(): void {
    this.connections.close();
  }

  /** The words for a message, such as `write oss://bucket/key`. */
  action(verb: string, key: string): string {
    return `${verb} ${this.url}/${key}`;
  }

  /** For a reply that looked right and lacks something. */
  lacks(what: string, verb: string, key: string): PenstockError {
    return this.badReply(this.action(verb, key), `the reply lacks ${what}`);
  }

  async *paged<Item>(
    action: string,
    fetchPage: (marks: Marks) => Promise<{ items: Item[]; isTruncated?: boolean; next: Marks }>,
  ): AsyncGenerator<Item> {
    for (let marks: Marks = []; ;) {
      const { items, isTruncated, next } = await fetchPage(marks);
      // An SDK reads any other document as an empty page, which would pass for a missing log.
      if (isTruncated === undefined) throw this.badReply(action, 'the reply is not a listing');
      yield* items;
      // A page can be short, even empty, and still not be the last.
      if (!isTruncated) return;
      const advances = next[0] && !isDeepStrictEqual(next, marks);
      if (!advances) throw this.badReply(action, 'paging does not advance');
      marks = next;
    }
  }

  /** How the message of a failed call starts. */
  protected lead(action: string): string {
    return `cannot ${action} at ${this.endpoint}`;
  }

  protected badReply(action: string, problem: string): PenstockError {
    const message = `${this.lead(action)}: ${problem}`;
    return new PenstockError('store.bad-reply', message, { retryable: true });
  }
}
