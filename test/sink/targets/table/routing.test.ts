import { readFileSync } from 'node:fs';
import t from 'tap';
import { Random } from '../../../chaos/random.js';
import { queryParquet, TABLE } from '../../../support/parquet.js';
import { planOf } from '../../../support/process.js';
import { Lake } from './lake.js';

const DAY = 86_400_000;
const START = Date.UTC(2025, 0, 1);

t.test('each file holds one partition, and its rows keep their order and values', async (t) => {
  const random = new Random(1);
  const pick = (count: number) => Math.floor(random.next() * count);
  const row = (n: number) => ({
    n,
    ...(pick(9) > 0 && { at: START + pick(3) * DAY + pick(DAY) }),
    user: pick(9) > 0 ? { kind: ['a', 'b', null][pick(3)] } : null,
    items: Array.from({ length: pick(3) }, () => ({ n, sku: pick(2) ? `s${n}` : null })),
    // From here on a chunk's rows wait as JSON.
    ...(n === 450 && { late: true }),
  });
  const rows = Array.from({ length: 600 }, (_, n) => row(n));
  const lake = new Lake(t);
  const table = { partitionBy: ['day(at)', 'user.kind'], upkeep: false };
  const { write } = await lake.daemon({ sink: { table } });
  await write(rows.slice(0, 300));
  await write(rows.slice(300));

  const stored = await lake.query('n::INT, epoch_ms("at")::DOUBLE, to_json(items)');
  const sent = rows.map(({ n, at = null, items }) => [n, at, JSON.stringify(items)]);
  t.equal(JSON.stringify(stored), JSON.stringify(sent));
  const files = await lake.files();
  t.equal(files.length, 2 * 4 * 3);
  const wrong = [];
  for (const { path, partition, records } of files) {
    const [day, kind] = partition.map((value) => value && Buffer.from(value, 'base64'));
    const sql = `FROM ${TABLE} SELECT ("at"::DATE - DATE '1970-01-01')::INT, "user".kind, count(*)::INT,
      list(_offset) = list(_offset ORDER BY _offset) GROUP BY ALL`;
    const found = (await queryParquet(readFileSync(path.slice(7)), sql)).getRowsJson();
    const expected = [[day ? day.readInt32LE() : null, kind && String(kind), records, true]];
    if (JSON.stringify(found) !== JSON.stringify(expected)) wrong.push({ path, found, expected });
  }
  t.strictSame(wrong, []);
  t.ok(files.some(({ path }) => path.includes('/data/at_day=2025-01-02/user.kind=a/part-0-')));
});

t.test('a template feeds many tables, up to the limit', async (t) => {
  const lake = new Lake(t);
  const table = { name: 'app.{type}', limit: 3, partitionBy: 'day(at)' };
  const { write } = await lake.daemon({ sink: { table } });
  await write([
    { type: 'click', x: 1, at: '2025-01-01T10:00:00Z' },
    { type: 'user.made', x: 'a' },
  ]);
  const bad = [{ type: '../up' }, {}, { type: '' }, { type: 'x'.repeat(300) }];
  await write([...bad, { type: '订单' }, { type: 'fourth' }, { type: 'click', x: 2 }]);
  t.strictSame(await lake.query('x::INT', 'app.click'), [[1], [2]]);
  t.strictSame(await lake.query('x', 'app.user_made'), [['a']]);
  t.strictSame(await lake.query('type', 'app.订单'), [['订单']]);
  t.strictSame(
    lake.deadLetters().map(({ code, offset }) => `${offset} ${code}`),
    [2, 3, 4, 5, 7].map((offset) => `${offset} record.bad-table`),
  );
});

t.test("a record's outputs reach all their tables, or none", async (t) => {
  const lake = new Lake(t);
  const sink = { table: { name: '{items.to}' } };
  const { write } = await lake.daemon({ transforms: [{ split: 'items' }], sink });
  await write([{ items: [{ to: 'a' }, { to: 'b' }] }]);
  await write([{ items: [{ to: 'a', x: 1 }, { to: 'c' }, { to: '?' }] }, { items: [{ to: 'a' }] }]);
  t.strictSame(await lake.query('_offset::INT', 'a'), [[0], [2]]);
  t.strictSame(await lake.query('_offset::INT', 'b'), [[0]]);
  t.equal(await lake.table('c'), undefined);
});

t.test("a new table's first record may split into many rows", async (t) => {
  const lake = new Lake(t);
  const sink = { table: { name: 'a' } };
  const { write } = await lake.daemon({ transforms: [{ split: 'items' }], sink });
  await write([{ items: Array.from({ length: 20_000 }, (_, index) => index) }]);
  t.strictSame(await lake.query('count(*)::INT', 'a'), [[20_000]]);
});

t.test('no table is made of first rows that do not suit a term', async (t) => {
  const row = { id: 1, kind: 'click', at: START / 1000, ok: true, price: 1.5, user: { day: 'Mo' } };
  const cases: [string, RegExp][] = [
    ['day(created)', /day\(created\) needs the field created, .* only id, kind, at/],
    ['day(kind)', /day\(kind\) needs times, .* such as "click" .*time.pattern/],
    ['year(id)', /needs times, .* such as 1 /],
    ['hour(at)', /needs times, .* such as 1735689600 .*time.unit/],
    ['bucket(4, user.day), month(user.day)', /month\(user.day\) needs times, .* such as "Mo"/],
    ['day(ok)', /the type boolean/],
    ['bucket(4, price)', /the type double/],
    ['truncate(4, ok)', /the type boolean/],
    ['user', /the type struct/],
  ];
  for (const [partitionBy, message] of cases) {
    const lake = new Lake(t);
    const { write } = await lake.daemon({ sink: { table: { partitionBy } } });
    // One value that reads as a time is chance.
    const rows = [{ ...row, kind: '2025-01-01' }, row, row];
    await t.rejects(write(rows), { code: 'table.partition-field', message });
    t.strictSame([await lake.table(), lake.deadLetters()], [undefined, []], partitionBy);
  }
});

t.test('a few bad times among the first rows are dead letters', async (t) => {
  const lake = new Lake(t);
  const sink = { table: { partitionBy: 'day(at)' } };
  const { write } = await lake.daemon({ sink });
  await write([{ at: 'soon' }, { at: null }, { at: null }, { at: START }]);
  t.strictSame(await lake.query('epoch_ms("at")::DOUBLE'), [[null], [null], [START]]);
  t.match(lake.deadLetters(), [{ offset: 0, code: 'record.wrong-type' }]);
});

t.test('one of many tables goes without a term that its rows do not suit', async (t) => {
  const lake = new Lake(t);
  const table = { name: '{type}', partitionBy: 'day(at)' };
  const { write } = await lake.daemon({ sink: { table } });
  await write(Object.entries({ a: 'home', b: true, c: START }).map(([type, at]) => ({ type, at })));
  t.strictSame(
    [await lake.query('"at"', 'a'), await lake.query('"at"', 'b')],
    [[['home']], [[true]]],
  );
  t.equal((await lake.files('c'))[0]!.partition.length, 1);
  t.equal(lake.troubles.filter(({ code }) => code === 'table.other-spec').length, 2);
});

t.test('settings that no table can follow are refused', async (t) => {
  const catalog = { uri: 'http://127.0.0.1:1' };
  const cases: [object, RegExp][] = [
    [{ table: { partitionBy: 'week(at)' } }, /cannot read `week\(at\)`/],
    [{ table: { partitionBy: 'bucket(0, id)' } }, /cannot read/],
    [{ table: { partitionBy: ['day(at)', 'hour(at)'] } }, /repeats/],
    [{ table: { partitionBy: 'day(at)' }, schema: { at: 'string' } }, /the type string/],
    [{ table: { partitionBy: 'at' }, schema: { id: 'long' } }, /needs the field at.*only id/],
    [{ schema: { at: 'timestamp(ns)' } }, /no nanoseconds; declare at as/],
    [{ schema: { _offset: 'long' } }, /kept for a record's position/],
    [{ path: 'dt={time:yyyy}' }, /use `table.partitionBy`/],
    [{ table: { name: 'a/b' } }, /sink.table.name: a name has letters/],
    [{ table: { name: '_penstock' } }, /cannot start with _/],
    [{ table: { name: 'orders', catalog } }, /needs namespace.table/],
    [{ timestamps: 'int96' }, /no effect without `format: parquet`/],
    [{ format: 'parquet', table: {} }, /no effect without `format: iceberg`/],
  ];
  for (const [sink, message] of cases) {
    await t.rejects(planOf({ sink: { format: 'iceberg', ...sink } }), { message });
  }
});

t.test("a catalog's settings are no part of the config's hash", async (t) => {
  const hashOf = async (table: object) =>
    (await planOf({ sink: { format: 'iceberg', table } })).hash;
  const [one, other] = [1, 2].map((port) => ({ uri: `http://127.0.0.1:${port}` }));
  t.equal(await hashOf({ catalog: one }), await hashOf({ catalog: other }));
  t.not(await hashOf({ catalog: one }), await hashOf({ catalog: one, name: 'a.b' }));
});

t.test("a time's count is taken in the pipeline's unit, or not at all", async (t) => {
  const lake = new Lake(t);
  const table = { partitionBy: ['hour(at)', '_topic_partition'] };
  const { write } = await lake.daemon({ sink: { table } });
  await write([{ at: START + 1 }], 2);
  const others = [START / 1000, START * 1000, -START, 202501011200];
  await write(
    [START + 2, ...others, START + 0.5].map((at) => ({ at })),
    2,
  );
  t.strictSame(await lake.query('epoch_us("at") % 1000000'), [['1000'], ['2000'], ['500']]);
  t.equal(lake.deadLetters().length, others.length);
  t.match((await lake.files())[0]!.path, '/at_hour=2025-01-01-00/topic_partition=2/');
});
