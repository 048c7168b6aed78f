import assert from 'node:assert/strict';
import { setImmediate } from 'node:timers/promises';
import fc from 'fast-check';
import t from 'tap';
import { buildBatch } from '../support/batches.js';
import { openPipeline, planOf, processRecords, type Settings } from '../support/process.js';
import { jsonText, objectText, RUNS } from './json-text.js';

function withModule(code: string, settings: Settings = {}): Settings {
  return {
    decode: 'json',
    transforms: [{ module: './m.ts' }],
    ...settings,
    files: { 'm.ts': code, ...settings.files },
  };
}

/** `body` sees the record as `r` and its value as `v`. Bytes are given and returned as Latin-1. */
async function apply(body: string, value: string, settings?: Settings) {
  const code = `export default (r: any) => { const v = r.value; ${body} };`;
  const result = await processRecords(withModule(code, settings), [Buffer.from(value, 'latin1')]);
  return result.deadLetters[0]?.reason ?? result.bytes.toString('latin1').trimEnd();
}

t.test('only what changed is written anew', async (t) => {
  const odd =
    '"id":9007199254740993,"d":0.12345678901234567890123,"f":1.0,"e":"\\u0061","s":"\xff"';
  // prettier-ignore
  const cases = [
    ['return r', `{ "a": 1, ${odd} }`, `{ "a": 1, ${odd} }`],
    ['v.a++; return r', `{"a":1,${odd}}`, `{"a":2,${odd}}`],
    ['v.o.l[1].a = 2; return r', `{"o":{"l":[1.0,{"a":1,${odd}}]}}`, `{"o":{"l":[1.0,{"a":2,${odd}}]}}`],
    ['return { ...r, value: { z: 0, ...v } }', `{${odd}}`, `{"z":0,${odd}}`],
    ['const { a, ...value } = v; return { value }', `{"a":1,${odd}}`, `{${odd}}`],
    ['return { value: structuredClone(v) }', `{${odd}}`, `{${odd}}`],
    ['v.d = new v.d.constructor(v.d); return r', `{${odd}}`, `{${odd}}`],
    ['return { value: { moved: [v.o] } }', `{"o":{${odd}}}`, `{"moved":[{${odd}}]}`],
    ['return { value: [v.id, v.d, v.s] }', `{${odd}}`, '[9007199254740993,0.12345678901234567890123,"\xff"]'],
    ['v.l.reverse().pop(); return r', '{"l":[{"a":1.0},{"a":2.0}]}', '{"l":[{"a":2.0}]}'],
    ['v.id += 1n; v.a = undefined; v.t = new Date(0); return r', '{"id":9007199254740993,"a":1}', '{"id":9007199254740994,"t":"1970-01-01T00:00:00.000Z"}'],
    ['return { value: { b: v.b, a: v.a } }', '{"a":1.0,"b":2.0}', '{"b":2.0,"a":1.0}'],
    ['return { value: [Object.keys(v), v.x, ({} as any).x] }', '{"__proto__":{"x":1}}', '[["__proto__"],null,null]'],
    ['return v.l.map((value: any) => ({ ...r, value }))', '{"l":[{"a":1.0},{"a":2.0}]}', '{"a":1.0}\n{"a":2.0}'],
    ['return { value: `Sink to OSS: ${v.id}` }', `{${odd}}`, 'Sink to OSS: 9007199254740993'],
  ];
  for (const [body, value, expected] of cases) t.equal(await apply(body!, value!), expected, body);
});

t.test('a moved object keeps its bytes, among many or as one of two copies', async (t) => {
  const items = Array.from({ length: 40 }, (_, at) => `{"n":${at}.0}`);
  t.equal(await apply('v.reverse(); return r', `[${items}]`), `[${items.toReversed()}]`);
  const transforms = [{ set: { b: { from: 'a' } } }, { module: './m.ts' }];
  t.equal(
    await apply('return { value: [v.a, v.b] }', '{"a":{"n":1.0}}', { transforms }),
    '[{"n":1.0},{"n":1.0}]',
  );
});

t.test('a module that reads everything and changes nothing changes no byte', async () => {
  const { run } = await openPipeline(withModule('export default (r: any) => ({ ...r });'));
  await fc.assert(
    fc.asyncProperty(jsonText, async (text) => assert.deepEqual((await run([text])).lines, [text])),
    RUNS,
  );
});

t.test('edits at any depth agree with the same edits on parsed objects', async () => {
  const edit = `function edit(value, picks) {
    if (typeof value !== 'object' || !value || value.constructor.name === 'ExactNumber') {
      return picks.pop() === 0 ? 'new' : value;
    }
    const keys = Object.keys(value);
    const pick = picks.pop();
    for (const key of keys) value[key] = edit(value[key], picks);
    if (Array.isArray(value)) return [value.reverse, value.pop, value.slice][pick]?.call(value) ?? value;
    if (pick === 0) delete value[keys[0]];
    if (pick === 1 && keys[0] !== undefined) value.moved = value[keys[0]];
    return pick === 2 ? { first: 1, ...value } : value;
  }`;
  const { run } = await openPipeline(
    withModule(`${edit}; export default (r) => ({ value: [edit(r.value, JSON.parse(r.key))] });`),
  );
  const model = new Function(`return ${edit}`)();
  // Adding zero makes -0 and 0 one, as they are in JSON.stringify.
  const parse = (text: string) => JSON.parse(text, (_, v) => (typeof v === 'number' ? v + 0 : v));
  await fc.assert(
    fc.asyncProperty(objectText, fc.array(fc.nat(4), { minLength: 20 }), async (value, picks) => {
      const { lines } = await run([{ value, key: JSON.stringify(picks) }]);
      assert.deepEqual(parse(lines[0]!), [model(parse(value), [...picks])]);
    }),
    RUNS,
  );
});

t.test('numbers arrive as the plainest type that holds them', async (t) => {
  const numbers =
    '[1,0.1,1.0,0.30000000000000004,9007199254740991,9007199254740992,1e400,0.10000000000000000001]';
  t.equal(
    await apply('return { value: v.map((n: any) => n.constructor.name).join() }', numbers),
    'Number,Number,Number,Number,Number,BigInt,ExactNumber,ExactNumber',
  );
});

t.test('a result that would lose data is a dead letter that says why', async (t) => {
  const cases: [string, RegExp][] = [
    ['v.a = 1', /^m.ts: The module returned undefined/],
    ['return [r, undefined]', /returned undefined/],
    ['return v', /returned no record/],
    ['return false', /returned no record/],
    ['return { value: v.none }', /value is undefined/],
    ['v.a = NaN; return r', /NaN/],
    ['v.a = new Map(); return r', /a Map/],
    ['v.a = Promise.resolve(); return r', /Await it/],
    ['v.a = Buffer.from("x"); return r', /base64/],
    ['v.a = v; return r', /a cycle/],
    ['return { ...r, timestamp: "now" }', /whole number/],
    ['throw "text"', /m.ts: threw 'text'/],
  ];
  for (const [body, reason] of cases) t.match(await apply(body, '{}'), reason, body);
});

t.test("an error points at the user's line, and spares its neighbours", async (t) => {
  const files = {
    'lib/check.ts': '\ninterface A {}\nexport function check(v: any) {\n  v.a.b;\n}',
  };
  const code = `import { check } from './lib/check.js';
    export default async (r: any) => { await null; check(r.value); return r.value.a.b ? r : null; };`;
  const values = ['{"a":{"b":1}}', '{}', '{"a":{}}', '{"a":{"b":2}}'];
  const { lines, counts, deadLetters } = await processRecords(withModule(code, { files }), values);
  t.strictSame(lines, [values[0], values[3]]);
  t.strictSame(counts, { read: 4, written: 2, dropped: 1, tombstones: 0, deadLetters: 1 });
  t.match(deadLetters, [{ code: 'transform.threw', reason: /^lib\/check.ts:4:\d+: TypeError/ }]);
});

t.test('a value that the module does not read is not parsed', async (t) => {
  const code = 'export default (r: any) => (r.key === "read" && r.value.a ? null : r);';
  const { lines, codes } = await processRecords(withModule(code), [
    '{bad',
    { key: 'read', value: '{"a":0}' },
    '{worse',
    { key: 'read', value: '{bad' },
  ]);
  t.strictSame(lines, ['{bad', '{"a":0}', '{worse']);
  t.strictSame(codes, ['record.invalid-json']);
});

t.test('a record that a module keeps stays its own', async (t) => {
  const code = `const kept: any[] = [];
    export default (r: any) => kept.push(r) < 3 ? null : { value: kept.map((k) => String(k.value.a ?? k.value)) };`;
  for (const [decode, expected] of [
    ['json', ['1', '2', '3']],
    ['raw', ['{"a":1}', '{"a":2}', '{"a":3}']],
  ] as const) {
    const { runChunks } = await openPipeline(withModule(code, { decode }));
    const chunks = [1, 2, 3].map((a) =>
      buildBatch([`{"a":${a}}`], { codec: 'lz4', baseOffset: a }),
    );
    t.strictSame(JSON.parse((await runChunks(chunks)).lines[0]!), expected, decode);
  }
});

t.test('a raw value is a Buffer, and a dead letter has it as it was', async (t) => {
  const raw: Settings = { decode: 'raw' };
  t.equal(await apply('v[0] = 0xff; return r', 'abc', raw), '\xffbc');
  t.equal(await apply('return { value: { n: v.length } }', 'abc', raw), '{"n":3}');
  const code = 'export default (r: any) => { r.value.fill(0); throw new Error("no"); };';
  const { deadLetters } = await processRecords(withModule(code, raw), ['abc']);
  t.equal(String(deadLetters[0]!.value), 'abc');
});

t.test('key, headers and timestamp can be read and changed', async (t) => {
  const code = `export default (r: any) => {
    r.headers.seen = r.headers.twice + Buffer.isBuffer(r.key);
    delete r.headers.gone;
    return { ...r, key: r.topic, timestamp: 1662022777000 };
  };`;
  const headers: [string, string][] = [
    ['twice', '1'],
    ['gone', ''],
    ['twice', '2'],
  ];
  const { folders } = await processRecords(withModule(code, { sink: { format: 'envelope' } }), [
    { key: Buffer.from([0xff]), headers, value: null },
  ]);
  const line = JSON.parse(folders['2022-09-01--08']![0]!);
  t.strictSame([line.key, line.value], ['orders', null]);
  t.strictSame(line.headers.map(Object.values), [
    ['twice', '1'],
    ['twice', '2'],
    ['seen', '2true'],
  ]);
});

t.test('a null header looks empty to a module, and stays exact if it is left alone', async (t) => {
  const code = `export default (r: any) => ({ ...r, value: JSON.stringify(r.headers) });`;
  const { lines } = await processRecords(withModule(code, { sink: { format: 'envelope' } }), [
    { headers: [[Buffer.from([0xff]), null]], value: null },
  ]);
  const { headers, value } = JSON.parse(lines[0]!);
  t.equal(value, '{"\uFFFD":""}');
  t.strictSame(headers, [{ name: '\uFFFD', nameBase64: '/w==', value: null }]);
});

t.test('a module is given ordinary objects with the right names, however wide', async (t) => {
  const code = `export default (r: any) => {
    const isPlain = Object.getPrototypeOf(r.value) === Object.prototype;
    return { value: { ...r.value, isPlain, names: Reflect.ownKeys(r.value) } };
  };`;
  const values = Array.from({ length: 150 }, (_, width) => {
    const names = Array.from({ length: width }, (_, i) => `${'名_'.repeat(i % 20)}${i * width}"`);
    return Object.fromEntries([...names, '__proto__', 'x', ''].map((name, i) => [name, i]));
  });
  const { lines } = await processRecords(
    withModule(code),
    values.map((value) => JSON.stringify(value)),
  );
  t.strictSame(
    lines,
    values.map((value) => JSON.stringify({ ...value, isPlain: true, names: Object.keys(value) })),
  );
});

t.test('modules and YAML steps follow one another', async (t) => {
  const transforms = [
    { split: 'l' },
    { module: './m.ts', when: 'l != 2' },
    { module: './m.ts' },
    { set: { z: { from: 'l' } } },
  ];
  const code = 'export default async (r: any) => ({ value: { ...r.value, l: r.value.l * 10 } });';
  const { lines } = await processRecords(withModule(code, { transforms }), ['{"a":1.0,"l":[1,2]}']);
  t.strictSame(lines, ['{"a":1.0,"l":100,"z":100}', '{"a":1.0,"l":20,"z":20}']);
});

t.test('the progress cell names the record that a module holds', async (t) => {
  const gate = { open: undefined as undefined | (() => void) };
  Object.assign(globalThis, { gate });
  const code = 'export default (r) => new Promise((done) => (gate.open = () => done(r)));';
  const { run } = await openPipeline(withModule(code));
  const progress = new Float64Array([-1]);
  const running = run([{ offset: 41, value: '{}' }], { progress });
  while (!gate.open) await setImmediate();
  t.equal(progress[0], 41);
  gate.open();
  t.equal((await running).counts.written, 1);
  t.equal(progress[0], -1);
});

t.test('a slow module stops its chunk inside a batch, and the rest follows', async (t) => {
  const clock = { now: 0 };
  Object.assign(globalThis, { clock });
  t.capture(performance, 'now', () => clock.now);
  const code = 'export default (r) => { clock.now += 600; return r; };';
  const values = ['1', '2', '3', '4', '5'];
  const { outputs, lines } = await processRecords(withModule(code), values);
  t.strictSame(lines, values);
  t.strictSame(
    outputs.map(({ to, last }) => [to, last?.offset]),
    [
      [2, 1],
      [4, 3],
      [5, 4],
    ],
  );
});

t.test('packages, penstock itself and neighbouring files are found', async (t) => {
  const files = {
    'node_modules/old/index.js': 'exports.where = require("path").basename(__dirname);',
    'node_modules/new/package.json': '{"type":"module","exports":{"import":"./main.js"}}',
    'node_modules/new/main.js': 'export default import.meta.url.split("/").at(-2);',
    'data.txt': 'beside',
    'legacy.cjs': 'module.exports = require("old").where + require("os").EOL.length;',
  };
  const code = `import { readFileSync } from 'node:fs';
    import { where } from 'old';
    import modern from 'new';
    import legacy from './legacy.cjs';
    import { ExactNumber, type Transform } from 'penstock';
    const data = readFileSync(new URL('./data.txt', import.meta.url), 'utf8');
    export default (() => ({ value: [where, modern, legacy, data, new ExactNumber('1.10')] })) satisfies Transform;`;
  const { lines } = await processRecords(withModule(code, { files }), ['{}']);
  t.strictSame(lines, ['["old","new","old1","beside",1.10]']);
});

t.test('a CommonJS package gives all of its names, and its default', async (t) => {
  const files = {
    'node_modules/built/index.js': 'module.exports = Object.fromEntries([["get", 1]]);',
    'node_modules/compiled/package.json': '{}',
    'node_modules/compiled/index.js': 'exports.__esModule = true; exports.default = 2;',
  };
  const code = `import built, { get } from 'built';
    import compiled from 'compiled';
    export default () => ({ value: [get, built.get, compiled] });`;
  t.strictSame((await processRecords(withModule(code, { files }), ['{}'])).lines, ['[1,1,2]']);
});

t.test('what a record has no place for is not dropped in silence', async (t) => {
  const metric = '{"name":"cpu","value":0.5}';
  t.match(await apply('return v', metric), /no property "name"/);
  t.match(await apply('r.total = 1; return r', metric), /no property "total"/);
  t.match(await apply('return { ...r, topic: "other" }', metric), /topic cannot be changed/);
});

t.test(
  'a large object that is put in many places is refused before it is written out',
  async (t) => {
    const value = JSON.stringify({ o: { text: 'x'.repeat(1e6) } });
    t.match(await apply('return { value: Array(1e4).fill(v.o) }', value), /over 64 MiB/);
  },
);

t.test('a module that cannot run is a config error with its place', async (t) => {
  const cases: [string, RegExp][] = [
    ['\nexport default (r) => {{ r ]', /m.ts:2:\d+: /],
    ['export const transform = () => null;', /m.ts:1: no default export/],
    ['import "absent"; export default () => null;', /m.ts:1:8: Could not resolve "absent"/],
    ['import "node-rdkafka"; export default () => null;', /m.ts:1:8: node-rdkafka cannot/],
    ['throw new Error("a\\r\\n  b\\n"); export default () => null;', /^.*: a b, while loading$/],
    ['export default 5;', /m.ts: the default export is no function/],
    ['\n\nthrow new Error("boom"); export default () => null;', /m.ts:3:\d+: Error: boom/],
  ];
  for (const [code, message] of cases) {
    await t.rejects(openPipeline(withModule(code)), { code: 'config.module', message });
  }
  await t.rejects(planOf({ transforms: [{ module: './none.ts' }] }), /none.ts: no such file/);
});
