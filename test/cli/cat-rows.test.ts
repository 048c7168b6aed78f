import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Writable } from 'node:stream';
import t from 'tap';
import { cat, type CatOptions } from '../../src/cli/cat.js';
import { cellsOf, scanTable, type Scan } from '../../src/cli/rows/scan.js';
import { serialize } from '../../src/formats/iceberg/values.js';
import { Lake } from '../sink/targets/table/lake.js';
import { commit } from '../sink/targets/table/rig.js';
import { temporaryDirectory } from '../support/daemon.js';
import { writeParquet } from '../support/parquet.js';
import { buildDeletes, buildFile, schemaOf, storeFile } from '../support/table-files.js';

async function printed(place: string, options: CatOptions = {}) {
  const pieces: Buffer[] = [];
  await cat(
    place,
    options,
    new Writable({ write: (piece, _, done) => done(void pieces.push(piece)) }),
  );
  return Buffer.concat(pieces).toString('latin1').split('\n').slice(0, -1);
}

t.test("Parquet files are printed as rows, in each one's own columns", async (t) => {
  const folder = temporaryDirectory(t);
  const query = `SELECT 18446744073709551615::UBIGINT AS u, '{"a":\n1.10}'::JSON AS j,
    '2027-01-02 03:04:05.123456789'::TIMESTAMP_NS AS ns, '\\xFF'::BLOB AS b, MAP {1: [0.5]} AS m`;
  const bytes = await writeParquet([], query);
  writeFileSync(join(folder, 'a.parquet'), bytes);
  writeFileSync(
    join(folder, 'b.parquet'),
    buildFile(schemaOf({ n: 'long' }), [{ n: 1 }, {}]).bytes,
  );
  t.strictSame(await printed(`file://${folder}`), [
    '{"u":18446744073709551615,"j":{"a": 1.10},"ns":"2027-01-02T03:04:05.123456789","b":"/w==","m":{"1":[0.5]}}',
    '{"n":1}',
    '{"n":null}',
  ]);
  t.match(await printed(`file://${folder}/a.parquet`, { raw: true }), [/^PAR1/]);
  writeFileSync(join(folder, 'a.parquet'), bytes.subarray(0, -1));
  await t.rejects(printed(`file://${folder}`), {
    code: 'format.damaged',
    message: /a\.parquet is/,
  });
});

t.test('a large file goes by way of the disk', async (t) => {
  const folder = temporaryDirectory(t);
  const query = `SELECT i, repeat('x', 100000) || i AS text FROM range(100) r(i)`;
  writeFileSync(
    join(folder, 'a.parquet'),
    await writeParquet([], query, 'COMPRESSION uncompressed'),
  );
  const lines = await printed(`file://${folder}`);
  t.ok(
    lines.length === 100 &&
      lines.every((line, i) => line === `{"i":${i},"text":"${'x'.repeat(1e5)}${i}"}`),
  );
  const { TMPDIR = '' } = process.env;
  t.teardown(() => void Object.assign(process.env, { TMPDIR }));
  process.env.TMPDIR = join(folder, 'none');
  await t.rejects(printed(`file://${folder}`), { code: 'system.scratch', message: /TMPDIR/ });
});

t.test("a table's rows, by its URL or by a config", async (t) => {
  const lake = new Lake(t);
  const { write } = await lake.daemon({ sink: { table: { name: 'shop.{kind}' } } });
  await write([{ kind: 'a', price: 10 }, { kind: 'b' }]);
  await write([{ kind: 'a', price: 10.5 }]);
  const expected = [10, 10.5].map(
    (price, at) =>
      `{"kind":"a","price":${price},"_topic":"events","_topic_partition":0,"_offset":${2 * at}}`,
  );
  const { url } = lake.store;
  t.strictSame(await printed(`${url}/shop.a`), expected, 'without the file that was replaced');
  t.strictSame(await printed(url, { table: 'shop.a' }), expected);
  t.equal((await printed(`${url}/shop.a/data`)).length, 3);
  await t.rejects(printed(url), { message: `${url}/shop.a is a table` });

  const folder = join(temporaryDirectory(t), 'config');
  mkdirSync(folder);
  const configWith = (sink: object) => {
    const source = { kafka: { brokers: '127.0.0.1:1', topics: ['a'], group: 'g' } };
    const pipelines = { shop: { source, decode: 'json', sink: { url, ...sink } } };
    writeFileSync(join(folder, 'p.yaml'), JSON.stringify({ pipelines }));
    return join(folder, 'p.yaml');
  };
  const named = (name: string) => configWith({ format: 'iceberg', table: { name } });
  t.strictSame(await printed(named('shop.{record:topic}')), expected);
  t.strictSame(await printed(folder), expected);
  t.strictSame(await printed(named('shop.{kind}'), { table: 'shop.a' }), expected);
  await t.rejects(printed(folder), {
    message: /--table: .* writes the tables shop.{kind}; name one, such as shop.a, shop.b$/,
  });
  await t.rejects(printed(folder, { table: 'c' }), { message: `${url} has no table c` });
  const unwritten = configWith({
    url: `${url}/none`,
    format: 'iceberg',
    table: { name: '{kind}' },
  });
  await t.rejects(printed(unwritten), { message: /name one$/ });
  await t.rejects(printed(configWith({}), { table: 'c' }), { message: /writes no tables/ });
  t.equal((await printed(configWith({ url: `${url}/shop.b/data` }))).length, 1);
});

t.test("deletes, bounds and partitions of another engine's table", async (t) => {
  const lake = new Lake(t);
  const schema = schemaOf({ n: 'long', day: 'date' });
  await lake.create(schema, [[2, 'identity']]);
  const table = await lake.table();
  const partition = [serialize('date', 1)];
  // As in files that were adopted from Hive's folders, the partition's column is left out.
  const fileOf = (...numbers: number[]) =>
    storeFile(
      table,
      buildFile(
        schemaOf({ n: 'long' }),
        numbers.map((n) => ({ n })),
      ),
      { partition },
    );
  const [first, second] = [await fileOf(1, 2, 3), await fileOf(10, 11)];
  const built = buildDeletes(first.path, [1]);
  const deletes = await storeFile(table, built, { partition, content: 'position-deletes' });
  for (const file of [first, second, deletes]) await commit(table, [file]);
  const rows = [1, 3, 10, 11].map((n) => `{"n":${n},"day":"1970-01-02"}`);
  t.strictSame(await printed(lake.store.url), rows);

  async function scanned(ranges: Scan['ranges']) {
    const cells = [];
    for await (const { rows } of scanTable(table, { columns: ['n'], ranges })) {
      t.equal(rows.root.children.length, 1);
      cells.push(...cellsOf(rows, 'n'));
    }
    return cells;
  }
  t.strictSame(await scanned({ n: [3, 9] }), [1, 3]);
  t.strictSame(await scanned({ n: [4, 10] }), [10, 11]);

  rmSync(second.path.slice('file://'.length));
  await t.rejects(printed(lake.store.url), { code: 'table.file-missing', message: second.path });
  await commit(table, [await storeFile(table, built, { partition, content: 'equality-deletes' })]);
  await t.rejects(printed(lake.store.url), {
    code: 'table.unreadable',
    message: /equality deletes/,
  });
});
