// Avro from a file, keys in a registry's framing, and values in other encodings than UTF-8.
import t from 'tap';
import { queryParquet, TABLE } from '../support/parquet.js';
import { planOf, processRecords, type Settings } from '../support/process.js';
import { FakeRegistry, framed, recordOf, reply } from '../support/schema-registry.js';
import { openSink } from './parquet-sink.js';

const registry = await FakeRegistry.start();
t.teardown(() => registry.stop());

const ROW = recordOf('Row', { n: 'long' });
const row = registry.serializer(ROW)({ n: 5 });
const AVRO = { decode: 'avro', avro: { registry: registry.url } } satisfies Settings;

const withFile = (text: string): Settings => ({
  decode: 'avro',
  avro: { schema: 'a.avsc' },
  files: { 'a.avsc': text },
});

t.test('Avro is read with a schema file', async (t) => {
  const settings = withFile(JSON.stringify(ROW));
  const { lines, deadLetters } = await processRecords(settings, [row.subarray(5), row]);
  t.same(lines, ['{"n":5}']);
  t.match(deadLetters, [{ code: 'record.invalid-avro', reason: /set `avro.registry`/ }]);
  t.same((await processRecords(withFile('"bytes"'), [Buffer.of(2, 0x61)])).lines, ['YQ==']);

  t.not((await planOf(settings)).hash, (await planOf(withFile('"int"'))).hash);
  await t.rejects(planOf(withFile('{\n"type": }')), /avro: a.avsc:2: Not valid JSON/);
  await t.rejects(planOf(withFile('["null",\n"Lost"]')), /a.avsc:2: the type Lost is not defined/);
  const quoted = '{"type":"bytes","logicalType":"decimal","precision":"9"}';
  await t.rejects(planOf(withFile(quoted)), /a decimal would be read as bytes/);
  await t.rejects(planOf({ decode: 'avro', avro: {} }), /either `schema`/);
  await t.rejects(planOf({ ...settings, decode: 'debezium' }), /need `avro.registry`/);
});

async function foldersOf(path: string, keys: Buffer[], settings: Settings = AVRO) {
  const records = keys.map((key) => ({ key, value: settings === AVRO ? row : '{}' }));
  const { folders, codes } = await processRecords({ ...settings, sink: { path } }, records);
  return [...Object.keys(folders), ...codes];
}

t.test('keys are decoded by their own schemas', async (t) => {
  const avro = registry.serializer(recordOf('Key', { id: 'long' }))({ id: 2n ** 53n + 1n });
  const proto = 'syntax = "proto3"; message Key { int64 id = 1; }';
  const protobuf = framed(registry.register(proto, { schemaType: 'PROTOBUF' }), [0, 8, 7]);
  const json = framed(registry.register({}, { schemaType: 'JSON' }), Buffer.from('{"id":8}'));
  const long = Buffer.from('0000000000000041', 'hex');
  t.same(await foldersOf('k={key.id}', [avro, protobuf, json, Buffer.from('{"id":9}'), long]), [
    ...['k=9007199254740993', 'k=7', 'k=8', 'k=9'],
    'record.unknown-schema',
  ]);
  const [text, number] = [registry.serializer('string')('T'), registry.serializer('int')(3)];
  t.same(await foldersOf('k={key}', [text, number, Buffer.from('plain'), long]), [
    ...['k=T', 'k=3', 'k=plain'],
    'k=%00%00%00%00%00%00%00A',
  ]);
  t.same(await foldersOf('k={key.id}', [json], { decode: 'json' }), ['k=8'], 'JSON needs none');
});

t.test('a field of a key keeps its type, and the key its bytes', async (t) => {
  const day = { type: 'int', logicalType: 'date' };
  const key = registry.serializer(recordOf('Key', { day }))({ day: 1 });
  const transforms = [{ set: { day: { from: 'key.day' } } }];
  const run = (format: 'parquet' | 'envelope') =>
    processRecords({ ...AVRO, transforms, sink: { format } }, [{ key, value: row }]);
  const typed = await queryParquet(
    (await run('parquet')).bytes,
    `SELECT typeof(day) FROM ${TABLE}`,
  );
  t.same(typed.getRows(), [['DATE']]);
  t.match(JSON.parse((await run('envelope')).lines[0]!), { key: key.toString() });
});

t.test("a key's schema is waited for, and only if the key is read", async (t) => {
  const key = registry.serializer('string')('T');
  registry.requests.length = 0;
  await foldersOf('all', [key]);
  t.equal(registry.requests.length, 1);
  registry.fault = reply(503, '');
  await t.rejects(foldersOf('k={key}', [key]), { retryable: true, message: /503/ });
  registry.fault = undefined;
});

/** GBK's 女 is also valid UTF-8, and the second byte of its 誠 is a backslash. */
const gbk = (text: string) =>
  Buffer.from(text.replaceAll('女', '\xc5\xae').replaceAll('誠', '\xd5\x5c'), 'latin1');

t.test('`charset` makes UTF-8 of JSON, CSV and text', async (t) => {
  const linesOf = async (settings: Settings, ...values: Buffer[]) =>
    (await processRecords({ charset: 'gbk', ...settings }, values)).lines;
  t.same(await linesOf({}, gbk('女誠'), gbk('plain')), ['女誠', 'plain']);
  const json: Settings = { decode: 'json', transforms: [{ filter: "a == '誠'" }] };
  t.same(await linesOf(json, gbk('{"a":"誠"}\n{"a":"女"}')), ['{"a":"誠"}']);
  const csv: Settings = { decode: 'csv', csv: { columns: { a: 'string' } } };
  t.same(await linesOf({ ...csv, sink: { format: 'jsonl' } }, gbk('女')), ['{"a":"女"}']);
  t.same(await linesOf({ charset: 'windows-1252' }, Buffer.of(0x80, 0xe9)), ['€é']);
  t.same(await linesOf({ charset: 'utf-16le' }, Buffer.from('ab', 'utf16le')), ['ab']);

  const sink = await openSink({ charset: 'gbk' });
  for (const text of ['{"a":"女"}', '{"a":"女"}', '{"a":"女","b":1}']) {
    await sink.checkpoint([gbk(text), gbk(text)]);
  }
  const stored = await queryParquet(sink.files, `SELECT a, count(*)::INT FROM ${TABLE} GROUP BY a`);
  t.same(stored.getRows(), [['女', 6]]);

  await t.rejects(planOf({ charset: 'klingon' }), /expected an encoding/);
  await t.rejects(planOf({ ...AVRO, charset: 'gbk' }), /always UTF-8/);
});

t.test('a dead letter keeps its own charset, and nothing that a mask hides', async (t) => {
  const values = [Buffer.of(0x61, 0xff), gbk('{"a":"女"'), gbk('"女"')];
  const settings: Settings = { decode: 'json', charset: 'gbk', sink: { format: 'jsonl' } };
  const { deadLetters, codes } = await processRecords(settings, values);
  t.same(codes, ['record.invalid-text', 'record.invalid-json', 'record.not-object']);
  t.same(
    deadLetters.map(({ value }) => value),
    values,
  );
  const transforms = [{ mask: 'a' }, { cast: { n: 'integer' as const } }];
  const masked = await processRecords({ ...settings, transforms }, [
    { key: gbk('to 女女'), value: gbk('{"a":"女女","n":"誠"}') },
    gbk('{"n":"女"}'),
  ]);
  t.match(String(masked.deadLetters[0]!.value), /^{"a":"[^女]*","n":"誠"}$/);
  t.equal(masked.deadLetters[0]!.key, null);
  t.same(masked.deadLetters[1]!.value, gbk('{"n":"女"}'));
});
