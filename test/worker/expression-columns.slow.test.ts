import t from 'tap';
import { columnsOf } from '../support/parquet.js';
import { openPipeline, processRecords, schemaStore, type Settings } from '../support/process.js';
import { decimalBytes, FakeRegistry, recordOf } from '../support/schema-registry.js';

const sink = { format: 'parquet' } as const;

function computing(exprs: Record<string, string>): Settings['transforms'] {
  const set = Object.fromEntries(Object.entries(exprs).map(([name, expr]) => [name, { expr }]));
  return [{ set }, { keep: Object.keys(exprs) }];
}

t.test('results from JSON get columns that later records fit', async (t) => {
  const transforms = computing({
    money: 'round(price * qty, 2)',
    twice: 'money * 2',
    exact: 'cast(price as decimal(6, 3))',
    share: 'price / qty',
    units: 'qty / 100',
    next: 'qty + 1',
    at: 'to_timestamp(ts)',
    day: 'coalesce(to_date(none), to_date(ts))',
    big: 'qty > 5',
  });
  const { run } = await openPipeline({ decode: 'json', transforms, sink }, schemaStore());
  const first = await run(['{"price":200,"qty":100,"ts":1714579445123}']);
  const second = await run(['{"price":24.49,"qty":3,"ts":"2024-05-02"}']);
  t.same(await columnsOf([first, second].map(({ files }) => files[0]!.bytes)), {
    money: ['DECIMAL(38,2)', '20000.00', '73.47'],
    twice: ['DECIMAL(38,2)', '40000.00', '146.94'],
    exact: ['DECIMAL(6,3)', '200.000', '24.490'],
    share: ['DOUBLE', '2.0', '8.163333333333334'],
    units: ['DOUBLE', '1.0', '0.03'],
    next: ['BIGINT', '101', '4'],
    at: ['TIMESTAMP WITH TIME ZONE', '2024-05-01 16:04:05.123+00', '2024-05-02 00:00:00+00'],
    day: ['DATE', '2024-05-01', '2024-05-02'],
    big: ['BOOLEAN', 'true', 'false'],
  });
});

t.test("results follow their source's types", async (t) => {
  const registry = await FakeRegistry.start();
  t.teardown(() => registry.stop());
  const price = { type: 'bytes', logicalType: 'decimal', precision: 10, scale: 2 };
  const write = registry.serializer(recordOf('order', { price, qty: 'int', rate: 'double' }));
  const transforms = computing({
    total: 'coalesce(price, 0) * qty',
    rate: 'rate * price',
    qty: 'qty * 2',
  });
  const { files } = await processRecords(
    { decode: 'avro', avro: { registry: registry.url }, transforms, sink },
    [write({ price: decimalBytes(2449n), qty: 10, rate: 0.1 + 0.2 })],
  );
  t.same(await columnsOf(files[0]!.bytes), {
    total: ['DECIMAL(38,2)', '244.90'],
    rate: ['DOUBLE', '7.347000000000001'],
    qty: ['BIGINT', '20'],
  });
});

t.test('a choice, a moved field and a lookup get columns that later records fit', async (t) => {
  const registry = await FakeRegistry.start();
  t.teardown(() => registry.stop());
  const money = { type: 'bytes', logicalType: 'decimal', precision: 10, scale: 2 };
  const items = { type: 'array', items: recordOf('item', { price: money, qty: 'int' }) };
  const gift = ['null', recordOf('gift', { worth: money })];
  const write = registry.serializer(
    recordOf('order', { land: 'string', fee: money, rate: ['null', 'double'], gift, items }),
  );
  const transforms: Settings['transforms'] = [
    { lookup: { file: 'c.csv', key: 'land', types: { vat: 'number', duty: 'number' } } },
    { lookup: { file: 'c.jsonl', key: 'land' } },
    { rename: { fee: 'charge' } },
    { split: 'items' },
    ...computing({
      line: 'items.price * items.qty',
      charge: 'charge * 2',
      gift: 'coalesce(gift.worth, 0) * items.qty',
      rate: 'coalesce(rate, 0)',
      off: 'case when items.qty > 1 then items.price * 0.1 else 0 end',
      share: 'if(items.qty > 1, 1 / items.qty, 0)',
      ...{ vat: 'vat', duty: 'duty', area: 'area' },
    })!,
  ];
  const files = {
    'c.csv': 'land,vat,duty\nUS,0,1\nDE,0.19,2',
    'c.jsonl': '{"land":"US","area":9}\n{"land":"DE","area":0.3}',
  };
  const settings: Settings = { decode: 'avro', avro: { registry: registry.url }, transforms, sink };
  const { run } = await openPipeline({ ...settings, files }, schemaStore());
  const [round, odd] = [decimalBytes(100n), decimalBytes(2449n)];
  const [one, ten] = [[{ price: round, qty: 1 }], [{ price: odd, qty: 10 }]];
  const runs = [
    await run([write({ land: 'US', fee: round, rate: null, gift: null, items: one })]),
    await run([write({ land: 'DE', fee: odd, rate: 0.5, gift: { worth: odd }, items: ten })]),
  ];
  t.same(await columnsOf(runs.flatMap(({ files }) => files.map(({ bytes }) => bytes))), {
    line: ['DECIMAL(38,2)', '1.00', '244.90'],
    charge: ['DECIMAL(38,2)', '2.00', '48.98'],
    gift: ['DECIMAL(38,2)', '0.00', '244.90'],
    rate: ['DOUBLE', '0.0', '0.5'],
    off: ['DECIMAL(38,3)', '0.000', '2.449'],
    share: ['DOUBLE', '0.0', '0.1'],
    vat: ['DOUBLE', '0.0', '0.19'],
    duty: ['DOUBLE', '1.0', '2.0'],
    area: ['DOUBLE', '9.0', '0.3'],
  });
});

t.test('a time that stands in for a field gets its type', async (t) => {
  const proto = 'syntax = "proto3"; message M { google.protobuf.Timestamp at = 1; }';
  const transforms = computing({
    now: 'coalesce(at, now())',
    fixed: "coalesce(at, '2000-01-01T00:00:00Z')",
  });
  const files = { 'm.proto': proto };
  const { run } = await openPipeline(
    { decode: 'protobuf', protobuf: { schema: 'm.proto' }, files, transforms, sink },
    schemaStore(),
  );
  const runs = [await run([Buffer.of()]), await run([Buffer.from('0a0408011001', 'hex')])];
  t.same(await columnsOf(runs.map(({ bytes }) => bytes)), {
    now: ['TIMESTAMPTZ_NS', '2025-06-01 12:00:00+00', '1970-01-01 00:00:01.000000001+00'],
    fixed: ['TIMESTAMPTZ_NS', '2000-01-01 00:00:00+00', '1970-01-01 00:00:01.000000001+00'],
  });
});

t.test("a change's fields keep their types after a step has moved them", async (t) => {
  const change = { database: 'd', table: 't', type: 'INSERT', isDdl: false, es: 1, ts: 1, id: 1 };
  const value = { ...change, mysqlType: { price: 'decimal(10,2)' }, data: [{ price: '24.49' }] };
  const moved = { set: { value: { from: 'payload.after' } } };
  const transforms = [moved, ...computing({ total: 'price * 10' })!];
  const { bytes } = await processRecords({ decode: 'canal', transforms, sink }, [
    JSON.stringify(value),
  ]);
  t.same(await columnsOf(bytes), { total: ['DECIMAL(38,2)', '244.90'] });
});

t.test("a module's double that no decimal holds is told how to round", async (t) => {
  const reasonOf = async (body: string, value: string) => {
    const { deadLetters, counts } = await processRecords(
      {
        decode: 'json',
        transforms: [{ module: 'm.js' }],
        files: { 'm.js': `export default ({ value: { a } }) => ({ value: { a: ${body} } });` },
        sink: { ...sink, schema: { a: 'decimal(10,2)' } },
      },
      [value],
    );
    return deadLetters[0]?.reason ?? counts.written;
  };
  t.match(await reasonOf('a * 10', '{"a":24.49}'), /244.89999999999998.*Number\(x.toFixed\(2\)\)/);
  t.equal(await reasonOf('Number((a * 10).toFixed(2))', '{"a":24.49}'), 1);
  t.match(await reasonOf('a', '{"a":1.001}'), /cannot hold 1.001$/, "the producer's own digits");
  t.match(await reasonOf('a * 1e9', '{"a":1.5}'), /cannot hold 1500000000$/, 'too large');
});
