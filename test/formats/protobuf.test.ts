import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import t from 'tap';
import { ByteWriter } from '../../src/base/bytes/byte-writer.js';
import { isRecordError } from '../../src/base/record-limits.js';
import { MessageDecoder } from '../../src/formats/protobuf/decoder.js';
import { fileDecoder } from '../../src/formats/protobuf/framing.js';
import { Lake } from '../sink/targets/table/lake.js';
import { queryParquet, TABLE } from '../support/parquet.js';
import { planOf, processRecords, type Settings } from '../support/process.js';
import { FakeRegistry, framed } from '../support/schema-registry.js';
import { openSink } from './parquet-sink.js';

const registry = await FakeRegistry.start();
t.teardown(() => registry.stop());

type Bytes = number[];

function varint(value: number | bigint): Bytes {
  const rest = BigInt.asUintN(64, BigInt(value));
  return rest < 128n ? [Number(rest)] : [Number(rest & 127n) | 128, ...varint(rest >> 7n)];
}
const tag = (field: number, wire: number) => varint(field * 8 + wire);
const int = (field: number, value: number | bigint) => [...tag(field, 0), ...varint(value)];
function sized(field: number, ...parts: (Bytes | string)[]) {
  const body = parts.flatMap((part) => [...Buffer.from(part as string)]);
  return [...tag(field, 2), ...varint(body.length), ...body];
}
const valueOf = (...parts: Bytes[]) => Buffer.from(parts.flat());

const files = Object.fromEntries(
  ['shop/common.proto', 'shop/every.proto'].map((name) => [
    name,
    readFileSync(new URL(`../support/protobuf/${name}`, import.meta.url), 'utf8'),
  ]),
);
const EVERY = {
  decode: 'protobuf',
  protobuf: { schema: 'shop/every.proto' },
  files,
} satisfies Settings;
const PROTO3 = 'syntax = "proto3";\n';

function decoderOf(texts: string[], message?: string) {
  const schema = { texts: texts.map((text) => ({ name: 'a.proto', text })), message };
  const decoder = fileDecoder(schema, { cutsNanos: false, hasNanos: true });
  return (...parts: Bytes[]) => {
    const value = valueOf(...parts);
    // Bytes on both sides show up any read outside the value.
    const bytes = Buffer.concat([Buffer.alloc(3, 8), value, Buffer.alloc(40, 8)]);
    const out = new ByteWriter();
    void decoder.decode(bytes, 3, 3 + value.length, out);
    return out.view().toString();
  };
}
const every = decoderOf(Object.values(files));

t.test('an absent field is its zero, or null if it has presence', async (t) => {
  t.equal(
    every(),
    '{"i32":0,"s32":0,"sf32":0,"u32":0,"f32":0,"i64":0,"s64":0,"sf64":0,"u64":0,"f64":0,' +
      '"single":0,"wide":0,"flag":false,"text":"","raw":"","status":"STATUS_UNKNOWN","maybe":null,' +
      '"card":null,"points":null,"voucher":null,"line":null,"lines":[],"packed":[],"unpacked":[],' +
      '"history":[],"tags":[],"by_name":{},"by_id":{},"by_flag":{},"node":null,"at":null,' +
      '"took":null,"boxed":null,"boxed_text":null,"details":null,"nothing":null,"mask":null,' +
      '"any":null,"times":[]}',
  );
  const proto2 = 'message M { optional int32 a = 1 [default = 5]; required int32 b = 2; }';
  t.equal(decoderOf([proto2])(int(2, 0)), '{"a":null,"b":0}');
  const edition = (option: string, presence: string) =>
    decoderOf([
      `edition = "2023"; ${option}
      message M { int32 a = 1; int32 b = 2 [features.field_presence = ${presence}]; }`,
    ])();
  t.equal(edition('', 'IMPLICIT'), '{"a":null,"b":0}');
  t.equal(edition('option features.field_presence = IMPLICIT;', 'EXPLICIT'), '{"a":0,"b":null}');
});

t.test('values are exact, and later occurrences count as the specification says', async (t) => {
  const line = (sku: string, count: number, marks = '') =>
    `{"sku":"${sku}","count":${count},"marks":[${marks}]}`;
  const cases: [Bytes[], string][] = [
    [[int(1, -1)], '"i32":-1,'],
    [[int(4, -1)], '"u32":4294967295,'],
    [[int(6, -(2n ** 63n))], '"i64":-9223372036854775808,'],
    [[int(6, 2n ** 53n + 1n)], '"i64":9007199254740993,'],
    [[int(7, 2n ** 64n - 2n)], '"s64":9223372036854775807,'],
    [[int(9, -1)], '"u64":18446744073709551615,'],
    [[int(13, 2 ** 32)], '"flag":true,'],
    [[sized(14, '杭州"\n')], '"text":"杭州\\"\\n",'],
    [[int(16, -2)], '"status":"REFUNDED",'],
    [[int(16, 7)], '"status":"7",'],
    [[int(17, 0)], '"maybe":0,'],
    [[int(1, 1), int(99, 5), sized(98, 'x'), tag(97, 3), int(1, 3), tag(97, 4)], '"i32":1,'],
    [[int(1, 1), int(1, 2)], '"i32":2,'],
    [[sized(18, 'a'), int(19, 0)], '"card":null,"points":0,"voucher":null,'],
    [
      [sized(20, int(2, 1)), int(19, 0), sized(20, sized(1, 'a'))],
      `null,"voucher":${line('a', 0)}`,
    ],
    [[sized(21, int(2, 1), int(3, 1)), sized(21, sized(1, 'a'), int(3, 2))], line('a', 1, '-1,1')],
    [[sized(23, [1, 2]), int(23, 3), sized(23), sized(23, [4])], '"packed":[1,2,3,4],'],
    [[sized(27, sized(1, 'k'))], `"by_name":{"k":${line('', 0)}},`],
    [[sized(28, sized(2, 'a'), int(1, 1)), sized(28, int(1, 1), sized(2, 'b'))], '{"-1":"b"}'],
    [[sized(29)], '"by_flag":{"false":0},'],
    [[sized(30, sized(2, int(1, 2)))], '"node":{"n":0,"next":{"n":2,"next":null}},'],
    [[sized(31)], '"at":"1970-01-01T00:00:00.000Z",'],
    [[sized(31, int(1, -1), int(2, 1))], '"at":"1969-12-31T23:59:59.000000001Z",'],
    [[sized(31, int(1, 253402300799), int(2, 1000))], '"at":"9999-12-31T23:59:59.000001Z",'],
    [[sized(32, int(1, -10), int(2, -5e8))], '"took":-10.5,'],
    [[sized(32, int(1, 100))], '"took":100,'],
    [[sized(33), sized(34, sized(1, 'a'))], '"boxed":0,"boxed_text":"a",'],
    [[sized(35, sized(1, sized(1, 'a'), sized(2, sized(6, sized(1, int(1, 0))))))], '{"a":[null]}'],
    [[sized(36)], '"nothing":{},'],
  ];
  for (const [parts, json] of cases) t.ok(every(...parts).includes(json), json);

  const group = decoderOf(['message M { repeated group SubItem = 1 { optional int32 a = 2; } }']);
  t.equal(group(tag(1, 3), int(2, 7), tag(1, 4)), '{"subitem":[{"a":7}]}');
});

t.test('a name is found from the inside out, and never in an inner scope', async (t) => {
  const text = `${PROTO3} package p; message Id { int32 outer = 1; }
    message M { message Other { message Id { int32 inner = 1; } } Id id = 1; Other.Id other = 2; }`;
  t.equal(decoderOf([text], 'M')(sized(1), sized(2)), '{"id":{"outer":0},"other":{"inner":0}}');
});

t.test('bad bytes blame the record', async (t) => {
  const nested = (depth: number): Bytes => (depth === 0 ? [] : sized(2, nested(depth - 1)));
  const cases: [Bytes, RegExp, string?][] = [
    [[8], /ends inside/],
    [[...tag(14, 2), 5, 1], /ends inside/],
    [sized(21, tag(1, 2), [2, 0x61]), /ends inside/],
    [sized(24, [1, 2, 3]), /ends inside/],
    [[8, ...Array<number>(10).fill(0xff), 1], /longer than ten/],
    [[0, 0], /no valid number/],
    [tag(99, 4), /wire type 4/],
    [sized(1, 'a'), /field 1 does not have the type of "i32" in shop.Every/],
    [int(1, 3e9), /too large for its 32-bit field/],
    [int(2, 2 ** 32), /too large for its 32-bit field/],
    [int(4, 2 ** 32), /too large for its 32-bit field/],
    [sized(14, [0xff]), /not UTF-8/],
    [sized(31, int(2, -1)), /Timestamp/],
    [sized(31, int(1, 2n ** 62n)), /Timestamp/],
    [sized(32, int(1, 2n ** 62n)), /Duration/],
    [Array<Bytes>(200).fill(tag(99, 3)).flat(), /groups nest/],
    [sized(30, nested(520)), /nests/, 'record.too-deep'],
  ];
  for (const [bytes, message, code = 'record.invalid-protobuf'] of cases) {
    t.throws(() => every(bytes), { code, message });
  }
  const name = 'n'.repeat(100_000);
  const wide = decoderOf([`${PROTO3} message M { repeated M more = 1; int32 ${name} = 2; }`]);
  t.throws(() => wide(...Array<Bytes>(1000).fill(sized(1))), { code: 'record.too-large' });
});

/** Well-formed fields of `shop.Every` in any order, some of them twice, and some damaged. */
function randomValues(numRuns: number) {
  const long = fc
    .integer({ min: 0, max: 64 })
    .chain((bits) => fc.bigInt(0n, 2n ** BigInt(bits) - 1n));
  const bytes = (length: number) => fc.array(fc.nat(255), { minLength: length, maxLength: length });
  const text = fc.constantFrom('', 'a', 'b', '名"', 'x'.repeat(40));
  const ints = (...fields: number[]) =>
    fc.tuple(fc.constantFrom(...fields), long).map(([field, value]) => int(field, value));
  const texts = (...fields: number[]) =>
    fc.tuple(fc.constantFrom(...fields), text).map(([field, value]) => sized(field, value));
  const fixed = (wire: number, length: number, ...fields: number[]) =>
    fc.tuple(fc.constantFrom(...fields), bytes(length)).map(([field, value]) => {
      // One NaN is as good as another, and JSON keeps no more of it.
      return [...tag(field, wire), ...value.with(-1, value.at(-1)! & 0xbf)];
    });
  const holding = (fields: number[], ...inner: fc.Arbitrary<Bytes>[]) =>
    fc
      .tuple(fc.constantFrom(...fields), fc.array(fc.oneof(...inner), { maxLength: 3 }))
      .map(([field, parts]) => sized(field, ...parts));
  const line = [texts(1), ints(2, 3, 9), holding([3], long.map(varint))];
  const time = [
    fc.integer().map((seconds) => int(1, seconds)),
    fc.nat(999_999_999).map((nanos) => int(2, nanos)),
  ];
  const field = fc.oneof(
    { weight: 5, arbitrary: ints(1, 2, 4, 6, 7, 9, 13, 16, 17, 19, 23, 25, 99) },
    { weight: 2, arbitrary: texts(14, 15, 18, 26) },
    fixed(5, 4, 3, 5, 11),
    fixed(1, 8, 8, 10, 12, 24),
    holding([20, 21, 22], ...line),
    holding([23, 25], long.map(varint)),
    holding([27], texts(1), holding([2], ...line)),
    holding([28], ints(1), texts(2)),
    holding([29], ints(1, 2)),
    holding([30], ints(1), holding([2], ints(1))),
    holding([31, 32, 2 ** 29 - 1], ...time),
    holding([33, 36], ints(1)),
    holding([34, 37, 38], texts(1)),
    holding([35], holding([1], texts(1), holding([2], ints(1, 4), texts(3)))),
  );
  const damage = fc.option(fc.tuple(fc.nat(), fc.nat(255)), { freq: 2 });
  return fc
    .sample(fc.tuple(fc.array(field, { maxLength: 6 }), damage), { seed: 1, numRuns })
    .map(([parts, hit]) => {
      const value = valueOf(...parts);
      if (hit && value.length > 0) value[hit[0] % value.length] = hit[1];
      return value;
    });
}
const values = randomValues(1000);

t.test('damaged and random bytes give JSON or blame the record', async (t) => {
  const noise = fc.sample(fc.uint8Array({ maxLength: 12 }), { seed: 1, numRuns: 1500 });
  let decoded = 0;
  for (const value of [...values, ...noise]) {
    try {
      JSON.parse(every([...value]));
      decoded++;
    } catch (error) {
      if (!isRecordError(error)) throw error;
    }
  }
  t.ok(decoded > 500 && decoded < 1500, `${decoded}`);
});

t.test('straight into columns, rows are the same as by way of JSON', async (t) => {
  const { prototype } = MessageDecoder;
  const fill = Reflect.get(prototype, 'fill');
  let taken = 0;
  prototype.fill = function (...given) {
    return fill.apply(this, given) && ++taken > 0;
  };
  t.teardown(() => void (prototype.fill = fill));
  async function storedBy(settings: Settings) {
    const sink = await openSink({ ...EVERY, ...settings });
    await sink.checkpoint([valueOf()]);
    const { files, deadLetters } = await sink.checkpoint(values);
    return [
      files.map(({ folder, bytes }) => `${folder} ${bytes.toString('base64')}`).sort(),
      deadLetters.map(({ offset, reason }) => `${offset} ${reason}`),
    ];
  }
  const declared = { i32: 'long', u64: 'long', s64: 'string', at: 'timestamp', tags: 'json' };
  const variants: Settings[] = [
    {},
    { transforms: [{ filter: 'u32 != 1 and line.count != 1' }], sink: { path: 'flag={flag}' } },
    { sink: { schema: declared, undeclared: 'infer' } },
  ];
  for (const settings of variants) {
    taken = 0;
    const straight = await storedBy(settings);
    t.ok(taken > 200, `${taken} went straight`);
    const transforms = [...(settings.transforms ?? []), { remove: 'absent' }];
    t.strictSame(straight, await storedBy({ ...settings, transforms }));
  }
});

t.test('`timestamps: us` cuts nanoseconds, and holds every year', async (t) => {
  const times = [int(2, 1999), int(1, -62135596800)].map((part) => valueOf(sized(31, part)));
  const settings: Settings = { ...EVERY, protobuf: { ...EVERY.protobuf, timestamps: 'us' } };
  const { lines } = await processRecords({ ...settings, transforms: [{ keep: 'at' }] }, times);
  t.same(lines, ['{"at":"1970-01-01T00:00:00.000001Z"}', '{"at":"0001-01-01T00:00:00.000Z"}']);
  const sink = await openSink(settings);
  await sink.checkpoint(times);
  await sink.checkpoint(times);
  t.same(sink.reasons, []);
  const stored = await queryParquet(sink.files[1]!, `SELECT "at"::VARCHAR FROM ${TABLE}`);
  t.same(stored.getRows().flat(), ['1970-01-01 00:00:00.000001+00', '0001-01-01 00:00:00+00']);
  t.equal(Buffer.compare(sink.files[0]!, sink.files[1]!), 0);
});

t.test('a table has timestamps, and loses no nanosecond unasked', async (t) => {
  const lake = new Lake(t);
  const table = { name: 'events', partitionBy: ['day(at)'] };
  const { write } = await lake.daemon({ ...EVERY, sink: { table } });
  const at = (nanos: number) => valueOf(int(9, -1), sized(31, int(1, 86_400), int(2, nanos)));
  await write([at(1000)]);
  await write([at(2000), at(1)]);
  const columns = await lake.columns('events');
  t.ok(
    columns.includes('at: timestamptz') && columns.includes('u64: decimal(20,0)'),
    columns.join(),
  );
  t.equal((await lake.rows('events')).length, 2);
  t.match(lake.deadLetters(), [{ reason: /"at" is timestamp.*00:00:00.000000001Z/ }]);
});

t.test('a schema that cannot be used is refused with its place', async (t) => {
  const refusal = (text: string, message?: string, more = {}) =>
    planOf({
      decode: 'protobuf',
      protobuf: { schema: 'a.proto', message },
      files: { 'a.proto': PROTO3 + text, ...more },
    }).then(
      () => 'accepted',
      (error: Error) => error.message,
    );
  const importing = 'import "b.proto";\nmessage A {\n B b = 1; }';
  t.match(await refusal('message A {\n int32 a 1; }'), /^protobuf: a.proto:3: illegal token '1'/);
  t.match(await refusal('message A {'), /a.proto:2: the file ends too soon/);
  t.match(await refusal('message A { int32 a = 0; }'), /a.proto:2: .* the number 0/);
  t.match(await refusal(importing), /a.proto:4: the type B is not defined. No folder has b.proto/);
  t.match(await refusal(importing, 'A', { 'b.proto': '\nmessage {' }), /b.proto:2: /);
  t.match(await refusal('package p; message A {}', 'p.B'), /no message p.B: a.proto has p.A$/);
  t.match(await refusal('message A {} message B {}'), /`message` is needed: a.proto has A, B/);
  const options = 'import "rules.proto"; message A { int32 a = 1 [(rules.int).gt = 0]; }';
  t.equal(await refusal(options), 'accepted', 'options need no import');
  const cycle = { 'b.proto': `${PROTO3} import "a.proto"; message B {}` };
  t.equal(await refusal(importing, 'A', cycle), 'accepted');
});

t.test('the files and the message count in the hash, and credentials do not', async (t) => {
  const hashOf = async (protobuf: Settings['protobuf'], more = {}) =>
    (await planOf({ ...EVERY, protobuf, files: { ...files, ...more } })).hash;
  const hash = await hashOf(EVERY.protobuf);
  t.equal(await hashOf(EVERY.protobuf), hash);
  t.not(await hashOf({ ...EVERY.protobuf, message: 'shop.Line' }), hash);
  const common = files['shop/common.proto']!.replace('sku', 'code');
  t.not(await hashOf(EVERY.protobuf, { 'shop/common.proto': common }), hash);
  t.equal(
    await hashOf({ registry: registry.url, token: 'a' }),
    await hashOf({ registry: registry.url, token: 'b' }),
  );
});

t.test('a registry gives schemas, their references and the message of each value', async (t) => {
  const kind = { schemaType: 'PROTOBUF' };
  registry.register(files['shop/common.proto'], { ...kind, subject: 'shop/common.proto' });
  const references = [{ name: 'shop/common.proto', subject: 'shop/common.proto', version: 1 }];
  const id = registry.register(
    `${PROTO3} import "shop/common.proto"; import "google/type/date.proto";
    message First { shop.Status status = 1; google.type.Date day = 2; }
    enum NotCounted { A = 0; }
    message Second {
      repeated TagsEntry tags = 1;
      message TagsEntry { option map_entry = true; string key = 1; int32 value = 2; }
      message Inner { int32 n = 1; }
    }
    message Broken { Lost lost = 1; }`,
    { ...kind, references },
  );
  const settings: Settings = { decode: 'protobuf', protobuf: { registry: registry.url } };
  const { lines, codes } = await processRecords(settings, [
    framed(id, [0, ...int(1, 1), ...sized(2, int(1, 2024))]),
    framed(id, [2, 2, ...sized(1, sized(1, 'a'), int(2, 3))]),
    framed(id, [4, 2, 2, ...int(1, 5)]),
    framed(id, [2, 4]),
    framed(id, [2, 6]),
    framed(id, [1]),
    framed(id, []),
    valueOf(int(1, 1)),
    framed(registry.register('int'), [0]),
    framed(registry.register('message {', kind), [0]),
  ]);
  t.same(lines, [
    '{"status":"PAID","day":{"year":2024,"month":0,"day":0}}',
    '{"tags":{"a":3}}',
    '{"n":5}',
  ]);
  const [invalid, unusable] = ['record.invalid-protobuf', 'record.unusable-schema'];
  t.same(codes, [unusable, invalid, invalid, invalid, invalid, unusable, unusable]);
  t.match(every([...framed(id, [4, 2, 2, ...int(1, 5)])]), '{"i32":5,', 'a file skips the header');
});
