import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import { text } from 'node:stream/consumers';
import t, { type Test } from 'tap';
import '../support/plain-workers.js';
// Built, since workers start from files.
import { testPipeline, type TestOptions } from '../../dist/cli/test/test.js';

function pipeline(name: string, rest: string, sink = '') {
  return `
  ${name}:
    source: { kafka: { brokers: '127.0.0.1:1', topics: [orders], group: ${name} } }
    sink: { url: 'file:///nowhere/${name}', ${sink} }
    ${rest}`;
}

const config = `pipelines:${pipeline(
  'orders',
  'decode: json\n    transforms: [{ filter: n > 0 }, { module: ./double.ts }]',
  'compression: gzip',
)}`;
const files = {
  'p.yaml': config,
  'double.ts': 'export default (r: any) => ({ ...r, value: { n: r.value.n * 2, key: r.key } });',
  'in.jsonl': '{"n":1}\n{"n":0}\n{"n":\n{"n":3}\n',
};
const printed = '{"n":2,"key":null}\ndead letter: record.invalid-json\n{"n":6,"key":null}\n';

async function run(
  t: Test,
  extra: Record<string, string | Buffer>,
  options: TestOptions & { samples?: string },
) {
  const directory = t.testdir({ ...files, ...extra });
  const [stdout, stderr] = [new PassThrough(), new PassThrough()];
  const error = await testPipeline(
    join(directory, 'p.yaml'),
    join(directory, options.samples ?? 'in.jsonl'),
    { ...options, expect: options.expect && join(directory, options.expect) },
    { stdout, stderr },
  ).catch((thrown) => thrown);
  const read = async (stream: PassThrough) =>
    (await text(stream.end())).replaceAll(`${directory}/`, '');
  return { error, out: await read(stdout), notes: await read(stderr) };
}

t.test("samples are read in the pipeline's charset, and envelopes in UTF-8", async (t) => {
  const yaml = `pipelines:${pipeline('orders', 'charset: gbk')}`;
  const gbk = Buffer.from('d6d0cec4', 'hex');
  for (const [samples, envelopes] of [
    [gbk, false],
    ['\ufeff中文', false],
    [`{"key":"中","valueBase64":"${gbk.toString('base64')}"}`, true],
  ] as const) {
    await t.test(async (t) => {
      const { out } = await run(t, { 'p.yaml': yaml, 'in.jsonl': samples }, { envelopes });
      t.equal(out, '中文\n');
    });
  }
});

t.test('binary samples that are not in envelopes are told of the flag', async (t) => {
  const schemas = {
    'a.avsc': '{"type":"record","name":"A","fields":[{"name":"n","type":"int"}]}',
    'a.proto': 'syntax = "proto3"; message A { int32 n = 1; }',
  };
  for (const [decode, section, hex] of [
    ['avro', '{ schema: a.avsc }', 'ac02'],
    ['protobuf', '{ schema: a.proto, message: A }', '089601'],
  ] as const) {
    const yaml = `pipelines:${pipeline('orders', `decode: ${decode}\n    ${decode}: ${section}`)}`;
    const bytes = Buffer.from(hex, 'hex');
    const on = (t: Test, samples: string | Buffer, envelopes = false) =>
      run(t, { ...schemas, 'p.yaml': yaml, 'in.jsonl': samples }, { envelopes });
    await t.test(`${decode} as bytes`, async (t) => {
      const { error } = await on(t, bytes);
      t.match(error, { code: 'usage.samples', message: /need --envelopes.*valueBase64/ });
    });
    const envelope = `{"valueBase64":"${bytes.toString('base64')}"}\n`;
    await t.test(`${decode} without the flag`, async (t) => {
      const { out, notes } = await on(t, envelope.repeat(2));
      t.match(out, `dead letter: record.invalid-${decode}`);
      t.equal(notes.match(/--envelopes/g)?.length, 1);
    });
    await t.test(`${decode} with it`, async (t) => {
      t.strictSame(await on(t, envelope, true), {
        error: undefined,
        out: '{"n":150}\n',
        notes: '',
      });
    });
  }
  await t.test('changes in JSON need none', async (t) => {
    const yaml = `pipelines:${pipeline('orders', 'decode: debezium')}`;
    const { notes } = await run(t, { 'p.yaml': yaml }, {});
    t.match(notes, 'dead letter');
    t.notMatch(notes, '--envelopes');
  });
});

t.test('a quoted field may span lines in a .csv file of samples', async (t) => {
  const rest = 'decode: csv\n    csv: { columns: { a: string, b: int } }';
  const yaml = `pipelines:${pipeline('orders', rest, 'format: jsonl')}`;
  const extra = { 'p.yaml': yaml, 'in.csv': '"x\r\ny",1\r\nbad\r\n' };
  const { out, notes } = await run(t, extra, { samples: 'in.csv' });
  t.equal(out, '{"a":"x\\ny","b":1}\ndead letter: record.invalid-csv\n');
  t.match(notes, /^in.csv:3: dead letter/);
});

t.test('with no expectations, outputs are printed and the rest explained', async (t) => {
  const { error, out, notes } = await run(t, {}, {});
  t.equal(error, undefined);
  t.equal(out, printed);
  t.match(notes, /^in.jsonl:2: dropped\nin.jsonl:3: dead letter: Not valid JSON/);
});

t.test('what was printed passes as the expectation, however its JSON is spaced', async (t) => {
  const expected = `\uFEFF${printed.replaceAll(',', ', ').replaceAll('\n', '\r\n\r\n')}`;
  t.match(await run(t, { expected }, { expect: 'expected' }), { error: undefined, out: /^ok: 3/ });
});

t.test('a mismatch shows both lines and where each came from', async (t) => {
  const expected = printed.replace('"n":6', '"n":6.0');
  const { error, out } = await run(t, { expected }, { expect: 'expected' });
  t.equal(error.code, 'transform.mismatch');
  t.equal(out, '- {"n":6.0,"key":null}    (expected:3)\n+ {"n":6,"key":null}    (in.jsonl:4)\n');
});

t.test('an unexpected dead letter is one difference', async (t) => {
  const expected = printed.replace(/dead.*\n/, '');
  const { error, out } = await run(t, { expected }, { expect: 'expected' });
  t.equal(error.code, 'transform.mismatch');
  t.equal(out, '+ dead letter: record.invalid-json    (in.jsonl:3)\n');
});

t.test('a module that never answers fails the test', async (t) => {
  const extra = {
    'p.yaml': `${config}\n    errors: { timeout: 1s }`,
    'double.ts': 'export default () => new Promise(() => {});',
  };
  t.match((await run(t, extra, {})).error, {
    code: 'transform.timeout',
    message: /in.jsonl:1: the worker hung for 1s/,
  });
});

t.test('among many samples, outputs keep their order and a failure its place', async (t) => {
  const numbers = Array.from({ length: 2000 }, (_, at) => at + 1);
  const samples = { 'in.jsonl': numbers.map((n) => `{"n":${n}}\n`).join('') };
  const { out } = await run(t, samples, {});
  t.equal(out, numbers.map((n) => `{"n":${2 * n},"key":null}\n`).join(''));
  const dies = 'export default (r: any) => (r.value.n === 1501 ? process.exit(3) : r);';
  const { error } = await run(t, { ...samples, 'double.ts': dies }, {});
  t.match(error.message, /in.jsonl:1501: the worker died/);
});

t.test('a module that outgrows its memory fails the test', async (t) => {
  const grows = 'export default () => { for (const all = []; ; ) all.push(Buffer.alloc(2e7)); };';
  t.match((await run(t, { 'double.ts': grows }, {})).error, {
    message: /in.jsonl:1: the worker ran out of memory/,
  });
});

for (const [name, content] of Object.entries({
  'windows.jsonl': '\uFEFF{"n":1}\r\n\r\n  \r\n{"n":2}',
  'utf16.txt': Buffer.from('\uFEFF{"n":1}\r\n{"n":2}\r\n', 'utf16le'),
  'array.json': '[\n  {\n    "n": 1\n  },\n  { "n": 2 }\n]\n',
  'lines.json': '{"n":1}\n{"n":2}\n',
})) {
  t.test(`samples saved as ${name}`, async (t) => {
    const { out } = await run(t, { [name]: content }, { samples: name });
    t.equal(out, '{"n":2,"key":null}\n{"n":4,"key":null}\n');
  });
}

t.test('envelopes bring keys and timestamps, and folders can be shown', async (t) => {
  const samples = '{"key":"k","timestamp":1662022777000,"value":{"n":1}}\n{"value":"{\\"n\\":2}"}';
  const options = { samples: 'e', envelopes: true, folders: true, now: '2030-05-06T07:00Z' };
  const { out } = await run(t, { e: samples }, options);
  t.equal(out, '2022-09-01--08/ {"n":2,"key":"k"}\n2030-05-06--07/ {"n":4,"key":null}\n');
});

t.test('CSV is shown with its header, and Parquet as JSON', async (t) => {
  const both = `pipelines:${pipeline('a', '', 'format: csv')}${pipeline('b', '', 'format: parquet')}`;
  const extra = { 'p.yaml': both, 'in.jsonl': '{"n":1}\n{"n":2}' };
  const results = { a: 'n\n1\n2\n', b: '{"n":1}\n{"n":2}\n' };
  for (const [name, out] of Object.entries(results)) {
    await t.test(name, async (t) => t.equal((await run(t, extra, { pipeline: name })).out, out));
  }
  await t.test('neither', async (t) => t.match((await run(t, extra, {})).error, /one of a, b/));
});

for (const [extra, options, message] of [
  [{ 'e.json': '[{"n":1},]\n' }, { samples: 'e.json' }, /e.json: Not valid JSON/],
  [{ e: '\n' }, { samples: 'e' }, /e: has no records/],
  [{ 'e.json': '[\n{"n":1},\n]' }, { samples: 'e.json' }, /e.json: Not valid JSON/],
  [{ e: '{"value":"a"}\n{"n":1}' }, { samples: 'e', envelopes: true }, /e:2: Not an envelope/],
  [{}, { now: 'yesterday' }, /--now/],
] as const) {
  t.test(`refused: ${message.source}`, async (t) => {
    t.match((await run(t, extra, options)).error, { code: /^usage\./, message });
  });
}
