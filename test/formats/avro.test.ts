import fc from 'fast-check';
import t from 'tap';
import { PenstockError } from '../../src/base/errors.js';
import { ByteWriter } from '../../src/base/bytes/byte-writer.js';
import { registeredAvro } from '../../src/formats/avro/decoder.js';
import { avroSettings } from '../../src/formats/avro/settings.js';
import { registryOf } from '../../src/formats/registry/settings.js';
import { decimalBytes, FakeRegistry, framed, recordOf, reply } from '../support/schema-registry.js';

const registry = await FakeRegistry.start();
t.teardown(() => registry.stop());

function decoderFor(settings = {}) {
  const decoder = registeredAvro(
    registryOf(avroSettings.parse({ registry: registry.url, ...settings }))!,
  );
  return async (value: Buffer) => {
    // Bytes on both sides show up any read outside the value.
    const bytes = Buffer.concat([Buffer.alloc(3, 2), value, Buffer.alloc(40, 2)]);
    const out = new ByteWriter();
    for (;;) {
      const decoded = decoder.decode(bytes, 3, 3 + value.length, out);
      if (!(decoded instanceof Promise)) return out.view().toString();
      await decoded;
    }
  };
}

const decode = decoderFor();
const logical = (type: string, logicalType: string, rest = {}) => ({ type, logicalType, ...rest });
const longBytes = (value: bigint) => [...registry.serializer('long')(value).subarray(5)];

t.test('each type becomes exact JSON', async (t) => {
  const money = { precision: 22, scale: 2 };
  const cases: [schema: unknown, value: unknown, json: string][] = [
    ['null', null, 'null'],
    ['boolean', true, 'true'],
    ['int', -(2 ** 31), '-2147483648'],
    ['long', 9007199254740993n, '9007199254740993'],
    ['long', -(2n ** 63n), '-9223372036854775808'],
    ['float', 0.1, '0.1'],
    ['float', -Infinity, '"-Infinity"'],
    ['double', NaN, '"NaN"'],
    ['double', -0, '-0.0'],
    ['double', 5e-324, '5e-324'],
    ['string', '杭州 "😀"\n', '"杭州 \\"😀\\"\\n"'],
    ['bytes', Buffer.of(0xff, 0, 0x80), '"/wCA"'],
    [{ type: 'fixed', name: 'Pair', size: 2 }, Buffer.of(1, 2), '"AQI="'],
    [{ type: 'enum', name: 'Side', symbols: ['BUY', 'SELL'] }, 'SELL', '"SELL"'],
    [['null', 'string', 'int'], 5, '5'],
    [{ type: 'array', items: ['null', 'int'] }, [1, null], '[1,null]'],
    [{ type: 'map', values: 'int' }, { a: 1, '': 2 }, '{"a":1,"":2}'],
    [
      logical('bytes', 'decimal', money),
      decimalBytes(-1234567890123456789012n),
      '-12345678901234567890.12',
    ],
    [logical('fixed', 'decimal', { ...money, name: 'M', size: 9 }), decimalBytes(-5n, 9), '-0.05'],
    [logical('bytes', 'decimal', { precision: 2, scale: 3 }), Buffer.of(1), '"AQ=="'],
    [logical('int', 'date'), -1, '"1969-12-31"'],
    [logical('int', 'time-millis'), 86_399_999, '"23:59:59.999"'],
    [logical('long', 'time-micros'), 1, '"00:00:00.000001"'],
    [logical('long', 'timestamp-millis'), 1662022777000, '"2022-09-01T08:59:37.000Z"'],
    [logical('long', 'timestamp-micros'), -1, '"1969-12-31T23:59:59.999999Z"'],
    [logical('long', 'timestamp-nanos'), -1662022777000000001n, '"1917-05-02T15:00:22.999999999Z"'],
    [logical('long', 'local-timestamp-millis'), 0, '"1970-01-01T00:00:00.000"'],
    [logical('long', 'timestamp-millis'), 2n ** 63n - 1n, '9223372036854775807'],
    [logical('long', 'unheard-of'), 7, '7'],
    [
      logical('fixed', 'uuid', { name: 'Id', size: 16 }),
      Buffer.from('123e4567e89b12d3a456426614174000', 'hex'),
      '"123e4567-e89b-12d3-a456-426614174000"',
    ],
    [
      recordOf('Node', { next: ['null', 'Node'] }),
      { next: { next: null } },
      '{"next":{"next":null}}',
    ],
  ];
  for (const [schema, value, json] of cases) {
    const inRecord = registry.serializer(recordOf('Row', { v: schema }))({ v: value });
    t.equal(await decode(inRecord), `{"v":${json}}`, JSON.stringify(schema));
  }
});

t.test('every long and float keeps its value', async (t) => {
  const serialize = registry.serializer(recordOf('Numbers', { l: 'long', f: 'float' }));
  const longs = fc.integer({ min: 1, max: 63 }).chain((bits) => {
    const limit = 2n ** BigInt(bits);
    return fc.bigInt(-limit, limit - 1n);
  });
  await fc.assert(
    fc.asyncProperty(longs, fc.float(), async (l, f) => {
      const [, long, float] = /{"l":(.*),"f":"?(.*?)"?}/.exec(await decode(serialize({ l, f })))!;
      return BigInt(long!) === l && Object.is(Math.fround(Number(float)), f);
    }),
    { seed: 1, numRuns: 2000 },
  );
  t.pass();
});

t.test('schemas that Java writes are read', async (t) => {
  const id = registry.register({
    type: 'record',
    name: 'Order',
    fields: [
      { name: '数量', type: ['null', 'int'], default: 7 },
      { name: '__proto__', type: { type: 'string', 'avro.java.string': 'String' } },
    ],
  });
  t.equal(await decode(framed(id, [0, 2, 0x61])), '{"数量":null,"__proto__":"a"}');
  const sized = registry.register({ type: 'array', items: 'int' });
  t.equal(await decode(framed(sized, [3, 4, 2, 4, 2, 6, 0])), '[1,2,3]', 'blocks with sizes');
});

t.test('names that only Java takes are read, and found again', async (t) => {
  for (const namespace of ['prod-mysql.shop.orders', 'db.2024_shop', 'db.订单', '']) {
    const state = { type: 'enum', name: '状态', symbols: ['in-stock'], default: 'none' };
    const row = { type: 'record', name: '1-Value', fields: [{ name: 'a b', type: state }] };
    const id = registry.register({
      type: 'record',
      name: 'Envelope',
      namespace,
      aliases: ['old-name'],
      fields: [
        { name: 'before', type: row, order: 'ASCENDING' },
        { name: 'after', type: { type: '1-Value' } },
        { name: 'state', type: namespace ? `${namespace}.状态` : '状态' },
      ],
    });
    const json = '{"before":{"a b":"in-stock"},"after":{"a b":"in-stock"},"state":"in-stock"}';
    t.equal(await decode(framed(id, [0, 0, 0])), json, namespace);
  }
});

t.test('a value that is only bytes has no length, as Confluent writes it', async (t) => {
  const read = (schema: unknown, body: number[]) => decode(framed(registry.register(schema), body));
  t.equal(await read('bytes', [0xff, 0, 0x80]), '"/wCA"');
  t.equal(await read({ type: 'bytes' }, []), '""');
  t.equal(await read(logical('bytes', 'decimal', { precision: 4, scale: 2 }), [4, 210]), '12.34');
  t.equal(await read(['null', 'bytes'], [2, 2, 0x61]), '"YQ=="');
  t.equal(await read('string', [2, 0x61]), '"a"');
});

t.test('references are followed, each once', async (t) => {
  const reference = (subject: string) => ({ name: subject, subject, version: 1 });
  registry.register(recordOf('shop.Money', { cents: 'long' }), { subject: 'shop/money' });
  registry.register(recordOf('shop.Line', { price: 'Money' }), {
    subject: 'line',
    references: [reference('shop/money')],
  });
  const id = registry.register(recordOf('Order', { line: 'shop.Line', total: 'shop.Money' }), {
    references: [reference('line'), reference('shop/money')],
  });
  registry.requests.length = 0;
  t.equal(await decode(framed(id, [2, 4])), '{"line":{"price":{"cents":1}},"total":{"cents":2}}');
  await decode(framed(id, [2, 4]));
  t.same(registry.requests, [
    `/schemas/ids/${id}`,
    '/subjects/line/versions/1?deleted=true',
    '/subjects/shop%2Fmoney/versions/1?deleted=true',
  ]);
});

t.test('bad bytes and unusable schemas blame the record', async (t) => {
  const of = (schema: unknown, body: number[], options = {}) =>
    framed(registry.register(schema, options), body);
  const manyItems = [...longBytes(2n ** 31n - 1n), 0];
  const doubling = Array.from({ length: 40 }).reduce<object>(
    (inner, _, level) => recordOf(`R${level + 1}`, { a: inner, b: `R${level}` }),
    recordOf('R0', {}),
  );
  const cases: [Buffer, string][] = [
    [Buffer.from('{"a":1}'), 'invalid-avro'],
    [Buffer.alloc(0), 'invalid-avro'],
    [framed(999_999, []), 'unknown-schema'],
    [of('int', []), 'invalid-avro'],
    [of('int', [2, 2]), 'invalid-avro'],
    [of('int', longBytes(2n ** 31n)), 'invalid-avro'],
    [of('long', Array(11).fill(0xff)), 'invalid-avro'],
    [of('boolean', [2]), 'invalid-avro'],
    [of('string', longBytes(2n ** 30n)), 'invalid-avro'],
    [of('string', longBytes(-1n)), 'invalid-avro'],
    [of(['null', 'int'], [4]), 'invalid-avro'],
    [of({ type: 'array', items: 'int' }, manyItems), 'invalid-avro'],
    [of({ type: 'array', items: 'null' }, manyItems), 'too-large'],
    [of(doubling, []), 'too-large'],
    [of(recordOf('Loop', { next: ['null', 'Loop'] }), Array(100_000).fill(2)), 'too-deep'],
    [of({ type: 'nonsense' }, []), 'unusable-schema'],
    [of({ type: 'array' }, []), 'unusable-schema'],
    [of({ type: 'fixed', name: 'F', size: -1 }, []), 'unusable-schema'],
    [of({ type: 'enum', name: 'E' }, []), 'unusable-schema'],
    [of('syntax = "proto3";', [], { schemaType: 'PROTOBUF' }), 'unusable-schema'],
    [of('X', [], { references: [{ name: 'X', subject: 'gone', version: 1 }] }), 'unknown-schema'],
  ];
  for (const [value, code] of cases) {
    await t.rejects(decode(value), { code: `record.${code}`, retryable: false });
  }
});

t.test('random bytes give JSON or blame the record', async (t) => {
  const id = registry.register(
    recordOf('Any', {
      choice: ['null', 'long', { type: 'map', values: ['null', 'Any'] }],
      list: { type: 'array', items: logical('bytes', 'decimal', { precision: 9, scale: 2 }) },
    }),
  );
  let decoded = 0;
  const byte = fc.oneof(fc.constantFrom(0, 0, 1, 2, 4), fc.nat(255));
  for (const body of fc.sample(fc.array(byte, { maxLength: 8 }), { seed: 2, numRuns: 5000 })) {
    try {
      JSON.parse(await decode(framed(id, body)));
      decoded++;
    } catch (error) {
      if (!(error instanceof PenstockError && error.code.startsWith('record.'))) throw error;
    }
  }
  t.ok(decoded > 10);
});

t.test('an outage is retryable, and leaves no trace once it is over', async (t) => {
  const faults = {
    'HTTP 503': reply(503, { error_code: 50003 }),
    'HTTP 429': reply(429, ''),
    'HTTP 403; check the credentials': reply(403, { error_code: 40301 }),
    'HTTP 404 with a reply that is not': reply(404, { error_code: 404 }),
    'HTTP 200 with a reply that is not': reply(200, '<html>Please sign in</html>'),
    'HTTP 302': reply(302, ''),
    'no reply in 300 ms': () => {},
    ECONNRESET: (response: { destroy(): void }) => response.destroy(),
  };
  t.teardown(() => (registry.fault = undefined));
  const value = registry.serializer('int')(1);
  for (const [reason, fault] of Object.entries(faults)) {
    const decode = decoderFor({ timeout: reason.startsWith('no reply') ? '300ms' : '30s' });
    registry.fault = fault;
    await t.rejects(decode(value), { retryable: true, message: new RegExp(reason) }, reason);
    registry.fault = undefined;
    if (!reason.startsWith('no reply')) t.equal(await decode(value), '1');
  }
});

t.test('credentials are sent, and never repeated', async (t) => {
  t.teardown(() => (registry.authorization = undefined));
  const value = registry.serializer('int')(1);
  registry.authorization = `Basic ${Buffer.from('key:pä:ss').toString('base64')}`;
  t.equal(await decoderFor({ username: 'key', password: 'pä:ss' })(value), '1');
  registry.authorization = 'Bearer right';
  t.equal(await decoderFor({ token: 'right\n' })(value), '1');

  const error = await decoderFor({ token: 'hunter2' })(value).catch((error: Error) => error);
  t.match(error, { retryable: true, message: /HTTP 401/, cause: undefined });
  t.notMatch(String(error), /hunter2/);
  const inUrl = avroSettings.safeParse({ registry: 'http://key:hunter2@127.0.0.1' });
  t.match(inUrl.error?.message, /give credentials as/);
  t.notMatch(inUrl.error?.message, /hunter2/);
});
