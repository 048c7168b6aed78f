import t from 'tap';
import { MAX_OUTPUTS_PER_RECORD, MAX_RECORD_BYTES } from '../../src/base/record-limits.js';
import { MiB } from '../../src/base/units.js';
import { buildBatch, buildMarker, CODECS, DEFAULT_TIMESTAMP } from '../support/batches.js';
import { openPipeline, planOf, processRecords, type Settings } from '../support/process.js';

t.test('a bad record is one dead letter, whole, and its neighbours are stored', async (t) => {
  const bad = {
    key: Buffer.from([0xff]),
    headers: [['h', 'é']] as [string, string][],
    value: Buffer.from('{"a":\xfe', 'latin1'),
  };
  const result = await processRecords({ sink: { format: 'jsonl' } }, ['{"a":1}', bad, '{"a":3}']);
  t.strictSame(result.lines, ['{"a":1}', '{"a":3}']);
  t.strictSame(result.deadLetters, [
    {
      code: 'record.invalid-json',
      reason: 'Not valid JSON: expected a value at byte 6',
      topic: 'orders',
      partition: 0,
      offset: 1,
      timestamp: DEFAULT_TIMESTAMP,
      key: bad.key,
      headers: [{ name: 'h', value: Buffer.from('é') }],
      value: bad.value,
    },
  ]);
  t.match(result.outputs, [{ to: 3, reasons: { 'record.invalid-json': { count: 1 } } }]);
});

t.test('if one output of a record fails, none is written', async (t) => {
  const settings: Settings = {
    decode: 'json',
    transforms: [{ split: 'value' }],
    time: { field: 't' },
  };
  const good = '{"t":1662022777000}';
  const values = [`[${good},${good}]`, `[{"t":1762022777000},${good},{}]`, `[${good}]`];
  const { folders, counts, outputs } = await processRecords(settings, values);
  t.strictSame(folders, { '2022-09-01--08': [good, good, good] });
  t.strictSame(counts, { read: 3, written: 3, dropped: 0, tombstones: 0, deadLetters: 1 });
  t.equal(outputs[0]!.maxTime, 1662022777000);
});

t.test('only wanted records of committed batches are taken', async (t) => {
  const chunk = Buffer.concat([
    buildBatch(['0', '1', '2'], { codec: 'lz4' }),
    buildBatch(['aborted'], { baseOffset: 3, producerId: 1 }),
    buildMarker(4, 1, 'abort'),
    buildBatch(['5', '6'], { baseOffset: 5, codec: 'gzip' }),
    buildMarker(7, 2, 'commit'),
  ]);
  const { run } = await openPipeline({});
  for (const [range, lines, to, last] of [
    [{ from: 1 }, ['1', '2', '5', '6'], 8, 6],
    [{ from: 2, until: 6 }, ['2', '5'], 6, 5],
    [{ until: 5 }, ['0', '1', '2'], 5, 2],
    [{ from: 7 }, [], 8, undefined],
  ] as const) {
    const result = await run(chunk, { aborted: [3], ...range });
    t.strictSame(result.lines, lines);
    t.strictSame(
      result.outputs.map((output) => [output.to, output.last?.offset]),
      [[to, last]],
    );
  }
});

t.test('a fingerprint depends on the record alone, and is checked', async (t) => {
  const { run } = await openPipeline({});
  const record = { offset: 5, key: 'k', value: 'v' };
  const lastOf = async (chunk: Buffer, until = Infinity) =>
    (await run(chunk, { until })).outputs[0]!.last;
  const expected = await lastOf(buildBatch([record]));
  for (const codec of CODECS) {
    const batch = buildBatch(
      [
        { offset: 4, value: 'x' },
        { ...record, headers: [['h', null]] },
      ],
      { codec },
    );
    const later = buildBatch(['later', 'records'], { baseOffset: 7, codec });
    t.strictSame(await lastOf(Buffer.concat([batch, buildMarker(6, 1, 'commit')])), expected);
    t.strictSame(await lastOf(Buffer.concat([batch, later]), 7), expected);
  }

  t.strictSame((await run([record, 'next'], { from: 6, expected })).lines, ['next']);
  for (const change of [{ value: 'w' }, { key: 'kv', value: '' }, { timestamp: 1 }]) {
    await t.rejects(run([{ ...record, ...change }], { from: 6, expected }), {
      code: 'kafka.record-differs',
    });
  }
});

t.test('a poisoned record is a dead letter without being transformed', async (t) => {
  const poisoned = [{ offset: 1, code: 'transform.timeout', message: 'hung' }] as const;
  const { lines, deadLetters } = await processRecords({}, ['a', 'b', 'c'], { poisoned });
  t.strictSame(lines, ['a', 'c']);
  t.match(deadLetters, [{ offset: 1, code: 'transform.timeout', reason: 'hung' }]);
});

t.test('damaged bytes fail the chunk, and leave nothing behind for the next', async (t) => {
  const { run } = await openPipeline({});
  const chunk = Buffer.concat([buildBatch(['a']), buildBatch(['b'], { baseOffset: 1 })]);
  chunk[chunk.length - 2]! ^= 1;
  await t.rejects(run(chunk), { code: 'batch.crc' });
  t.strictSame((await run(['c'])).lines, ['c']);
});

t.test('a chunk that expands greatly is stopped between batches', async (t) => {
  const batches = [0, 1, 2, 3].map((baseOffset) =>
    buildBatch([Buffer.alloc(3 * MiB, 'a')], { baseOffset, codec: 'zstd' }),
  );
  const { outputs, counts } = await processRecords({}, Buffer.concat(batches));
  t.match(outputs, [{ to: 3, consumedBytes: 3 * batches[0]!.length }, { to: 4 }]);
  t.equal(counts.written, 4);
});

t.test('a record that grows past the limits is a dead letter', async (t) => {
  const { run } = await openPipeline({ decode: 'json', transforms: [{ split: 'l' }] });
  const split = (count: number, pad: number) =>
    JSON.stringify({ pad: 'x'.repeat(pad), l: Array(count).fill(0) });
  const { codes, lines } = await run([
    split(MAX_OUTPUTS_PER_RECORD + 1, 0),
    split(MAX_RECORD_BYTES / MiB + 1, MiB),
    split(1, 0),
  ]);
  t.strictSame(codes, ['record.too-large', 'record.too-large']);
  t.strictSame(lines, ['{"pad":"","l":0}']);
});

t.test('a value that nothing reads is not parsed', async (t) => {
  const settings: Settings = { decode: 'json', transforms: [{ filter: 'key == null' }] };
  t.strictSame((await processRecords(settings, ['{bad'])).lines, ['{bad']);
});

t.test('lines keep CSV as it came, unless a transform may edit it', async (t) => {
  const csv: Settings = { decode: 'csv', csv: { columns: { id: 'long', t: 'long' } } };
  const values = ['01,1662022777000'];
  t.strictSame((await processRecords({ ...csv, time: { field: 't' } }, values)).folders, {
    '2022-09-01--08': values,
  });
  const edited = await processRecords(
    { ...csv, transforms: [{ remove: 't', when: 'id > 1' }] },
    values,
  );
  t.strictSame(edited.lines, ['{"id":1,"t":1662022777000}']);
});

t.test('the hash follows what shapes output, and no secret', async (t) => {
  const hashOf = async (code: string, secret: string, path?: string) => {
    const transforms = [{ module: './m.ts' }, { hash: { fields: 'a', secret } }];
    const files = { 'm.ts': 'export { default } from "./n.js";', 'n.ts': `export default ${code}` };
    return (await planOf({ transforms, files, sink: { path } })).hash;
  };
  const hash = await hashOf('(r) => r', 'one');
  t.equal(await hashOf('(r) => r', 'two'), hash);
  t.not(await hashOf('() => null', 'one'), hash);
  t.not(await hashOf('(r) => r', 'one', 'elsewhere'), hash);
});

t.test('settings that do not go together are refused', async (t) => {
  const refusals: Settings[] = [
    { decode: 'csv' },
    { avro: { registry: 'http://127.0.0.1:1' } },
    { sink: { compression: 'snappy' } },
    { sink: { schema: { id: 'long' } } },
    { sink: { compression: 'gzip', compressionLevel: 10 } },
  ];
  for (const settings of refusals)
    await t.rejects(planOf(settings), { code: 'config.combination' });
});

t.test('settings hash as they did in 0.2.0, since `repair` compares that', async (t) => {
  const transforms = [{ flatten: {} }, { mask: 'a' }, { set: { b: 1 } }];
  const pipelines = {
    '3469d62565917705': {},
    '0f2b31a43e55cb66': { severalTopics: true },
    f6ef907af1d0a906: {
      decode: 'json',
      transforms,
      time: { field: 'at' },
      sink: { format: 'csv' },
    },
    '88bd9ed4c679aef9': {
      decode: 'csv',
      csv: { columns: { a: 'timestamp' } },
      sink: { format: 'parquet', schema: { a: 'timestamp(ms)' } },
    },
  } as const;
  for (const [hash, settings] of Object.entries(pipelines))
    t.equal((await planOf(settings as never)).hash, hash);
});
