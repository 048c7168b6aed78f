import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import http from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { setImmediate } from 'node:timers/promises';
import type { Test } from 'tap';
import { systemClock } from '../../../src/base/clock.js';
import { parseExactly, stringifyExactly } from '../../../src/formats/iceberg/metadata-json.js';
import type { PartitionSpec, Schema } from '../../../src/formats/iceberg/metadata.js';
import type { TableUpdate } from '../../../src/formats/iceberg/updates.js';
import type { LoadedTable } from '../../../src/sink/targets/table/catalog/catalog.js';
import {
  firstMetadata,
  nextMetadata,
} from '../../../src/sink/targets/table/catalog/next-metadata.js';
import { signatureFault, type SigningKey } from './sigv4-checker.js';

export interface StandInOptions {
  /** The URI below which tables lie. */
  location: string;
  /** Escaped, it is the prefix of every path, as with S3 Tables. */
  warehouse?: string;
  token?: string;
  oauth?: { id: string; secret: string; lifeSeconds?: number };
  sigv4?: SigningKey;
  /** It has no nested namespaces. */
  isFlat?: boolean;
  /** The `config` or `storage-credentials` that go with a table. */
  vend?: (location: string) => object;
}

export type Operation = 'token' | 'config' | 'namespace' | 'create' | 'load' | 'commit';
/** A body that is text is sent as it is. */
export type Reply = [status: number, body: object | string];
/** `serve` does what the request asks. Undefined cuts the connection. */
type Fault = (serve: () => Reply) => Reply | undefined | Promise<Reply | undefined>;

interface NewTableBody {
  name: string;
  schema: Schema;
  'partition-spec': PartitionSpec;
  properties: Record<string, string>;
}

export const refusal = (code: number, type: string, message = 'Refused'): Reply => [
  code,
  { error: { code, type, message } },
];

/** A REST catalog in memory. It applies changes with Penstock's own code, and writes no metadata files. */
export class StandInCatalog {
  uri = '';
  readonly tables = new Map<string, LoadedTable>();
  readonly namespaces = new Set<string>();
  /** The OAuth tokens that it accepts. */
  readonly tokens = new Set<string>();
  readonly requests: { operation?: Operation; headers: http.IncomingHttpHeaders }[] = [];
  /** Each stays until it is deleted. */
  readonly faults: Partial<Record<Operation, Fault>> = {};
  private readonly server = http.createServer((request, response) => {
    void this.answer(request).then((reply) => {
      if (!reply) return response.destroy();
      const [status, body] = reply;
      return response
        .writeHead(status)
        .end(typeof body === 'string' ? body : stringifyExactly(body));
    });
  });

  private constructor(readonly options: StandInOptions) {}

  static async start(t: Test, options: StandInOptions) {
    const catalog = new StandInCatalog(options);
    const { server } = catalog;
    await once(server.listen(0, '127.0.0.1'), 'listening');
    catalog.uri = `http://127.0.0.1:${(server.address() as AddressInfo).port}/iceberg`;
    t.teardown(() => catalog.stop());
    return catalog;
  }

  stop() {
    this.server.close();
    this.server.closeAllConnections();
  }

  /** Drops the requests that a killed client has left on their way. */
  async settled() {
    this.server.closeAllConnections();
    await setImmediate();
  }

  count(operation: Operation) {
    return this.requests.filter((request) => request.operation === operation).length;
  }

  private async answer(request: http.IncomingMessage) {
    const body = await text(request).catch(() => undefined);
    if (body === undefined) return undefined;
    const [operation, serve] = this.route(request, body) ?? [];
    this.requests.push({ operation, headers: request.headers });
    if (!operation || !serve) return [404, '<h1>Not Found</h1>'] as Reply;
    const refused = operation === 'token' ? undefined : this.refuseStranger(request, body);
    return refused ?? (this.faults[operation] ?? serve)(serve);
  }

  private route(request: http.IncomingMessage, body: string): [Operation, () => Reply] | undefined {
    const { pathname, searchParams } = new URL(request.url!, this.uri);
    if (pathname === '/iceberg/v1/oauth/tokens') return ['token', () => this.grant(body)];
    if (pathname === '/iceberg/v1/config') return ['config', () => this.configure(searchParams)];
    const root = ['/iceberg/v1', this.prefix, 'namespaces'].filter(Boolean).join('/');
    if (!pathname.startsWith(root)) return undefined;
    const [, levels, , table] = pathname.slice(root.length).split('/').map(decodeURIComponent);
    const json = <Body>() => parseExactly(body) as Body;
    if (!levels) return ['namespace', () => this.addNamespace(json())];
    const namespace = levels.replaceAll('\x1f', '.');
    if (!table) return ['create', () => this.create(namespace, json())];
    const name = `${namespace}.${table}`;
    if (request.method === 'GET') return ['load', () => this.load(name, request)];
    return ['commit', () => this.commit(name, json())];
  }

  private get prefix() {
    return this.options.warehouse && encodeURIComponent(this.options.warehouse);
  }

  private refuseStranger(request: http.IncomingMessage, body: string): Reply | undefined {
    const { token, oauth, sigv4 } = this.options;
    const message = sigv4 && signatureFault(request, body, sigv4);
    if (message) return [403, { message }];
    const given = request.headers.authorization?.replace('Bearer ', '') ?? '';
    if (!(token ?? oauth) || given === token || this.tokens.has(given)) return undefined;
    return refusal(401, 'NotAuthorizedException', `Not a valid token: ${given}`);
  }

  private grant(body: string): Reply {
    const { id, secret, lifeSeconds } = this.options.oauth!;
    const form = Object.fromEntries(new URLSearchParams(body));
    if (
      `${form.grant_type} ${form.client_id} ${form.client_secret}` !==
      `client_credentials ${id} ${secret}`
    ) {
      return [401, { error: 'invalid_client', error_description: `Not ${form.client_secret}` }];
    }
    const token = randomBytes(24).toString('base64');
    this.tokens.add(token);
    return [200, { access_token: token, token_type: 'bearer', expires_in: lifeSeconds }];
  }

  private configure(query: URLSearchParams): Reply {
    const warehouse = query.get('warehouse') ?? undefined;
    if (warehouse === this.options.warehouse) {
      return [
        200,
        { defaults: { prefix: 'overridden' }, overrides: { prefix: this.prefix ?? '' } },
      ];
    }
    return warehouse
      ? refusal(404, 'NoSuchWarehouseException')
      : refusal(400, 'BadRequestException', 'No warehouse was given');
  }

  private addNamespace({ namespace }: { namespace: string[] }): Reply {
    const parent = namespace.slice(0, -1).join('.');
    if (parent && this.options.isFlat) {
      return refusal(400, 'bad_request', 'Multipart namespaces are not supported');
    }
    if (parent && !this.namespaces.has(parent)) return refusal(404, 'NoSuchNamespaceException');
    if (this.namespaces.has(namespace.join('.'))) return refusal(409, 'AlreadyExistsException');
    this.namespaces.add(namespace.join('.'));
    return [200, { namespace }];
  }

  private create(namespace: string, body: NewTableBody): Reply {
    const name = `${namespace}.${body.name}`;
    if (!this.namespaces.has(namespace)) return refusal(404, 'NoSuchNamespaceException');
    if (this.tables.has(name)) return refusal(409, 'AlreadyExistsException');
    const location = `${this.options.location}/${name.replaceAll('.', '/')}`;
    const table = { ...body, spec: body['partition-spec'] };
    return this.keep(name, firstMetadata(location, table, systemClock));
  }

  private load(name: string, { headers }: http.IncomingMessage): Reply {
    const table = this.tables.get(name);
    if (!table) return refusal(404, 'NoSuchTableException');
    const { metadata, metadataUri } = table;
    const isAsked = headers['x-iceberg-access-delegation'] === 'vended-credentials';
    const vended = isAsked ? this.options.vend?.(metadata.location) : undefined;
    return [200, { 'metadata-location': metadataUri, metadata, ...vended }];
  }

  private commit(name: string, change: TableUpdate): Reply {
    const table = this.tables.get(name);
    if (!table) return refusal(404, 'NoSuchTableException');
    // A small id was parsed as a number.
    const asIds = (ids: unknown) => (typeof ids === 'number' ? BigInt(ids) : ids);
    for (const part of [...change.requirements, ...change.updates] as Record<string, unknown>[]) {
      const holder = (part.snapshot ?? part) as Record<string, unknown>;
      for (const [key, value] of Object.entries(holder)) {
        if (/snapshot-ids?$/.test(key))
          holder[key] = Array.isArray(value) ? value.map(asIds) : asIds(value);
      }
    }
    const metadata = nextMetadata(table, change, Date.now(), 10);
    return metadata ? this.keep(name, metadata) : refusal(409, 'CommitFailedException');
  }

  private keep(name: string, metadata: LoadedTable['metadata']): Reply {
    const metadataUri = `${metadata.location}/metadata/${systemClock.token(8)}.metadata.json`;
    this.tables.set(name, { metadata, metadataUri });
    return [200, { 'metadata-location': metadataUri, metadata }];
  }
}
