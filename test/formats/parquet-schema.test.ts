import t from 'tap';
import { MAX_COLUMNS, MAX_STRUCT_FIELDS } from '../../src/formats/columns/limits.js';
import { columnsOf, queryParquet, TABLE } from '../support/parquet.js';
import { disagreements, fieldsOf, openSink } from './parquet-sink.js';

const membersOf = (count: number, prefix: string) =>
  Array.from({ length: count }, (_, index) => `"${prefix}${index}":${index}`).join();

t.test('null, [] and {} make no column, so a later value chooses the only type', async (t) => {
  const sink = await openSink();
  await sink.checkpoint(['{"id":1,"off":null,"tags":[],"o":{},"deep":{"l":[null,{}]}}']);
  t.strictSame(await sink.columns(), { id: ['BIGINT', '1'] });
  await sink.checkpoint(['{"id":2,"off":5,"tags":[1],"o":{"a":true}}']);
  await sink.checkpoint(['{"id":3,"off":null,"tags":[],"o":{}}']);
  t.strictSame(await sink.columns(), {
    id: ['BIGINT', '1', '2', '3'],
    off: ['BIGINT', null, '5', null],
    tags: ['BIGINT[]', null, '[1]', '[]'],
    o: ['STRUCT(a BOOLEAN)', null, "{'a': true}", "{'a': NULL}"],
  });
  t.strictSame(disagreements(sink.files), []);
});

t.test('an empty value is kept once its column has been seen', async (t) => {
  const sink = await openSink();
  await sink.checkpoint(['{"l":[1],"o":{"a":1},"n":1}'], ['{"l":[]}'], ['{"o":{}}'], ['{"n":[]}']);
  t.strictSame(await sink.columns(), {
    l: ['BIGINT[]', '[1]', '[]', null, null],
    o: ['STRUCT(a BIGINT)', "{'a': 1}", null, "{'a': NULL}", null],
    n: ['JSON', '1', null, null, '[]'],
  });
});

t.test('the folders of one checkpoint share their types', async (t) => {
  const sink = await openSink({ sink: { path: '{value.hour}' } });
  await sink.checkpoint(['{"hour":1,"price":10,"uid":7}'], ['{"hour":2,"price":10.5,"uid":"7"}']);
  t.equal(sink.files.length, 2);
  // Without union_by_name, DuckDB takes the first file's types for all.
  const sql = 'SELECT sum(price), count(DISTINCT uid)::INT FROM read_parquet($file)';
  t.strictSame((await queryParquet(sink.files, sql)).getRowsJS(), [[20.5, 1]]);
  t.strictSame(disagreements(sink.files), []);
});

t.test('a stored type takes what loses nothing, and the rest names its cure', async (t) => {
  const sink = await openSink();
  await sink.checkpoint(['{"n":7,"x":0.5,"s":"7","b":true,"l":[{"n":1}]}']);
  const misfits = ['{"n":"007"}', '{"n":1.5}', '{"x":9007199254740993}', '{"b":1}', '{"n":[]}'];
  await sink.checkpoint(['{"n":"7","x":3,"s":7,"b":"false"}', ...misfits, '{"l":[{"n":0.5}]}']);
  t.match(await sink.columns(), {
    n: ['BIGINT', '7', '7'],
    x: ['DOUBLE', '0.5', '3.0'],
    s: ['VARCHAR', '7', '7'],
    b: ['BOOLEAN', 'true', 'false'],
  });
  t.equal(sink.reasons.length, misfits.length + 1);
  t.match(sink.reasons.at(-1), /"l\[\]\.n" is long and cannot hold 0\.5.*declare a wider one/);
});

t.test('a declared type replaces a stored one, and outlives its declaration', async (t) => {
  const sink = await openSink();
  await sink.checkpoint(['{"n":1,"o":{"n":1,"s":"a"},"l":[1],"Id":1}']);
  const schema = { n: 'double', o: { n: 'decimal(4,1)' }, l: ['string'], id: 'int' };
  const row = '{"n":1.5,"o":{"n":1.5,"s":"a"},"l":["x"],"id":2}';
  const expected = {
    n: ['DOUBLE', '1.5'],
    o: ['STRUCT(n DECIMAL(4,1), s VARCHAR)', "{'n': 1.5, 's': a}"],
    l: ['VARCHAR[]', '[x]'],
    id: ['INTEGER', '2'],
  };
  for (const settings of [{ schema, undeclared: 'infer' as const }, {}]) {
    await sink.restart({ sink: settings });
    await sink.checkpoint([row]);
    t.strictSame(await columnsOf(sink.files.at(-1)!), expected);
  }
  const ids = sink.files.map((file) => fieldsOf(file).get('o.n')!.field_id);
  t.equal(new Set(ids).size, 1, 'the field keeps its id');

  await sink.restart({ sink: { schema: { n: 'double' } } });
  await sink.checkpoint(['{"n":2}', row]);
  t.strictSame(await columnsOf(sink.files.at(-1)!), { n: ['DOUBLE', '2.0'] });
  t.match(sink.reasons, [/"o" has no column/]);
});

t.test('fields, elements, keys and values have ids that never change', async (t) => {
  const sink = await openSink({ sink: { schema: { m: { '*': ['int'] } }, undeclared: 'infer' } });
  await sink.checkpoint(['{"b":[{"x":1}]}']);
  await sink.checkpoint(['{"a":1,"b":[{"w":[true],"x":1}],"B":1}']);
  await sink.restart({ sink: { schema: { first: 'int' }, undeclared: 'infer' } });
  await sink.checkpoint(['{"z":{"y":1}}']);
  t.strictSame(disagreements(sink.files), []);
  const sql = `SELECT list(DISTINCT name ORDER BY name) FROM parquet_schema($file) WHERE field_id IS NULL`;
  const unnumbered = (await queryParquet(sink.files, sql)).getRowsJS();
  t.strictSame(unnumbered, [[['key_value', 'list', 'schema']]]);
});

t.test('a name that can have no column goes to _extra in later files too', async (t) => {
  const sink = await openSink();
  await sink.checkpoint(['{"id":1,"o":{"a":1}}']);
  await sink.checkpoint(['{"ID":2,"o":{"A":2}}']);
  await sink.checkpoint(['{"_extra":3,"_EXTRA":4,"new":5}']);
  t.strictSame(await sink.columns(), {
    id: ['BIGINT', '1', null, null],
    o: [
      'STRUCT(a BIGINT, _extra JSON)',
      "{'a': 1, '_extra': NULL}",
      `{'a': NULL, '_extra': '{"A":2}'}`,
      null,
    ],
    _extra: ['JSON', null, '{"ID":2}', '{"_extra":3,"_EXTRA":4}'],
    new: ['BIGINT', null, null, '5'],
  });
});

t.test('a stored map takes any key, and its values can grow', async (t) => {
  const sink = await openSink();
  await sink.checkpoint(['{"m":{"k":{"a":1},"K":{"a":2}}}']);
  await sink.checkpoint(['{"m":{"other":{"b":"x"}}}', '{"m":{"k":1}}']);
  t.strictSame(await columnsOf(sink.files[1]!), {
    m: ['MAP(VARCHAR, STRUCT(a BIGINT, b VARCHAR))', "{other={'a': NULL, 'b': x}}"],
  });
  t.match(sink.reasons, [/"m\.\*" is struct/]);
});

t.test('an object whose keys start to change leaves room for other columns', async (t) => {
  const sink = await openSink();
  await sink.checkpoint(['{"by":{"first":1}}']);
  await sink.checkpoint([`{"by":{${membersOf(MAX_COLUMNS, 'u')}},"later":1}`]);
  const fields = [...fieldsOf(sink.files[1]!).keys()];
  t.strictSame(fields.slice(MAX_STRUCT_FIELDS + 1), ['by._extra', 'later']);
  const sql = 'SELECT len(json_keys("by"._extra))::INT FROM read_parquet($file)';
  const strays = (await queryParquet(sink.files[1]!, sql)).getRowsJS();
  t.strictSame(strays, [[MAX_COLUMNS - MAX_STRUCT_FIELDS + 1]]);
});

t.test('a full schema still holds a new member of a struct', async (t) => {
  const sink = await openSink();
  await sink.checkpoint(['{"o":{"a":1}}']);
  const { rereads } = await sink.checkpoint([`{${membersOf(MAX_COLUMNS, 'k')},"o":{"b":2}}`]);
  const sql = `SELECT o._extra, _extra FROM ${TABLE}`;
  t.strictSame((await queryParquet(sink.files[1]!, sql)).getRowsJS(), [
    ['{"b":2}', '{"k1998":1998,"k1999":1999}'],
  ]);
  t.equal(rereads, 0);
});

t.test('a long list of nulls is no outlier', async (t) => {
  const sink = await openSink({ transforms: [{ set: { n: 1 } }] });
  await sink.checkpoint(['{"l":[1]}']);
  await sink.checkpoint([`{"l":[${Array(10_000).fill('null')}]}`]);
  t.strictSame(sink.reasons, []);
});

t.test('a decimal of every precision has the fewest bytes, and right bounds', async (t) => {
  const precisions = Array.from({ length: 38 }, (_, index) => index + 1);
  const schema = Object.fromEntries(precisions.map((p) => [`d${p}`, `decimal(${p},0)`]));
  const valuesOf = (p: number) => ['-1', '9'.repeat(p), '0', `-${'9'.repeat(p)}`, '1'];
  const sink = await openSink({ sink: { schema } });
  await sink.checkpoint(
    [0, 1, 2, 3, 4].map((row) => `{${precisions.map((p) => `"d${p}":${valuesOf(p)[row]}`)}}`),
  );
  t.strictSame(
    Object.values(await sink.columns()),
    precisions.map((p) => [`DECIMAL(${p},0)`, ...valuesOf(p)]),
  );
  const sql = `SELECT m.type, type_length::INT, stats_min_value, stats_max_value
    FROM parquet_metadata($file) m JOIN parquet_schema($file) ON name = path_in_schema ORDER BY precision`;
  const bytesFor = (p: number) => Math.ceil(((10n ** BigInt(p) - 1n).toString(2).length + 1) / 8);
  t.strictSame(
    (await queryParquet(sink.files, sql)).getRowsJS(),
    precisions.map((p) => ['FIXED_LEN_BYTE_ARRAY', bytesFor(p), valuesOf(p)[3], valuesOf(p)[1]]),
  );
});

t.test('INT96 holds the same times', async (t) => {
  const schema = { at: 'timestamp', wall: ['local-timestamp'], fine: 'timestamp(ns)' };
  const times = ['0001-01-01 00:00:00', '1969-12-31 23:59:59.999999', '9999-12-31 23:59:59.5'];
  const sink = await openSink({ sink: { schema, timestamps: 'int96', compression: 'none' } });
  const rows = times.map((time) => `{"at":"${time}Z","wall":["${time}"],"fine":-1}`);
  await sink.checkpoint([...rows, ...rows]);
  const { at, wall } = await sink.columns();
  t.strictSame(at, ['TIMESTAMP', ...times, ...times]);
  t.strictSame(wall, ['TIMESTAMP[]', ...[...times, ...times].map((time) => `['${time}']`)]);
  const sql = 'SELECT DISTINCT type, stats_min_value FROM parquet_metadata($file)';
  t.strictSame((await queryParquet(sink.files, sql)).getRowsJS(), [['INT96', null]]);

  // DuckDB drops the nanoseconds: this is the last one of the Julian day before 1970.
  const last = Buffer.alloc(12);
  last.writeBigInt64LE(86_399_999_999_999n);
  last.writeInt32LE(2_440_587, 8);
  t.ok(sink.files[0]!.includes(last));
});
