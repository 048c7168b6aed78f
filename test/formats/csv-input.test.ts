import fc from 'fast-check';
import t from 'tap';
import { ByteWriter } from '../../src/base/bytes/byte-writer.js';
import { Table } from '../../src/formats/columns/table.js';
import { TreeReader } from '../../src/formats/columns/from-tree.js';
import type { StructType } from '../../src/formats/columns/types.js';
import { CsvDecoder } from '../../src/formats/csv/decoder.js';
import { csvInputSettings } from '../../src/formats/csv/settings.js';
import { openTimeReader } from '../../src/formats/time/reader.js';
import { openPipeline, schemaStore } from '../support/process.js';

const times = await openTimeReader('kafka', 'UTC');

function decoderFor(columns: unknown, settings = {}) {
  const decoder = new CsvDecoder(csvInputSettings.parse({ columns, ...settings }), times);
  return (value: string | Buffer, encoding: BufferEncoding = 'utf8') => {
    const bytes = Buffer.from(value);
    const out = new ByteWriter();
    return decoder.decode(bytes, 0, bytes.length, out) === 'skip'
      ? undefined
      : out.view().toString(encoding);
  };
}

const event = decoderFor({ id: 'int', name: 'string', eventTime: 'long' });

t.test('a row becomes an object, however it was saved', async (t) => {
  for (const row of ['1,Ken,5', '1,Ken,5\n', '\uFEFF1,Ken,5\r\n', '"1","Ken","5"', ' +01 ,Ken,5']) {
    t.equal(event(row), '{"id":1,"name":"Ken","eventTime":5}', JSON.stringify(row));
  }
  t.equal(event('1,"K,""e""\r\nn",'), '{"id":1,"name":"K,\\"e\\"\\r\\nn","eventTime":null}');
  t.equal(event(',,1'), '{"id":null,"name":"","eventTime":1}');
  t.equal(event('1, "Ken, Jr" , 5'), '{"id":1,"name":"Ken, Jr","eventTime":5}');
  t.equal(event('1, "K" en,5'), '{"id":1,"name":" \\"K\\" en","eventTime":5}');
  t.equal(event('1, 杭州à ,2'), '{"id":1,"name":" 杭州à ","eventTime":2}');
  t.equal(
    event(Buffer.from('1,\xff\xfe,2', 'latin1'), 'latin1'),
    '{"id":1,"name":"\xff\xfe","eventTime":2}',
    'bytes that are not UTF-8 are kept',
  );
});

t.test('each type keeps its exact value and refuses what it cannot hold', async (t) => {
  const cases: [type: string, good: Record<string, string>, bad: string[]][] = [
    ['int', { '-2147483648': '-2147483648', '000': '0' }, ['2147483648', '1.5', '0x1', '-', '.']],
    [
      'long',
      { '9007199254740993': '9007199254740993', '9223372036854775807': '9223372036854775807' },
      ['9223372036854775808', '1 2', '1e999999999999'],
    ],
    [
      'decimal(22,2)',
      { '-12345678901234567890.12': '-12345678901234567890.12', '.50': '0.50', '5.': '5' },
      ['0.001', '123456789012345678901', 'NaN'],
    ],
    [
      'double',
      { '1E-3': '1E-3', '0.10000000000000001': '0.10000000000000001', NaN: '"NaN"' },
      ['9007199254740993', '1e999', '1e-999'],
    ],
    ['float', { '0.1': '0.1', '0.10000000149011612': '0.10000000149011612' }, ['16777217', '1e39']],
    ['boolean', { TRUE: 'true', '0': 'false' }, ['yes']],
    [
      'date',
      { '2024-02-29': '"2024-02-29"', '13 May 2024': '"2024-05-13"', '2024/05/01': '"2024-05-01"' },
      ['2023-02-29', '0000-01-01', '01/02/2024'],
    ],
    ['time', { '23:59:59.5': '"23:59:59.5"' }, ['24:00:00']],
    [
      'timestamp',
      {
        '2022-09-01 16:59:37+08:00': '"2022-09-01 16:59:37+08:00"',
        '2022-09-01 16:59:37': '"2022-09-01T16:59:37Z"',
      },
      ['1662022777', '2022-09-01T00:00:00.0000001Z'],
    ],
    ['timestamp(s)', { '1662022777.5': '1662022777.5' }, ['1662022777000']],
    ['binary', { '1234': '"1234"' }, ['abc', 'a=bc']],
    ['json', { '"{""a"":\n1.10}"': '{"a":1.10}' }, ['{a}']],
  ];
  for (const [type, good, bad] of cases) {
    const decode = decoderFor({ v: type });
    for (const [field, json] of Object.entries(good)) t.equal(decode(field), `{"v":${json}}`);
    for (const field of bad) {
      t.throws(() => decode(field), { code: 'record.invalid-csv' }, `${type}: ${field}`);
    }
  }
});

t.test('a bad row says what is wrong and where', async (t) => {
  const cases = {
    '1,Ken,soon': 'the column "eventTime" is long and cannot hold "soon"',
    '1,Ken': 'expected 3 fields, found 2: the column "eventTime" has none',
    '1,Ken,5,多': 'expected 3 fields, found 4: "多" has no column',
    '1,"Ken,5': 'quoted field unterminated',
    '1,Ken,5\n2,Ann,6': 'one value holds 2 rows',
    '1,"Ken"x,5': 'field 2 goes on after its closing quote',
    'sep=;': 'it names the delimiter ";", and csv.delimiter is ","',
  };
  for (const [row, reason] of Object.entries(cases)) {
    t.throws(() => event(row), { code: 'record.invalid-csv', message: reason });
  }
});

t.test('settings', async (t) => {
  const columns = { a: 'string', b: 'string' };
  t.equal(decoderFor(columns, { delimiter: '｜' })('x,y｜z'), '{"a":"x,y","b":"z"}');
  t.equal(decoderFor(columns, { quoting: false })('"x,y'), '{"a":"\\"x","b":"y"}');
  t.equal(decoderFor(columns, { nullText: '\\N' })('\\N,'), '{"a":null,"b":""}');
  t.equal(decoderFor(columns, { skipHeaders: true })('\uFEFFa,b\r\n'), undefined);
  const withHeader = decoderFor(columns, { skipHeaders: true });
  t.equal(withHeader('A, b '), undefined);
  t.equal(withHeader('a,a'), '{"a":"a","b":"a"}');
  t.throws(() => withHeader('b,a'), { code: 'format.other-header', message: /"b" as column 1/ });
  t.equal(decoderFor(JSON.parse('{"__proto__":"int"}'))('1'), '{"__proto__":1}');
  t.throws(() => decoderFor({ a: 'decimal(39,2)' }), /up to 38 digits/);
  t.throws(() => decoderFor({ a: 'int', 2: 'int' }), /not only digits/);
  t.throws(() => decoderFor(columns, { delimiter: '\\t' }), /for a tab/);
  t.throws(() => decoderFor(undefined), /columns/);
});

t.test('a line with no data is skipped', async (t) => {
  for (const delimiter of [',', ';', '\t', '||', '｜']) {
    const decode = decoderFor({ a: 'int', b: 'string', c: 'long' }, { delimiter });
    const rows = ['', ' ', ',', ',,', ',,,,,', ' , ,\u00a0\u3000', '"","",""', ',,\r\n,,', 'sep=,'];
    for (const row of rows.flatMap((one) => [one, `${one}\r`, `\uFEFF${one}\r\n`])) {
      t.equal(decode(row.replaceAll(',', delimiter)), undefined, JSON.stringify([row, delimiter]));
    }
  }
  t.equal(event('"sep=,",,'), undefined);
  t.equal(decoderFor({ a: 'string' })('""'), '{"a":""}');
  t.equal(decoderFor({ a: 'int', b: 'int' }, { nullText: '\\N' })('\\N,'), '{"a":null,"b":null}');
});

t.test('fields that have no column are counted, and not kept', async (t) => {
  const row = `1${',x'.repeat(100_000)}`;
  t.throws(() => event(row), { message: 'found 100001: "x" has no column' });
});

const FIELDS: Record<string, string[]> = {
  string: ['a', ' 杭州 ', '"x,""y""\n"', '007', '12', '\\u0041\t', 'some text that is longer'],
  long: ['0', '-0', '-7', '+07', ' 5 ', '"12"', '1e3', '1.0', '9223372036854775807', '1.2.3'],
  int: ['1', '2147483647', '2147483648', '-2147483648', '1.', '-'],
  double: ['0.1', '-0.0', '.5', '1E-3', 'NaN', '0.10000000000000001', '9007199254740993'],
  float: ['0.1', '16777217', '-Infinity', '3'],
  'decimal(9,2)': ['19.90', '-0.5', '19.999', '1234567', '12345678', '1e2'],
  boolean: ['true', 'FALSE', '1', '0', 'yes'],
  date: ['2024-02-29', '13 May 2024', '2023-02-29', '20240501'],
  time: ['23:59:59.5', '9:05 PM', '24:00:00'],
  timestamp: ['2022-09-01T08:59:37.123Z', '2022-09-01 16:59:37', '1662022777000', '5'],
  'timestamp(s)': ['1662022777', '1662022777.5', '2024050112', '-1', '2022-09-01T08:59:37+08:00'],
  'local-timestamp(ms)': ['1662022777000', '2022-09-01 16:59:37', '2022-09-01T08:59:37Z'],
  binary: ['1234', 'YQ==', 'abc'],
  json: ['"{""a"": [1.10]}"', 'null', '7', '"""\\ud800"""', '"{""a"":1,""a"":2}"', '{a}'],
};
const TYPES = Object.keys(FIELDS);
const ODD = ['', '', '""', '\\N', ' ', '"', 'a,b', '\0'];

t.test('rows are stored alike straight from their bytes and by way of JSON', async (t) => {
  const fieldOf = (type: string) =>
    fc.oneof({ arbitrary: fc.constantFrom(...FIELDS[type]!), weight: 6 }, fc.constantFrom(...ODD));
  const type = fc.constantFrom(...TYPES);
  const cases = fc.tuple(type, type, fc.option(type, { freq: 2 })).chain(([a, b, declared]) => {
    const rows = fc.array(fc.tuple(fieldOf(a), fieldOf(b)), { minLength: 40, maxLength: 40 });
    return fc.record({
      a: fc.constant(a),
      b: fc.constant(b),
      declared: fc.constant(declared),
      rows,
    });
  });
  for (const { a, b, declared, rows } of fc.sample(cases, { seed: 1, numRuns: 60 })) {
    // The zero stands for a byte that is not UTF-8.
    const records = rows.map((row) => ({ value: Buffer.from(row.join()).map((x) => x || 0xff) }));
    const stored = [];
    for (const transforms of [[], [{ filter: 'record:offset >= 0' }]]) {
      const schema = declared && { schema: { b: declared }, undeclared: 'infer' as const };
      const csv = { columns: { a, b }, nullText: '\\N' };
      const sink = { format: 'parquet' as const, ...schema };
      const { run } = await openPipeline({ decode: 'csv', csv, transforms, sink }, schemaStore());
      // The first run makes the schema.
      await run(records);
      const { bytes, counts, deadLetters } = await run(records);
      stored.push([bytes.toString('hex'), counts, deadLetters.map((one) => one.reason)]);
    }
    t.strictSame(stored[0], stored[1], `${a}, and ${b} into ${declared}`);
  }
});

t.test('a good row of every type goes straight into columns', async (t) => {
  const settings = csvInputSettings.parse({
    columns: Object.fromEntries(TYPES.map((type) => [type, type])),
  });
  const columns: StructType = { kind: 'struct', fields: settings.columns };
  const [table, tree] = [new Table(columns, false), new TreeReader(times, undefined, false)];
  const row = Buffer.from(TYPES.map((type) => FIELDS[type]![0]).join());
  t.ok(new CsvDecoder(settings, times).fill(row, 0, row.length, table, tree));
  t.strictSame(
    table.root.children.map(({ count }) => count),
    TYPES.map(() => 1),
  );
});
