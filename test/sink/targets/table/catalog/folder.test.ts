import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import fc from 'fast-check';
import t from 'tap';
import { systemClock } from '../../../../../src/base/clock.js';
import { hasCode } from '../../../../../src/base/errors.js';
import {
  FolderCatalog,
  type FolderOptions,
} from '../../../../../src/sink/targets/table/catalog/folder.js';
import { openStore } from '../../../../../src/stores/open.js';
import type { Store } from '../../../../../src/stores/store.js';
import { MemoryStore } from '../../../../support/memory-store.js';
import { keysIn, openEmulated, startEmulator, textOf } from '../../../../support/stores.js';
import { append, appendAll, idsOf, made, TABLE, testCatalog } from './conformance.js';

const HINT = 'metadata/version-hint.text';
const keyOf = (version: number) => `metadata/v${version}.metadata.json`;
const catalogOn = (store: Store, options?: FolderOptions) =>
  new FolderCatalog(store, systemClock, { keepVersions: 2, ...options });

/** The caller's next call of this method waits until `meanwhile` is done. */
function sleepAt(store: Store, method: 'create' | 'overwrite', meanwhile: () => Promise<unknown>) {
  const real = store[method].bind(store);
  Object.assign(store, {
    async [method](key: string, bytes: Buffer) {
      Object.assign(store, { [method]: real });
      await meanwhile();
      return real(key, bytes);
    },
  });
}

await testCatalog(t, 'in memory', catalogOn(new MemoryStore()));

await t.test('in a directory', async (t) => {
  const directory = `${t.testdir()}/with space`;
  const catalog = catalogOn(await openStore({ url: pathToFileURL(directory).href }));
  await testCatalog(t, 'conforms', catalog);
  t.equal((await made(catalog, '')).metadata.location, `file://${directory}`, 'not escaped');
  t.equal(readFileSync(`${directory}/${HINT}`, 'utf8'), '1');
});

for (const versioning of [undefined, 'enabled'] as const) {
  await t.test(`a writer that slept past pruning loses; versioning: ${versioning}`, async (t) => {
    const store = await openEmulated(t, await startEmulator(t, { versioning }));
    const catalog = catalogOn(store);
    const base = await made(catalog, '');
    sleepAt(store, 'create', () => appendAll(catalog, '', [1n, 2n, 3n]));
    t.equal(await catalog.commit('', base, append(base, 9n)), undefined);
    t.strictSame(idsOf(await appendAll(catalog, '', [4n])), [1n, 2n, 3n, 4n]);
    t.same(await keysIn(store), [keyOf(4), keyOf(5), HINT]);
    t.equal(await textOf(store, HINT), '5');
  });
}

await t.test('a reader that slept past pruning does not take a refilled key', async (t) => {
  const store = new MemoryStore();
  const catalog = catalogOn(store);
  await made(catalog, '');
  const read = store.read.bind(store);
  store.read = async function* (key) {
    if (key === keyOf(1)) {
      store.read = read;
      const { bytes } = store.objects.get(key)!;
      await appendAll(catalog, '', [1n, 2n]);
      await store.create(key, bytes);
    }
    yield* read(key);
  };
  await t.rejects(catalog.load(''), { code: 'store.stale', retryable: true });
  t.strictSame(idsOf(await catalog.load('')), [1n, 2n]);
});

await t.test('a listing that lacks the newest is stepped up from', async (t) => {
  const store = new MemoryStore();
  const catalog = catalogOn(store, { keepVersions: 9 });
  await made(catalog, '');
  await appendAll(catalog, '', [1n, 2n]);
  await store.delete(HINT);
  store.list = async function* () {};
  t.strictSame(idsOf(await catalog.load('')), [1n, 2n]);
});

await t.test(
  'a reader that slept past pruning, with a listing that lags, sees a table',
  async (t) => {
    const store = new MemoryStore();
    const catalog = catalogOn(store);
    await made(catalog, '');
    const list = store.list.bind(store);
    store.list = async function* () {
      store.list = list;
      await appendAll(catalog, '', [1n, 2n]);
      yield* [];
    };
    await t.rejects(catalog.load(''), { code: 'store.stale', retryable: true });
    t.strictSame(idsOf(await catalog.load('')), [1n, 2n]);
  },
);

await t.test('a refusal that answers our own request is a success', async (t) => {
  const store = new MemoryStore();
  const catalog = catalogOn(store);
  const base = await made(catalog, '');
  const create = store.create.bind(store);
  store.create = (key, bytes) => create(key, bytes).then(() => create(key, bytes));
  t.strictSame(idsOf(await catalog.commit('', base, append(base, 1n))), [1n]);
});

await t.test('the hint', async (t) => {
  const store = new MemoryStore();
  const catalog = catalogOn(store);
  await made(catalog, '');
  sleepAt(store, 'overwrite', () => appendAll(catalog, '', [2n]));
  await appendAll(catalog, '', [1n]);
  t.equal(await textOf(store, HINT), '3', 'is mended by the writer that set it back');
  for (const wrong of ['1', '99', '', 'x', '2.5']) {
    await store.overwrite(HINT, Buffer.from(wrong));
    t.strictSame(idsOf(await catalogOn(store, { isReadOnly: true }).load('')), [1n, 2n]);
    t.equal(await textOf(store, HINT), wrong);
    await catalog.load('');
    t.equal(await textOf(store, HINT), '3');
  }
});

await t.test('a table that was dropped, or made again, takes no old commit', async (t) => {
  const store = new MemoryStore();
  const catalog = catalogOn(store);
  const base = await made(catalog, '');
  store.objects.clear();
  t.equal(await catalog.commit('', base, append(base, 1n)), undefined);
  await made(catalog, '');
  t.equal(await catalog.commit('', base, append(base, 1n)), undefined);
  t.same(await keysIn(store), [keyOf(1), HINT]);
});

await t.test('times never go back, and the log of versions is bounded', async (t) => {
  let now = 9000;
  const clock = { ...systemClock, now: () => now };
  const catalog = new FolderCatalog(new MemoryStore(), clock, { keepVersions: 3 });
  let table = await made(catalog, 'a');
  for (now of [9500, 100, 9700, 200]) {
    table = (await catalog.commit('a', table, append(table, BigInt(now), now)))!;
  }
  const { metadata } = (await catalog.load('a'))!;
  t.equal(metadata['last-updated-ms'], 9700);
  t.same(
    metadata['snapshot-log']!.map((entry) => entry['timestamp-ms']),
    [9500, 9500, 9700, 9700],
  );
  t.same(metadata['metadata-log'], [
    { 'metadata-file': `memory://store/a/${keyOf(3)}`, 'timestamp-ms': 9500 },
    { 'metadata-file': `memory://store/a/${keyOf(4)}`, 'timestamp-ms': 9700 },
  ]);
});

await t.test("other writers' metadata", async (t) => {
  const store = new MemoryStore();
  const catalog = catalogOn(store, { keepVersions: 9 });
  await made(catalog, '');
  const text = await textOf(store, keyOf(1));
  const loadWith = async (edit: object | string) => {
    const edited =
      typeof edit === 'string' ? edit : JSON.stringify({ ...JSON.parse(text), ...edit });
    await store.overwrite(keyOf(1), Buffer.from(edited));
    return (await catalog.load(''))!;
  };

  const absent = { 'current-snapshot-id': null, refs: undefined, properties: null };
  const { metadata } = await loadWith({ ...absent, snapshots: undefined });
  t.strictSame(
    [metadata['current-snapshot-id'], metadata.refs, metadata.properties, metadata.snapshots],
    [undefined, {}, {}, []],
  );

  for (const [edit, code, message] of [
    [{ 'format-version': 1 }, 'table.unsupported', /has format version 1/],
    [{ 'format-version': 3 }, 'table.unsupported', /has format version 3/],
    [{ location: 's3://other/t' }, 'table.unsupported', /was made at s3:\/\/other\/t/],
    [text.slice(0, 90), 'table.damaged', /v1.metadata.json: it is not JSON/],
    ['null', 'table.damaged', /the whole/],
    [{ schemas: [{ type: 'struct' }] }, 'table.damaged', /schemas.0.fields/],
    [{ 'current-schema-id': 5 }, 'table.damaged', /lacks its current schema/],
    [{ 'current-snapshot-id': 5 }, 'table.damaged', /lacks its current snapshot/],
  ] as const) {
    await t.rejects(loadWith(edit), { code, message, retryable: false });
  }

  const unknown = '"later":{"id":9223372036854775807,"ratio":0.12345678901234567890123}';
  await loadWith(text.replace('{', `{${unknown},`).replace('"name":"at"', '$&,"unit":"µs"'));
  await appendAll(catalog, '', [1n]);
  for (const kept of [unknown, '"unit":"µs"']) t.match(await textOf(store, keyOf(2)), kept);

  await store.create('a/metadata/00000-5f.metadata.json', Buffer.from(text));
  await t.rejects(catalog.create('a', TABLE), { message: /belongs to a catalog/ });
  await store.create('b/metadata/v1.gz.metadata.json', Buffer.from(text));
  await t.rejects(catalog.load('b'), { code: 'table.unsupported' });
});

await t.test('writers that doze at every step commit each snapshot once', async (t) => {
  const IDS = [1n, 2n, 3n, 4n, 5n, 6n, 7n, 8n, 9n];
  await fc.assert(
    fc.asyncProperty(
      fc.infiniteStream(fc.noBias(fc.nat(19)).map((n) => (n === 0 ? 200 : n % 3))),
      fc.integer({ min: 1, max: 3 }),
      async (naps, keepVersions) => {
        const store = new MemoryStore();
        let now = 0;
        const asleep: { until: number; wake: () => void }[] = [];
        const doze = () =>
          new Promise<void>((wake) => {
            asleep.push({ until: now + (naps.next().value as number), wake });
            setImmediate(() => {
              const first = asleep.sort((a, b) => a.until - b.until).shift()!;
              now = first.until;
              first.wake();
            });
          });
        for (const method of ['create', 'overwrite', 'delete', 'stampOf'] as const) {
          const real = store[method].bind(store);
          Object.assign(store, {
            [method]: (key: string, bytes: Buffer) => doze().then(() => real(key, bytes)),
          });
        }
        for (const method of ['read', 'list'] as const) {
          const real = store[method].bind(store);
          Object.assign(store, {
            async *[method](key: string) {
              await doze();
              yield* real(key);
            },
          });
        }
        const catalog = catalogOn(store, { keepVersions });
        await made(catalog, '');
        const unlessStale = (error: unknown) =>
          hasCode(error, 'store.stale') ? undefined : Promise.reject(error as Error);
        const write = async (ids: bigint[]) => {
          for (const id of ids) {
            for (let isDone = false; !isDone;) {
              const base = await catalog.load('').catch(unlessStale);
              if (!base) continue;
              isDone =
                idsOf(base)!.includes(id) ||
                Boolean(await catalog.commit('', base, append(base, id)).catch(unlessStale));
            }
          }
        };
        await Promise.all([0, 3, 6].map((from) => write(IDS.slice(from, from + 3))));
        assert.equal(await textOf(store, HINT), '10');
        assert.deepEqual(idsOf(await catalog.load(''))!.sort(), IDS);
      },
    ),
    { seed: 21, endOnFailure: true, numRuns: 20 },
  );
  t.pass();
});
