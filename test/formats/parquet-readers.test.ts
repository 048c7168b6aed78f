// Untouched values go into columns straight from their bytes. Any step makes them go by way of a tree.
import fc from 'fast-check';
import t from 'tap';
import type { Settings } from '../support/process.js';
import { decimalBytes, FakeRegistry, recordOf } from '../support/schema-registry.js';
import { openSink } from './parquet-sink.js';

const registry = await FakeRegistry.start();
t.teardown(() => registry.stop());

const NO_CHANGE = [{ remove: 'absent' }];

/** A run of refusals would stop the straight reader from trying, so `good` follows each value. */
async function storedBy(settings: Settings, good: Buffer, values: Buffer[]) {
  const sink = await openSink(settings);
  await sink.checkpoint([good]);
  const chunk = values.flatMap((one) => [one, good]);
  // Rows are read straight only once the schema has their columns.
  await sink.checkpoint(chunk);
  const { files, deadLetters, counts } = await sink.checkpoint(chunk);
  const refused = deadLetters.map(({ offset, code, reason }) => `${offset} ${code} ${reason}`);
  return { file: files[0]!.bytes, refused, taken: counts.written - values.length };
}

async function compare(settings: Settings, good: Buffer, values: Buffer[]) {
  const straight = await storedBy(settings, good, values);
  const tree = await storedBy({ ...settings, transforms: NO_CHANGE }, good, values);
  return {
    onlyStraight: straight.refused.filter((one) => !tree.refused.includes(one)),
    onlyTree: tree.refused.filter((one) => !straight.refused.includes(one)),
    isSameFile: straight.file.equals(tree.file),
    isTelling: tree.taken > values.length / 5 && tree.refused.length > values.length / 10,
  };
}
const ALIKE = { onlyStraight: [], onlyTree: [], isSameFile: true, isTelling: true };

const mostly = <T>(usual: fc.Arbitrary<T>, rare: fc.Arbitrary<T>, weight: number) =>
  fc.oneof({ arbitrary: usual, weight }, { arbitrary: rare, weight: 1 });

/** One time in three, a byte after `from` is replaced, added or lost, or the rest is. */
function damaged(whole: fc.Arbitrary<Buffer>, bytes: fc.Arbitrary<number>, from: number) {
  const harmed = fc
    .tuple(whole, fc.nat(9999), fc.nat(3), bytes)
    .map(([value, place, harm, byte]) => {
      const at = from + (place % (value.length - from + 1));
      const rest = value.subarray([at + 1, at, at + 1, value.length][harm]);
      return Buffer.concat([value.subarray(0, at), Buffer.from(harm < 2 ? [byte] : []), rest]);
    });
  return mostly(whole, harmed, 2);
}

const words = (text: string) => fc.constantFrom(...text.split(' '));
const digits = (most: number) => fc.bigInt(-(10n ** BigInt(most)), 10n ** BigInt(most)).map(String);
const integers = (most: number) => fc.integer({ min: 1, max: most }).chain(digits);
const fractions = (most: number) =>
  fc.tuple(integers(most), fc.nat(999)).map(([whole, rest]) => `${whole}.${rest}`);
const pieces = words('a word é 名 😀 \\n \\" \\\\ \\/ \\u00e9 \\ud83d\\ude00 }');
const strings = fc
  .array(mostly(pieces, fc.constant('x'.repeat(509)), 20), { maxLength: 3 })
  .map((parts) => `"${parts.join('')}"`);
const anything = fc.oneof(
  words('null true false [] {} [null] {"a":1,"a":2} "true" "7" "007" "NaN" "\\ud800" "YQ==" ""'),
  words('0 -0 -0.0 1.0 1e2 1E-2 2147483648 -2147483648 9007199254740993 9223372036854775808'),
  words('01 1. .5 - +1 1.2.3 20240501 20240501120000 0.1234567890123456789 "2024-02-30"'),
);
const instants = words(
  '"2024-05-01T12:00:00Z" "1969-12-31T23:59:59.999999+08:00" "2024-05-01T12:00:00" "2024\\u002d05-01"',
);
const space = mostly(fc.constant(''), fc.constantFrom(' ', '\n  ', '\t', '\r\n'), 6);
const spaced = (json: fc.Arbitrary<string>) =>
  fc.tuple(space, json, space).map((all) => all.join(''));
const valueOf = (usual: fc.Arbitrary<string>) => spaced(mostly(usual, anything, 12));
const listOf = (item: fc.Arbitrary<string>) =>
  fc.array(valueOf(item), { maxLength: 3 }).map((items) => `[${items}]`);

function objectOf(fields: Record<string, fc.Arbitrary<string>>) {
  const members = Object.entries(fields).map(([name, value]) => {
    const escaped = `"\\u${name.charCodeAt(0).toString(16).padStart(4, '0')}${JSON.stringify(name.slice(1)).slice(1)}`;
    const label = spaced(mostly(fc.constant(JSON.stringify(name)), fc.constant(escaped), 9));
    return fc.tuple(label, valueOf(value)).map((parts) => parts.join(':'));
  });
  return fc
    .array(fc.oneof(...members), { maxLength: Math.min(4, members.length) })
    .map((chosen) => `{${chosen}}`);
}

const COLUMNS: Record<string, [type: unknown, values: fc.Arbitrary<string>]> = {
  s: ['string', strings],
  名: ['string', strings],
  'a"b': ['boolean', words('true false')],
  i: ['int', integers(10)],
  a_longer_name_1: ['long', integers(19)],
  a_longer_nome_1: ['double', fc.oneof(fractions(14), integers(16))],
  f: ['float', fractions(4)],
  d: ['decimal(20,2)', fractions(18)],
  at: ['timestamp', instants],
  ms: ['timestamp(ms)', fc.oneof(integers(15), instants)],
  ns: ['timestamp(ns)', integers(19)],
  day: ['date', words('"2024-05-01" "0001-01-01" "2024-05-01T00:00:00"')],
  j: ['json', fc.oneof(anything, listOf(strings))],
  l: [[['long']], listOf(listOf(integers(3)))],
  o: [[{ x: 'int', y: 'string' }], listOf(objectOf({ x: integers(2), y: strings }))],
  m: [{ '*': 'double' }, objectOf({ k: fractions(2), K: integers(2) })],
};

t.test('JSON is stored and refused alike, straight or by its tree', async (t) => {
  const entries = Object.entries(COLUMNS);
  const schema = Object.fromEntries(entries.map(([name, [type]]) => [name, type]));
  const fields = Object.fromEntries(entries.map(([name, [, values]]) => [name, values]));
  const rows = spaced(objectOf({ ...fields, unset: words('null [] {}') }));
  const bytes = fc.constantFrom(...Buffer.from('"\\,:{}[]0-.e \n\0\xff\xc3', 'latin1'));
  const records = damaged(
    rows.map((row) => Buffer.from(row)),
    bytes,
    0,
  );
  for (const [seed, undeclared] of (['dead-letter', 'infer'] as const).entries()) {
    const values = fc.sample(records, { seed, numRuns: 2500 });
    const settings = { sink: { schema, undeclared } };
    t.strictSame(await compare(settings, Buffer.from('{"i":1}'), values), ALIKE, undeclared);
  }
});

t.test('Avro is stored and refused alike, straight or by its tree', async (t) => {
  const logical = (type: string, logicalType: string, rest = {}) => ({
    type,
    logicalType,
    ...rest,
  });
  const longs = integers(18).map(BigInt);
  const text = fc.string({ unit: fc.constantFrom(...'a"\n\0é😀'), maxLength: 5 });
  const unscaled = (most: number, size: number) =>
    integers(most).map((value) => decimalBytes(BigInt(value), size));
  // The last of each is another type that a user might declare.
  const fields: Record<string, [unknown, fc.Arbitrary<unknown>, unknown]> = {
    s: ['string', text, 'json'],
    b: ['boolean', fc.boolean(), 'string'],
    i: ['int', fc.integer(), 'long'],
    l: ['long', longs, 'decimal(19,0)'],
    f: ['float', fc.float({ noNaN: true }), 'double'],
    x: ['double', fc.double({ noNaN: true }), 'string'],
    raw: ['bytes', text.map((one) => Buffer.from(one)), 'string'],
    e: [{ type: 'enum', name: 'E', symbols: ['A', 'B'] }, words('A B'), 'string'],
    day: [logical('int', 'date'), integers(6).map(Number), 'date'],
    ms: [logical('long', 'timestamp-millis'), integers(13).map(BigInt), 'timestamp(ns)'],
    ns: [logical('long', 'local-timestamp-nanos'), longs, 'local-timestamp(ns)'],
    d: [logical('bytes', 'decimal', { precision: 5, scale: 2 }), unscaled(5, 3), 'decimal(12,2)'],
    wide: [
      logical('fixed', 'decimal', { name: 'W', size: 10, precision: 22, scale: 1 }),
      unscaled(21, 10),
      'decimal(30,4)',
    ],
    list: [
      { type: 'array', items: recordOf('Item', { n: ['null', 'int'] }) },
      fc.array(fc.record({ n: fc.option(fc.nat(9)) }, { noNullPrototype: true }), { maxLength: 3 }),
      [{ n: 'double', more: 'int' }],
    ],
    map: [{ type: 'map', values: 'int' }, fc.dictionary(words('a b'), fc.nat(9)), 'json'],
  };
  const each = <T>(pick: (field: (typeof fields)[string]) => T) =>
    Object.fromEntries(Object.entries(fields).map(([name, field]) => [name, pick(field)]));
  const serialize = registry.serializer(
    recordOf(
      'Row',
      each(([type]) => ['null', type]),
    ),
  );
  const rows = fc.record(each(([, values]) => fc.option(values, { freq: 2 }))).map(serialize);
  const good = serialize(each(() => null));
  for (const [seed, schema] of [undefined, each(([, , declared]) => declared)].entries()) {
    const values = fc.sample(damaged(rows, fc.nat(255), 5), { seed, numRuns: 2000 });
    const settings = {
      decode: 'avro',
      avro: { registry: registry.url },
      sink: { schema },
    } as const;
    t.strictSame(await compare(settings, good, values), ALIKE);
  }
});

t.test('an object does not begin again after an empty member that is not remembered', async (t) => {
  const start = `{"${'n'.repeat(300)}":null`;
  const values = [`${start}{"id":1}`, `${start},"id":1}`, ',"id":1}', `${start}}`, '}'];
  const { refused } = await storedBy(
    {},
    Buffer.from('{"id":1}'),
    values.map((text) => Buffer.from(text)),
  );
  t.equal(refused.length, 3);
});
