import assert from 'node:assert/strict';
import { isUtf8 } from 'node:buffer';
import { gunzipSync, inflateRawSync } from 'node:zlib';
import fc from 'fast-check';
import t from 'tap';
import { HEADER_BYTES } from '../../src/kafka/batches/layout.js';
import { packChunk } from '../../src/kafka/batches/packer.js';
import { fileLayout } from '../../src/formats/layout.js';
import { parseEnvelope } from '../../src/formats/envelope/parse.js';
import { TestMemory } from '../kafka/chunk-helpers.js';
import { buildBatch } from '../support/batches.js';
import { openPipeline, planOf, processRecords, type Settings } from '../support/process.js';
import { RUNS } from '../worker/json-text.js';

t.test('null, empty and the text null are three different things', async (t) => {
  const run = (format: 'lines' | 'jsonl' | 'envelope') =>
    processRecords({ sink: { format } }, [null, '', 'null']);
  const [lines, jsonl, envelope] = [await run('lines'), await run('jsonl'), await run('envelope')];
  t.strictSame([lines.lines, lines.counts.tombstones], [['', 'null'], 1]);
  t.strictSame([jsonl.lines, jsonl.codes], [[], ['record.invalid-json', 'record.not-object']]);
  t.strictSame(
    envelope.lines.map((line) => JSON.parse(line).value),
    [null, '', 'null'],
  );
});

t.test('one record is one line', async (t) => {
  const pretty = JSON.stringify({ a: ['x\ny', ' z'] }, null, 2);
  const values = ['a\n', 'b\r\n', '\n', 'c\td', pretty, `${pretty.replaceAll('\n', '\r\n')}\r\n`];
  const broken = ['a\nb', 'a\r\nb', 'a\rb', 'a\r', 'a\n\n', '1\n\n', '{"a":"x\ny"}'];
  const { lines, deadLetters } = await processRecords({}, [...values, ...broken]);
  const joined = '{"a": ["x\\ny"," z"]}';
  t.strictSame(lines, ['a', 'b', '', 'c\td', joined, joined]);
  t.strictSame(
    deadLetters.map(({ value }) => String(value)),
    broken,
  );
  t.match(deadLetters[0], { code: 'record.line-break', reason: /format: envelope/ });
});

t.test('a line break is found at every place in lines of every length', async (t) => {
  const values = [];
  for (let length = 2; length < 200; length++) {
    for (let at = 0; at < length - 1; at++) {
      values.push(
        Buffer.alloc(length, 0x80 + length).fill((at + length) % 2 ? '\n' : '\r', at, at + 1),
      );
    }
  }
  const { counts } = await processRecords({}, values);
  t.match(counts, { written: 0, deadLetters: values.length });
});

t.test('lines keep any bytes but control characters', async () => {
  const { run } = await openPipeline({});
  const line = fc
    .uint8Array({ maxLength: 400, size: 'max' })
    .map((bytes) => bytes.filter((b) => b >= 0x20 && b !== 0xfe));
  await fc.assert(
    fc.asyncProperty(fc.array(line, { minLength: 1 }), async (values) => {
      const expected = Buffer.concat(values.flatMap((value) => [value, Buffer.from('\n')]));
      assert.deepEqual((await run(values)).bytes, expected);
    }),
    { ...RUNS, numRuns: 100 },
  );
});

t.test('jsonl holds only what a reader of JSON accepts', async (t) => {
  const values = [
    '\uFEFF {"名":1.0} \n',
    '{"a":\n1}',
    'text',
    '{}{}',
    Buffer.from('{"a":"\xff"}', 'latin1'),
  ];
  const { lines, codes } = await processRecords({ sink: { format: 'jsonl' } }, values);
  t.strictSame(lines, ['{"名":1.0}', '{"a":1}']);
  t.strictSame(codes, ['record.invalid-json', 'record.invalid-json', 'record.not-utf8']);
});

t.test('jsonl finds a repeated name among many that are alike, however it is spelt', async (t) => {
  const members = Array.from({ length: 5000 }, (_, i) => `"a${i}_and_the_same_end":1`).join();
  const values = ['', ',"a77_and_the_same_end":2', ',"\\u006177_and_the_same_end":2'].map(
    (last) => `{"in":[{${members}${last}}]}`,
  );
  const { lines, deadLetters } = await processRecords({ sink: { format: 'jsonl' } }, values);
  t.equal(lines.length, 1);
  t.match(deadLetters, Array(2).fill({ reason: /"a77_and_the_same_end" is there twice.*lines/ }));
});

t.test('half of a character is told from a whole one, and from text like it', async (t) => {
  const whole = ['\\ud83d\\uDE00', '\\\\ud83d', '\\\\\\ud83d\\ude00'];
  const halves = ['\\ud83d', '\\ud83d\\ude00\\ude00', '\\\\ud83d\\ude00', '\\ud83d\\\\ude00'];
  const values = [...whole, ...halves].map((text) => `{"a":"${text}"}`);
  const { lines } = await processRecords({ sink: { format: 'jsonl' } }, values);
  t.strictSame(lines, values.slice(0, whole.length));
});

t.test('an envelope gives its record back', async () => {
  const { run } = await openPipeline({ sink: { format: 'envelope' } });
  const bytes = fc
    .oneof(fc.uint8Array(), fc.string({ unit: 'binary' }), fc.json(), fc.constant('\uFEFF\r\n'))
    .map((content) => Buffer.from(content));
  const memory = new TestMemory();
  const names = fc
    .constantFrom('a', '"', '__proto__', '', '\uFFFD')
    .map((name) => Buffer.from(name));
  const record = fc.record({
    offset: fc.nat(),
    timestamp: fc.constantFrom(-1, 0, 1662022777000),
    key: fc.option(bytes),
    headers: fc.array(fc.tuple(fc.oneof(names, bytes), fc.option(bytes))),
    value: fc.option(bytes),
  });
  await fc.assert(
    fc.asyncProperty(record, async (sent) => {
      const result = await run([sent]);
      assert(isUtf8(result.bytes));
      const headers = sent.headers.map(([name, value]) => ({
        name: String(name),
        ...(!isUtf8(name) && { rawName: name }),
        value,
      }));
      const place = { topic: 'orders', partition: 0 };
      const expected = { ...sent, ...place, headers, code: undefined, reason: undefined };
      assert.deepEqual(result.lines.map(parseEnvelope), [expected]);
      const packed = memory.bytesOf(packChunk(result.lines.map(parseEnvelope), memory));
      assert.deepEqual(packed.subarray(HEADER_BYTES), buildBatch([sent]).subarray(HEADER_BYTES));
    }),
    RUNS,
  );
});

t.test('a gzip file of 50 blocks is one member', async (t) => {
  const sinks: [Settings['sink'], (n: number) => string, string][] = [
    [{ compression: 'gzip' }, (n) => `{"n":${n}}`, ''],
    [{ compression: 'gzip', compressionLevel: 6, format: 'csv' }, String, 'n\n'],
  ];
  for (const [sink, lineOf, header] of sinks) {
    const numbers = Array.from({ length: 50 }, (_, n) => n);
    const { runChunks } = await openPipeline({ sink });
    const { bytes } = (await runChunks(numbers.map((n) => [`{"n":${n}}`]))).files[0]!;
    const expected = header + numbers.map((n) => `${lineOf(n)}\n`).join('');
    t.equal(String(inflateRawSync(bytes.subarray(10))), expected, 'the first stream has it all');
    t.equal(String(gunzipSync(bytes)), expected, 'its CRC and length are right');
  }
});

t.test('files are named for their format, and dead letters are always plain', async (t) => {
  const cases: [Settings['sink'], string, boolean][] = [
    [{}, '', false],
    [{ compression: 'gzip' }, '.gz', false],
    [{ format: 'envelope' }, '.jsonl', false],
    [{ format: 'jsonl', compression: 'zstd' }, '.jsonl.zst', true],
    [{ format: 'parquet', compression: 'gzip' }, '.parquet', false],
  ];
  for (const [sink, extension, isSpooled] of cases) {
    const plan = await planOf({ sink });
    const data = fileLayout(plan, 'data');
    const dead = fileLayout(plan, 'dead-letter');
    t.strictSame([data.extension, !!data.isSpooled], [extension, isSpooled]);
    t.strictSame(
      [dead.extension, !!dead.isSpooled, dead.frame('').head.length],
      ['.jsonl', false, 0],
    );
  }
});

t.test('jsonl finds a repeated name in any place, spelling or edit', async (t) => {
  const codesOf = async (values: string[], transforms: object[] = []) =>
    (await processRecords({ decode: 'json', transforms, sink: { format: 'jsonl' } }, values)).codes;
  const repeats = [
    '{"":1,"":2}',
    '{"a":1,"b":{"a":1},"a":2}',
    '{"x":[{"y":{"id":1,"\\u0069d":2}}]}',
    '{"名前":1,"名前":2}',
    `{"a":${'['.repeat(40)}{"b":1,"b":2}${']'.repeat(40)}}`,
  ];
  const all = repeats.map(() => 'record.repeated-field');
  t.same(await codesOf(repeats), all);
  t.same(await codesOf(repeats, [{ set: { n: 1 } }, { rename: { n: 'm' } }]), all);
  const gathered = [{ set: { both: { from: 'u' } } }];
  t.same(await codesOf(['{"u":{"e":1},"u.e":2}'], gathered), ['record.repeated-field']);
  t.same(await codesOf(['{"abc_x_def":1,"abc_y_def":2,"o":[{"a":1},{"a":2}]}']), []);
});
