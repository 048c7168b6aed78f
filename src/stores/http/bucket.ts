import http from 'node:http';
import https from 'node:https';
import { isDeepStrictEqual } from 'node:util';
import { PenstockError } from '../../base/errors.js';
import { SECOND } from '../../base/units.js';
import { formatLocation, type BucketLocation } from '../location.js';
import { shareOpenFiles } from '../open-files.js';
import type { StoreSettings } from '../settings.js';
import { Exchange } from './exchange.js';
import { networkError } from './failures.js';

export const MAX_PAGE = 1000;
const MAX_SOCKETS = 64;
/** Stores drop quiet connections without a word, so they are given up first. */
const IDLE_SOCKET_MS = 15 * SECOND;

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
  /**
   * These replace the SDKs' own, which cannot say when a cancelled request has let go of its body,
   * and that body is shared memory.
   */
  private readonly agents: Record<'http' | 'https', http.Agent>;
  private readonly release: () => void;
  private closed = false;

  constructor(
    readonly location: BucketLocation,
    readonly settings: StoreSettings,
    /** For messages. */
    private readonly endpoint: string,
    { timeoutMs = 30 * SECOND, ca }: SocketOptions,
  ) {
    this.url = formatLocation(location);
    this.prefix = location.prefix;
    const pool = { keepAlive: true, timeout: IDLE_SOCKET_MS };
    this.agents = { http: new http.Agent(pool), https: new https.Agent({ ...pool, ca }) };
    this.timeoutMs = timeoutMs;
    this.release = shareOpenFiles(MAX_SOCKETS, (share) => {
      for (const agent of Object.values(this.agents)) agent.maxSockets = share;
    });
  }

  exchange(action: string, timeoutMs = this.timeoutMs): Exchange {
    if (this.closed) {
      throw new PenstockError('store.closed', `cannot ${action}: the store is closed`);
    }
    const explain = (failure: Error): Error => networkError(action, this.endpoint, failure);
    return new Exchange(this.agents, timeoutMs, this.idHeader, explain);
  }

  /** A part is durable once the server has acknowledged it. */
  flushUpload(): Promise<void> {
    return Promise.resolve();
  }

  close(): void {
    this.closed = true;
    this.release();
    for (const agent of Object.values(this.agents)) {
      // The agent would open new sockets for the requests that wait for one.
      for (const waiting of Object.values(agent.requests).flat()) waiting?.destroy();
      agent.destroy();
    }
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
