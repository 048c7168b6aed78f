import assert from 'node:assert/strict';
import fc from 'fast-check';
import t from 'tap';
import { DEFAULT_TIMESTAMP } from '../support/batches.js';
import { NOW, openPipeline, planOf, processRecords, type Settings } from '../support/process.js';

const OPENCDC: Settings = { decode: 'opencdc', sink: { format: 'opencdc' } };
const FOR_CONDUIT = { format: 'opencdc', opencdc: { forConduit: true } } as const;

/** An update, spelled as Conduit's PostgreSQL source spells one. */
const UPDATE =
  '{"position":"MQ==","operation":"update","metadata":{"opencdc.collection":"birds"},' +
  '"key":{"id":9007199254740993},"payload":{"before":{"id":9007199254740993,"name":"heron"},' +
  '"after":{"id":9007199254740993,"name":"egret"}}}';

function recordWith(parts: object) {
  const whole = { position: null, operation: 'create', metadata: {}, key: null };
  return JSON.stringify({ ...whole, payload: { before: null, after: null }, ...parts });
}

function withModule(body: string, settings = OPENCDC): Settings {
  const files = { 'm.ts': `export default async (r: any) => { const v = r.value; ${body} };` };
  return { ...settings, transforms: [{ module: './m.ts' }], files };
}

async function outputOf(settings: Settings, value: string) {
  const { lines, deadLetters } = await processRecords(settings, [value]);
  return deadLetters[0]?.reason ?? lines.join('\n');
}

t.test('a record keeps its bytes, and one that lacks parts is given them', async (t) => {
  t.equal(await outputOf(OPENCDC, UPDATE), UPDATE);
  const short = '{\n"payload":{"after":{"n":1.0}},"metadata":null,"operation":"create"}';
  const whole = recordWith({ payload: { before: null, after: { n: 1 } } }).replace(':1}', ':1.0}');
  t.equal(await outputOf(OPENCDC, short), whole);
  const twice = recordWith({}).replace('"key":null', '"position":null');
  t.equal(await outputOf(OPENCDC, twice), recordWith({}), 'a repeated part hides no missing one');
  t.match((await processRecords(OPENCDC, [{ value: null }])).counts, { tombstones: 1, written: 0 });
});

t.test('a malformed record is a dead letter that names the field', async (t) => {
  const cases: [string, RegExp][] = [
    ['[]', /the value is an array, and must be an object/],
    ['{"id":1}', /id is none of its fields, which are position, operation,/],
    [recordWith({ operation: undefined }), /operation is missing/],
    [recordWith({ operation: 'CREATE' }), /operation is "CREATE", and must be one of create,/],
    [recordWith({ position: 7 }), /position is a number/],
    [recordWith({ metadata: [] }), /metadata is an array/],
    [recordWith({ metadata: { 'a.b': 1 } }), /metadata\["a.b"\] is a number, and must be text/],
    [recordWith({ key: 'otter' }), /key is text that is not base64/],
    [recordWith({ key: 'a===' }), /key is text that is not base64/],
    [recordWith({ payload: null }), /payload is null/],
    [recordWith({ payload: { before: true } }), /payload.before is a boolean/],
    [recordWith({ payload: { after: [] } }), /payload.after is an array/],
    [recordWith({ payload: { afterr: {} } }), /payload.afterr is none of its fields/],
  ];
  for (const format of ['opencdc', 'jsonl'] as const) {
    const values = [...cases.map(([value]) => value), UPDATE];
    const { deadLetters, lines } = await processRecords({ ...OPENCDC, sink: { format } }, values);
    t.match(
      deadLetters,
      cases.map(([, reason]) => ({ code: 'record.invalid-opencdc', reason })),
    );
    t.strictSame(lines, [UPDATE]);
  }
  t.match(await outputOf(OPENCDC, recordWith({ key: 'a/8=' }).replace('/', '\\/')), /^\{/);
});

t.test('steps work on it, and what they break is a dead letter', async (t) => {
  const after = (...transforms: Settings['transforms'] & object) =>
    outputOf({ ...OPENCDC, transforms }, UPDATE);
  t.equal(
    await after({ filter: "operation == 'update'" }, { mask: 'payload.after.name' }),
    UPDATE.replace('egret', '****'),
  );
  t.match(await after({ remove: ['payload.before'] }), /"payload":\{"before":null,"after":\{"id"/);
  t.match(await after({ set: { 'metadata.n': 1 } }), /metadata\["n"\] is a number/);
  t.match(await after({ set: { seen: true } }), /seen is none of its fields/);
});

t.test('parseRaw gives fields to raw data that is a JSON object', async (t) => {
  const raw = recordWith({
    key: btoa('{k'),
    payload: { before: null, after: btoa('{"id":9007199254740993,"pin":"1234"}') },
  });
  const settings = {
    ...OPENCDC,
    opencdc: { parseRaw: true },
    transforms: [{ mask: 'payload.after.pin' }],
  };
  t.match(
    await outputOf(settings, raw),
    '"key":"e2s=","payload":{"before":null,"after":{"id":9007199254740993,"pin":"****"}}}',
  );
  t.match(
    await outputOf({ ...settings, opencdc: {} }, raw),
    /pin is inside .*parseRaw/,
    'and no field escapes a mask without it',
  );
});

t.test('a module sees raw data as bytes, and large numbers as bigints', async (t) => {
  t.equal(
    await outputOf(withModule('v.key.id += 1n; return r'), UPDATE),
    UPDATE.replace('740993', '740994'),
  );
  const raw = recordWith({ key: btoa('\xff'), payload: { before: null, after: btoa('otter') } });
  t.equal(await outputOf(withModule('return r'), raw), raw);
  const shouted = raw.replace(btoa('otter'), btoa('OTTER'));
  const shout = 'v.payload.after = String(v.payload.after).toUpperCase(); return [r, { ...r }]';
  t.equal(await outputOf(withModule(shout), raw), `${shouted}\n${shouted}`);
  t.match(
    await outputOf(withModule("v.operation = 'upsert'; return r"), raw),
    /operation is "upsert"/,
  );
});

t.test('for Conduit, schemas are left out and no number is left to be rounded', async (t) => {
  const metadata = {
    'opencdc.key.schema.subject': 'k',
    a: 'b',
    'opencdc.payload.schema.version': '1',
  };
  const kept = '9007199254740991,-7,1234.50,0.1,1e300';
  const quoted = ['9007199254740992', '-9007199254740993', '0.12345678901234567890', '1e999'];
  const given = recordWith({ metadata, key: { n: [{ n: ['N'] }] } });
  t.equal(
    await outputOf({ ...OPENCDC, sink: FOR_CONDUIT }, given.replace('"N"', `${kept},${quoted}`)),
    recordWith({ metadata: { a: 'b' }, key: { n: [{ n: ['N', ...quoted] }] } }).replace(
      '"N"',
      kept,
    ),
  );
  t.match(
    await outputOf({ decode: 'json', sink: FOR_CONDUIT }, '{"id":9007199254740993}'),
    '"after":{"id":"9007199254740993"}',
  );
});

t.test('a plain record is wrapped as a create', async (t) => {
  const headers = [
    ['trace', 'old'],
    ['trace', 'new'],
    ['__proto__', '"'],
  ] as [string, string][];
  const records = [{ key: 'k', value: '{"id":1.0}', headers }, { value: null }];
  const first = {
    position: btoa('{"GroupID":"","Topic":"orders","Partition":0,"Offset":0}'),
    operation: 'create',
    metadata: {
      'kafka.header.trace': 'new',
      'kafka.header.__proto__': '"',
      'opencdc.collection': 'orders',
      'opencdc.createdAt': `${DEFAULT_TIMESTAMP}000000`,
      'opencdc.readAt': `${NOW}000000`,
    },
    key: btoa('k'),
    payload: { before: null, after: btoa('{"id":1.0}') },
  };
  for (const settings of [{ sink: OPENCDC.sink }, { ...OPENCDC, opencdc: { wrap: true } }]) {
    const { lines } = await processRecords(settings, records);
    t.equal(lines[0], JSON.stringify(first));
    t.match(lines[1], /"key":null,"payload":\{"before":null,"after":null\}\}$/, 'a tombstone');
  }
  const decoded = await processRecords({ ...OPENCDC, decode: 'json' }, ['{"id":1.0}', '[1]']);
  t.match(decoded.lines, [/"after":\{"id":1.0\}/, `"after":"${btoa('[1]')}"`]);
});

t.test('whatever is wrapped reads back, with its bytes', async () => {
  const wrapping = await openPipeline({ sink: OPENCDC.sink });
  const reading = await openPipeline(OPENCDC);
  const bytes = fc.uint8Array({ maxLength: 200, size: 'max' }).map((array) => Buffer.from(array));
  await fc.assert(
    fc.asyncProperty(bytes, bytes, async (key, value) => {
      const { lines } = await wrapping.run([{ key, value, headers: [['h', key]] }]);
      assert.deepEqual((await reading.run(lines)).lines, lines);
      assert.deepEqual(Buffer.from(JSON.parse(lines[0]!).payload.after, 'base64'), value);
    }),
    { seed: 1, numRuns: 100 },
  );
});

t.test('settings that would have no effect are refused', async (t) => {
  await t.rejects(planOf({ opencdc: { wrap: true } }), /no effect without `decode: opencdc`/);
  await t.rejects(planOf({ sink: { opencdc: {} } }), /no effect without `format: opencdc`/);
});

t.test('a position is whole base64, whatever the lengths of its topic and offset', async (t) => {
  const offsets = [9, 10, 999, 2_000_000_000];
  const records = offsets.map((offset) => ({ offset, value: '{}' }));
  for (const topic of ['a', 'ab', 'abc']) {
    const { lines } = await processRecords({ sink: OPENCDC.sink }, records, { topic });
    t.strictSame(
      lines.map((line) => JSON.parse(line).position),
      offsets.map((at) => btoa(`{"GroupID":"","Topic":"${topic}","Partition":0,"Offset":${at}}`)),
    );
  }
});

t.test('`parseRaw` reads a wrapped key, whether or not the value is JSON', async (t) => {
  const settings = { ...OPENCDC, opencdc: { wrap: true, parseRaw: true } };
  const records = ['{"a":1}', ' {"a":1}', 'text'].map((value) => ({ key: '{"id":1}', value }));
  const { lines } = await processRecords(settings, records);
  t.strictSame(
    lines.map((line) => JSON.parse(line)).map(({ key, payload }) => [key, payload.after]),
    [{ a: 1 }, { a: 1 }, btoa('text')].map((after) => [{ id: 1 }, after]),
  );
});
