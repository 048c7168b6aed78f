// Query engines read a sink's files as one table.
import { execFile } from 'node:child_process';
import { cpSync, existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import t, { type Test } from 'tap';
import { sum } from '../../src/base/collections.js';
import { mapValues, type PipelineSpec, Site } from '../daemon/site.js';
import { pipelineWhen } from '../daemon/telemetry/ask.js';
import { penstock, temporaryDirectory, visibleFiles, writeConfig } from '../support/daemon.js';
import { jarsOf } from '../support/kafka/java.js';
import { SHORT_SESSION } from '../support/mock-kafka.js';
import { pythonWith, READER_PACKAGES, SPARK_PACKAGES } from '../support/python.js';
import { FakeRegistry } from '../support/schema-registry.js';
import { PARTITIONS, recordsOf, RIGHT_SUMS, SUMS, WAVE_RECORDS } from './drifting-day.js';
import { casesOf, type Question } from './lake-cases.js';

// The first run installs Spark.
const TIMEOUT = 600_000;
t.setTimeout(TIMEOUT);

const run = promisify(execFile);
const beside = (name: string) => fileURLToPath(new URL(name, import.meta.url));
const pythons = Promise.all([pythonWith(READER_PACKAGES), pythonWith(SPARK_PACKAGES)]);

const hiveJars = jarsOf('hive', new URL('hive/', import.meta.url));

const site = await Site.start(t);
const registry = await FakeRegistry.start();
t.teardown(() => registry.stop());
const lake = temporaryDirectory(t);
const folderOf = (name: string) => join(lake, name);

function intoLake(specs: Record<string, PipelineSpec>) {
  return mapValues(specs, (spec, name) => ({
    decode: 'json',
    ...spec,
    kafka: { properties: SHORT_SESSION },
    sink: { url: `file://${folderOf(name)}`, format: 'parquet', ...spec.sink },
  }));
}

const day = intoLake({ day: { time: { field: 'at', unit: 'ms' } } });

async function storeDay(t: Test) {
  await site.kafka.produce('day', recordsOf(0));
  const daemons = [site.run(day), site.run(day)];
  for (const wave of [0, 1, 2]) {
    if (wave > 0) await site.kafka.produce('day', recordsOf(wave));
    const stored = () =>
      sum(
        daemons.flatMap((one) => one.logs('committed')),
        ({ read }) => read,
      );
    await daemons[0]!.until(`wave ${wave}`, () => stored() >= (wave + 1) * WAVE_RECORDS);
    for (const daemon of daemons) {
      await pipelineWhen(daemon, 'day', ({ partitions }) => {
        return partitions.filter(({ state }) => state === 'running').length === PARTITIONS / 2;
      });
    }
  }
  for (const daemon of daemons) {
    t.equal(await daemon.end(), 0);
    const commits = daemon.logs('committed').filter(({ written }) => written > 0);
    t.ok(commits.length > 0, 'each daemon wrote a part of the day');
  }
}

const cases = casesOf(registry);
const others = intoLake(mapValues(cases, ({ pipeline }) => pipeline));

async function storeCases() {
  for (const [name, { records }] of Object.entries(cases)) await site.kafka.produce(name, records);
  const daemon = await site.drain(others);
  if (daemon.exit !== 0) throw new Error(daemon.stderr);
}

/** The day with one more file, which a reader must not pass. */
function dayWith(name: string, source: string) {
  const [file] = visibleFiles(folderOf(source)).values();
  cpSync(folderOf('day'), folderOf(name), { recursive: true });
  writeFileSync(join(folderOf(name), '2026-01-31--23', 'more.parquet'), file!);
  return folderOf(name);
}

const config = writeConfig(t, { pipelines: site.pipelines({ ...day, ...others }) });
async function printed(engine: string) {
  const { stdout } = await penstock(t, ['files', config, '--schema', engine]);
  const tables = stdout.split('\n\n').map((sql) => [/^-- Pipeline (\w+)/.exec(sql)![1], sql]);
  return Object.fromEntries(tables) as Record<string, string>;
}

/** Asks for columns by their field ids alone. */
function renamedById(name: string, types: Record<string, string>) {
  const folder = join(folderOf(name), '_penstock/schema', name);
  const newest = JSON.parse(readFileSync(join(folder, readdirSync(folder).sort()[0]!), 'utf8'));
  const fields = Object.entries(types).map(([column, type]) => {
    const { id } = newest.columns.fields.find((field) => field.name === column).type;
    return { name: `new_${column}`, type, nullable: true, metadata: { 'parquet.field.id': id } };
  });
  return { type: 'struct', fields };
}

async function askSpark(asked: object[]) {
  const cwd = temporaryDirectory(t);
  const [, python] = await pythons;
  writeFileSync(join(cwd, 'questions'), JSON.stringify(asked));
  const env = { ...process.env, SPARK_LOCAL_IP: '127.0.0.1', PYSPARK_PYTHON: python };
  await run(python, [beside('spark.py'), 'questions', 'answers', await hiveJars], {
    cwd,
    env,
    maxBuffer: 2 ** 26,
    timeout: TIMEOUT / 2,
  });
  return JSON.parse(readFileSync(join(cwd, 'answers'), 'utf8')) as string[][];
}

function allQuestions(): (Question & { table: string; schema?: object })[] {
  return [
    { table: 'day', via: 'files', sql: SUMS, rows: RIGHT_SUMS },
    { table: 'day', via: 'spark', sql: SUMS.replace('files', 'day'), rows: RIGHT_SUMS },
    {
      table: 'day',
      via: 'hive',
      sql: 'SELECT id, price, geo, tags FROM day WHERE id IN (1, 1199)',
      rows: ['1|10.0|NULL|NULL', '1199|10.5|{"city":"Oslo","zip":299}|[1,299]'],
    },
    {
      table: 'day',
      via: 'files',
      schema: renamedById('day', { off: 'long', id: 'long' }),
      sql: 'SELECT count(new_id), sum(new_off) FROM files',
      rows: ['1200|2000'],
    },
    { table: 'retyped', via: 'files', sql: SUMS, rows: /CANNOT_MERGE/ },
    ...Object.entries(cases).flatMap(([table, one]) => one.questions.map((q) => ({ table, ...q }))),
  ];
}

t.test('engines find what was sent', { timeout: TIMEOUT }, async (t) => {
  await storeDay(t);
  await storeCases();
  const spoilt = Object.keys({ ...day, ...cases }).filter((name) =>
    existsSync(join(folderOf(name), '_dead-letter')),
  );
  t.same(spoilt, [], 'no dead letters');

  const days = [folderOf('day'), dayWith('repeated', 'day'), dayWith('retyped', 'stranger')];

  const tables = { spark: await printed('spark'), hive: await printed('hive') };

  const questions = allQuestions();
  const scripts = questions.map(({ table, via, sql }, index) => {
    if (via === 'files') return sql;
    const isFirst = index === questions.findIndex((one) => one.table === table && one.via === via);
    // Hive and Spark share a metastore, so each has a database there.
    const use = `CREATE DATABASE IF NOT EXISTS in_${via}; USE in_${via};`;
    return [use, isFirst ? tables[via][table] : '', sql].join('\n');
  });
  const [repeated, ...answers] = await askSpark([
    { folder: days[1], sql: SUMS },
    ...questions.map((one, index) => ({
      ...(one.via === 'files' ? { folder: folderOf(one.table) } : { engine: one.via }),
      schema: one.schema,
      sql: scripts[index],
    })),
  ]);
  for (const [index, { table, via, sql, rows }] of questions.entries()) {
    const title = `${via === 'files' ? 'mergeSchema' : `${via}'s table`} of ${table}: ${sql.trim().slice(0, 40)}`;
    if (rows instanceof RegExp) t.match(answers[index]![0], rows, title);
    else t.same(answers[index]!.toSorted(), rows.toSorted(), title);
  }

  const wrongHours = (rows: string[]) => RIGHT_SUMS.filter((row) => !rows.includes(row)).length;
  t.equal(wrongHours(repeated!), 1, 'Spark sees a file that is there twice');

  const { stdout } = await run((await pythons)[0], [beside('lake.py'), SUMS, ...days]);
  const [right, twice, retyped] = JSON.parse(stdout) as Record<string, string[]>[];
  for (const reader of ['duckdb', 'pyarrow']) {
    t.same(right![reader], RIGHT_SUMS, `${reader} sums the day`);
    t.equal(wrongHours(twice![reader]!), 1, `${reader} sees a file that is there twice`);
  }
  t.match(retyped!.pyarrow![0], /^error: .*price.*incompatible/, 'pyarrow sees a second type');
});
