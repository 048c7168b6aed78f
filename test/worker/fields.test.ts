import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import fc from 'fast-check';
import t from 'tap';
import { JsonDocument } from '../../src/base/json/document.js';
import { compileProgram } from '../../src/worker/program.js';
import { Row } from '../../src/worker/row.js';
import { InputRecord } from '../../src/worker/input-record.js';
import { Chain } from '../../src/worker/steps/chain.js';
import { buildBatch } from '../support/batches.js';
import { openPipeline, planOf, processRecords, type Settings } from '../support/process.js';
import { RUNS } from './json-text.js';

type Steps = NonNullable<Settings['transforms']>;
/** A pattern stands for a dead letter's reason. */
type Case = [Steps[number] | Steps, value: string, expected: string | RegExp];

const sha256 = (text: string) => createHash('sha256').update(text).digest('hex');

function check(name: string, cases: Case[]) {
  t.test(name, async (t) => {
    for (const [steps, value, expected] of cases) {
      const settings: Settings = { decode: 'json', transforms: [steps].flat() };
      const { lines, deadLetters } = await processRecords(settings, [value]);
      const label = `${JSON.stringify(steps)} on ${value}`;
      if (expected instanceof RegExp) t.match(deadLetters[0]?.reason, expected, label);
      else t.equal(deadLetters[0]?.reason ?? lines.join('\n'), expected, label);
    }
  });
}

// prettier-ignore
check('names with dots', [
  [{ mask: 'user.email' }, '{"user.email":"a","user":{"email":"b"},"user.emails":1}', '{"user.email":"****","user":{"email":"****"},"user.emails":1}'],
  [{ mask: 'user' }, '{"user.email":"a","users":1}', '{"user.email":"****","users":1}'],
  [{ mask: 'value["a.b"]' }, '{"a":{"b":1}}', '{"a":{"b":"****"}}'],
  [{ mask: 'a.b.c' }, '{"a.b":[{"c":1}],"a\\u002eb.c":2}', '{"a.b":[{"c":"****"}],"a\\u002eb.c":"****"}'],
  [{ hash: ['a.b', 'value["a.b"]', 'A.B'] }, '{"a.b":"x"}', `{"a.b":"${sha256('x')}"}`],
  [{ remove: [...'uvwxyz'].map((name) => `a.${name}`) }, '{"a.x":1,"a":{"y.k":2,"k":3},"a.k":4}', '{"a":{"k":3},"a.k":4}'],
  [{ remove: 'value["a"]' }, '{"a":1,"a.b":2}', '{"a.b":2}'],
  [{ remove: 'value["a.b"]' }, '{"a":{"b":1},"a.b":2}', '{"a":{"b":1}}'],
  [{ keep: ['user', 'a.b'] }, '{"user.id":1,"a.b":2,"a.c":3,"x":4}', '{"user.id":1,"a.b":2}'],
  [{ cast: { a: 'integer', 'b.c': 'integer' } }, '{"a.t":"x","b.c":"1"}', '{"a.t":"x","b.c":1}'],
  [{ set: { 'a.b': 0 } }, '{"a.b":1}', '{"a.b":0}'],
  [{ set: { 'a.b.c': 0 } }, '{"a.b":{"x":1}}', '{"a.b":{"x":1,"c":0}}'],
  [{ set: { x: { from: 'a.b' } } }, '{"a":{"b":1},"a.b":2}', '{"a":{"b":1},"a.b":2,"x":1}'],
  [{ set: { x: { from: 'value["a.b"]' } } }, '{"a":{"b":1}}', '{"a":{"b":1}}'],
  [{ set: { x: { from: 'a' } } }, '{"a.b":1}', '{"a.b":1,"x":{"b":1}}'],
  [{ rename: { 'a.b': 'a.c' } }, '{"a.b":1,"a.c":2,"a":{"b":3}}', '{"a.c":1,"a":{"c":3}}'],
  [{ rename: { user: 'who' } }, '{"user.id":1,"x":2}', '{"who.id":1,"x":2}'],
  [{ rename: { user: 'm.u' } }, '{"user.id":1,"user":{"n":2}}', '{"m":{"u":{"id":1,"n":2}}}'],
  [{ rename: { 'value["a.b"]': 'a.b' } }, '{"a.b":1}', '{"a":{"b":1}}'],
  [{ split: 'a.l' }, '{"a.l":[1,2]}', '{"a.l":1}\n{"a.l":2}'],
  [{ filter: 'exists(a) and a != null and a.b == 1' }, '{"a.b":1}', '{"a.b":1}'],
]);

t.test('every spelling of a path is read and edited', async () => {
  const run = async (step: Steps[number]) =>
    (await openPipeline({ decode: 'json', transforms: [step] })).run;
  const [mask, remove, keep, set, filter] = await Promise.all([
    run({ mask: 'a.b.c.d' }),
    run({ remove: 'a.b' }),
    run({ keep: 'a.b.c' }),
    run({ set: { 'a.b.c.d': '****' } }),
    run({ filter: "a.b.c.d == 'secret'" }),
  ]);
  const spelling = (cuts: number) => {
    const joints = [1, 2, 4].map((bit) => (cuts & bit ? '":{"' : '.'));
    const closers = '}'.repeat(joints.filter((joint) => joint !== '.').length);
    return `"a${joints[0]}b${joints[1]}c${joints[2]}d":"secret"${closers}`;
  };
  const spellings = fc.uniqueArray(fc.nat(7).map(spelling), {
    minLength: 1,
    selector: (member) => member.split('"')[1],
  });
  const property = fc.asyncProperty(spellings, async (members) => {
    const value = `{${members.join()}}`;
    const hidden = [value.replaceAll('secret', '****')];
    assert.deepEqual((await mask([value])).lines, hidden);
    assert.deepEqual((await set([value])).lines, hidden);
    assert.doesNotMatch((await remove([value])).lines[0]!, /secret/);
    assert.deepEqual((await keep([value])).lines, [value]);
    assert.deepEqual((await filter([value])).lines, [value]);
  });
  await fc.assert(property, RUNS);
});

// prettier-ignore
check('case', [
  [{ mask: 'User.Email' }, '{"user":{"EMAIL":1,"\\u0065mail":2},"USER.email":3}', '{"user":{"EMAIL":"****","\\u0065mail":"****"},"USER.email":"****"}'],
  [{ mask: [...'ABCDE', 'Имя'] }, '{"c":1,"ИМЯ":2,"名":3}', '{"c":"****","ИМЯ":"****","名":3}'],
  [{ hash: 'Email' }, '{"email":"x"}', `{"email":"${sha256('x')}"}`],
  [{ mask: 'after.Pin' }, JSON.stringify({ after: '{"p\\u0069n":1}' }), /string of JSON/],
  [{ remove: 'ID' }, '{"ID":1,"id":2}', '{"id":2}'],
  [{ filter: 'exists(ID)' }, '{"id":2}', ''],
]);

t.test('headers and keys have the same spellings', async (t) => {
  const transforms = [
    { filter: 'headers.a.b > 9 and key.x.y == 1' },
    { mask: 'headers.token' },
    { remove: 'headers.auth' },
  ];
  const headers = Object.entries({ 'a.b': '10', Token: 't', 'token.2': 't', AUTH: 'a' });
  const { lines } = await processRecords({ transforms, sink: { format: 'envelope' } }, [
    { key: '{"x.y":1}', headers, value: 'v' },
  ]);
  t.strictSame(JSON.parse(lines[0]!).headers, [
    { name: 'a.b', value: '10' },
    { name: 'Token', value: '****' },
    { name: 'token.2', value: '****' },
  ]);
});

t.test('comparisons across types', async (t) => {
  const NONE = 'record.wrong-type';
  // prettier-ignore
  const cases: [string, string, boolean | typeof NONE][] = [
    ['"0"', 'a == 0', true], ['"0"', 'a != 0', false], ['0', "a == '0'", true], ['"007"', 'a == 7', true],
    ['"007"', "a == '7'", false], ['"9007199254740993"', 'a > 9007199254740992', true], ['10', "a > '9'", true],
    ['"10"', "a > '9'", false], ['"10"', 'a > value.nine', true], ['9', 'a == value.nine', true],
    ['"true"', 'a == true', true], ['1', 'a == true', true], ['true', "a == 'true'", true],
    ['"true"', 'a', true], ['"1"', 'a', true], ['0', 'a', false], ['null', 'a', false],
    ['"2"', 'a in [1, 2]', true], ['2', "a not in ['2']", false], ['"b"', "a in [1, 'x']", false],
    ['2', "a in [1, 'x']", false], ['"07"', "a in ['7']", false], ['5', 'a in [null]', false], ['5', 'a in []', false],
    ['["1","x"]', 'a contains 1', true], ['["2","x"]', 'a contains 1', false], ['[]', 'a contains 1', false],
    ['1380', "a startsWith '13'", true], ['1380', 'a contains 38', true], ['1380', "a matches '0$'", true],
    ['null', 'a == 0', false], ['null', 'a != 0', true], ['null', "a contains 'n'", false], ['{}', 'a != null', true],
    ['"abc"', 'a == 0', NONE], ['"abc"', 'a != 0', NONE], ['""', 'a < 1', NONE], ['5', "a == 'x'", NONE],
    ['{}', 'a == 1', NONE], ['[1]', 'a == 1', NONE], ['"x"', 'a not in [1, null]', NONE], ['{}', 'a in [1]', NONE],
    ['2', 'a', NONE], ['"yes"', 'not a', NONE], ['true', 'a > 0', NONE], ['["x"]', "a matches 'x'", NONE],
    ['{}', "a contains 'x'", NONE], ['[{}]', "a contains 'x'", NONE],
  ];
  for (const [value, filter, expected] of cases) {
    const { lines, codes } = await processRecords({ decode: 'json', transforms: [{ filter }] }, [
      `{"a":${value},"nine":"9"}`,
    ]);
    t.equal(codes[0] ?? lines.length > 0, expected, `${filter} for ${value}`);
  }
});

const CANAL = '{"data":[{"gone":"0"}]}';
const IN_TEXT = JSON.stringify({ data: '{"gone":"0"}' });
// prettier-ignore
check('a read that meets an array or a string of JSON', [
  [{ filter: "data.gone == '0'" }, CANAL, /`split: data`/],
  [{ filter: 'exists(data.gone)' }, CANAL, /split/],
  [{ remove: 'x', when: 'data.gone' }, CANAL, /split/],
  [{ set: { x: { from: 'data.gone' } } }, CANAL, /split/],
  [{ set: { x: { template: '{data.gone}' } } }, CANAL, /split/],
  [{ rename: { 'data.gone': 'x' } }, CANAL, /split/],
  [{ filter: 'a == 1' }, '[{"a":1}]', /`split: value`/],
  [[{ split: 'data' }, { filter: 'data.gone == 0' }], CANAL, '{"data":{"gone":"0"}}'],
  [{ filter: 'data.gone == null' }, '{"data":[]}', '{"data":[]}'],
  [{ filter: 'data.gone == 0' }, IN_TEXT, /Cast that string to json/],
  [{ keep: 'data.gone' }, IN_TEXT, /Cast that string to json/],
  [{ mask: 'data[0].pin' }, JSON.stringify({ data: '[{"pin":1}]' }), /Cast that string to json/],
]);

t.test('the time and the folder follow the same rules', async (t) => {
  const folderOf = async (transforms: Steps, value: string, path = 'x={data.gone}') => {
    const result = await processRecords({ decode: 'json', transforms, sink: { path } }, [value]);
    return result.deadLetters[0]?.reason ?? Object.keys(result.folders).join();
  };
  t.equal(await folderOf([], '{"data.gone":1}'), 'x=1');
  t.match(await folderOf([], CANAL), /split/);
  t.match(await folderOf([{ remove: 'data' }], CANAL), /split/);
  t.equal(
    await folderOf([{ split: 'data' }, { remove: 'data' }], '{"data":[{}]}'),
    'x=__HIVE_DEFAULT_PARTITION__',
  );
  t.match(await folderOf([{ keep: 'a' }], '{"offset":5}', 'x={offset}'), /record:offset/);
  t.equal(await folderOf([], '{"offset":5}', 'x={record:offset}'), 'x=0');
  const { deadLetters } = await processRecords({ decode: 'json', time: { field: 'data.at' } }, [
    CANAL,
  ]);
  t.match(deadLetters[0]!.reason, /split/);
});

// prettier-ignore
check('names that the record and the value both have', [
  [{ filter: "topic == 'sports'" }, '{"topic":"sports"}', /Write value.topic .* record:topic/],
  [{ filter: "topic == 'sports'" }, '{"\\u0074opic":"sports"}', /two meanings/],
  [{ filter: "value.topic == 'sports' and record:topic == 'orders'" }, '{"topic":"sports"}', '{"topic":"sports"}'],
  [{ filter: "topic == 'orders'" }, '{"topic":"orders"}', '{"topic":"orders"}'],
  [{ filter: "topic == 'orders'" }, 'a "topic" that is no JSON', 'a "topic" that is no JSON'],
  [{ filter: "topic == 'orders'" }, '{"a":{"topic":1}}', '{"a":{"topic":1}}'],
  [{ filter: 'key.id == 1' }, '{"key":{"id":1}}', /value.key.id .* record:key.id/],
  [{ filter: 'exists(headers.a)' }, '{"headers":{"a":1}}', /two meanings/],
  [{ set: { a: { template: '{timestamp}' } } }, '{"timestamp":1}', /two meanings/],
  [{ remove: 'value' }, '{"value":1,"a":2}', /Write value.value .* record:value/],
  [{ remove: 'value.value' }, '{"value":{"value":1},"a":2}', '{"a":2}'],
  [{ remove: 'record:value' }, '{"value":1}', ''],
  [{ mask: 'value' }, '[{"value":1}]', /two meanings/],
  [{ set: { value: 1 } }, '{"value":2}', /two meanings/],
  [{ split: 'value' }, '{"value":[1]}', /two meanings/],
  [{ split: 'value' }, '[{"value":1}]', '{"value":1}'],
  [{ mask: ['a', 'value.pin'] }, '{"value":{"pin":1}}', /value.value.pin .* record:value.pin/],
  [{ mask: 'value.key' }, '{"value":{"key":1}}', /two meanings/],
  [{ mask: 'value.key' }, '{"key":1,"value":{"key":2}}', '{"key":"****","value":{"key":2}}'],
  [{ keep: 'value.a' }, '{"value":{"a":1}}', /two meanings/],
  [{ rename: { 'value.a': 'b' } }, '{"value":{"a":1}}', /two meanings/],
  [{ set: { 'value.b': 1 } }, '{"value":{"a":1}}', /two meanings/],
  [{ filter: 'a < value.b' }, '{"a":1,"b":2,"value":[3]}', '{"a":1,"b":2,"value":[3]}'],
  [{ flatten: 'value' }, '{"value":1,"a":{"b":2}}', '{"value":1,"a_b":2}'],
  [{ flatten: {} }, '{"value":{"b":2}}', '{"value_b":2}'],
  [{ flatten: 'value' }, '{"value":{"b":2}}', /two meanings/],
]);

t.test('{topic} is checked for every record, but not in the default path', async (t) => {
  const values = ['{}', '{"topic":"sports"}', '{"topic":"orders"}', 'no "topic" in JSON'];
  for (const format of ['lines', 'envelope'] as const) {
    const own = await processRecords({ decode: 'json', sink: { format, path: '{topic}' } }, values);
    t.strictSame([own.codes, own.lines.length], [['record.ambiguous-field'], 3], format);
  }
  const usual = await processRecords({ decode: 'json', severalTopics: true }, values.slice(1));
  t.strictSame(usual.codes, []);
});

check('no step makes the whole value null', [
  [{ rename: { after: 'value' } }, '{"after":null}', /whole value null/],
  [{ cast: { value: 'json' } }, '"null"', /whole value null/],
  [{ split: 'value' }, '[1,null]', /whole value null/],
]);

/** Runs steps alone, on a document whose work can be counted. */
async function openSteps(transforms: Steps) {
  const source = new InputRecord();
  const plan = await planOf({ decode: 'json', transforms });
  const { steps, watch } = await compileProgram(plan, source.json, () => assert.fail());
  const run = (value: string, key = '') => {
    source.reader.open(buildBatch([{ value, key }]), []);
    assert(source.reader.nextBatch() && source.reader.nextRecord());
    source.advance();
    return new Chain(steps).run(new Row(source).load());
  };
  return { watch, run };
}

t.test('the fields that never appear are known', async (t) => {
  const { watch, run } = await openSteps([
    { mask: ['a', 'typo'] },
    { set: { made: { from: 'late' } }, when: 'not exists(optional)' },
    { remove: 'unreached', when: 'a == null' },
    { rename: { a: 'b' } },
    { keep: ['b', 'b.c', 'none'] },
  ]);
  const report = () => watch.report().map((one) => Object.values(one).join(' '));
  t.strictSame(report(), []);
  await run('{"a":1}');
  t.ok(report().includes('transforms[1] late false'));
  await run('{"a":1,"late":2}');
  await run('{"a":1}');
  t.strictSame(report(), [
    'transforms[0] a true',
    'transforms[0] typo false',
    'transforms[1] late true',
    'transforms[2] a true',
    'transforms[3] a true',
    'transforms[4] b true',
    'transforms[4] none false',
  ]);
});

t.test('after a split, the work on what the parts share is done once', async (t) => {
  let work = 0;
  const counted = ['tag', 'kind', 'text', 'textBytes', 'addJson'] as const;
  for (const name of counted) {
    const original = JsonDocument.prototype[name] as (...all: unknown[]) => unknown;
    t.teardown(() => void Object.assign(JsonDocument.prototype, { [name]: original }));
    Object.assign(JsonDocument.prototype, {
      [name](this: JsonDocument, ...all: unknown[]) {
        const result = original.apply(this, all);
        work += [all[0], result].reduce<number>(
          (sum, one) => sum + ((one as string).length ?? 1),
          0,
        );
        return result;
      },
    });
  }
  const steps: Steps = [
    { filter: "text contains 'y' or text matches 'y' or text == 'y' or exists(text.y)" },
    { filter: 'list contains -1 or l in value.list or list == value.copy' },
    { filter: 'exists(wide.none.x) or key.none == 1 or text startsWith value.l' },
    { hash: ['text', 'wide.k1'] },
    { cast: { list: 'string' } },
    { rename: { 'wide.k1': 'wide.z' } },
    { keep: ['l', 'wide.k1'] },
    { flatten: 'wide' },
  ];
  for (const step of steps) {
    const workFor = async (size: number) => {
      const { run } = await openSteps([{ split: 'l' }, step]);
      const list = Array.from({ length: size }, (_, i) => i);
      const wide = Object.fromEntries(list.map((i) => [`k${i}`, i]));
      const text = `[${'x\n'.repeat(size)}`;
      work = 0;
      await run(JSON.stringify({ l: list, list, copy: list, wide, text }), JSON.stringify(wide));
      return work;
    };
    t.ok((await workFor(800)) < 6 * (await workFor(200)), JSON.stringify(step));
  }
});

t.test('a rename that would keep one of two spellings is a dead letter', async (t) => {
  const { lines, codes } = await processRecords(
    { decode: 'json', transforms: [{ rename: { 'user.email': 'email' } }] },
    ['{"user.email":"x","user":{"email":"y"}}', '{"user.email":"x","user":{"email":"x"}}'],
  );
  t.same([codes, lines], [['record.name-clash'], ['{"user":{},"email":"x"}']]);
});
