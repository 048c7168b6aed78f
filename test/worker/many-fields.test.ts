import assert from 'node:assert/strict';
import { createHmac } from 'node:crypto';
import fc from 'fast-check';
import t from 'tap';
import { JsonDocument } from '../../src/base/json/document.js';
import { openPipeline, type Settings } from '../support/process.js';
import { objectText, RUNS } from './json-text.js';

type Step = NonNullable<Settings['transforms']>[number];

const range = (count: number) => Array.from({ length: count }, (_, i) => i);
const fieldsOf = <Value>(count: number, entry: (i: number) => [string, Value]) =>
  Object.fromEntries(range(count).map(entry));

async function open(transforms: Step[], more: Settings = {}) {
  const { run } = await openPipeline({ decode: 'json', transforms, ...more });
  return async (...values: string[]) => {
    const { lines, codes } = await run(values);
    return [...lines, ...codes];
  };
}

/** Each has an entry for every number below `count`. */
const STEPS: Record<string, (count: number) => Step> = {
  'new constants': (count) => ({ set: fieldsOf(count, (i) => [`n${i}`, i]) }),
  'old fields': (count) => ({ set: fieldsOf(count, (i) => [`value.k${i}`, i]) }),
  'nested fields': (count) => ({ set: fieldsOf(count, (i) => [`o${i % (count / 2)}.n${i}`, i]) }),
  copies: (count) => ({ set: fieldsOf(count, (i) => [`n.c${i}`, { from: `k${2 * i}` }]) }),
  templates: (count) => ({
    set: fieldsOf(count, (i) => [`n${i}`, { template: `{topic}-{o${i}.x}` }]),
  }),
  expressions: (count) => ({ set: fieldsOf(count, (i) => [`n${i}`, { expr: `k${i} * 2` }]) }),
  moves: (count) => ({ rename: fieldsOf(count, (i) => [`k${i}`, `o${i}.moved`]) }),
  'moves of objects': (count) => ({ rename: fieldsOf(count, (i) => [`o${i}`, `all.o${i}`]) }),
  'nested renames': (count) => ({ rename: fieldsOf(count, (i) => [`o${i}.x`, `o${i}.y`]) }),
  'nested removals': (count) => ({ remove: range(count).map((i) => `o${i}.x`) }),
  'nested casts': (count) => ({ cast: fieldsOf(count, (i) => [`o${i}.x`, 'string' as const]) }),
  'nested masks': (count) => ({ mask: range(count).map((i) => `o${i}.x`) }),
};

const recordOf = (count: number) => ({
  ...fieldsOf(count, (i) => [`k${i}`, i]),
  ...fieldsOf(count, (i) => [`o${i}`, { x: i }]),
});

t.test(
  'a step with many fields does what one step for each would, whatever the record',
  async () => {
    const name = fc.constantFrom(
      ...'k1 k2 k1.a o1 o1.x o1.n1 o1.moved n n.c1 n1 all all.o1 value'.split(' '),
    );
    const value = fc.constantFrom(
      'null',
      '7',
      '{}',
      '{"x":7}',
      '{"x":7,"x":8}',
      '[{"x":7}]',
      '{"k1":1}',
    );
    const members = fc.array(fc.tuple(name, value), { maxLength: 3 });
    const usual = JSON.stringify(recordOf(40)).slice(1, -1);
    const records = fc
      .sample(fc.tuple(members, fc.boolean()), { ...RUNS, numRuns: 25 })
      .map(([odd, isFull]) => [...(isFull ? [usual] : []), ...odd.map(([n, v]) => `"${n}":${v}`)])
      .map((all) => `{${all.join()}}`);
    for (const [label, stepOf] of Object.entries(STEPS)) {
      const [action, entries] = Object.entries(stepOf(40))[0] as [string, object];
      const singles = Array.isArray(entries)
        ? entries.map((entry) => [entry])
        : Object.entries(entries).map((entry) => Object.fromEntries([entry]));
      const together = await open([stepOf(40)]);
      const apart = await open(singles.map((one) => ({ [action]: one })));
      for (const record of [...records, '[]', '5']) {
        assert.deepEqual(await together(record), await apart(record), `${label}: ${record}`);
      }
    }
  },
);

t.test('a later field sees what an earlier one set', async (t) => {
  const set = {
    ...STEPS['new constants']!(40).set,
    last: { from: 'n39' },
    sum: { expr: 'last + n1' },
  };
  const [line] = await (await open([{ set }]))('{}');
  t.match(JSON.parse(line!), { last: 39, sum: 40 });
});

t.test('four times the fields take about four times the work', async (t) => {
  let work = 0;
  const weights = {
    tag: () => 1,
    listed: () => 1,
    nameAt: () => 1,
    lastIndexOf: (_: unknown, __: unknown, end: number) => end,
    pushMembersOf: (_: unknown, from: number, to: number) => to - from,
    extend: (_: unknown, __: unknown, kept: number) => kept,
  };
  for (const [name, weight] of Object.entries(weights)) {
    const original = Reflect.get(JsonDocument.prototype, name) as typeof weight;
    t.teardown(() => void Object.assign(JsonDocument.prototype, { [name]: original }));
    Object.assign(JsonDocument.prototype, {
      [name](...all: [number, number, number]) {
        work += weight(...all);
        return original.apply(this, all);
      },
    });
  }
  for (const [label, stepOf] of Object.entries(STEPS)) {
    const workFor = async (count: number) => {
      const run = await open([stepOf(count)]);
      work = 0;
      t.match(await run(JSON.stringify(recordOf(count))), [/^{/]);
      return work;
    };
    t.ok((await workFor(600)) < 6 * (await workFor(150)), label);
  }
});

t.test('a record is treated alike once its names and shapes are known', async () => {
  const files = {
    'same.ts': 'export default (record) => record;',
    'spread.ts': 'export default (record) => ({ ...record, value: { ...record.value, b: 1 } });',
    'show.ts': `export default (record) => {
      const { value } = record;
      const isPlain = Object.getPrototypeOf(value) === Object.prototype;
      return { value: { isPlain, keys: Reflect.ownKeys(value), copy: structuredClone(value) } };
    };`,
  };
  const steps: Step[] = [
    ...Object.keys(files).map((module) => ({ module })),
    { flatten: 'record:value' },
    { rename: { a: 'c' } },
    { set: { 'a.b': { from: 'b' } } },
    { mask: { fields: ['A', 'b.c'], keepLast: 2 } },
    { keep: ['a.b', 'c'] },
  ];
  const records = fc.sample(objectText, { ...RUNS, numRuns: 15 });
  for (const step of steps) {
    const run = await open([step], { files });
    for (const record of records) {
      const results = await run(...new Array<string>(130).fill(record));
      assert.equal(new Set(results).size, 1, `${JSON.stringify(step)}: ${record}`);
    }
  }
});

t.test('a secret of any length gives the HMAC', async (t) => {
  for (const secret of ['k', 'é'.repeat(32), 'x'.repeat(65)]) {
    const run = await open([{ hash: { fields: ['a'], secret } }]);
    const texts = ['', 'é'.repeat(200), 'b'];
    t.same(
      await run(...texts.map((a) => JSON.stringify({ a }))),
      texts.map((a) => `{"a":"${createHmac('sha256', secret).update(a).digest('hex')}"}`),
    );
  }
});
