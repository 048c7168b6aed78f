import t from 'tap';
import { columnsOf, queryParquet } from '../support/parquet.js';
import { openPipeline, planOf, processRecords, type Settings } from '../support/process.js';
import { decimalBytes, FakeRegistry, recordOf, reply } from '../support/schema-registry.js';

const registry = await FakeRegistry.start();
t.teardown(() => registry.stop());

const FROM_AVRO = {
  decode: 'avro',
  avro: { registry: registry.url },
  sink: { format: 'parquet' },
} satisfies Settings;

async function write(settings: Settings, values: (string | Buffer)[]) {
  const result = await processRecords(
    { decode: 'json', ...settings, sink: { format: 'parquet', ...settings.sink } },
    values.map((value) => ({ value })),
  );
  const [file] = result.files;
  return { ...result, columns: file ? await columnsOf(file.bytes) : {} };
}

t.test('a declared type holds what fits it exactly', async (t) => {
  const cases: [type: unknown, sql: string, values: Record<string, string>][] = [
    ['int', 'INTEGER', { '-2147483648': '-2147483648', '1.0': '1', '12e2': '1200' }],
    ['long', 'BIGINT', { '-9223372036854775808': '-9223372036854775808', '0e99': '0' }],
    ['long', 'BIGINT', { '"1395"': '1395', '"-9223372036854775808"': '-9223372036854775808' }],
    ['double', 'DOUBLE', { '3': '3.0', '"2.5"': '2.5' }],
    ['boolean', 'BOOLEAN', { '"true"': 'true', false: 'false' }],
    ['string', 'VARCHAR', { '1.10': '1.10', true: 'true', '{"a": [1]}': '{"a": [1]}' }],
    ['float', 'FLOAT', { '0.1': '0.1', '"-Infinity"': '-inf', '3.4028235e38': '3.4028235e+38' }],
    ['double', 'DOUBLE', { '100000000000000000000': '1e+20', '"NaN"': 'nan' }],
    [
      'decimal(22,2)',
      'DECIMAL(22,2)',
      {
        '-12345678901234567890.12': '-12345678901234567890.12',
        '"1.5"': '1.50',
        '15E-2': '0.15',
        [`1.${'0'.repeat(60)}`]: '1.00',
      },
    ],
    ['decimal(2,2)', 'DECIMAL(2,2)', { '0.99': '.99', '-0': '.00' }],
    ['decimal(18,2)', 'DECIMAL(18,2)', { '9999999999999.99': '9999999999999.99', '1.15': '1.15' }],
    ['decimal(18,2)', 'DECIMAL(18,2)', { '9007199254740993.01': '9007199254740993.01' }],
    ['timestamp(ms)', 'TIMESTAMP WITH TIME ZONE', { '-1': '1969-12-31 23:59:59.999+00' }],
    [['local-timestamp(us)'], 'TIMESTAMP[]', { '[1]': "['1970-01-01 00:00:00.000001']" }],
    ['date', 'DATE', { '"2000-02-29"': '2000-02-29', '"0001-12-31"': '0001-12-31' }],
    ['time', 'TIME', { '"23:59:59.999999"': '23:59:59.999999' }],
    ['binary', 'BLOB', { '"/1x4MDA="': '\\xFF\\x5Cx00', '""': '' }],
    ['json', 'JSON', { '{"a": 1.10}': '{"a": 1.10}', '"x"': '"x"', '1e999': '1e999' }],
    [
      'timestamp(ms)',
      'TIMESTAMP WITH TIME ZONE',
      {
        '1662022777000': '2022-09-01 08:59:37+00',
        '-0.001': '1969-12-31 23:59:59.999999+00',
        '"2022-09-01T16:59:37+0800"': '2022-09-01 08:59:37+00',
        '"2022-09-01 05:29:37.100000000-03:30"': '2022-09-01 08:59:37.1+00',
      },
    ],
    [
      'timestamp(ns)',
      'TIMESTAMPTZ_NS',
      { '1662022777000000001': '2022-09-01 08:59:37.000000001+00' },
    ],
    ['local-timestamp(s)', 'TIMESTAMP', { '253402300799': '9999-12-31 23:59:59' }],
    [
      [{ n: 'decimal(3,1)' }],
      'STRUCT(n DECIMAL(3,1))[]',
      { '[{"n":1},null]': "[{'n': 1.0}, NULL]" },
    ],
    [{ '*': 'binary' }, 'MAP(VARCHAR, BLOB)', { '{"a":"YQ==","A":null}': '{a=a, A=NULL}' }],
  ];
  for (const [type, sql, values] of cases) {
    const rows = [...Object.keys(values), 'null'].map((json) => `{"v":${json}}`);
    for (const undeclared of ['dead-letter', 'infer'] as const) {
      const { columns } = await write({ sink: { schema: { v: type }, undeclared } }, [
        ...rows,
        '{}',
      ]);
      t.strictSame(columns, { v: [sql, ...Object.values(values), null, null] }, sql);
    }
  }
});

t.test('a record that does not fit is one dead letter, with its reason', async (t) => {
  const schema = { id: 'long', at: 'timestamp', user: { name: 'string' }, m: { '*': ['int'] } };
  const bad: [string | Buffer, string, string][] = [
    ['{"id":"007"}', 'wrong-type', 'the column "id" is long and cannot hold "007"'],
    ['{"id":9007199254740993.0}', 'wrong-type', 'cannot hold 9007199254740993.0'],
    ['{"at":1662022777}', 'wrong-type', 'numbers need a unit'],
    ['{"at":"2100-02-29T00:00:00Z"}', 'wrong-type', '2100-02-29'],
    ['{"at":"2024-04-31T00:00:00Z"}', 'wrong-type', '2024-04-31'],
    ['{"at":"2024-13-01T00:00:00Z"}', 'wrong-type', '2024-13-01'],
    ['{"at":"0000-12-31T00:00:00Z"}', 'wrong-type', '0000-12-31'],
    ['{"id":9223372036854775808}', 'wrong-type', '9223372036854775808'],
    ['{"m":{"a":[2147483648]}}', 'wrong-type', '2147483648'],
    ['{"user":[]}', 'wrong-type', '"user" is struct'],
    ['{"m":{"a":[1.5]}}', 'wrong-type', '"m.*[]" is int'],
    ['{"user":{"age":1}}', 'unknown-field', 'the field "user.age" has no column'],
    ['{"ID":1}', 'unknown-field', '"ID"'],
    ['{"id":1,"\\u0069d":2}', 'repeated-field', '"id"'],
    ['{"m":{"a":[],"a":[]}}', 'repeated-field', '"m.a"'],
    ['{"user":{"name":"\\ud800"}}', 'not-utf8', '\\ud800'],
    [Buffer.from('{"user":{"name":"\xff"}}', 'latin1'), 'not-utf8', 'envelope'],
    ['[1]', 'not-object', 'JSON object'],
  ];
  const good = '{"id":1,"user":{"name":"\\\\ud800 \\ud83d\\ude00"}}';
  const { columns, deadLetters } = await write({ sink: { schema } }, [
    good,
    ...bad.map(([value]) => value),
    '{"id":2}',
  ]);
  t.strictSame(columns.id, ['BIGINT', '1', '2']);
  t.match(
    deadLetters,
    bad.map(([, code, reason]) => ({ code: `record.${code}`, reason })),
  );
});

t.test('a very long name gets no column, and keeps its value', async (t) => {
  const member = `"${'n'.repeat(1001)}":2`;
  const { columns } = await write({}, [`{"id":1,${member}}`]);
  t.strictSame(columns, { id: ['BIGINT', '1'], _extra: ['JSON', `{${member}}`] });
});

t.test('a list that would take gigabytes as declared columns is a dead letter', async (t) => {
  const wide = Object.fromEntries(Array.from({ length: 200 }, (_, i) => [`k${i}`, 'string']));
  const { codes, counts } = await write({ sink: { schema: { v: [wide] } } }, [
    `{"v":[{}${',{}'.repeat(300_000)}]}`,
    `{"v":[{}${',{"k7":"a word"}'.repeat(100)}]}`,
  ]);
  t.strictSame([codes, counts.written], [['record.too-large'], 1]);

  for (const element of [[wide], { '*': wide }, { inner: [wide] }]) {
    const nested = await write({ sink: { schema: { v: [element] } } }, [
      `{"v":[null${',null'.repeat(100_000)}]}`,
      '{"v":[null]}',
    ]);
    t.strictSame(nested.codes, ['record.too-large'], 'also where an inner list or map is absent');
  }
});

t.test('fields that a schema lacks can get columns of their own', async (t) => {
  const schema = { at: 'timestamp(s)', never: 'int', user: { id: 'int' } };
  const { columns, codes } = await write({ sink: { schema, undeclared: 'infer' } }, [
    '{"new":1.5,"at":0,"user":{"tier":"gold"}}',
    '{"at":"noon","other":1}',
  ]);
  t.strictSame(Object.entries(columns), [
    ['at', ['TIMESTAMP WITH TIME ZONE', '1970-01-01 00:00:00+00']],
    ['never', ['INTEGER', null]],
    ['user', ['STRUCT(id INTEGER, tier VARCHAR)', "{'id': NULL, 'tier': gold}"]],
    ['new', ['DOUBLE', '1.5']],
  ]);
  t.strictSame(codes, ['record.wrong-type']);
});

t.test('a bad schema is refused with its place', async (t) => {
  const refuse = (schema: unknown, pattern: RegExp) =>
    t.rejects(planOf({ sink: { format: 'parquet', schema } }), pattern);
  await refuse({ user: { id: 'bigint' } }, /"user",\s*"id"[^]*expected nested fields/);
  await refuse({ id: 'long', ID: 'long' }, /more than case/);
  await refuse({}, /expected names with their types/);
});

const money = { type: 'bytes', logicalType: 'decimal', precision: 22, scale: 2 };
const millis = { type: 'long', logicalType: 'timestamp-millis' };

t.test('Avro types become column types', async (t) => {
  const schema = recordOf('Order', {
    total: money,
    placed: millis,
    tree: recordOf('Tree', { next: ['null', 'Tree'] }),
    empty: recordOf('Empty', {}),
    either: ['int', 'string'],
    counts: { type: 'map', values: 'int' },
    unset: ['null', recordOf('Unset', { on: { type: 'int', logicalType: 'date' } })],
  });
  schema.fields.push({ name: 'seven', type: ['int', 'null'], default: 7 } as never);
  const value = registry.serializer(schema)({
    total: decimalBytes(-1234567890123456789012n),
    placed: 1662022777000,
    tree: { next: { next: null } },
    empty: {},
    either: 1,
    counts: { a: 1 },
    unset: null,
    seven: null,
  });
  t.strictSame((await write(FROM_AVRO, [value])).columns, {
    total: ['DECIMAL(22,2)', '-12345678901234567890.12'],
    placed: ['TIMESTAMP WITH TIME ZONE', '2022-09-01 08:59:37+00'],
    tree: ['STRUCT("next" JSON)', `{'next': '{"next":null}'}`],
    empty: ['JSON', '{}'],
    either: ['JSON', '1'],
    counts: ['MAP(VARCHAR, INTEGER)', '{a=1}'],
    unset: ['STRUCT("on" DATE)', null],
    seven: ['INTEGER', null],
  });
});

t.test('what transforms add, change or remove lands properly', async (t) => {
  const serialize = registry.serializer(
    recordOf('Edited', { n: 'int', total: money, kept: 'bytes', hashed: 'bytes', gone: millis }),
  );
  const bytes = Buffer.of(0xff);
  const transforms = [
    { set: { added: true } },
    { cast: { n: 'string' as const } },
    { hash: 'hashed' },
    { remove: 'gone' },
  ];
  const value = serialize({ n: 1, total: decimalBytes(5n), kept: bytes, hashed: bytes, gone: 0 });
  const { hashed, ...columns } = (await write({ ...FROM_AVRO, transforms }, [value])).columns;
  t.match(hashed, ['VARCHAR', /^[0-9a-f]{64}$/]);
  t.strictSame(columns, {
    n: ['VARCHAR', '1'],
    total: ['DECIMAL(22,2)', '0.05'],
    kept: ['BLOB', '\\xFF'],
    added: ['BOOLEAN', 'true'],
  });
});

t.test('alternating schema versions share a file', async (t) => {
  const v1 = registry.serializer(recordOf('Visit', { id: 'int' }));
  const v2 = registry.serializer(recordOf('Visit', { id: 'int', page: ['null', 'string'] }));
  const chunks = Array.from({ length: 1000 }, (_, id) => [
    { value: v1({ id }) },
    { value: v2({ id, page: `p${id}` }) },
  ]);
  const { files } = await (await openPipeline(FROM_AVRO)).runChunks(chunks);
  const ids = ['INTEGER', ...chunks.flatMap((_, id) => [`${id}`, `${id}`])];
  t.strictSame(await Promise.all(files.map(({ bytes }) => columnsOf(bytes))), [
    { id: ids, page: ['VARCHAR', ...chunks.flatMap((_, id) => [null, `p${id}`])] },
  ]);
});

t.test('a registry outage fails the chunk and makes no dead letters', async (t) => {
  const records = [{ value: registry.serializer(recordOf('Late', { id: 'int' }))({ id: 1 }) }];
  const pipeline = await openPipeline(FROM_AVRO);
  registry.fault = reply(503, '');
  await t.rejects(pipeline.run(records), { retryable: true });
  registry.fault = undefined;
  t.match((await pipeline.run(records)).counts, { written: 1, deadLetters: 0 });
});

t.test("the registry's credentials stay out of the plan's hash", async (t) => {
  const withToken = (token: string) => planOf({ ...FROM_AVRO, avro: { ...FROM_AVRO.avro, token } });
  t.equal((await withToken('one')).hash, (await withToken('two')).hash);
});

t.test('row groups keep their order and have statistics and the codec', async (t) => {
  const values = Array.from(
    { length: 30_000 },
    (_, id) => `{"id":${id},"pad":"${'x'.repeat(40)}"}`,
  );
  const codecs = { SNAPPY: undefined, UNCOMPRESSED: 'none', GZIP: 'gzip', ZSTD: 'zstd' } as const;
  for (const [codec, compression] of Object.entries(codecs)) {
    const { files, columns } = await write(
      { sink: { compression, rowGroupSize: '512KiB' } },
      values,
    );
    t.ok(columns.id!.slice(1).every((id, index) => id === `${index}`));
    const groups = await queryParquet(
      files[0]!.bytes,
      `SELECT count(*) > 2, min(stats_min_value::INT), max(stats_max_value::INT), min(compression)
       FROM parquet_metadata($file) WHERE path_in_schema = 'id'`,
    );
    t.strictSame(groups.getRowsJS(), [[true, 0, 29_999, codec]]);
  }
});
