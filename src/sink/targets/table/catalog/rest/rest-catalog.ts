import type { Clock } from '../../../../../base/clock.js';
import { PenstockError } from '../../../../../base/errors.js';
import { keepSettingsSecret } from '../../../../../base/secrets.js';
import type { CatalogSettings } from '../../../../../formats/iceberg/catalog-settings.js';
import { metadataOf } from '../../../../../formats/iceberg/metadata-json.js';
import type { TableUpdate } from '../../../../../formats/iceberg/updates.js';
import type { Location } from '../../../../../stores/location.js';
import { openStoreAt } from '../../../../../stores/open.js';
import type { KeySource } from '../../../../../stores/oss/key-sources.js';
import type { Keys } from '../../../../../stores/oss/sdk.js';
import type { StoreSettings } from '../../../../../stores/settings.js';
import type { Store } from '../../../../../stores/store.js';
import type { Catalog, LoadedTable, NewTable } from '../catalog.js';
import { badName, checkName } from '../names.js';
import { type Places, TableStore } from '../table-store.js';
import { CatalogClient, type CatalogProperties } from './client.js';
import { type Expiring, Renewing } from '../../../../../base/renewing.js';
import { apiFor, settingsFor } from './storage.js';
import type { CatalogResponse } from './transport.js';
import { keysIn, propertiesFor, type Vended, vendedIn } from './vended.js';

const NOT_FOUND = 404;
const CONFLICT = 409;
/** The unit separator, escaped. A catalog may name another. */
const BETWEEN_NAMESPACES = '%1F';
const ABOUT_A_NAME = /(table|namespace|database)[ _-]?name|\bnamespaces?\b|identifier/i;

/** A store that is open for a table, and follows it. */
interface View extends Places {
  name: string;
  vended: Renewing<Vended>;
}

/** Tables in a catalog that speaks Iceberg's REST protocol. */
export class RestCatalog implements Catalog {
  readonly keepsUp: true | undefined;
  private readonly client: CatalogClient;
  private readonly views = new Map<View, Store>();

  constructor(
    settings: CatalogSettings,
    private readonly sink: { settings: StoreSettings; store: Store },
    private readonly clock: Clock,
  ) {
    keepSettingsSecret(settings);
    this.client = new CatalogClient(settings, clock);
    this.keepsUp = this.client.service?.isManaged || undefined;
  }

  async load(name: string): Promise<LoadedTable | undefined> {
    return (await this.fetch(name))?.table;
  }

  async create(name: string, { schema, spec, properties }: NewTable): Promise<void> {
    const { namespace, table } = split(name);
    const path = `${await this.pathOf(namespace)}/tables`;
    const send = (): Promise<CatalogResponse> =>
      this.client.call(`create the table ${name}`, path, {
        name: table,
        schema,
        'partition-spec': spec,
        'stage-create': false,
        properties: { ...properties, 'format-version': '2' },
      });
    await this.createWithin(namespace, send, name);
  }

  async commit(
    name: string,
    _base: LoadedTable,
    change: TableUpdate,
  ): Promise<LoadedTable | undefined> {
    const { namespace, table } = split(name);
    const body = { identifier: { namespace, name: table }, ...change };
    const answer = await this.callOn(name, 'commit to', body);
    if (answer.status === CONFLICT || isAbsent(answer) || isOutnumbered(answer)) return undefined;
    if (!answer.isOk) throw refusal(answer);
    return this.tableIn(answer, name);
  }

  async storeOf(name: string): Promise<Store> {
    const reload = async (): Promise<{ table: LoadedTable; lease: Expiring<Vended> }> => {
      const found = await this.fetch(name);
      if (found) return found;
      throw new PenstockError('table.replaced', `the table ${name} was dropped`);
    };
    const { table, lease } = await reload();
    const view: View = {
      name,
      table: table.metadata,
      vended: new Renewing(this.clock, async () => (await reload()).lease),
      sinkStore: this.sink.store,
      open: (location) => this.openStore(view, location),
      onClose: () => this.views.delete(view),
    };
    view.vended.take(lease);
    const store = await TableStore.open(view);
    this.views.set(view, store);
    return store;
  }

  close(): void {
    for (const store of this.views.values()) store.close();
    this.client.close();
  }

  private async fetch(
    name: string,
  ): Promise<{ table: LoadedTable; lease: Expiring<Vended> } | undefined> {
    const answer = await this.callOn(name, 'load');
    if (isAbsent(answer)) return undefined;
    if (!answer.isOk) throw refusal(answer, name);
    const table = this.tableIn(answer, name);
    const { properties } = await this.client.configured();
    const lease = vendedIn(answer.json, properties, this.clock.now());
    for (const view of this.viewsOf(name)) view.vended.take(lease);
    return { table, lease };
  }

  private tableIn(answer: CatalogResponse, name: string): LoadedTable {
    const reply = answer.json as { metadata?: unknown; 'metadata-location'?: string } | undefined;
    if (!reply?.metadata) throw answer.failure('catalog.unavailable', 'the reply is not a table');
    const metadata = metadataOf(reply.metadata, `the table ${name}`);
    for (const view of this.viewsOf(name)) view.table = metadata;
    return { metadata, metadataUri: reply['metadata-location'] ?? '' };
  }

  /** Makes the namespace only if `send` finds none, since that takes a further right. */
  private async createWithin(
    namespace: string[],
    send: () => Promise<CatalogResponse>,
    name: string,
  ): Promise<void> {
    let answer = await send();
    if (isAbsent(answer) && namespace.length > 0) {
      const action = `create the namespace ${namespace.join('.')}`;
      const body = { namespace, properties: {} };
      const sendOwn = (): Promise<CatalogResponse> => this.client.call(action, 'namespaces', body);
      await this.createWithin(namespace.slice(0, -1), sendOwn, name);
      answer = await send();
    }
    if (!answer.isOk && answer.status !== CONFLICT) throw refusal(answer, name);
  }

  private async openStore({ vended }: View, location: Location): Promise<Store> {
    if (location.scheme === 'file') return openStoreAt(location, this.sink.settings);
    const { client } = this;
    const folder = `${location.scheme}://${location.bucket}/${location.prefix}`;
    const first = propertiesFor(await vended.get(), folder);
    const api = apiFor(location, first, client);
    const keysOf = (given: CatalogProperties): Keys | undefined =>
      keysIn(given, api) ?? keysIn(given, 'oss');
    let keySource: KeySource | undefined;
    if (keysOf(first)) {
      keySource = {
        name: 'the catalog',
        renewable: true,
        async fetch(options) {
          const keys = keysOf(propertiesFor(await vended.get(options), folder));
          if (keys) return keys;
          throw new PenstockError('store.no-credentials', `the catalog gave no keys for ${folder}`);
        },
      };
    } else if (client.service?.isAlibabas) {
      keySource = client.alibabaKeys();
    }
    const place = { ...location, scheme: api };
    const settings = settingsFor(place, first, client, this.sink.settings);
    return openStoreAt(place, settings, { keySource, isTableBucket: true });
  }

  private async callOn(name: string, verb: string, body?: object): Promise<CatalogResponse> {
    const { namespace, table } = split(name);
    const path = `${await this.pathOf(namespace)}/tables/${encodeURIComponent(table)}`;
    return this.client.call(`${verb} the table ${name}`, path, body);
  }

  private async pathOf(namespace: string[]): Promise<string> {
    const { properties } = await this.client.configured();
    const separator = properties['namespace-separator'] ?? BETWEEN_NAMESPACES;
    return `namespaces/${namespace.map(encodeURIComponent).join(separator)}`;
  }

  private viewsOf(name: string): View[] {
    return [...this.views.keys()].filter((view) => view.name === name);
  }
}

function split(name: string): { namespace: string[]; table: string } {
  checkName(name);
  const parts = name.split('.');
  if (parts.length < 2 || parts.includes('')) throw badName(name, 'write namespace.table');
  return { namespace: parts.slice(0, -1), table: parts.at(-1)! };
}

/** A commit to another branch took the sequence number, which many catalogs call a bad request. */
function isOutnumbered({ isOk, reason }: CatalogResponse): boolean {
  return !isOk && reason.includes('older than last sequence number');
}

function isAbsent({ status, isCatalogs, reason }: CatalogResponse): boolean {
  return status === NOT_FOUND && isCatalogs && !isAboutWarehouse(reason);
}

function isAboutWarehouse(reason: string): boolean {
  return /^no_?such_?(warehouse|(table_?)?bucket)/i.test(reason);
}

/** @param name Given if it may be at fault. */
function refusal(answer: CatalogResponse, name?: string): PenstockError {
  const { status, isCatalogs, reason } = answer;
  if (isAboutWarehouse(reason)) return answer.failure('catalog.no-warehouse', 'check `warehouse`');
  // The address was right at the start, so something now stands before the catalog.
  if (!isCatalogs && (status === NOT_FOUND || status < 400)) {
    return answer.failure('catalog.unavailable', 'the reply is not from the catalog');
  }
  return name && status !== NOT_FOUND && ABOUT_A_NAME.test(reason)
    ? answer.failure('table.bad-name', 'the catalog does not allow the name')
    : answer.failure('catalog.rejected', 'the catalog refuses');
}
