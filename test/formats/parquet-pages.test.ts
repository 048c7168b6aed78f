import { hash } from 'node:crypto';
import fc from 'fast-check';
import t from 'tap';
import { writingOf } from '../../src/formats/settings.js';
import { openSealerOf } from '../../src/worker/open-formats.js';
import { columnsOf, queryParquet } from '../support/parquet.js';
import { planOf, processRecords, type Settings } from '../support/process.js';

async function fileOf(sink: Settings['sink'], rows: string[]) {
  const { files, deadLetters } = await processRecords(
    { decode: 'json', sink: { format: 'parquet', ...sink } },
    rows.map((value) => ({ value })),
  );
  if (deadLetters.length > 0) throw new Error(deadLetters[0]!.reason);
  return files[0]!.bytes;
}

const rowsOf = async (bytes: Buffer, sql: string) => (await queryParquet(bytes, sql)).getRowsJS();
const times = <T>(length: number, make: (index: number) => T) =>
  Array.from({ length }, (_, index) => make(index));

/** A value's JSON, and text that DuckDB casts to the same value. */
type Sample = [json: string, text: string];
const bare = (value: unknown): Sample => [String(value), String(value)];
const quoted = (text: string): Sample => [JSON.stringify(text), text];

/** Integers of every length up to `digits`. */
const integers = (digits: number) =>
  fc.integer({ min: 1, max: digits }).chain((length) => {
    const max = 10n ** BigInt(length) - 1n;
    return fc.bigInt({ min: -max, max });
  });

const decimals = (precision: number, scale: number) =>
  fc.integer({ min: 0, max: scale }).chain((written) =>
    integers(precision - scale + written).map((unscaled) => {
      const digits = String(unscaled < 0 ? -unscaled : unscaled).padStart(written + 1, '0');
      const point = digits.length - written;
      const fraction = written > 0 ? `.${digits.slice(point)}` : '';
      return `${unscaled < 0 ? '-' : ''}${digits.slice(0, point)}${fraction}`;
    }),
  );

const instants = (first: string, last: string) =>
  fc
    .date({ min: new Date(first), max: new Date(last), noInvalidDate: true })
    .map((date) => date.toISOString());
const anyInstant = instants('0001-01-02', '9999-12-30');
const offsets = fc.constantFrom('Z', '+08', '-0330', '+05:45', '-15:59');
const withOffset = (instant: fc.Arbitrary<string>, moreDigits: string[]) =>
  fc
    .tuple(instant, fc.constantFrom('', ...moreDigits), offsets)
    .map(([text, more, offset]) => quoted(text.slice(0, -1) + more + offset));
const escaped = (text: string) =>
  text.replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
const anyText = fc.string({ unit: fc.constantFrom(...'ab "\\\n\0é€😀'), maxLength: 12 });

const TYPES: [type: string, sql: string, samples: fc.Arbitrary<Sample>][] = [
  ['boolean', 'BOOLEAN', fc.boolean().map(bare)],
  ['int', 'INTEGER', fc.integer().map(bare)],
  ['long', 'BIGINT', integers(19).map((n) => bare(BigInt.asIntN(64, n)))],
  ['float', 'FLOAT', decimals(6, 4).map(bare)],
  ['double', 'DOUBLE', decimals(15, 9).map(bare)],
  ['double', 'DOUBLE', fc.double({ noNaN: true, noDefaultInfinity: true }).map(bare)],
  ['decimal(9,3)', 'DECIMAL(9,3)', decimals(9, 3).map(bare)],
  ['decimal(18,17)', 'DECIMAL(18,17)', decimals(18, 17).map(bare)],
  ['decimal(18,2)', 'DECIMAL(18,2)', decimals(18, 2).map(quoted)],
  ['decimal(38,6)', 'DECIMAL(38,6)', decimals(38, 6).map(bare)],
  ['date', 'DATE', anyInstant.map((text) => quoted(text.slice(0, 10)))],
  ['time', 'TIME', anyInstant.map((text) => quoted(`${text.slice(11, -1)}07`))],
  ['timestamp', 'TIMESTAMPTZ', withOffset(anyInstant, ['9', '123', '123000'])],
  ['timestamp(ns)', 'TIMESTAMPTZ_NS', withOffset(instants('1678-01-02', '2261-12-30'), ['000009'])],
  ['timestamp(ms)', 'TIMESTAMPTZ', anyInstant.map((text) => [`${Date.parse(text)}`, text])],
  ['string', 'VARCHAR', anyText.map(quoted)],
  ['string', 'VARCHAR', anyText.map((text) => [escaped(JSON.stringify(text)), text])],
];

t.test('values and bounds are those that DuckDB makes of the same text', async (t) => {
  for (const [type, sql, samples] of TYPES) {
    const distinct = fc.sample(samples, { seed: 11, numRuns: 500 });
    for (const repeats of [1, 5]) {
      // The text is in hex, so that it does not depend on how strings are unescaped.
      const rows = times(distinct.length * repeats, (index) => {
        const [json, text] = distinct[Math.floor(index / repeats)]!;
        return index % 7 ? `{"hex":"${Buffer.from(text).toString('hex')}","v":${json}}` : '{}';
      });
      const found = await rowsOf(
        await fileOf({ schema: { v: type, hex: 'string' } }, rows),
        `SELECT count(*) FILTER (v IS DISTINCT FROM decode(unhex(hex))::${sql})::INT,
           min(v) = any_value(stats_min_value)::${sql}, max(v) = any_value(stats_max_value)::${sql},
           count(*) - count(v) = any_value(stats_null_count), count(*)::INT
         FROM read_parquet($file), parquet_metadata($file) WHERE path_in_schema = 'v'`,
      );
      t.strictSame(found, [[0, true, true, true, rows.length]], `${type}, ${repeats} of each`);
    }
  }
});

t.test('a column has a dictionary while that pays', async (t) => {
  const rows = times(40_000, (id) => ({
    id,
    few: `kind ${id % 5}`,
    many: `${id < 5000 ? 0 : id}`.padEnd(60, '.'),
    late: id < 39_990 ? null : 7,
  }));
  const bytes = await fileOf(
    {},
    rows.map((row) => JSON.stringify(row)),
  );
  t.strictSame(
    await rowsOf(bytes, 'SELECT path_in_schema, encodings FROM parquet_metadata($file)'),
    [
      ['id', 'RLE, PLAIN'],
      ['few', 'RLE, PLAIN_DICTIONARY'],
      ['many', 'RLE, PLAIN_DICTIONARY, PLAIN'],
      ['late', 'RLE, PLAIN, PLAIN_DICTIONARY'],
    ],
  );
  const read = await rowsOf(bytes, 'SELECT id::INT, few, many, late::INT FROM read_parquet($file)');
  t.ok(JSON.stringify(read) === JSON.stringify(rows.map(Object.values)));
});

t.test('zstd stops searching only in columns that have no repeats', async (t) => {
  const rows = times(60_000, (id) => ({
    id,
    trace: hash('md5', `${id}`),
    text: `row number ${id}`,
  }));
  const lines = rows.map((row) => JSON.stringify(row));
  const sizesAt = async (compressionLevel: number) => {
    const bytes = await fileOf({ compression: 'zstd', compressionLevel }, lines);
    const read = await rowsOf(bytes, 'SELECT id::INT, trace, text FROM read_parquet($file)');
    t.ok(JSON.stringify(read) === JSON.stringify(rows.map(Object.values)));
    const sql = 'SELECT total_compressed_size::INT FROM parquet_metadata($file)';
    return (await rowsOf(bytes, sql)).flat() as number[];
  };
  const [quick, full] = [await sizesAt(1), await sizesAt(2)];
  t.ok(quick[1]! > 1.03 * full[1]!, 'random text is only given shorter codes');
  t.ok(
    quick.every((size, column) => size < 1.2 * full[column]!),
    `${String(quick)} against ${String(full)}`,
  );
});

t.test('nulls do not fill a row group', async (t) => {
  const rows = times(6000, (id) => `{"k${id % 150}":${id}}`);
  const bytes = await fileOf({ rowGroupSize: '256KiB' }, rows);
  const sql = `SELECT count(k7)::INT, sum(k0)::INT, any_value(num_row_groups)::INT
    FROM read_parquet($file), parquet_file_metadata($file)`;
  t.strictSame(await rowsOf(bytes, sql), [[40, 117_000, 1]]);
});

t.test('bounds never hide a row', async (t) => {
  const schema = { text: 'string', bytes: 'binary', x: 'double', zero: 'double' };
  const long = { text: 'é'.repeat(2000), bytes: Buffer.alloc(2000, 0xff).toString('base64') };
  const bytes = await fileOf({ schema }, [
    '{"text":"a","bytes":"","x":1,"zero":0}',
    JSON.stringify({ ...long, x: 'NaN' }),
  ]);
  const bounds = 'SELECT stats_min_value, stats_max_value FROM parquet_metadata($file)';
  const [text, binary, x, zero] = await rowsOf(bytes, bounds);
  t.strictSame(text, ['a', `${'é'.repeat(31)}ê`]);
  t.strictSame(binary, [null, null], 'bytes that cannot be rounded up have no bounds');
  t.strictSame(
    [x, zero],
    [
      [null, null],
      ['-0.0', '0.0'],
    ],
  );
});

t.test('spacing, the order of members and escapes in names make no difference', async (t) => {
  const value = {
    'a"\\': [[1, null], [], null],
    m: { k: { s: 'x' }, K: { s: null, t: 1 } },
    '': true,
    j: [1, '}'],
  };
  const rows = [
    JSON.stringify(value),
    JSON.stringify(Object.fromEntries(Object.entries(value).reverse())),
    JSON.stringify(value).replace('"m"', '"\\u006d"'),
    `\uFEFF ${JSON.stringify(value).replace(/(?<!")[{}[\]:,]|(?<=")[:,\]]/g, ' $&\t')}\r\n`,
    JSON.stringify(value, null, 2),
  ];
  const columns = await columnsOf(await fileOf({}, rows));
  const each = (text: string) => rows.map(() => text);
  t.strictSame(columns, {
    'a"\\': ['BIGINT[][]', ...each('[[1, NULL], [], NULL]')],
    m: [
      'MAP(VARCHAR, STRUCT(s VARCHAR, t BIGINT))',
      ...each("{k={'s': x, 't': NULL}, K={'s': NULL, 't': 1}}"),
    ],
    j: ['VARCHAR[]', ...each(`[1, '}']`)],
    _extra: ['JSON', ...each('{"":true}')],
  });
});

t.test('a file does not depend on the ones before it', async (t) => {
  const rows = times(3000, (id) => `{"id":${id},"tags":["t${id % 9}",null]}`);
  const first = await fileOf({}, rows);
  await fileOf(
    {},
    times(3000, (id) => `{"a":"${id % 700}","b":[{"c":${id % 2 ? 1.5 : null}}]}`),
  );
  t.ok(first.equals(await fileOf({}, rows)));
});

t.test('a field that no element has keeps the lengths of its lists', async (t) => {
  const schema = { items: [{ sku: 'string', note: 'string' }], tags: ['long'] };
  const row = (index: number) => ({
    items: times(1 + (index % 3), () => ({ sku: 'x'.repeat(1000), note: null })),
    tags: times(3 - (index % 2), (tag) => tag),
  });
  const rows = times(700, (index) => JSON.stringify(row(index)));
  const stored = await rowsOf(
    await fileOf({ schema }, rows),
    'SELECT to_json(f) FROM read_parquet($file) f',
  );
  t.equal(stored.filter(([text], index) => text === rows[index]).length, rows.length);
});

t.test('pipelines share the memory of one row group, whatever their settings', async (t) => {
  const row = '{"at":0}';
  const block = Buffer.from(`    ${row}`);
  block.writeInt32LE(-row.length);
  const memories = new Set<ArrayBufferLike>();
  for (const [compression, timestamps, expected] of [
    ['gzip', undefined, ['GZIP', 'INT64']],
    ['zstd', undefined, ['ZSTD', 'INT64']],
    ['zstd', 'int96', ['ZSTD', 'INT96']],
  ] as const) {
    const sink = { format: 'parquet', schema: { at: 'timestamp(ms)' }, compression, timestamps };
    const plan = await planOf({ decode: 'json', sink });
    const columns = JSON.stringify(writingOf(plan.output).grouping!.declared);
    const job = { columns, buffers: [block], size: block.length, isFirst: true, earlier: [] };
    const { pieces } = (await (await openSealerOf(plan))!(job))!;
    memories.add(pieces[1]!.buffer);
    const sql = 'SELECT compression, type FROM parquet_metadata($file)';
    t.strictSame(await rowsOf(Buffer.concat(pieces), sql), [expected]);
  }
  t.equal(memories.size, 1);
});
