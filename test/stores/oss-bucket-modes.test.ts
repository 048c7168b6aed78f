import { readFileSync } from 'node:fs';
import t from 'tap';
import { collect } from '../support/collect.js';
import { keysIn, openEmulated, publish, stage, startEmulator, textOf } from '../support/stores.js';

const [one, two] = [Buffer.from('one'), Buffer.from('two')];

for (const versioning of ['off', 'enabled', 'suspended'] as const) {
  await t.test(
    `versioning ${versioning}: many daemons probe at once and leave nothing`,
    async (t) => {
      const emulator = await startEmulator(t, { versioning });
      const stores = await Promise.all(Array.from({ length: 12 }, () => openEmulated(t, emulator)));
      await Promise.all(stores.map((store) => store.prepare()));
      t.same(emulator.versionedKeys(), [], 'not even a delete marker');
      await stores[0].create('entry', one);
      t.equal(emulator.objects()[0].type, versioning === 'off' ? 'Normal' : 'Appendable');
    },
  );
}

await t.test('the probe believes what happens, not what headers say', async (t) => {
  const emulator = await startEmulator(t);
  const store = await openEmulated(t, emulator);
  emulator.ignore('forbid-overwrite');
  t.equal(await store.create('entry', one), 'created');
  t.equal(await store.create('entry', two), 'exists');

  emulator.ignore('append-position');
  await t.rejects(store.prepare(), { code: 'store.not-create-only', retryable: false });
  t.same(await keysIn(store), ['entry']);
});

await t.test('a store that refuses only writes in sequence is caught', async (t) => {
  const emulator = await startEmulator(t);
  const store = await openEmulated(t, emulator);
  await store.prepare();
  emulator.ignore('racing-writes');
  t.same(
    [await store.create('entry', one), await store.create('entry', two)],
    ['created', 'exists'],
  );
  await t.rejects(store.prepare(), { code: 'store.not-create-only', message: /race/ });
  t.same(await keysIn(store), ['entry']);
});

await t.test('a racer of the probe may lose its reply, or fail', async (t) => {
  const emulator = await startEmulator(t);
  const store = await openEmulated(t, emulator);
  emulator.inject({ type: 'drop-reply' }, { times: 1 });
  emulator.inject({ type: 'fail', status: 409, code: 'StaleFile' }, { times: 2 });
  await store.prepare();
  t.same(emulator.objects(), []);
});

await t.test('under a retention policy, a protected key is a key that is taken', async (t) => {
  const emulator = await startEmulator(t, { worm: true });
  const store = await openEmulated(t, emulator);
  t.same(
    [await store.create('entry', one), await store.create('entry', two)],
    ['created', 'exists'],
  );
  await t.rejects(store.delete('entry'), { code: 'store.immutable', retryable: false });
  const [first, twin] = [await stage(store, 'part', 'first'), await stage(store, 'part', 'twin')];
  t.equal(await store.completeUpload(first.upload, first.etags), 'completed');
  t.equal(await store.completeUpload(twin.upload, twin.etags), 'gone');
  emulator.inject({ type: 'fail', status: 409, code: 'FileImmutable' }, { times: 1 });
  await store.abortUpload(twin.upload);
  t.same([await textOf(store, 'entry'), await textOf(store, 'part')], ['one', 'first']);
});

await t.test('a probe is hidden even where versions cannot be deleted', async (t) => {
  const emulator = await startEmulator(t, { versioning: 'enabled' });
  const where = ({ query }) => query.has('versionId');
  emulator.inject({ type: 'fail', status: 403, code: 'AccessDenied' }, { where });
  await (await openEmulated(t, emulator)).prepare();
  t.same(emulator.objects(), []);
});

await t.test('versioning that comes on later stops creates until the next prepare', async (t) => {
  const emulator = await startEmulator(t);
  const store = await openEmulated(t, emulator);
  await store.create('before', one);
  emulator.setVersioning('enabled');
  const changed = { code: 'store.versioning-changed', retryable: false };
  await t.rejects(store.create('during', one), changed);
  await t.rejects(store.create('before', two), changed);
  await store.prepare();
  t.equal(await store.create('before', two), 'exists');
  t.equal(await store.create('after', two), 'created');
  t.equal(await textOf(store, 'before'), 'one');
});

await t.test('with versioning, only an empty marker can return after a delete', async (t) => {
  const store = await openEmulated(t, await startEmulator(t, { versioning: 'enabled' }));
  await store.create('key', one);
  await store.delete('key');
  await t.rejects(store.create('key', two), { code: 'store.deleted-key', retryable: false });
  t.equal(await store.create('key', Buffer.alloc(0)), 'created');
});

for (const versioning of ['off', 'enabled'] as const) {
  await t.test(
    `versioning ${versioning}: all is encrypted, and only data is archived`,
    async (t) => {
      const emulator = await startEmulator(t, { versioning });
      const settings = {
        encryption: 'KMS',
        encryptionKeyId: 'key-1',
        storageClass: 'Archive',
      } as const;
      const store = await openEmulated(t, emulator, { settings });
      await store.create('_penstock/entry', one);
      await publish(store, '_dead-letter/part', 'x');
      await publish(store, 'day/part', 'x');
      const sse = 'x-oss-server-side-encryption';
      t.strictSame(
        emulator
          .objects()
          .map(({ attributes: a }) => [a['x-oss-storage-class'], a[sse], a[`${sse}-key-id`]]),
        [
          ['Standard', 'KMS', 'key-1'],
          ['Standard', 'KMS', versioning === 'off' ? 'key-1' : undefined],
          ['Archive', 'KMS', 'key-1'],
        ],
      );
      t.match(await store.head('day/part'), { size: 1 });
      await t.rejects(textOf(store, 'day/part'), { code: 'store.archived' });
    },
  );
}

await t.test("a sink does not see its neighbour's objects or uploads", async (t) => {
  const emulator = await startEmulator(t);
  const open = (prefix: string) =>
    openEmulated(t, emulator, { settings: emulator.settings(prefix) });
  const [sink, neighbour, whole] = await Promise.all(['sink', 'sink2', ''].map(open));
  await publish(neighbour, 'done', 'x');
  await stage(neighbour, 'open', 'x');
  t.same([await keysIn(sink), await collect(sink.listUploads())], [[], []]);
  t.same(await keysIn(whole), ['sink2/done']);
  t.match(await collect(whole.listUploads()), [{ key: 'sink2/open' }]);
  await t.rejects(sink.beginUpload('é'.repeat(510)), { code: 'store.bad-name' });
});

await t.test('the RAM policy grants exactly the actions that the store uses', async (t) => {
  const emulator = await startEmulator(t, { versioning: 'enabled' });
  const store = await openEmulated(t, emulator);
  await store.create('_penstock/entry', one);
  await textOf(store, '_penstock/entry');
  await store.delete('_penstock/entry');
  await publish(store, 'part', 'x');
  await store.head('part');
  await store.abortUpload((await stage(store, 'other', 'x')).upload);
  await Promise.all([keysIn(store), collect(store.listUploads())]);

  const used = emulator.requests.map(({ operation, method, query }) => {
    if (method === 'PUT' || method === 'POST') return 'PutObject';
    if (query.has('versionId')) return 'DeleteObjectVersion';
    return { HeadObject: 'GetObject', ListObjectsV2: 'ListObjects' }[operation] ?? operation;
  });
  const policy = readFileSync(
    new URL('../../native-config/ram-policy.json', import.meta.url),
    'utf8',
  );
  // The others are for tables.
  const forFiles = JSON.parse(policy).Statement.slice(0, 3);
  const granted = forFiles.flatMap(({ Action }) => Action);
  t.same([...new Set(used)].map((action) => `oss:${action}`).sort(), granted.sort());
});
