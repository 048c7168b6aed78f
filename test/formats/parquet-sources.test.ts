import fc from 'fast-check';
import t from 'tap';
import { columnsOf } from '../support/parquet.js';
import type { Settings } from '../support/process.js';
import { decimalBytes, FakeRegistry, recordOf } from '../support/schema-registry.js';
import { disagreements, openSink } from './parquet-sink.js';

const registry = await FakeRegistry.start();
t.teardown(() => registry.stop());

const AVRO = { decode: 'avro', avro: { registry: registry.url } } satisfies Settings;
const decimal = (precision: number, scale: number) => ({
  type: 'bytes',
  logicalType: 'decimal',
  precision,
  scale,
});
const millis = { type: 'long', logicalType: 'timestamp-millis' };
const withModule = (body: string): Settings => ({
  transforms: [{ module: './m.js' }],
  files: { 'm.js': `export default (r) => { const v = r.value; ${body} };` },
});

const change = registry.serializer(
  recordOf('Change', {
    after: recordOf('Row', {
      total: decimal(9, 2),
      at: millis,
      raw: 'bytes',
      unset: ['null', decimal(5, 1)],
      none: { type: 'array', items: 'float' },
      rates: { type: 'map', values: decimal(4, 2) },
      lines: { type: 'array', items: recordOf('Line', { price: decimal(6, 2) }) },
    }),
    total: 'string',
  }),
)({
  after: {
    total: decimalBytes(1990n),
    at: 0,
    raw: Buffer.from('a'),
    unset: null,
    none: [],
    rates: { eu: decimalBytes(20n), us: decimalBytes(5n) },
    lines: [{ price: decimalBytes(100n) }],
  },
  total: 'not the same',
});
const TYPES = {
  total: 'DECIMAL(9,2)',
  at: 'TIMESTAMP WITH TIME ZONE',
  raw: 'BLOB',
  unset: 'DECIMAL(5,1)',
  none: 'FLOAT[]',
  rates: 'MAP(VARCHAR, DECIMAL(4,2))',
  lines: 'STRUCT(price DECIMAL(6,2))[]',
};

async function typesOf(settings: Settings, values: (string | Buffer)[]) {
  const sink = await openSink(settings);
  await sink.checkpoint(values);
  if (sink.reasons.length > 0) throw new Error(sink.reasons[0]);
  const columns = Object.entries(await sink.columns());
  return Object.fromEntries(columns.map(([name, [type]]) => [name, type]));
}

t.test("Avro's types follow their values through steps and modules", async (t) => {
  const unwrap = { set: { value: { from: 'after' } } };
  const { total, at, unset, rates, lines, ...rest } = TYPES;
  const steps = (...transforms: NonNullable<Settings['transforms']>) => ({ transforms });
  const cases: [Settings, Record<string, string>][] = [
    [steps(unwrap), TYPES],
    [steps({ ...unwrap, when: 'total != null' }), TYPES],
    [
      steps(unwrap, { rename: { total: 'sum', at: 'total', unset: 'a.b' } }),
      { ...rest, rates, lines, sum: total, total: at, a: `STRUCT(b ${unset})` },
    ],
    [steps(unwrap, { keep: ['unset', 'rates.eu'] }), { unset, rates }],
    [steps(unwrap, { set: { total: 0, 'rates.uk': 0.1 } }), TYPES],
    [steps(unwrap, { split: 'lines' }), { ...TYPES, lines: 'STRUCT(price DECIMAL(6,2))' }],
    [
      steps(
        { keep: ['after.total', 'after.at', 'after.unset', 'after.rates'] },
        { flatten: 'value' },
      ),
      {
        after_total: total,
        after_at: at,
        after_unset: unset,
        after_rates_eu: 'DECIMAL(4,2)',
        after_rates_us: 'DECIMAL(4,2)',
      },
    ],
    [withModule('return { value: v.after }'), TYPES],
    [withModule('v.after.total *= 2; v.after.rates.uk = 1; return { value: v.after }'), TYPES],
    [withModule('return { value: { ...v.after, n: 1 } }'), { ...TYPES, n: 'BIGINT' }],
    [
      withModule('const a = v.after; return { value: { l: a.lines, r: a.rates } }'),
      { l: lines, r: rates },
    ],
    [
      withModule('const a = v.after; return { value: { sum: a.total, time: a.at, data: a.raw } }'),
      { sum: total, time: at, data: 'BLOB' },
    ],
  ];
  for (const [settings, types] of cases) {
    t.strictSame(
      await typesOf({ ...AVRO, ...settings }, [change]),
      types,
      JSON.stringify(settings),
    );
  }
});

t.test("CSV's declared types follow their values", async (t) => {
  const columns = { price: 'decimal(6,2)', at: 'timestamp(s)', opens: 'time', n: 'int', j: 'json' };
  const transforms = [{ rename: { price: 'o.p', at: 't', n: 'm' } }, { flatten: 'value' }];
  t.strictSame(
    await typesOf({ decode: 'csv', csv: { columns }, transforms }, ['1,2,09:00,,"""a"""']),
    {
      o_p: 'DECIMAL(6,2)',
      t: 'TIMESTAMP WITH TIME ZONE',
      opens: 'TIME',
      m: 'INTEGER',
      j: 'JSON',
    },
  );
});

t.test('a field that a step converts has its new type, even if it starts as null', async (t) => {
  const inner = recordOf('Inner', { pin: 'int' });
  const user = registry.serializer(
    recordOf('User', {
      zip: ['null', 'int'],
      age: ['null', 'string'],
      photo: ['null', 'bytes'],
      card: ['null', inner],
      spare: ['null', 'float'],
    }),
  );
  const transforms = [
    { rename: { age: 'years' } },
    { cast: { zip: 'string', years: 'integer' } as const },
    { hash: 'photo' },
    { mask: 'card.pin' },
  ];
  const sink = await openSink({ ...AVRO, transforms });
  await sink.checkpoint([user({ zip: null, age: null, photo: null, card: null, spare: null })]);
  await sink.checkpoint([
    user({ zip: 1, age: '2', photo: Buffer.of(3), card: { pin: 4 }, spare: null }),
  ]);
  const { photo, ...columns } = await sink.columns();
  t.match(photo, ['VARCHAR', null, /^[0-9a-f]{64}$/]);
  t.strictSame(columns, {
    spare: ['FLOAT', null, null],
    zip: ['VARCHAR', null, '1'],
    years: ['BIGINT', null, '2'],
    card: ['STRUCT(pin VARCHAR)', null, "{'pin': ****}"],
  });
});

t.test('a time of day is text, which Spark reads, unless it is declared', async (t) => {
  const time = { type: 'int', logicalType: 'time-millis' };
  const value = registry.serializer(recordOf('Shop', { opens: time }))({ opens: 32_400_001 });
  for (const [schema, type] of [
    [undefined, 'VARCHAR'],
    [{ opens: 'time' }, 'TIME'],
  ] as const) {
    const sink = await openSink({ ...AVRO, sink: { schema } });
    await sink.checkpoint([value]);
    t.strictSame(await sink.columns(), { opens: [type, '09:00:00.001'] });
  }
});

type Version = [type: unknown, value: unknown];
const rowOf = ([type, v]: Version) => registry.serializer(recordOf('Row', { v: type }))({ v });
const listOf = ([items, value]: Version): Version => [{ type: 'array', items }, [value]];
const EDITS: Settings[] = [
  {},
  { transforms: [{ rename: { v: 'w' } }, { rename: { w: 'v' } }] },
  withModule('return { value: { ...v } }'),
];

t.test("a promotion in the source's schema widens the column", async (t) => {
  const cases: [Version, Version, string[]][] = [
    [
      ['int', 1],
      ['long', 2n ** 40n],
      ['BIGINT', '1099511627776', '1'],
    ],
    [
      ['int', 1],
      ['long', 2],
      ['BIGINT', '2', '1'],
    ],
    [
      ['int', 1],
      [['null', 'double'], 0.5],
      ['DOUBLE', '0.5', '1.0'],
    ],
    [
      ['float', 0.5],
      ['double', 0.1234567891],
      ['DOUBLE', '0.1234567891', '0.5'],
    ],
    [listOf(['int', 1]), listOf(['long', 2]), ['BIGINT[]', '[2]', '[1]']],
    [
      [decimal(4, 1), decimalBytes(9999n)],
      [decimal(4, 3), decimalBytes(1n)],
      ['DECIMAL(6,3)', '0.001', '999.900'],
    ],
  ];
  for (const [older, newer, expected] of cases) {
    for (const edit of EDITS) {
      const sink = await openSink({ ...AVRO, ...edit });
      await sink.checkpoint([rowOf(older)]);
      await sink.checkpoint([rowOf(newer), rowOf(older)]);
      t.strictSame(await columnsOf(sink.files[1]!), { v: expected }, expected[0]);
    }
  }
});

t.test(
  'a module that copies a value keeps its promotion, and a constant gets no type',
  async (t) => {
    const sink = await openSink({
      ...AVRO,
      ...withModule('return { value: { o: { ...v }, n: 1 } }'),
    });
    await sink.checkpoint([rowOf(['int', 1])]);
    await sink.checkpoint([rowOf(['long', 2n ** 40n])]);
    t.match(await columnsOf(sink.files[0]!), { o: ['STRUCT(v INTEGER)'], n: ['BIGINT'] });
    t.match(await columnsOf(sink.files[1]!), { o: ['STRUCT(v BIGINT)'] });
  },
);

t.test('no promotion changes a declared type', async (t) => {
  const sink = await openSink({ ...AVRO, sink: { schema: { v: 'int' }, undeclared: 'infer' } });
  await sink.checkpoint([rowOf(['long', 1]), rowOf(['long', 2n ** 40n])]);
  t.strictSame([await sink.columns(), sink.reasons.length], [{ v: ['INTEGER', '1'] }, 1]);
});

t.test('versions that disagree share a column at first, and later are dead letters', async (t) => {
  const record: Version = [recordOf('Inner', { a: 'int' }), { a: 1 }];
  const cases: [Version, Version, together: string[]][] = [
    [
      ['int', 1],
      ['string', 'x'],
      ['VARCHAR', '1', 'x'],
    ],
    [
      ['long', 1],
      ['double', 0.5],
      ['DOUBLE', '1.0', '0.5'],
    ],
    [
      ['bytes', Buffer.from('a')],
      ['string', 'word'],
      ['VARCHAR', 'YQ==', 'word'],
    ],
    [['int', 1], record, ['JSON', '1', '{"a":1}']],
    [record, listOf(['int', 1]), ['JSON', '{"a":1}', '[1]']],
    [
      [millis, 0],
      [millis, 2n ** 63n - 1n],
      ['VARCHAR', '1970-01-01T00:00:00.000Z', `${2n ** 63n - 1n}`],
    ],
  ];
  for (const [older, newer, expected] of cases) {
    const together = await openSink(AVRO);
    await together.checkpoint([rowOf(older)], [rowOf(newer)]);
    t.strictSame(await together.columns(), { v: expected }, expected.join());

    const apart = await openSink(AVRO);
    await apart.checkpoint([rowOf(older)]);
    await apart.checkpoint([rowOf(older), rowOf(newer)]);
    t.match(apart.reasons, [/declare a wider one/], expected.join());
    t.strictSame(disagreements(apart.files), []);
  }
});

t.test('a version that brings no promotion hides no other', async (t) => {
  const other = registry.serializer(recordOf('Row', { v: 'string', more: 'int' }));
  const sink = await openSink(AVRO);
  await sink.checkpoint([rowOf(['int', 1])]);
  await sink.checkpoint([other({ v: '2', more: 0 }), rowOf(['long', 2n ** 40n])]);
  t.strictSame((await columnsOf(sink.files[1]!)).v, ['BIGINT', '2', '1099511627776']);
});

t.test('a record that became a map still fills its struct', async (t) => {
  const inner = (fields: Record<string, string>) => recordOf('Inner', fields);
  const sink = await openSink(AVRO);
  await sink.checkpoint([rowOf([recordOf('Outer', { k: inner({ a: 'int' }) }), { k: { a: 1 } }])]);
  await sink.checkpoint([rowOf([{ type: 'map', values: inner({ b: 'int' }) }, { k: { b: 2 } }])]);
  t.strictSame(await columnsOf(sink.files[1]!), {
    v: ['STRUCT(k STRUCT(a INTEGER, b INTEGER))', "{'k': {'a': NULL, 'b': 2}}"],
  });
});

t.test('reading ends, however the versions of a schema differ', async (t) => {
  let names = 0;
  const { version } = fc.letrec<{ version: Version }>((tie) => ({
    version: fc.oneof(
      { maxDepth: 2 },
      fc.constantFrom<Version>(
        ['int', 1],
        ['long', 2n ** 60n],
        ['float', NaN],
        ['double', 0.1234567891],
        ['string', 'word'],
        ['bytes', Buffer.of(1)],
        [millis, 1],
        [decimal(38, 0), decimalBytes(10n ** 37n)],
        [decimal(4, 1), decimalBytes(9999n)],
        [decimal(4, 3), decimalBytes(1n)],
        [['null', 'int'], null],
      ),
      tie('version').map(listOf),
      tie('version').map(([items]): Version => [{ type: 'array', items }, []]),
      tie('version').map(([values, a]): Version => [{ type: 'map', values }, { a }]),
      fc
        .tuple(fc.constantFrom('a', 'A'), tie('version'))
        .map(([name, [type, value]]): Version => [
          recordOf(`R${names++}`, { [name]: type }),
          { [name]: value },
        ]),
    ),
  }));
  const chunks = fc.array(fc.array(version, { minLength: 1, maxLength: 2 }), {
    minLength: 1,
    maxLength: 2,
  });
  const edits = [...EDITS, withModule('return { value: { o: { ...v } } }')];
  const sinks = fc.sample(fc.tuple(chunks, chunks, chunks), { seed: 3, numRuns: 24 });
  for (const [index, checkpoints] of sinks.entries()) {
    const sink = await openSink({ ...AVRO, ...edits[index % edits.length] });
    let stored = 0;
    for (const versions of checkpoints) {
      const { files } = await sink.checkpoint(...versions.map((chunk) => chunk.map(rowOf)));
      for (const { bytes } of files) stored += Object.values(await columnsOf(bytes))[0]!.length - 1;
    }
    t.equal(stored + sink.reasons.length, checkpoints.flat(2).length);
  }
});
