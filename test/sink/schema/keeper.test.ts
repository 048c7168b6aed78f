import { readFileSync } from 'node:fs';
import t from 'tap';
import { PenstockError } from '../../../src/base/errors.js';
import { DAY, SECOND } from '../../../src/base/units.js';
import { withoutRetry } from '../../../src/sink/commit/access.js';
import { newestSchema } from '../../../src/sink/schema/versions.js';
import { CHECKPOINT_MS, Lake } from './rig.js';

const SCHEMAS = /^_penstock\/schema\//;
const FIRST = '_penstock/schema/events/999999998.json';
/** Every chunk makes a row group at once, so its new columns are told to the workers. */
const EAGER = { sink: { rowGroupSize: '10B' } };
const lagging = async (only) => (only ? [{ ...only, groupOffset: 0, end: 9 }] : []);

const typesOf = async (lake: Lake, name: string) =>
  (await lake.files()).map(({ columns }) => columns[name]);

await t.test('a partition whose first chunk is late has its say', async (t) => {
  const lake = new Lake(t);
  const daemon = await lake.daemon({ positions: lagging });
  const [early, late] = [await daemon.claim(0), await daemon.claim(1)];
  await early.send({ price: 10 });
  const finished = early.writer.finish();
  await lake.timeline.run(4 * SECOND);
  t.same(lake.keys(SCHEMAS), []);

  await late.send({ price: 10.5 });
  await lake.timeline.run(SECOND / 10);
  await Promise.all([finished, late.writer.finish()]);
  t.same(await typesOf(lake, 'price'), ['DOUBLE #2', 'DOUBLE #2']);
  t.equal(lake.keys(SCHEMAS).length, 1);
});

await t.test('one that has no lag, or stays silent, is not waited for', async (t) => {
  for (const [positions, ms] of [
    [undefined, SECOND / 10],
    [lagging, 5.1 * SECOND],
  ] as const) {
    const lake = new Lake(t);
    const daemon = await lake.daemon({ positions });
    const [busy] = [await daemon.claim(0), await daemon.claim(1)];
    await busy.send({ price: 10 });
    void busy.writer.finish();
    await lake.timeline.run(ms);
    t.equal(busy.commits.length, 1);
  }
});

await t.test("rows that still wait take a rival's types and ids", async (t) => {
  const lake = new Lake(t);
  const second = await (await lake.daemon()).claim(1);
  await second.send({ note: 'n', price: 3 });
  await lake.commit([{ price: 2.5 }]);
  await second.writer.finish();
  t.match(await lake.files(), [
    { columns: { price: 'DOUBLE #2' } },
    { columns: { price: 'DOUBLE #2', note: 'BYTE_ARRAY #3' }, rows: [{ price: 3 }] },
  ]);
});

await t.test('rows that are encoded with another type are read again', async (t) => {
  const lake = new Lake(t);
  const daemon = await lake.daemon(EAGER);
  const before = await daemon.claim(1);
  await before.send({ price: 3 }, { price: 'free' });
  await lake.commit([{ price: 2.5 }]);
  await t.rejects(before.writer.finish(), { code: 'schema.changed', retryable: true });

  const again = await daemon.claim(1);
  await again.send({ price: 3 }, { price: 'free' });
  await again.writer.finish();
  t.same(await typesOf(lake, 'price'), ['DOUBLE #2', 'DOUBLE #2']);
  t.match(
    lake.keys(/^_dead/).map((key) => JSON.parse(lake.text(key))),
    [{ code: 'record.wrong-type', offset: 1 }],
  );
  t.ok(daemon.isBalanced());
});

await t.test('data that keeps widening is committed after three restarts', async (t) => {
  const lake = new Lake(t);
  const daemon = await lake.daemon(EAGER);
  // Each chunk widens the column that the one before brought, and brings another.
  const chunkAt = (n: number) => [{ [`f${n - 1}`]: 1 }, { [`f${n - 1}`]: 1.5, [`f${n}`]: 1 }];
  const endings = [];
  for (let tries = 0; tries < 4; tries++) {
    const { send, failures, commits } = await daemon.claim();
    for (let n = 0; n < 20 && failures.length + commits.length === 0; n++) {
      await send(...chunkAt(n));
      await lake.timeline.run(0);
    }
    endings.push(failures[0]?.code ?? commits[0]?.to);
  }
  t.same(endings, ['schema.changed', 'schema.changed', 'schema.changed', 8]);
});

await t.test('an empty list is kept once its column has been seen', async (t) => {
  const lake = new Lake(t);
  await lake.commit([{ id: 0 }]);
  const { send, writer } = await (await lake.daemon()).claim();
  for (const tags of [[1], []]) await send({ tags });
  await writer.finish();
  t.strictSame(
    (await lake.files())[1]!.rows.map(({ tags }) => tags),
    [[1n], []],
  );
});

await t.test('a version whose reply is lost is found again', async (t) => {
  const lake = new Lake(t);
  const { send, writer } = await (await lake.daemon()).claim();
  const { store } = lake;
  const { create } = store;
  store.create = async (key, bytes) => {
    store.create = create;
    await store.create(key, bytes);
    throw new PenstockError('store.unavailable', 'no reply came', { retryable: true });
  };
  await send({ price: 1 });
  const finished = writer.finish();
  await lake.timeline.run(10 * SECOND);
  await finished;
  t.same([lake.keys(SCHEMAS), await typesOf(lake, 'price')], [[FIRST], ['INT64 #2']]);
});

await t.test('the schema outlives a rule that expires old objects', async (t) => {
  const lake = new Lake(t);
  const { told } = await lake.commit([{ price: 2.5 }]);
  await lake.timeline.run(2 * DAY + CHECKPOINT_MS);
  t.equal(lake.keys(SCHEMAS).length, 3, 'it is written once a day');
  for (const [key, { modifiedAt }] of lake.store.objects) {
    if (modifiedAt < 1.5 * DAY) lake.store.objects.delete(key);
  }
  const next = await lake.commit([{ price: 3 }]);
  t.same([await typesOf(lake, 'price'), told.version, next.told.version], [['DOUBLE #2'], 1, 1]);
});

await t.test('a damaged version stops claims until it is mended', async (t) => {
  const lake = new Lake(t);
  await lake.commit([{ price: 2.5 }]);
  const stored = lake.store.objects.get(FIRST)!;
  const { bytes } = stored;
  const daemon = await lake.daemon();
  for (const [text, code] of [
    [bytes.toString().slice(0, 50), 'schema.damaged'],
    [bytes.toString().replace('double', 'real'), 'schema.damaged'],
    [bytes.toString().replace('"seq":1', '"seq":2'), 'schema.damaged'],
    [bytes.toString().replace('{', '{"requires":["x"],'), 'log.unknown-feature'],
  ] as const) {
    stored.bytes = Buffer.from(text);
    await t.rejects(daemon.claim(), { code, retryable: false, message: FIRST });
  }
  stored.bytes = bytes;
  await t.resolves(daemon.claim());
});

await t.test('a sink with no schema starts from its newest files', async (t) => {
  const lake = new Lake(t);
  await lake.commit([{ folder: 'old' }, { folder: 'moved' }, { folder: 'cut' }]);
  const { objects } = lake.store;
  const [old, moved, cut] = lake.keys(/\.parquet$/);
  objects.get(old!)!.bytes = readFileSync(new URL('fixtures/0.2.0.parquet', import.meta.url));
  const damaged = objects.get(cut!)!;
  damaged.bytes = damaged.bytes.subarray(0, 30);
  for (const key of [moved!, FIRST]) objects.delete(key);

  // In the file, `off` is all null, `tags` all empty, and `mix` is JSON.
  await lake.commit([
    { id: 1.5, price: 3, uid: 7, off: 5, tags: [1], o: { l: [{ z: 1 }] }, mix: 2 },
  ]);
  objects.delete(cut!);
  const { columns, rows } = (await lake.files())[1]!;
  const types = ['id', 'price', 'uid', 'off', 'z', 'mix'].map(
    (name) => columns[name].split(' ')[0],
  );
  t.same(types, ['DOUBLE', 'DOUBLE', 'BYTE_ARRAY', 'INT64', 'DOUBLE', 'BYTE_ARRAY']);
  t.same(rows[0]!.tags, [1n]);
});

await t.test('the files of an entry that was never in force have no say', async (t) => {
  const lake = new Lake(t);
  await lake.commit([{ price: 2.5 }]);
  const { objects } = lake.store;
  const entry = lake.keys(/^_penstock\//).find((key) => lake.text(key).includes('.parquet'))!;
  await (await lake.daemon()).claim();
  const sleepers = { ...JSON.parse(lake.text(entry)), nonce: 'a sleeper' };
  objects.get(entry)!.bytes = Buffer.from(JSON.stringify(sleepers));
  objects.delete(FIRST);

  await lake.commit([{ price: 3 }]);
  t.match((await typesOf(lake, 'price')).at(-1), /^INT64/);
});

await t.test('a stored schema of format 1 opens whole', async (t) => {
  const text = readFileSync(new URL('fixtures/schema-1.json', import.meta.url));
  const { store } = new Lake(t);
  await store.create('_penstock/schema/events/999999996.json', text);
  t.strictSame(await newestSchema(withoutRetry(store), 'events'), JSON.parse(text.toString()));
});
