import type { Test } from 'tap';
import { currentSchema, type Schema } from '../../../../../src/formats/iceberg/metadata.js';
import type { TableUpdate } from '../../../../../src/formats/iceberg/updates.js';
import type {
  Catalog,
  LoadedTable,
  NewTable,
} from '../../../../../src/sink/targets/table/catalog/catalog.js';
import { keysIn, publish, textOf } from '../../../../support/stores.js';

const SCHEMA: Schema = {
  type: 'struct',
  'schema-id': 0,
  fields: [
    { id: 1, name: 'at', required: false, type: 'timestamptz' },
    {
      id: 2,
      name: 'tags',
      required: false,
      type: { type: 'list', 'element-id': 3, 'element-required': false, element: 'string' },
    },
  ],
};

export const TABLE: NewTable = {
  schema: SCHEMA,
  spec: {
    'spec-id': 0,
    fields: [{ 'source-id': 1, 'field-id': 1000, name: 'at_day', transform: 'day' }],
  },
  properties: { owner: '订单 "a"' },
};

/** A snapshot with this id, on top of the current one. */
export function append({ metadata }: LoadedTable, id: bigint, at = Date.now()): TableUpdate {
  const parent = metadata['current-snapshot-id'];
  const snapshot = {
    'snapshot-id': id,
    'parent-snapshot-id': parent,
    'sequence-number': metadata['last-sequence-number'] + 1,
    'timestamp-ms': at,
    'manifest-list': `${metadata.location}/metadata/snap-${id}.avro`,
    summary: { operation: 'append' },
  };
  return {
    requirements: [
      { type: 'assert-table-uuid', uuid: metadata['table-uuid'] },
      { type: 'assert-ref-snapshot-id', ref: 'main', 'snapshot-id': parent ?? null },
    ],
    updates: [
      { action: 'add-snapshot', snapshot },
      { action: 'set-snapshot-ref', 'ref-name': 'main', type: 'branch', 'snapshot-id': id },
      { action: 'set-properties', updates: { last: `${id}` } },
    ],
  };
}

export async function made(catalog: Catalog, name: string) {
  await catalog.create(name, TABLE);
  return (await catalog.load(name))!;
}

/** Commits a snapshot for each id in turn. */
export async function appendAll(catalog: Catalog, name: string, ids: bigint[]) {
  let table = (await catalog.load(name))!;
  for (const id of ids) table = (await catalog.commit(name, table, append(table, id)))!;
  return table;
}

export const idsOf = (table?: LoadedTable) =>
  table?.metadata.snapshots.map((s) => s['snapshot-id']);

const CASES: Record<string, (t: Test, catalog: Catalog, name: string) => Promise<void>> = {
  async 'a table is made once, with its namespace'(t, catalog, name) {
    t.equal(await catalog.load(name), undefined);
    await Promise.all([catalog.create(name, TABLE), catalog.create(name, TABLE)]);
    const { metadata } = (await catalog.load(name))!;
    t.same(currentSchema(metadata), SCHEMA);
    t.same(metadata['partition-specs'], [TABLE.spec]);
    t.has(metadata, { 'last-column-id': 3, 'last-partition-id': 1000 });
    t.equal(metadata.properties.owner, TABLE.properties.owner);
    t.match(metadata['table-uuid'], /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/);
    t.strictSame([metadata['current-snapshot-id'], metadata.snapshots], [undefined, []]);
    t.equal((await made(catalog, name)).metadata['table-uuid'], metadata['table-uuid']);
  },

  async 'snapshot ids keep all 63 bits, and small ones are bigints too'(t, catalog, name) {
    await made(catalog, name);
    const ids = [7n, 2n ** 53n + 1n, 2n ** 63n - 1n];
    const committed = await appendAll(catalog, name, ids);
    const loaded = (await catalog.load(name))!;
    t.equal(loaded.metadataUri, committed.metadataUri);
    for (const { metadata } of [committed, loaded]) {
      const links = metadata.snapshots.map((s) => [s['parent-snapshot-id'], s['snapshot-id']]);
      t.strictSame(
        links,
        ids.map((id, n) => [ids[n - 1], id]),
      );
      t.equal(metadata['current-snapshot-id'], ids[2]);
      t.equal(metadata.refs.main['snapshot-id'], ids[2]);
      t.equal(metadata['last-sequence-number'], 3);
    }
  },

  async 'one of many rivals commits, whole'(t, catalog, name) {
    const base = await made(catalog, name);
    const ids = [1n, 2n, 3n, 4n];
    const results = await Promise.all(
      ids.map((id) => catalog.commit(name, base, append(base, id))),
    );
    const winners = ids.filter((_, n) => results[n]);
    const loaded = (await catalog.load(name))!;
    t.equal(winners.length, 1);
    t.strictSame(idsOf(loaded), winners);
    t.equal(loaded.metadata.properties.last, `${winners[0]}`);
  },

  async 'a commit that is sent again is in force once'(t, catalog, name) {
    const base = await made(catalog, name);
    const change = append(base, 1n);
    await catalog.commit(name, base, change);
    await catalog.commit(name, base, change);
    t.strictSame(idsOf(await catalog.load(name)), [1n]);
  },

  async 'a schema changes only from the one that was read'(t, catalog, name) {
    const base = await made(catalog, name);
    const adding = (column: string): TableUpdate => {
      const fields = [...SCHEMA.fields, { id: 4, name: column, required: false, type: 'long' }];
      return {
        requirements: [
          { type: 'assert-current-schema-id', 'current-schema-id': 0 },
          { type: 'assert-last-assigned-field-id', 'last-assigned-field-id': 3 },
        ],
        updates: [
          { action: 'add-schema', schema: { ...SCHEMA, fields }, 'last-column-id': 4 },
          { action: 'set-current-schema', 'schema-id': -1 },
        ],
      };
    };
    const next = (await catalog.commit(name, base, adding('first')))!;
    t.equal(await catalog.commit(name, next, adding('second')), undefined);
    const { metadata } = (await catalog.load(name))!;
    t.has(metadata, { 'current-schema-id': 1, 'last-column-id': 4 });
    t.equal(currentSchema(metadata).fields[2].name, 'first');
  },

  async 'a removed snapshot takes the log before it along'(t, catalog, name) {
    await made(catalog, name);
    const base = await appendAll(catalog, name, [1n, 2n, 3n]);
    await catalog.commit(name, base, {
      requirements: [],
      updates: [{ action: 'remove-snapshots', 'snapshot-ids': [2n] }],
    });
    const loaded = (await catalog.load(name))!;
    t.strictSame(idsOf(loaded), [1n, 3n]);
    t.strictSame(
      loaded.metadata['snapshot-log']!.map((entry) => entry['snapshot-id']),
      [3n],
    );
  },

  async 'a name may have spaces and any script'(t, catalog, name) {
    const odd = `${name} 订单+(a)`;
    await made(catalog, odd);
    t.strictSame(idsOf(await appendAll(catalog, odd, [1n])), [1n]);
    t.equal(await catalog.load(name), undefined);
    for (const bad of [`${name}/x`, `${name}\n`, '..']) {
      await t.rejects(catalog.create(bad, TABLE), { code: 'table.bad-name' });
    }
  },

  async "a table's store takes URIs"(t, catalog, name) {
    const { location } = (await made(catalog, name)).metadata;
    const store = await catalog.storeOf(name);
    const [manifest, file] = [`${location}/metadata/m.avro`, `${location}/data/a=b%2Fc d/f`];
    await store.create(manifest, Buffer.from('manifest'));
    t.equal(await publish(store, file, 'rows'), 'completed');
    t.same([await textOf(store, manifest), await textOf(store, file)], ['manifest', 'rows']);
    t.same(await keysIn(store, `${location}/data/`), [file]);
    await store.delete(file);
    t.equal(await store.head(file), undefined);
  },
};

/** What every catalog must do. */
export async function testCatalog(t: Test, title: string, catalog: Catalog) {
  await t.test(title, async (t) => {
    for (const [n, [title, run]] of Object.entries(CASES).entries()) {
      await t.test(title, (t) => run(t, catalog, `lake${n}.shop.orders`));
    }
  });
}
