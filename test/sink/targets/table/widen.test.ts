import t from 'tap';
import { scanTable } from '../../../../src/cli/rows/scan.js';
import { PenstockError } from '../../../../src/base/errors.js';
import type { DataFile } from '../../../../src/formats/iceberg/data-file.js';
import {
  currentSchema,
  currentSnapshot,
  type Schema,
} from '../../../../src/formats/iceberg/metadata.js';
import { jsonLines } from '../../../../src/formats/parquet/read/json-lines.js';
import { retryUntilAborted } from '../../../../src/sink/commit/retry.js';
import { FolderCatalog } from '../../../../src/sink/targets/table/catalog/folder.js';
import type { Rewrite } from '../../../../src/sink/targets/table/rewriter.js';
import { liveFiles } from '../../../../src/sink/targets/table/snapshot-files.js';
import { IcebergTable } from '../../../../src/sink/targets/table/table.js';
import { widen } from '../../../../src/sink/targets/table/upkeep/widen.js';
import { canWiden, successorsOf } from '../../../../src/sink/targets/table/upkeep/widened.js';
import { collect } from '../../../support/collect.js';
import {
  buildDeletes,
  buildFile,
  rewriteInMemory,
  schemaOf,
  storeFile,
} from '../../../support/table-files.js';
import { commit, Rig } from './rig.js';

const SCHEMA = schemaOf({ key: 'string', price: 'long' });
const MADE = { 'penstock.made': 'true' };

const withPrice = (id: number, type: string): Schema => ({
  ...SCHEMA,
  'schema-id': id - 2,
  fields: [SCHEMA.fields[0]!, { ...SCHEMA.fields[1]!, id, type }],
});

/** A table that is partitioned by `key`, as two daemons see it. */
async function setUp() {
  const { store, clock } = new Rig();
  const catalog = new FolderCatalog(store, clock);
  const fields = [{ 'source-id': 1, 'field-id': 1000, name: 'key', transform: 'identity' }];
  await catalog.create('', { schema: SCHEMA, spec: { 'spec-id': 0, fields }, properties: MADE });
  const retry = retryUntilAborted(clock, new AbortController().signal, () => {});
  const open = async () => (await IcebergTable.load('', catalog, { clock, retry }))!;
  const [table, rival] = [await open(), await open()];
  const rewritten: string[] = [];

  async function add(key: string, built: ReturnType<typeof buildFile>, own?: Partial<DataFile>) {
    const file = await storeFile(rival, built, { partition: [btoa(key)], ...own });
    await commit(rival, [file]);
    return file;
  }
  return {
    ...{ catalog, table, rival, rewritten, add },
    append: (key: string, ...prices: unknown[]) =>
      add(
        key,
        buildFile(
          SCHEMA,
          prices.map((price) => ({ key, price })),
        ),
      ),
    /** `meanwhile` runs after the first copy has been made. */
    widenTo(type: string, meanwhile?: () => Promise<unknown>, maxBytes = Infinity) {
      const rewrite: Rewrite = async (...job) => {
        const copy = await rewriteInMemory(...job);
        const isFirst = rewritten.length === 0;
        rewritten.push(...job[1].map(({ path }) => path));
        if (isFirst) await meanwhile?.();
        return copy;
      };
      const id = table.metadata['last-column-id'];
      return widen(table, withPrice(id + 1, type), id + 1, { [id]: id + 1 }, rewrite, maxBytes);
    },
    /** The prices, as a reader that knows nothing of widening finds them. */
    async prices() {
      const reader = await open();
      reader.metadata.properties = {};
      let text = '';
      for await (const { rows } of scanTable(reader)) text += jsonLines(rows).toString();
      return [...text.matchAll(/"price":(.*)}/g)].map(([, price]) => price).sort();
    },
    /** Copies that are not in the table. */
    async strays() {
      const reader = await open();
      const live = await collect(liveFiles(reader, currentSnapshot(reader.metadata)));
      const copies = [...store.objects.keys()].filter((key) => key.includes('/merged-'));
      return copies.filter((key) => !live.some(({ path }) => path.endsWith(key)));
    },
  };
}

t.test(
  'one commit swaps the files that hold the column, and can be followed by another',
  async (t) => {
    const { table, append, add, widenTo, prices, rewritten, strays } = await setUp();
    const holders = [await append('a', 1, null), await append('a', 2), await append('b', -3)];
    await append('c', null);
    await add('c', buildFile(schemaOf({ key: 'string' }), [{ key: 'c' }]));
    const foreign = await add('d', buildFile(SCHEMA, [{ key: 'd', price: 4 }]), {
      path: `${table.folderFor('data')}/00000.parquet`,
      columns: [],
    });
    t.equal(await widenTo('decimal(38,1)'), 'done');
    t.strictSame(rewritten.sort(), [...holders, foreign].map(({ path }) => path).sort());
    t.strictSame(await prices(), ['-3.0', '1.0', '2.0', '4.0', 'null', 'null', 'null']);
    t.equal(table.metadata.snapshots.length, 7);
    t.match(currentSnapshot(table.metadata), {
      'schema-id': 1,
      summary: { 'added-data-files': '3' },
    });

    t.equal(await widenTo('decimal(38,2)'), 'done');
    t.match(await prices(), ['-3.00', '1.00', '2.00', '4.00']);
    t.strictSame(successorsOf(table.metadata), { 2: 3, 3: 4 });
    t.equal((await strays()).length, 3, 'the first copies stay for older snapshots');
  },
);

t.test('even an empty table gets a snapshot, with which a late fold conflicts', async (t) => {
  const { table, widenTo } = await setUp();
  t.equal(await widenTo('double'), 'done');
  t.match(
    [currentSchema(table.metadata).fields[1], table.metadata.snapshots.length],
    [{ id: 3 }, 1],
  );
});

t.test('what rivals add, compact and delete meanwhile is caught up with', async (t) => {
  const { rival, append, add, widenTo, prices, rewritten, strays } = await setUp();
  const [kept, merged, thinned] = [
    await append('a', 1),
    await append('b', 2),
    await append('c', 3, 4),
  ];
  const outcome = await widenTo('double', async () => {
    await append('a', 5);
    const copy = buildFile(SCHEMA, [{ key: 'b', price: 2 }]);
    const added = await storeFile(rival, copy, { partition: merged.partition });
    await commit(rival, [added], { operation: 'replace', removed: new Set([merged.path]) });
    await add('c', buildDeletes(thinned.path, [0]), { content: 'position-deletes' });
  });
  t.equal(outcome, 'done');
  t.strictSame(await prices(), ['1', '2', '4', '5']);
  t.equal(rewritten.filter((path) => path === kept.path).length, 1, 'what is done is reused');
  t.strictSame(await strays(), []);
});

t.test("after a rival's schema, or a refusal, nothing is left", async (t) => {
  type Table = Awaited<ReturnType<typeof setUp>>;
  const refusal = { refused: [2] };
  const cases: Record<string, [string | object, (table: Table) => Promise<unknown>]> = {
    'the same widening': [
      'outdated',
      ({ rival }) => widen(rival, withPrice(3, 'double'), 3, { 2: 3 }, rewriteInMemory, Infinity),
    ],
    'bounds that do not survive': [refusal, ({ append }) => append('b', '9007199254740993')],
    'a value that no bound shows': [
      refusal,
      ({ add }) => add('b', buildFile(SCHEMA, [{ price: '9007199254740993' }]), { columns: [] }),
    ],
    'equality deletes': [
      refusal,
      ({ add }) => add('a', buildFile(SCHEMA, [{ price: 1 }]), { content: 'equality-deletes' }),
    ],
    'an ORC file': [
      refusal,
      ({ add }) => add('b', buildFile(SCHEMA, [{ price: 1 }]), { format: 'ORC' }),
    ],
    'too many bytes': [
      refusal,
      ({ add }) => add('b', buildFile(SCHEMA, [{ price: 1 }]), { size: 1e6 }),
    ],
  };
  for (const [name, [outcome, meanwhile]] of Object.entries(cases)) {
    const one = await setUp();
    await one.append('a', 1);
    t.strictSame(await one.widenTo('double', () => meanwhile(one), 1e6), outcome, name);
    t.strictSame(await one.strays(), []);
    t.equal(one.table.metadata.schemas.length, outcome === refusal ? 1 : 2);
    if (name.startsWith('bounds')) t.equal(one.rewritten.length, 1, 'that file is not read');
  }
});

t.test('an unclear reply deletes nothing that may be committed', async (t) => {
  for (const [isApplied, isClosing] of [
    [true, false],
    [false, false],
    [true, true],
    [false, true],
  ]) {
    const { catalog, append, widenTo, prices, strays, rewritten } = await setUp();
    await append('a', 1);
    const send = catalog.commit.bind(catalog);
    let arrive = async (): Promise<unknown> => undefined;
    catalog.commit = async (...request) => {
      catalog.commit = send;
      if (isApplied) await send(...request);
      else arrive = () => send(...request);
      if (isClosing) throw new PenstockError('log.abandoned', 'closed');
      throw new PenstockError('catalog.unavailable', 'no reply', { retryable: true });
    };
    const outcome = await widenTo('decimal(38,1)').catch(() => 'failed');
    t.equal(outcome, isClosing ? 'failed' : 'done');
    await arrive();
    t.strictSame([await prices(), await strays(), rewritten.length], [['1.0'], [], 1]);
  }
});

t.test('only a field that nothing else names can be widened', async (t) => {
  const { metadata } = (await setUp()).table;
  t.strictSame([canWiden(metadata, 1), canWiden(metadata, 2)], [false, true]);
  for (const other of [
    { properties: {} },
    { 'sort-orders': [{ fields: [{ 'source-id': 2 }] }] },
    { schemas: [{ ...SCHEMA, 'identifier-field-ids': [2] }] },
  ]) {
    t.notOk(canWiden({ ...metadata, ...other }, 2));
  }
  for (const text of ['{', 'null', '{"3":2}']) {
    const properties = { 'penstock.widened': text };
    t.throws(() => successorsOf({ ...metadata, properties }), { code: 'table.damaged' });
  }
});
