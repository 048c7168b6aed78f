import { z } from 'zod';
import type { Clock } from '../../../../../base/clock.js';
import type { PenstockError } from '../../../../../base/errors.js';
import { untilSuccess } from '../../../../../base/shared-calls.js';
import type { CatalogSettings } from '../../../../../formats/iceberg/catalog-settings.js';
import { stringifyExactly } from '../../../../../formats/iceberg/metadata-json.js';
import { chooseKeySource, type KeySource } from '../../../../../stores/oss/key-sources.js';
import { thisMachine } from '../../../../../stores/oss/machine.js';
import { anonymous, type Auth, bearer, oauth } from './auth.js';
import { type Service, serviceOf } from './services.js';
import { sigv4 } from './sigv4.js';
import { type CatalogResponse, type CatalogRequest, Transport } from './transport.js';

export type CatalogProperties = Partial<Record<string, string>>;

/** 419 is Iceberg's own status for a token that has expired. */
const UNAUTHENTICATED = [401, 419];
const FORBIDDEN = 403;
/** The clouds answer a wrong key as they do a missing right. */
const BAD_KEY = /signature|security.?token|access.?key|expired|authentication token/i;
const ABOUT_A_WAREHOUSE = /warehouse|bucket|\barn\b/i;

/** What is no text is left out. */
export const properties = z
  .record(z.string(), z.string().optional().catch(undefined))
  .nullish()
  .transform((given): CatalogProperties => given ?? {});

const configuration = z
  .object({ defaults: properties, overrides: properties })
  .partial()
  .refine(({ defaults, overrides }) => defaults ?? overrides);

interface Configured {
  /** What every path starts with. */
  base: string;
  properties: CatalogProperties;
}

/** Authenticated calls on one warehouse of a REST catalog. */
export class CatalogClient {
  readonly service: Service | undefined;
  private readonly transport: Transport;
  private readonly auth: Auth;
  private ownKeys: KeySource | undefined;

  constructor(
    readonly settings: CatalogSettings,
    clock: Clock,
  ) {
    const service = (this.service = serviceOf(settings));
    const transport = (this.transport = new Transport(settings.timeout));
    if (settings.token) this.auth = bearer(settings.token);
    else if (settings.clientSecret) this.auth = oauth(settings, transport, clock);
    else if (service) this.auth = sigv4(service, () => this.alibabaKeys(), transport.timeoutMs);
    else this.auth = anonymous;
  }

  alibabaKeys(): KeySource {
    return (this.ownKeys ??= chooseKeySource(thisMachine()));
  }

  /** Asks the catalog once. */
  readonly configured = untilSuccess(() => this.configure());

  /** A GET, or with a body a POST. Rejects for an outage, and if the sender is refused. */
  async call(action: string, path: string, body?: object): Promise<CatalogResponse> {
    const { base } = await this.configured();
    return this.send(action, new URL(`${base}/${path}`), body);
  }

  close(): void {
    this.transport.close();
  }

  private async configure(): Promise<Configured> {
    const { uri, warehouse } = this.settings;
    const query = warehouse ? `?warehouse=${encodeURIComponent(warehouse)}` : '';
    const answer = await this.send('open the catalog', new URL(`${uri}/v1/config${query}`));
    const { data } = configuration.safeParse(answer.json);
    if (!answer.isOk || !data) throw this.misdirected(answer);

    const properties = { ...data.defaults, ...data.overrides };
    // Another host would get the credentials, and is often a name that only the server knows.
    const moved = data.overrides?.uri?.replace(/\/*$/, '/');
    const root = moved?.startsWith(`${new URL(uri).origin}/`) ? moved : `${uri}/`;
    // The catalog has escaped its prefix.
    return { base: `${root}v1/${properties.prefix ?? ''}`.replace(/\/+$/, ''), properties };
  }

  private misdirected(answer: CatalogResponse): PenstockError {
    const { uri, warehouse } = this.settings;
    if (ABOUT_A_WAREHOUSE.test(answer.reason)) {
      const cure = warehouse ? `check the warehouse ${warehouse}` : 'give its `warehouse`';
      return answer.failure('catalog.no-warehouse', cure);
    }
    const problem = answer.isCatalogs
      ? 'check `uri` and `warehouse`'
      : `${uri} is no Iceberg REST catalog; check \`uri\``;
    return answer.failure('catalog.bad-address', problem);
  }

  private async send(action: string, url: URL, body?: object): Promise<CatalogResponse> {
    const request: CatalogRequest = {
      method: body ? 'POST' : 'GET',
      url,
      headers: {
        accept: 'application/json',
        'x-iceberg-access-delegation': 'vended-credentials',
        ...(body && { 'content-type': 'application/json' }),
      },
      body: body && stringifyExactly(body),
    };
    const first = await this.auth.headersFor(request, { fresh: false });
    let answer = await this.transport.send(action, { ...request, headers: first });
    if (!isRefused(answer)) return answer;

    // A refusal changed nothing, so the same request can go again with a newer token.
    const headers = await this.auth.headersFor(request, { fresh: true });
    if (headers.authorization !== first.authorization) {
      answer = await this.transport.send(action, { ...request, headers });
      if (!isRefused(answer)) return answer;
    }
    throw answer.status === FORBIDDEN && !BAD_KEY.test(answer.reason)
      ? answer.failure('catalog.denied', `access is denied; ${this.auth.cure}`)
      : answer.failure('catalog.bad-key', `the credentials are refused; ${this.auth.cure}`);
  }
}

function isRefused({ status }: CatalogResponse): boolean {
  return status === FORBIDDEN || UNAUTHENTICATED.includes(status);
}
