import t from 'tap';
import { MAX_COLUMN_DEPTH, MAX_COLUMNS } from '../../src/formats/columns/limits.js';
import { columnsOf, queryParquet } from '../support/parquet.js';
import { openPipeline, processRecords } from '../support/process.js';

const pipeline = await openPipeline({ decode: 'json', sink: { format: 'parquet' } });

async function fileOf(chunks: string[][]) {
  const { files, codes } = await pipeline.runChunks(
    chunks.map((rows) => rows.map((value) => ({ value }))),
  );
  if (files.length !== 1) throw new Error(`${files.length} files; dead letters: ${codes}`);
  return { bytes: files[0]!.bytes, codes };
}

const inferred = async (...rows: string[]) => columnsOf((await fileOf([rows])).bytes);
const objectOf = (count: number, member: (index: number) => string) =>
  `{${Array.from({ length: count }, (_, index) => member(index))}}`;

t.test('a column gets the plainest type that holds all of its values', async (t) => {
  const cases: [values: string[], type: string, read?: (string | null)[]][] = [
    [['9007199254740993', '-1'], 'BIGINT'],
    [['0.30000000000000004', '1', '1e-300'], 'DOUBLE', ['0.30000000000000004', '1.0', '1e-300']],
    [['9223372036854775808', '1'], 'DECIMAL(38,0)'],
    [['3758801242992936400', '0.5'], 'DECIMAL(38,1)', ['3758801242992936400.0', '0.5']],
    [['0.1234567890123456789'], 'DECIMAL(38,19)'],
    [['0.1234567890123456789', '1e30'], 'JSON'],
    [['1.10', '"1.10"', '{"a": [1]}'], 'VARCHAR', ['1.10', '1.10', '{"a": [1]}']],
    [['1', 'true'], 'VARCHAR'],
    [['1', '{"a": [1]}'], 'JSON'],
    [['"2022-09-01"'], 'VARCHAR', ['2022-09-01']],
    [['null', '[1]'], 'BIGINT[]', [null, '[1]']],
    [['{"a":1}', '{"A":0.5}'], 'MAP(VARCHAR, DOUBLE)', ['{a=1.0}', '{A=0.5}']],
    [['{"a":1,"a":2}'], 'JSON'],
  ];
  for (const [values, type, read = values] of cases) {
    const inOneChunk = [values.map((value) => `{"v":${value}}`)];
    const oneEach = inOneChunk[0]!.map((row) => [row]);
    for (const chunks of [inOneChunk, oneEach]) {
      t.strictSame(await columnsOf((await fileOf(chunks)).bytes), { v: [type, ...read] }, type);
    }
  }
});

t.test('names stay text, and those that cannot be columns share one', async (t) => {
  const name = `a"'); DROP TABLE x; --`;
  const row = `{${JSON.stringify(name)}:{${JSON.stringify(name)}:1},"__proto__":2,"spool":3}`;
  t.strictSame(Object.keys(await inferred(row)), [name, '__proto__', 'spool']);
  t.strictSame(await inferred('{"id":1,"_extra":0}', '{"ID":2.50,"":3,"\\u0000":4}'), {
    id: ['BIGINT', '1', null],
    _extra: ['BIGINT', '0', null],
    __extra: ['JSON', null, '{"ID":2.50,"":3,"\\u0000":4}'],
  });
  t.strictSame(await inferred('{}', '{}'), { _extra: ['JSON', null, null] });
});

t.test('ever-changing keys make a map, or go to the extra column', async (t) => {
  const rows = Array.from({ length: 3000 }, (_, i) => `{"by":{"user${i}":{"n":${i}}}}`);
  const { by } = await inferred(...rows);
  t.strictSame(by!.slice(0, 2), ['MAP(VARCHAR, STRUCT(n BIGINT))', "{user0={'n': 0}}"]);

  const wide = await inferred(objectOf(MAX_COLUMNS + 1, (i) => `"k${i}":${i}`));
  t.equal(Object.keys(wide).length, MAX_COLUMNS + 1);
  t.strictSame(wide._extra, ['JSON', `{"k${MAX_COLUMNS}":${MAX_COLUMNS}}`]);
});

t.test('a dead letter leaves no mark on the types', async (t) => {
  const { bytes, codes } = await fileOf([['{"a":1}', '{"b":"x","a":1,"a":2}', '{"b":2}']]);
  t.strictSame(codes, ['record.repeated-field']);
  t.strictSame(await columnsOf(bytes), { a: ['BIGINT', '1', null], b: ['BIGINT', null, '2'] });
});

t.test('extreme records are sealed too', async (t) => {
  const deep = `{"v":${'['.repeat(500)}1${']'.repeat(500)}}`;
  const { bytes } = await fileOf([[deep]]);
  const table = await queryParquet(bytes, 'SELECT typeof(v), to_json(v) FROM read_parquet($file)');
  t.strictSame(table.getRowsJS(), [
    [`JSON${'[]'.repeat(MAX_COLUMN_DEPTH - 1)}`, deep.slice(5, -1)],
  ]);

  const long = 'x'.repeat(20_000_000);
  t.ok((await inferred('{"v":"a"}', `{"v":"${long}"}`)).v![2] === long);

  const sparse = `[${objectOf(200, (i) => `"k${i}":"x"`)}${',{}'.repeat(500_000)}]`;
  const { v } = await inferred(`{"v":${sparse}}`);
  t.ok(v![0] === 'JSON' && v![1] === sparse, 'a list that would take gigabytes as columns');

  const nesting = await openPipeline({
    decode: 'json',
    transforms: [{ rename: { v: `${'a.'.repeat(30)}v` } }],
    sink: { format: 'parquet' },
  });
  t.strictSame((await nesting.run([{ value: deep }])).codes, ['record.too-deep']);
});

t.test('no record changes the declared types of its neighbours', async (t) => {
  const schema = { c: { id: 'long' }, l: [{ a: 'int', b: 'date' }], m: { '*': { a: 'int' } } };
  const { files, codes } = await processRecords(
    { sink: { format: 'parquet', schema, undeclared: 'infer' } },
    [
      '{"c":{"id":1},"l":[{"z":true,"a":1}],"m":{"k":{}}}',
      '{"c":{"id":2,"ID":3.0},"l":[{"":1}]}',
      '{"c":{"x":1,"x":2}}',
    ],
  );
  t.strictSame(codes, ['record.repeated-field']);
  const { c, l, m } = await columnsOf(files[0]!.bytes);
  t.strictSame(c, [
    'STRUCT(id BIGINT, _extra JSON)',
    "{'id': 1, '_extra': NULL}",
    `{'id': 2, '_extra': '{"ID":3.0}'}`,
  ]);
  t.equal(l![0], 'STRUCT(a INTEGER, b DATE, z BOOLEAN, _extra JSON)[]');
  t.equal(m![0], 'MAP(VARCHAR, STRUCT(a INTEGER))');
});
