import t from 'tap';
import { foldersOf } from '../../src/cli/schema/folders.js';
import { sqlLines } from '../../src/cli/schema/sql.js';
import { yamlLines } from '../../src/cli/schema/yaml.js';
import type { StructType } from '../../src/formats/columns/types.js';
import type { Engine } from '../../src/formats/printing.js';
import { outputSettings, writingOf } from '../../src/formats/settings.js';

async function printerOf(sink: object) {
  const writing = writingOf(outputSettings.parse({ format: 'parquet', ...sink }));
  return { printer: await writing.openPrinter!(), declared: writing.grouping!.declared! };
}

async function tableOf(engine: Engine, sink: object, path: string, columns?: StructType) {
  const { printer, declared } = await printerOf(sink);
  const folders = foldersOf('oss://bucket/lake', path, 'orders');
  return sqlLines({ name: 'a-b', columns: columns ?? declared, folders }, printer, engine).join(
    '\n',
  );
}

t.test('timestamps are printed as they must be declared', async (t) => {
  const { printer } = await printerOf({ schema: { at: 'timestamp(s)' } });
  const fields = [
    { name: 'at', type: { kind: 'timestamp', local: false, nanos: false, unit: 'ms' } },
    { name: 'fine', type: { kind: 'timestamp', local: true, nanos: true } },
  ] as const;
  t.same(yamlLines({ kind: 'struct', fields: [...fields] }, printer), [
    'schema:',
    '  at: timestamp(s)',
    '  fine: local-timestamp(ns)',
  ]);
});

t.test('a path gives a location and partitions', async (t) => {
  const cases = [
    ['', 'oss://bkt/p', [], false],
    ['{record:topic}/{time:yyyy-MM-dd--HH}', 'oss://bkt/p/%5Ft', [], true],
    ['raw/topic={topic}/dt={time:yyyyMMdd}/c={c}', 'oss://bkt/p/raw/topic=_t', ['dt', 'c'], false],
    ["{time:'y='yyyy'/m='MM}/kind=a", 'oss://bkt/p', ['y', 'm', 'kind'], false],
    ['dt={time:yyyy/MM}', 'oss://bkt/p', ['dt'], true],
    ['a={a}/A={b}', 'oss://bkt/p', ['a'], true],
    ['{name}={a}/b={b}', 'oss://bkt/p', [], true],
  ] as const;
  for (const [path, ...expected] of cases) {
    const { location, partitions, isNested } = foldersOf('oss://bkt/p', path, '_t');
    t.same([location, partitions, isNested], expected, path);
  }
  t.equal(foldersOf('s3://bucket/p', '', 't').location, 's3a://bucket/p');
  t.equal(foldersOf('file:///a%20b', '', 't').location, 'file:///a b');
});

t.test('tables', async (t) => {
  const schema = {
    Country: 'string',
    at: 'timestamp',
    fine: ['timestamp(ns)'],
    opens: 'time',
    'a.b': { 'c d': 'decimal(9,2)' },
    user: { 'e-mail': 'json', tags: { '*': ['int'] } },
  };
  t.equal(
    await tableOf('spark', { schema }, 'dt={time:yyyy-MM-dd}/country={Country}'),
    [
      '-- "Country" is read from the folder, as text, and not from the file.',
      '-- "fine.*" is left out: Spark refuses nanoseconds, unless sink.timestamps is int96.',
      '-- "opens" is left out: Spark refuses a time of day, so declare it as string.',
      'CREATE TABLE `a_b` (',
      '  `at` TIMESTAMP,',
      '  `a.b` STRUCT<`c d`: DECIMAL(9,2)>,',
      '  `user` STRUCT<`e-mail`: STRING, `tags`: MAP<STRING, ARRAY<INT>>>',
      ')',
      'USING PARQUET',
      'PARTITIONED BY (`dt` STRING, `country` STRING)',
      "LOCATION 'oss://bucket/lake';",
      '-- Run this again to find new folders.',
      'MSCK REPAIR TABLE `a_b`;',
    ].join('\n'),
  );
  const hive = await tableOf('hive', { schema }, '{time:yyyy}');
  t.match(hive, '-- "at" needs sink.timestamps: int96 for Hive 2 and 3.');
  t.match(hive, /"a\.b" is left out[^]*"user\.e-mail" is left out/);
  t.match(
    hive,
    '  `opens` BIGINT,\n  `user` STRUCT<`tags`: MAP<STRING, ARRAY<INT>>>\n)\nSTORED AS',
  );
  t.match(hive, 'input.dir.recursive=true;');
  t.notMatch(await tableOf('hive', { schema, timestamps: 'int96' }, ''), /int96|SET/);
  t.match(await tableOf('spark', { schema }, 'dt={time:yyyy}/{id}'), /'true'\)\nLOCATION/);
  t.notMatch(await tableOf('spark', { schema: { id: 'long' } }, 'id={id}'), 'PARTITIONED');
});

t.test('no name acts as SQL', async (t) => {
  const names = ['a` INT) --', 'b; DROP TABLE t; --', '${env:HOME}', "c\n'"];
  const schema = Object.fromEntries(names.map((name) => [name, 'long']));
  for (const engine of ['hive', 'spark'] as const) {
    const sql = await tableOf(engine, { schema }, "it's;$x");
    t.match(sql, '(\n  `a`` INT) --` BIGINT\n)');
    t.match(sql, String.raw`LOCATION 'oss://bucket/lake/it\'s\073\044x';`);
    t.same([sql.match(/;|\$/g), sql.match(/^-- .* is left out/gm)!.length], [[';'], 3]);
  }
});

t.test('CSV is read by position, so a column that cannot keep its name gets another', async (t) => {
  const csv = { columns: ['id', 'a;b', 'dt', 'column_2'], delimiter: ';' };
  const printer = await writingOf(outputSettings.parse({ format: 'csv', csv })).openPrinter!();
  const folders = foldersOf('oss://bucket', 'dt={time:yyyy}', 'orders');
  const sql = sqlLines({ name: 't', columns: printer.columns!, folders }, printer, 'spark');
  t.same(sql.join('\n').match(/(?<=^ {2}`)\w+/gm), ['id', 'column_2_', 'column_3', 'column_2']);
  t.match(sql.join('\n'), String.raw`'sep' = '\073'`);
  t.same(yamlLines({ ...printer.columns!, extra: 'column_2' }, printer).slice(1), [
    'csv:',
    '  columns:',
    '    - id',
    '    - "a;b"',
    '    - dt',
  ]);
});
