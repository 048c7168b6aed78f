// Spark, PyIceberg and DuckDB read the tables that the command writes, with and without a catalog.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import t, { type Test } from 'tap';
import { messageOf } from '../../src/base/errors.js';
import { type PipelineSpec, Site } from '../daemon/site.js';
import { type Cli, temporaryDirectory } from '../support/daemon.js';
import {
  Engine,
  type Filter,
  type Row,
  type Scan,
  type Scanned,
} from '../support/iceberg/engines.js';
import { JavaCatalog } from '../support/iceberg/java-catalog.js';
import { SHORT_SESSION } from '../support/mock-kafka.js';
import {
  definitionOf,
  filtersOf,
  FOREIGN_TABLES,
  jsonOf,
  OWN_SCHEMA,
  OWN_TABLES,
  partitionByOf,
  type TableCase,
} from './iceberg-cases.js';

// The first run installs the engines.
const timeout = 900_000;
t.setTimeout(timeout);

const directory = temporaryDirectory(t);
const catalog = await JavaCatalog.start(directory);
t.teardown(() => catalog.end());
const [spark, readers] = await Promise.all([
  Engine.spark(directory, catalog.uri),
  Engine.readers(directory, catalog.uri),
]);
t.teardown(() => Promise.all([spark.end(), readers.end()]));
const site = await Site.start(t);

const READERS = {
  Spark: (scan: Scan) => spark.ask<Scanned>('scan', scan),
  PyIceberg: (scan: Scan) => readers.ask<Scanned>('pyiceberg', scan),
  DuckDB: (scan: Scan) => readers.ask<Scanned>('duckdb', scan),
};
type Reader = keyof typeof READERS;

/**
 * What is not asked, as `reader table column test value`. Each reader gives the same wrong answers
 * from a table that Spark wrote, or for a zero in `in`, from a file that pyarrow wrote.
 */
const LIMITS = [
  /^Spark shop.time_/,
  /^Spark \S+ tag [<>]=/,
  /^PyIceberg \S+ \w+ \S+ -?Infinity$/,
  /^PyIceberg \S+identities\S* (wide in|single in 0$)/,
  /^PyIceberg shop.foreign_identities tag /,
  /^DuckDB \S+(months|days)\S* \w+ in 1969/,
  /^DuckDB \S+truncations\S* (cents|huge) /,
  /^DuckDB shop.sales price$/,
  /^DuckDB shop.foreign_buckets tag /,
];
/** DuckDB prunes by no nested field, and a UUID has no bounds, since readers order it differently. */
const UNPRUNED = /^DuckDB \S+ place.zip$|foreign_bounds tag$/;
const isBeyond = (...words: string[]) => LIMITS.some((limit) => limit.test(words.join(' ')));

function eachReader(table: string, check: (reader: Reader) => Promise<unknown>) {
  const able = (Object.keys(READERS) as Reader[]).filter((reader) => !isBeyond(reader, table));
  return Promise.all(able.map(check));
}

const PLACES = ['catalog', 'folder'] as const;
type Place = (typeof PLACES)[number];
const tableIn = (place: Place, name: string) =>
  place === 'catalog' ? `shop.${name}` : join(directory, `${name}_folder`);

function pipeline(place: Place, name: string, table: object, schema?: object) {
  const inCatalog = place === 'catalog' && { catalog: { uri: catalog.uri }, name: `shop.${name}` };
  const spec: PipelineSpec = {
    decode: 'json',
    kafka: { properties: SHORT_SESSION },
    sink: {
      url: `file://${directory}/${name}_${place}`,
      format: 'iceberg',
      schema,
      table: { ...inCatalog, ...table },
    },
  };
  return [`${name}_${place}`, spec] as const;
}

/** Each pipeline has a topic of its own name. */
const produce = (place: Place, name: string, rows: Row[]) =>
  site.kafka.produce(`${name}_${place}`, rows.map(jsonOf));

const byId = (rows: Row[]) => rows.toSorted((a, b) => Number(a.id) - Number(b.id));

/** The cells that differ. Unlike tap's comparison, it tells -0 from 0. */
function differences(found: Row[], wanted: Row[]) {
  if (found.length !== wanted.length) return [`${found.length} rows of ${wanted.length}`];
  return byId(found).flatMap((row, place) =>
    Object.keys({ ...row, ...wanted[place] })
      .filter((name) => !isDeepStrictEqual(row[name], wanted[place]![name]))
      .map((name) => `${name} of row ${place} is ${JSON.stringify(row[name])?.slice(0, 99)}`),
  );
}

/** Rows were sent in this order, to partition 0. */
function allRead(t: Test, place: Place, name: string, sent: Row[]) {
  const [table, topic] = [tableIn(place, name), `${name}_${place}`];
  return eachReader(table, async (reader) => {
    const stamps = ({ id }: Row) => ({ _topic: topic, _topic_partition: '0', _offset: id! });
    const rows: Row[] = sent.map((row) => ({ ...stamps(row), ...row }));
    // PyIceberg gives a null list of structs as an empty one, whoever wrote it.
    if (reader === 'PyIceberg') for (const row of rows) if (row.items === null) row.items = [];
    const faults = await READERS[reader]({ table }).then(
      (found) => differences(found.rows, rows),
      (error) => [messageOf(error)],
    );
    t.strictSame(faults, [], `${reader} reads ${table.replace(directory, '')}`);
  });
}

/** The filters take turns between the tables, which differ only in their catalog. */
function allFilter(t: Test, tables: string[], one: TableCase) {
  return eachReader(tables[0]!, async (reader) => {
    const everything = await READERS[reader]({ table: tables[0]!, columns: ['id'] });
    const faults: string[] = [];
    const unpruned = new Map<string, boolean>();
    const filters = filtersOf(one, (...test) => !isBeyond(reader, tables[0]!, ...test));
    for (const [turn, { where, ids }] of filters.entries()) {
      const { column, is } = where;
      const table = tables[turn % tables.length]!;
      try {
        const { rows, files } = await READERS[reader]({ table, columns: ['id'], where });
        const found = byId(rows).map(({ id }) => id);
        if (!isDeepStrictEqual(found, ids)) faults.push(`${column} ${is}: ${found}, not ${ids}`);
        if (is === 'null' || is === 'nan' || UNPRUNED.test(`${reader} ${table} ${column}`))
          continue;
        const isWhole = Number(files) >= Number(everything.files);
        unpruned.set(column, isWhole && (unpruned.get(column) ?? true));
      } catch (error) {
        faults.push(`${column} ${is}: ${messageOf(error).slice(0, 200)}`);
      }
    }
    t.strictSame(faults, [], `${reader}'s filters lose no row`);
    const columns = [...unpruned].flatMap(([column, isWhole]) => (isWhole ? [column] : []));
    t.strictSame(columns, [], `${reader} prunes some of ${everything.files} files by each column`);
  });
}

async function endsQuietly(t: Test, daemon: Cli, ...allowed: string[]) {
  t.equal(await daemon.end(), 0);
  const troubles = daemon.stderr.split('\n').filter((line) => /"level":"(warn|error)"/.test(line));
  const others = troubles.filter((line) => !allowed.includes(JSON.parse(line).code));
  t.strictSame(others, [], 'with no warning');
}

await t.test('every type, under every transform', { timeout }, async (t) => {
  const cases = Object.entries({ ...OWN_TABLES, ...FOREIGN_TABLES });
  const placesOf = (name: string) => (name in OWN_TABLES ? PLACES : PLACES.slice(0, 1));
  await Promise.all(
    cases.flatMap(([name, { rows }]) => placesOf(name).map((place) => produce(place, name, rows))),
  );
  for (const [name, one] of Object.entries(FOREIGN_TABLES)) {
    await readers.ask('create', { table: tableIn('catalog', name), ...definitionOf(one) });
  }
  const daemon = await site.drain(
    Object.fromEntries(
      cases.flatMap(([name, one]) =>
        placesOf(name).map((place) =>
          name in OWN_TABLES
            ? pipeline(place, name, { partitionBy: partitionByOf(one) }, OWN_SCHEMA)
            : pipeline(place, name, {}),
        ),
      ),
    ),
  );
  if (daemon.exit !== 0) throw new Error(daemon.stderr);

  for (const [name, one] of cases) {
    await t.test(name, { timeout }, async (t) => {
      for (const place of placesOf(name)) await allRead(t, place, name, one.rows);
      const tables = placesOf(name).map((place) => tableIn(place, name));
      await allFilter(t, tables, one);
    });
  }
});

await t.test('a table that changes', { timeout }, async (t) => {
  const name = 'orders';
  const settings = { partitionBy: 'bucket(2, id)', keepSnapshots: 2 };
  const daemon = site.run(Object.fromEntries(PLACES.map((one) => pipeline(one, name, settings))));
  let places: readonly Place[] = PLACES;
  const inCatalog = tableIn('catalog', name);
  let rows: Row[] = [];
  let sent = 0;

  /** Sends ten records, which differ only in their id. */
  async function send(fields: Row) {
    const wave = Array.from({ length: 10 }, () => ({ id: String(sent++), ...fields }));
    rows.push(...wave);
    for (const place of places) await produce(place, name, wave);
    for (const place of places) await site.stored(daemon, `${name}_${place}`, sent);
  }

  function check(title: string) {
    return t.test(title, { timeout }, async (t) => {
      for (const place of places) await allRead(t, place, name, rows);
    });
  }

  /** Sends until the snapshots of every table show that upkeep has done something. */
  function sendUntil(what: string, fields: Row, isShown: (summaries: Row[]) => boolean) {
    const summariesOf = (place: Place) =>
      readers.ask<Row[]>('snapshots', { table: tableIn(place, name) });
    return daemon.until(what, async () => {
      await send(fields);
      return (await Promise.all(places.map(summariesOf))).every(isShown);
    });
  }

  await send({ price: '10', user: { city: 'Oslo' } });
  await check('as inferred');

  rows = rows.map((row) => ({ ...row, user: { city: 'Oslo', home: null } }));
  const user = { city: '杭州', home: { floors: ['1', '2'] } };
  await send({ price: '10', user });
  await check('with a new nested column');

  rows = rows.map((row) => ({ ...row, price: 10 }));
  await send({ price: 10.5, user });
  await check('with a widened column');
  const sum = `SELECT sum(price) AS total FROM lake.${inCatalog} WHERE id IN (0, 20)`;
  for (const engine of [spark, readers]) t.strictSame(await engine.sql(sum), [{ total: 20.5 }]);

  const widenedBy = (await readers.ask<Row[]>('snapshots', { table: inCatalog })).at(-1)!;
  const isLater = ({ sequence }: Row) => Number(sequence) > Number(widenedBy.sequence);
  await sendUntil(
    'a merge, and an expiry',
    { price: 0.25, user },
    (all) => all.every(isLater) && all.some(({ operation }) => operation === 'replace'),
  );
  await check('after upkeep');

  // Each file spans nearly all ids, so only its bucket can rule it out.
  await eachReader(inCatalog, async (reader) => {
    const where: Filter = { column: 'id', is: '=', values: ['15'], isBinary: false };
    const [all, one] = [
      await READERS[reader]({ table: inCatalog, columns: ['id'] }),
      await READERS[reader]({ table: inCatalog, columns: ['id'], where }),
    ];
    t.strictSame(one.rows, [{ id: '15' }]);
    t.ok(
      Number(one.files) <= Number(all.files) / 2,
      `${reader}: ${one.files} of ${all.files} files`,
    );
  });

  // Only Penstock may write a table that has no catalog.
  places = ['catalog'];
  const alter = (change: string) => spark.sql(`ALTER TABLE lake.${inCatalog} ${change}`);
  const call = (procedure: string, args: string) =>
    spark.sql(`CALL lake.system.${procedure}(table => '${inCatalog}', ${args})`);

  await alter('RENAME COLUMN price TO cost');
  rows = rows.map(({ price, ...row }) => ({ ...row, cost: price! }));
  const later = { cost: 7.5, user };
  await send(later);
  await check('after Spark has renamed a column');

  await alter('REPLACE PARTITION FIELD bucket(2, id) WITH truncate(1, user.city)');
  // The first checkpoint finds the change, and its own files still have the old spec.
  await send(later);
  await send(later);
  await check('after Spark has changed the partitions');
  const parts = await spark.sql(`SELECT * FROM lake.${inCatalog}.partitions WHERE spec_id = 1`);
  t.match(JSON.stringify(parts), '"杭"', 'new files follow them');

  await alter("SET TBLPROPERTIES ('write.delete.mode' = 'merge-on-read')");
  await spark.sql(`DELETE FROM lake.${inCatalog} WHERE id % 3 = 0`);
  rows = rows.filter(({ id }) => Number(id) % 3 > 0);
  await check('after Spark has deleted rows');
  await sendUntil('a merge of files with deletes', later, (all) =>
    all.some((one) => one['removed-position-deletes']),
  );
  await check('after upkeep has applied the deletes');

  const [rewrite] = await call('rewrite_data_files', "options => map('rewrite-all', 'true')");
  t.ok(Number(rewrite!.rewritten_data_files_count) > 0, 'Spark compacts');
  await call('rewrite_manifests', 'use_caching => false');
  const [expiry] = await call('expire_snapshots', "older_than => TIMESTAMP '2200-01-01'");
  t.ok(Number(expiry!.deleted_data_files_count) > 0, 'Spark expires');
  await check('after Spark has compacted and expired');
  await send(later);
  await check('and goes on');
  await endsQuietly(t, daemon);
});

await t.test('a table that Spark made, and alters', { timeout }, async (t) => {
  const name = 'sales';
  const table = tableIn('catalog', name);
  const alter = (change: string) => spark.sql(`ALTER TABLE lake.${table} ${change}`);
  await spark.sql('CREATE NAMESPACE IF NOT EXISTS lake.shop');
  await spark.sql(`
    CREATE TABLE lake.${table} (
      id bigint NOT NULL, units int, ratio float, price decimal(9,2), sold timestamp,
      shop struct<zip: int>
    ) USING iceberg PARTITIONED BY (days(sold), bucket(7, units), truncate(100, price))`);
  await spark.sql(
    `INSERT INTO lake.${table} VALUES (-1, 34, 0.5, 1.25, TIMESTAMP '2026-01-31', NULL)`,
  );
  const first = { units: '34', ratio: 0.5, price: '1.25', sold: '2026-01-31T00:00:00.000000Z' };
  const unstamped = { _topic: null, _topic_partition: null, _offset: null };
  let rows: Row[] = [{ id: '-1', ...first, shop: null, ...unstamped }];

  const daemon = site.run(Object.fromEntries([pipeline('catalog', name, {})]));
  /** Sends a record, and has each reader find every row, and then those like it in each column. */
  async function add(title: string, fields: Row) {
    const row: Row = { id: String(rows.length - 1), ...fields };
    rows.push(row);
    await produce('catalog', name, [row]);
    await site.stored(daemon, `${name}_catalog`, rows.length - 1);
    await t.test(title, { timeout }, async (t) => {
      await allRead(t, 'catalog', name, rows);
      await eachReader(table, async (reader) => {
        for (const [column, value] of Object.entries(fields)) {
          if (typeof value === 'object' || isBeyond(reader, table, column)) continue;
          const where: Filter = { column, is: '=', values: [String(value)], isBinary: false };
          const found = await READERS[reader]({ table, columns: ['id'], where });
          const alike = rows.filter((one) => one[column] === value).map(({ id }) => ({ id }));
          t.strictSame(byId(found.rows), alike, `${reader} filters by ${column}`);
        }
      });
    });
  }

  await add('as it was made', { ...first, shop: { zip: '7' } });

  await alter('ADD COLUMNS (note string FIRST, shop.city string)');
  await alter('RENAME COLUMN shop.zip TO code');
  await alter('RENAME COLUMN sold TO paid');
  rows = rows.map(({ sold, shop, ...row }) => ({
    ...row,
    note: null,
    paid: sold!,
    shop: shop ? { code: '7', city: null } : null,
  }));
  const { sold: paid, ...numbers } = first;
  const named = { note: 'é', paid, shop: { code: '8', city: '杭州' } };
  await add('with columns added and renamed', { ...numbers, ...named });

  await alter('ALTER COLUMN units TYPE bigint, ratio TYPE double, price TYPE decimal(20,2)');
  const wide = { units: '9007199254740993', ratio: 0.1, price: '-123456789012345678.91' };
  await add('with promoted columns, two of which make partitions', { ...wide, ...named });
  await add('whose old values stay in their partitions', { ...numbers, ...named });

  await alter('REPLACE PARTITION FIELD days(paid) WITH hours(paid)');
  await alter('DROP PARTITION FIELD bucket(7, units)');
  await alter('ADD PARTITION FIELD note');
  await alter('DROP COLUMN ratio');
  for (const row of rows) delete row.ratio;
  await add('with a column dropped', { units: '34', price: '1.25', ...named });
  await add('with other partitions', { units: wide.units, price: wide.price, ...named });
  t.strictSame(
    await spark.sql(`SELECT _spec_id AS spec FROM lake.${table} WHERE id IN (3, 5) ORDER BY id`),
    [{ spec: '0' }, { spec: '3' }],
    'new files have the new spec',
  );
  // The first wide values are refused, until their checkpoint finds the promotion.
  await endsQuietly(t, daemon, 'record.wrong-type');
});

await t.test("the manual's statements", { timeout }, async (t) => {
  const rows = [{ id: '0' }, { id: '1' }];
  await Promise.all(PLACES.map((place) => produce(place, 'events', rows)));
  await site.kafka.produce('bucket', rows.map(jsonOf));
  const daemon = await site.drain({
    ...Object.fromEntries(PLACES.map((place) => pipeline(place, 'events', {}))),
    bucket: { decode: 'json', sink: { format: 'iceberg' } },
  });
  t.equal(daemon.exit, 0);

  const page = readFileSync(new URL('../../docs/tables.md', import.meta.url), 'utf8')
    .replaceAll('http://localhost:8181', catalog.uri)
    .replace(/(?<=files\.|\/data\/lake\/)events/g, 'events_folder')
    .replaceAll('/data/lake', directory)
    // The engines have a catalog of that name already.
    .replace(/\blake\b/g, 'manual');
  for (const [name, engine] of Object.entries({ Spark: spark, DuckDB: readers })) {
    const section = page.split(`### ${name}\n`)[1]!.split('\n#')[0]!;
    for (const [, setting] of section.matchAll(/--conf (\S+)/g)) await engine.sql(`SET ${setting}`);
    const counts: unknown[] = [];
    for (const [, statement] of section.matchAll(/^([A-Z]+ .*);$/gm)) {
      const found = await engine.sql(statement!);
      if (statement!.startsWith('SELECT')) counts.push(...Object.values(found[0]!));
    }
    t.strictSame(counts, ['2', '2'], name);
  }

  const copy = join(directory, 'copy');
  for (const [key, bytes] of site.files('bucket')) {
    mkdirSync(dirname(join(copy, key)), { recursive: true });
    writeFileSync(join(copy, key), bytes);
  }
  const moved = `SELECT id FROM iceberg_scan('${copy}', allow_moved_paths = true)`;
  t.strictSame(await readers.sql(moved), rows, 'DuckDB reads a copy of a table on OSS');
});
