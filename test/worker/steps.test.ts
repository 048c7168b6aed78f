import assert from 'node:assert/strict';
import { createHash, createHmac } from 'node:crypto';
import fc from 'fast-check';
import t from 'tap';
import { openPipeline, planOf, processRecords, type Settings } from '../support/process.js';
import { objectText, RUNS } from './json-text.js';

type Steps = NonNullable<Settings['transforms']>;

/** The lines that one value becomes, or the code of its dead letter. */
async function apply(transforms: Steps, value: string) {
  const { lines, codes } = await processRecords({ decode: 'json', transforms }, [value]);
  return [...lines, ...codes].join('\n');
}

const sha256 = (text: string) => createHash('sha256').update(text).digest('hex');

// prettier-ignore
const cases: [Steps[number], string, string][] = [
  [{ set: { b: 'x', 'c.d': [1], e: 2n ** 63n } }, '{"a":1.0}', '{"a":1.0,"b":"x","c":{"d":[1]},"e":9223372036854775808}'],
  [{ set: { a: { literal: { from: 1 } } } }, '{"a":1, "b":2, "c":3}', '{"a":{"from":1},"b":2, "c":3}'],
  [{ set: { b: { from: 'a' }, c: { from: 'none' } } }, '{"a":1e400}', '{"a":1e400,"b":1e400}'],
  [{ set: { at: { template: '{topic}/{offset} {{{a}}}' } } }, '{"a":"\\""}', '{"a":"\\"","at":"orders/0 {\\"}"}'],
  [{ set: { value: { template: 'Sink: {a},{b}' } } }, '{"a":1,"b":"Ken"}', 'Sink: 1,Ken'],
  [{ set: { b: { template: '{none}' } } }, '{}', 'record.missing-field'],
  [{ set: { 'a[1]': 0, 'value["x.y"]': null } }, '{"a":[1,2]}', '{"a":[1,0],"x.y":null}'],
  [{ set: { 'a.b': 1 } }, '{"a":5}', 'record.wrong-type'],
  [{ set: { 'a[2]': 1 } }, '{"a":[]}', 'record.wrong-type'],
  [{ set: { 'value.__proto__.x': 1 } }, '{}', '{"__proto__":{"x":1}}'],
  [{ set: { b: 1 }, when: 'a == 2' }, '{ "a": 1 }', '{ "a": 1 }'],
  [{ set: { b: 1 } }, '{\r\n  "a": [\n    1\n  ]\n}\n', '{"a":[1],"b":1}'],
  [{ rename: { a: 'z', none: 'b' } }, '{"a":1,"b":2,"z":3}', '{"z":1,"b":2}'],
  [{ remove: ['value.$.id', '$id'] }, '{"$":{"id":1},"$id":2}', '{"$":{}}'],
  [{ rename: { 'a.b': 'c' } }, '{"a":{"b":1.50}}', '{"a":{},"c":1.50}'],
  [{ rename: { 'l.a': 'l.b' } }, '{"l":[{"a":1},2]}', '{"l":[{"b":1},2]}'],
  [{ remove: ['a', 'l.x', 'l[0]', 'none.x'] }, '{"a":1,"l":[0,{"x":1,"y":2}],"\\u0061":2}', '{"l":[{"y":2}]}'],
  [{ remove: ['l[0]', 'l[1]', 'value.l[1]', 'l[2].x'] }, '{"l":[0,1,{"x":2},3]}', '{"l":[{},3]}'],
  [{ filter: 'a > 0' }, '{"a":"12.50"}', '{"a":"12.50"}'],
  [{ mask: 'name', when: 'age < 18' }, '{"age":"9","name":"Ken"}', '{"age":"9","name":"****"}'],
  [{ filter: 'a > 0' }, '{"a":null}', ''],
  [{ mask: 'after.pin' }, JSON.stringify({ after: '{"pin":1}' }), 'record.wrong-type'],
  [{ remove: 'pin' }, JSON.stringify('{"pin":1}'), 'record.wrong-type'],
  [{ mask: 'after.pin' }, '{"after":"[no pin]"}', '{"after":"[no pin]"}'],
  [{ filter: String.raw`a matches '^[\u4e00-\u9fa5]+$'` }, '{"a":"杭州"}', '{"a":"杭州"}'],
  [{ keep: ['l.x', 'a', 's.x'] }, '{"a":{"b":1},"c":2,"l":[{"x":1,"y":2}],"s":"secret"}', '{"a":{"b":1},"l":[{"x":1}]}'],
  [{ keep: 'a' }, '"secret"', 'record.wrong-type'],
  [{ cast: { a: 'string', b: 'string', c: 'string' } }, '{"a":9007199254740993,"b":[1],"c":null}', '{"a":"9007199254740993","b":"[1]","c":null}'],
  [{ cast: { a: 'integer', b: 'integer', c: 'integer' } }, '{"a":" 09007199254740993","b":-1.5e3,"c":true}', '{"a":9007199254740993,"b":-1500,"c":1}'],
  [{ cast: { a: 'number', b: 'number', c: 'number' } }, '{"a":"+007.50","b":"-.5","c":"1.e3"}', '{"a":7.50,"b":-0.5,"c":1e3}'],
  [{ cast: { a: 'boolean', b: 'boolean', c: 'json' } }, '{"a":"TRUE","b":0,"c":"{\\"d\\":1.0}"}', '{"a":true,"b":false,"c":{"d":1.0}}'],
  [{ cast: { a: 'integer' } }, '{"a":1.5}', 'record.bad-cast'],
  [{ cast: { a: 'integer' } }, '{"a":1e999999999}', 'record.bad-cast'],
  [{ cast: { a: 'number' } }, '{"a":""}', 'record.bad-cast'],
  [{ cast: { a: 'number' } }, '{"a":"1,5"}', 'record.bad-cast'],
  [{ cast: { a: 'json' } }, '{"a":"{"}', 'record.bad-cast'],
  [{ mask: 'u.pin' }, '{"u":[{"pin":1,"pin":{"x":2}},{"pin":null}]}', '{"u":[{"pin":"****","pin":"****"},{"pin":null}]}'],
  [{ mask: { fields: ['a', 'b', 'c'], keepLast: 2, with: '#' } }, '{"a":12345,"b":"12","c":"a😀😀😀"}', '{"a":"#45","b":"#","c":"#😀😀"}'],
  [{ hash: ['a', 'b'] }, '{"a":"\\u0078","b":12}', `{"a":"${sha256('x')}","b":"${sha256('12')}"}`],
  [{ hash: { fields: 'a', secret: 's' } }, '{"a":"x"}', `{"a":"${createHmac('sha256', 's').update('x').digest('hex')}"}`],
  [{ flatten: 'value' }, '{"a":{"名":{"c":1.0},"d":{}},"e":[{"f":1}]}', '{"a_名_c":1.0,"a_d":{},"e":[{"f":1}]}'],
  [{ flatten: { field: 'a', separator: '.' } }, '{"a":{"b":{"c":1}}}', '{"a":{"b.c":1}}'],
  [{ flatten: {} }, '{"a":{"b":1},"a_b":2}', 'record.name-clash'],
  [{ split: 'l' }, '{"id":1,"l":[1,{"a":2}]}', '{"id":1,"l":1}\n{"id":1,"l":{"a":2}}'],
  [{ split: 'value' }, '[{"a":1},{"a":2}]', '{"a":1}\n{"a":2}'],
  [{ split: 'l' }, '{"l":[]}', ''],
  [{ split: 'l' }, '{"id":1}', '{"id":1}'],
  [{ split: 'l' }, '{"l":1}', 'record.wrong-type'],
];

t.test('each transform', async (t) => {
  for (const [step, value, expected] of cases) {
    t.equal(
      await apply([step], value),
      expected,
      `${Object.keys(step)} on ${JSON.stringify(value)}`,
    );
  }
});

t.test('conditions', async (t) => {
  const value =
    '{"id":9007199254740993,"n":10,"s":"caf\\u00e9","yes":true,"nil":null,"l":[1,"x"],"o":{"n":10.0}}';
  const record = {
    value,
    key: '{"k":1}',
    headers: [
      ['a.b', '1'],
      ['a.b', '2'],
    ] as [string, string][],
  };
  const holds = async (filter: string) =>
    (await processRecords({ decode: 'json', transforms: [{ filter }] }, [record])).lines.length > 0;
  // prettier-ignore
  const truths = [
    'id == 9007199254740993', 'id > 9007199254740992', 'n >= 1e1', 'n<10.5', 'n > -1', 'n == value.o.n',
    "s == 'café'", 's > "cafe"', "s startsWith 'ca'", "s endsWith 'é'", "s contains 'af'",
    String.raw`s matches '^\w+é$'`, 'yes', 'yes == true', 'nil == null', 'none == null', 'exists(nil)',
    "n == '10'", 'n in [9, 10]', "s not in ['a']", "l contains 'x'", 'l[0] == 1', "l == [1, 'x']",
    'n == 10 or n == 1 and n == 2', 'not (n == 1 or n == 2)', 'key.k == 1', `headers["a.b"] == '2'`,
    "topic == 'orders' && partition == 0 && offset < 1 && timestamp > 0",
  ];
  for (const condition of truths) {
    t.ok(await holds(condition), condition);
    t.notOk(await holds(`not (${condition})`), `not ${condition}`);
  }
  for (const condition of ['id == 9007199254740992', 'none < 1', 'none', 'exists(none)']) {
    t.notOk(await holds(condition), condition);
  }
});

t.test('no value makes a pattern hang or overflow the stack', async (t) => {
  const value = JSON.stringify({ a: `${'a'.repeat(1e6)}!` });
  for (const pattern of ['^(a+)+$', '.*a.*a.*a$', '^(a|b)*$']) {
    t.equal(await apply([{ filter: `a matches '${pattern}'` }], value), '', pattern);
  }
});

t.test('a key that is not JSON is named as the cause', async (t) => {
  const transforms = [{ filter: 'key.id == 1' }];
  const { deadLetters } = await processRecords({ transforms }, [{ key: 'k', value: '{}' }]);
  t.match(deadLetters[0]!.reason, /^key.id needs a key that is JSON/);
});

t.test('an edit leaves the other values their digits and bytes', async (t) => {
  const rest =
    '"id":3758801242992936400,"n":9007199254740993,"d":0.10000000000000000001,"s":"\xff\\/"';
  const settings: Settings = { decode: 'json', transforms: [{ set: { a: 2 } }] };
  const { bytes } = await processRecords(settings, [Buffer.from(`{"a":1,${rest}}`, 'latin1')]);
  t.equal(bytes.toString('latin1'), `{"a":2,${rest}}\n`);
});

t.test('steps agree with the same edits on parsed objects', async () => {
  const { run } = await openPipeline({
    decode: 'json',
    transforms: [
      { set: { copy: { from: 'c' }, b: 'new' } },
      { rename: { a: 'z' } },
      { remove: '名' },
      { mask: 'value.__proto__' },
    ],
  });
  await fc.assert(
    fc.asyncProperty(objectText, async (text) => {
      const model = new Map(Object.entries(JSON.parse(text)));
      if (model.has('c')) model.set('copy', model.get('c'));
      model.set('b', 'new');
      if (model.has('a')) model.set('z', model.get('a'));
      model.delete('a');
      model.delete('名');
      if ((model.get('__proto__') ?? null) !== null) model.set('__proto__', '****');
      assert.deepEqual(JSON.parse((await run([text])).lines[0]!), Object.fromEntries(model));
    }),
    RUNS,
  );
});

t.test('keys and headers can be changed where the format stores them', async (t) => {
  const transforms = [{ hash: 'key' }, { remove: 'headers.auth' }, { set: { 'headers.v': 2 } }];
  const headers: [string, string][] = [
    ['auth', 'a'],
    ['keep', 'k'],
    ['auth', 'b'],
  ];
  const { lines } = await processRecords({ transforms, sink: { format: 'envelope' } }, [
    { key: 'k', headers, value: null },
  ]);
  const { key, headers: written, value } = JSON.parse(lines[0]!);
  t.strictSame([key, value], [sha256('k'), null]);
  t.strictSame(written, [
    { name: 'keep', value: 'k' },
    { name: 'v', value: '2' },
  ]);
});

t.test('a raw value can be tested and wrapped as text', async (t) => {
  const transforms = [
    { filter: "value contains 'E'" },
    { set: { value: { template: '> {value}' } } },
  ];
  t.strictSame((await processRecords({ transforms }, ['"E"', 'w'])).lines, ['> "E"']);
});

t.test('steps that would quietly do the wrong thing are refused', async (t) => {
  const refusals: [Steps[number], RegExp][] = [
    [{ filter: 'status == paid' }, /write 'paid' for text, or value.paid/],
    [{ filter: 'a = 1' }, /write == to compare/],
    [{ filter: '(a == 1' }, /expected .*\).*, but it ends/],
    [{ filter: "a == 'x" }, /quote is not closed/],
    [{ filter: '' }, /expected a field/],
    [{ mask: 'record:pin' }, /needs one of value, key/],
    [{ filter: "a matches '('" }, /missing closing \)/],
    [{ filter: "a matches '(?!b)'" }, /no look-around/],
    [{ rename: { 'at[0]': 'x', 'at[1]': 'y' } }, /would move the elements/],
    [{ filter: `${'('.repeat(1e4)}a` }, /nests more than/],
    [{ filter: `${'not '.repeat(1e5)}a` }, /nests more than/],
    [{ mask: 'key' }, /write value.key/],
    [{ remove: 'timestamp' }, /write value.timestamp/],
    [{ keep: ['id', 'topic'] }, /write value.topic/],
    [{ mask: '$.pin' }, /needs no `\$` in front/],
    [{ remove: 'a..b' }, /is not a path/],
    [{ rename: { a: 'b', b: 'a' } }, /overwritten/],
    [{ set: { a: { template: '{a' } } }, /unmatched \{/],
  ];
  for (const [step, message] of refusals) {
    await t.rejects(planOf({ decode: 'json', transforms: [step] }), { code: /^config\./, message });
  }
  await t.rejects(planOf({ transforms: [{ remove: 'a' }] }), /transforms\[0\]: .*decode: json/);
  await t.rejects(planOf({ sink: { csv: { columns: ['a'] } } }), /without `format: csv`/);
  await t.rejects(planOf({ transforms: [{ remove: 'a', keep: 'b' }] }), /exactly one of/);
});

t.test('a step with many fields does what one step for each would', async () => {
  const name = fc.constantFrom(...'abcdefgh');
  const field = fc.tuple(fc.constantFrom('', '', '', 'a.'), name).map((parts) => parts.join(''));
  const objectOf = (value: fc.Arbitrary<string>) =>
    fc
      .array(fc.tuple(fc.oneof(name, fc.constant('\\u0062')), value), { maxLength: 8 })
      .map((members) => `{${members.map(([key, text]) => `"${key}":${text}`).join()}}`);
  const leaf = fc.constantFrom('1', '"2"', 'null');
  const inner = objectOf(leaf);
  const value = objectOf(
    fc.oneof(
      leaf,
      inner,
      inner.map((text) => `[${text},3]`),
    ),
  );
  const steps = (fields: string[]): Steps => {
    const half = fields.length >> 1;
    const pairs = fields.slice(0, half).map((from, i) => [from, fields[half + i]!]);
    return [{ mask: fields }, { remove: fields }, { rename: Object.fromEntries(pairs) }];
  };
  const fields = fc.uniqueArray(field, { minLength: 2, maxLength: 12, size: 'max' });
  const property = fc.asyncProperty(fields, value, async (names, text) => {
    for (const step of steps(names)) {
      const [action] = Object.keys(step) as [string];
      const single = step.rename
        ? Object.entries(step.rename).map(([from, to]) => ({ rename: { [from]: to } }))
        : names.map((one) => ({ [action]: [one] }));
      assert.equal(await apply([step], text), await apply(single, text));
    }
  });
  await fc.assert(property, RUNS);
});

t.test('a long list holds exactly its items', async (t) => {
  const items = ['null', 'true', '-3', '1.50', '9007199254740993', '1e30', '"é"', '"a"', '""'];
  const filter = `a in [${[...items, ...Array.from({ length: 50 }, (_, n) => 7 * n + 2)].join()}]`;
  const others = ['false', '3', '9007199254740992', '"1.6"', '"b"', '[]', '{}'];
  const listed = [...items, '15e-1', '"1.5"', '"\\u0061"', '345'].map((item) => `{"a":${item}}`);
  const values = [...others.map((item) => `{"a":${item}}`), ...listed, '{}'];
  const { lines } = await processRecords({ decode: 'json', transforms: [{ filter }] }, values);
  t.same(lines, [...listed, '{}']);
});
