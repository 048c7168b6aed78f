import { gunzipSync, inflateRawSync } from 'node:zlib';
import t from 'tap';
import { decompress } from 'zstd-napi';
import { writingOf } from '../../src/formats/settings.js';
import { TopicKeeper } from '../../src/sink/schema/topic-keeper.js';
import type { ChunkOutput } from '../../src/worker/contract.js';
import { openSealerOf } from '../../src/worker/open-formats.js';
import { processWhole } from '../../src/worker/whole-chunk.js';
import { buildBatch } from '../support/batches.js';
import { openPipeline, planOf, processRecords, schemaStore } from '../support/process.js';

const CSV = { decode: 'json', sink: { format: 'csv' } } as const;

const objectOf = (names: string[]) => `{${names.map((name) => `"${name}":1`).join()}}`;
const range = (count: number, from = 0) => Array.from({ length: count }, (_, i) => `k${from + i}`);

function jobOf(outputs: ChunkOutput[], columns: string) {
  const { bytes } = outputs[0]!.blocks[0]!.lease as { bytes: Uint8Array };
  return { columns, buffers: [bytes], size: bytes.length, isFirst: true };
}

async function write(csv: object, ...values: (string | Buffer)[]) {
  const result = await processRecords(
    { decode: 'json', sink: { format: 'csv', csv } },
    values.map((value) => ({ value })),
  );
  return { ...result, texts: result.files.map(({ bytes }) => bytes.toString()) };
}

t.test('fields are quoted only where they must be, and null is not empty', async (t) => {
  const { texts } = await write(
    {},
    '{"a":"x,y","b,c":"say \\"hi\\"\\r\\n"}',
    '{"b,c":"","a":null}',
    '{"a":9007199254740993,"b,c":{"n":[1.10]}}',
    '{"a":true}',
  );
  t.strictSame(texts, [
    'a,"b,c"\n"x,y","say ""hi""\r\n"\n,""\n9007199254740993,"{""n"":[1.10]}"\ntrue,\n',
  ]);
});

t.test('every daemon has the one header, which only grows at its end', async (t) => {
  const store = schemaStore();
  const [one, other] = [await openPipeline(CSV, store), await openPipeline(CSV, store)];
  t.strictSame((await one.run(['{"b":1}', '{"a":null}', '{}'])).lines, ['b,a', '1,', ',', ',']);
  t.strictSame((await other.run(['{"a":"007","b":1.10}'])).lines, ['b,a', '1.10,007']);
  const { lines, codes } = await other.runChunks([
    ['{"a":1}'],
    ['{"":2}'],
    ['{"c":[]}', '{"b":{}}'],
  ]);
  t.strictSame(lines, ['b,a,_extra,c', ',1,,', ',,"{"""":2}",', ',,,[]', '{},,,']);
  t.strictSame(codes, [], 'no value has the wrong type');
  t.strictSame((await one.run(['{"c":3}'])).lines, ['b,a,_extra,c', ',,,3']);
  t.match(JSON.parse(one.news.at(-1)!.schema.columns).fields[0], { type: { kind: 'string' } });
});

t.test("a rival's other order of new columns has rows and files made again", async (t) => {
  const store = schemaStore();
  const { plan, processor } = await openPipeline(CSV);
  const keepers = [];
  for (const value of ['{"a":1,"b":2}', '{"b":2,"a":1}']) {
    const keeper = new TopicKeeper(store, 'orders', writingOf(plan.output).grouping!, () => {});
    await keeper.load();
    keeper.learn((await (await openPipeline(CSV)).run([value])).outputs[0]!.shape!);
    keepers.push(keeper);
  }
  const [winner, loser] = keepers as [TopicKeeper, TopicKeeper];
  const { columns } = loser;
  const bytes = buildBatch(['{"a":1}']);
  const chunk = { topic: 'orders', partition: 0, now: 0, bytes, schema: { columns } };
  const outputs = await processWhole(processor, chunk);
  await winner.confirm([winner.columns]);
  await loser.publish();
  await t.rejects(loser.confirm([loser.renumbered(columns)]), { code: 'schema.changed' }, 'a file');
  const seal = (await openSealerOf(plan))!;
  t.equal(String((await seal(jobOf(outputs, columns)))!.pieces[0]), 'b,a\n,1\n');
  await t.rejects(seal(jobOf(outputs, loser.columns)), { code: 'schema.changed' }, 'a row');
});

t.test('short rows do not swell in one piece when the header grows wide', async (t) => {
  const { run, runChunks } = await openPipeline(CSV, schemaStore());
  await run(['{"k0":1}']);
  const short = Array.from({ length: 10_000 }, () => '{"k0":1}');
  const { rereads, lines } = await runChunks([short, [objectOf(range(1000))]]);
  t.strictSame([rereads, lines.length, lines[1]], [1, 10_002, `1${','.repeat(999)}`]);
});

t.test('groups make one gzip member, and a file one zstd frame', async (t) => {
  const values = ['{"a":1}', '{"b":2}'];
  const zstd = await processRecords({ sink: { format: 'csv', compression: 'zstd' } }, values);
  t.equal(zstd.files[0]!.extension, '.csv.zst');
  t.equal(String(decompress(zstd.files[0]!.bytes)), 'a,b\n1,\n,2\n');

  const { plan, run, news } = await openPipeline({ sink: { format: 'csv', compression: 'gzip' } });
  const job = jobOf((await run(values)).outputs, news.at(-1)!.schema.columns);
  const seal = (await openSealerOf(plan))!;
  const first = (await seal({ ...job, isFirst: true }))!;
  const start = Buffer.concat(first.pieces);
  const last = (await seal({ ...job, isFirst: false, earlier: [first.note] }))!;
  const file = Buffer.concat([start, ...last.pieces]);
  const texts = [gunzipSync(file), inflateRawSync(file.subarray(10))].map(String);
  t.strictSame(texts, Array(2).fill('a,b\n1,\n,2\n1,\n,2\n'));
});

t.test('declared columns, delimiter and null text', async (t) => {
  const { texts, deadLetters } = await write(
    { columns: ['b', 'a'], header: false, delimiter: '\t', nullText: '\\N' },
    '{"a":"\\\\N"}',
    '{"a":1,"c":2}',
    '{"a":"x,y","b":"\\t"}',
  );
  t.strictSame(texts, ['\\N\t"\\N"\n"\t"\tx,y\n']);
  t.match(deadLetters, [{ code: 'record.unknown-field', reason: 'the field "c" has no column' }]);
  await t.rejects(planOf({ sink: { csv: { header: false } } }), /list them in `columns`/);
});

t.test('what cannot be a row is a dead letter, and adds no column', async (t) => {
  const notUtf8 = Buffer.from('{"z":"\xff"}', 'latin1');
  const { texts, codes } = await write({}, '7', '{"y":1,"y":2}', notUtf8, '{"a":1}');
  t.strictSame(texts, ['a\n1\n']);
  t.strictSame(codes, ['record.not-object', 'record.repeated-field', 'record.not-utf8']);
});

t.test('one very wide record does not pad the rows after it', async (t) => {
  const { lines } = await write({}, '{"a":1}', objectOf(range(1001)), '{"k1":2}');
  t.match(lines, ['a,k1,_extra', '1,,', /^,1,"{""k0"":1,""k2"":1,.*""k1000"":1}"$/, ',2,']);
});

t.test('no row is an empty line, which readers would skip', async (t) => {
  const values = ['{"a":""}', '{"a":null}'];
  const declared = await write({ columns: ['a'] }, ...values);
  t.strictSame([declared.texts, declared.codes], [['a\n""\n'], ['record.no-fields']]);
  t.strictSame((await write({ nullText: 'NULL' }, ...values)).texts, ['a\n""\nNULL\n']);
  t.strictSame((await write({}, ...values)).texts, ['a,_extra\n"",\n,\n']);
  t.strictSame((await write({}, '{}')).texts, ['_extra\n{}\n']);
});

t.test('a full header leaves the other fields to _extra', async (t) => {
  const { lines } = await write({}, objectOf(range(2001)));
  t.strictSame(lines, [`${range(2000).join()},_extra`, `${'1,'.repeat(2000)}"{""k2000"":1}"`]);
  const long = range(300).map((name) => name.padEnd(1000, '.'));
  t.equal((await write({}, objectOf(long))).lines[0], `${long.slice(0, 262).join()},_extra`);
});

t.test('a field that can have no column goes in _extra', async (t) => {
  const long = 'n'.repeat(1001);
  const { texts, codes } = await write(
    {},
    `{"a":1,"A":"x","":2," b":3,"_extra":4,"${long}":5}`,
    '{"a":6}',
    '{"":1,"":2}',
  );
  t.strictSame(texts, [
    `a,_extra\n1,"{""A"":""x"","""":2,"" b"":3,""_extra"":4,""${long}"":5}"\n6,\n`,
  ]);
  t.strictSame(codes, ['record.repeated-field']);
});

t.test('changing names share one file, and lose nothing', async (t) => {
  const shapes: Record<string, (n: number) => string[]> = {
    'every name new': (n) => [`k${n}`],
    'a few of a large pool': (n) => [1, 2, 3].map((i) => `k${(n * 7919 + i * 1013) % 5000}`),
    'a wide one now and then': (n) => (n % 400 === 399 ? range(1500, n * 1500) : ['id']),
  };
  for (const [shape, namesOf] of Object.entries(shapes)) {
    const sent = Array.from({ length: 2500 }, (_, n) => namesOf(n));
    const { texts, codes } = await write({}, ...sent.map(objectOf));
    t.equal(texts.length, 1, shape);
    t.strictSame(codes, []);
    const stored = texts.flatMap((text) => {
      const [header, ...rows] = text.trimEnd().split('\n');
      const names = header!.split(',');
      return rows.map((row) => [
        ...row
          .replace(/".*"/, '')
          .split(',')
          .flatMap((cell, i) => (cell ? [names[i]!] : [])),
        ...(row.match(/k\d+/g) ?? []),
      ]);
    });
    const canonical = (rows: string[][]) => rows.map((names) => names.toSorted().join()).sort();
    t.equal(canonical(stored).join('\n'), canonical(sent).join('\n'));
  }
});

t.test('the rows of one record share a header', async (t) => {
  const { lines } = await processRecords(
    { decode: 'json', transforms: [{ split: 'value' }], sink: { format: 'csv' } },
    ['[{"a":1},{"b":2}]'],
  );
  t.strictSame(lines, ['a,b', '1,', ',2']);
});

t.test('a line does not start like a comment or a byte-order mark', async (t) => {
  const { texts } = await write({}, '{"\\ufeffa":"#1","#b":"#2"}');
  t.strictSame(texts, ['"\uFEFFa",#b\n"#1",#2\n']);
});

t.test('for a spreadsheet, nothing is a formula, and numbers stay numbers', async (t) => {
  const cases: [value: unknown, exact: string, defused?: string][] = [
    ['=SUM(A1,B1)', '"=SUM(A1,B1)"', `"'=SUM(A1,B1)"`],
    ['\r=1', '"\r=1"', `"'\r=1"`],
    ...['+8613800000000', '-1+2', '@a', '\t=1', ' =1', '＝1', "'=1"].map(
      (text): [string, string, string] => [text, text, `'${text}`],
    ),
    [-5, '-5'],
    ['-1.5e3', '-1.5e3'],
    ["'a=1", "'a=1"],
    ['', '""'],
  ];
  const values = cases.map(([value]) => JSON.stringify({ '=a': value }));
  const exact = cases.map(([, cell]) => `${cell}\n`).join('');
  const defused = cases.map(([, cell, other = cell]) => `${other}\n`).join('');
  t.strictSame((await write({}, ...values)).texts, [`=a\n${exact}`]);
  t.strictSame((await write({ spreadsheet: true }, ...values)).texts, [`\uFEFF'=a\n${defused}`]);
  const bare = { spreadsheet: true, header: false, columns: ['=a'] };
  t.strictSame((await write(bare, ...values)).texts, [`\uFEFF${defused}`]);
});
