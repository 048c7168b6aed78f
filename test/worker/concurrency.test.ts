import t from 'tap';
import { buildBatch } from '../support/batches.js';
import { openPipeline, planOf, processRecords, type Settings } from '../support/process.js';

/** What the modules below leave for the test. */
const seen = { calls: [] as number[], held: 0, most: 0 };
Object.assign(globalThis, { seen });
t.beforeEach(() => void Object.assign(seen, { calls: [], held: 0, most: 0 }));

type Steps = NonNullable<Settings['transforms']>;

/** Calls end in another order than they start, and `body` runs at the end of each. */
function settingsOf(body: string, concurrency: number, before: Steps = [], after: Steps = []) {
  const source = `export default async (record) => {
    seen.calls.push(record.offset);
    seen.most = Math.max(seen.most, ++seen.held);
    for (let turns = (record.offset * 7) % 5; turns >= 0; turns--) await new Promise(setImmediate);
    seen.held--;
    ${body}
  };`;
  const transforms = [...before, { module: 'm.js', concurrency }, ...after];
  const files = { 'm.js': source, 'next.js': 'export default async (record) => record;' };
  return { decode: 'json', transforms, files } satisfies Settings;
}

const upTo = (count: number) => [...Array(count).keys()];

t.test('calls overlap up to the limit, and their results keep their order', async (t) => {
  const settings = settingsOf('record.value.m = record.value.n * 2; return record;', 10);
  const rest = '"d":1.0,"o":{"s":"\\u0061"},"id":9007199254740993,"x":0.10000000000000000001';
  const { lines } = await processRecords(
    settings,
    upTo(200).map((n) => `{"n":${n},${rest}}`),
  );
  t.same(
    lines,
    upTo(200).map((n) => `{"n":${n},${rest},"m":${n * 2}}`),
  );
  t.same(seen, { calls: upTo(200), held: 0, most: 10 });
});

t.test('every outcome is what one call at a time gives', async (t) => {
  const body = `
    if (record.offset % 11 === 0) return record;
    const { n, l } = record.value;
    if (n % 7 === 0 && l === 1) throw new Error('no ' + n);
    if (n % 5 === 0) return null;
    if (n % 13 === 0) return undefined;
    return n % 3 ? { value: { ...record.value, sum: n + l } } : [record, { value: { l, n } }];`;
  const before: Steps = [{ filter: 'n % 9 != 1' }, { split: 'l' }];
  const after: Steps = [{ set: { r: { expr: '1 / (n % 17 + l)' } } }, { module: 'next.js' }];
  const values = upTo(300).map((n) => {
    const one = JSON.stringify({ n, l: upTo(n % 8) });
    return n % 19 === 0 ? null : n % 23 === 0 ? '{' : n % 4 === 0 ? `${one}{"n":2,"l":9}` : one;
  });
  const outcomeOf = async (concurrency: number) => {
    const settings = settingsOf(body, concurrency, before, after);
    Object.assign(settings.transforms[2]!, { when: 'l != 2' });
    const records = values.map((value) => ({ value }));
    const { lines, deadLetters, counts } = await processRecords(settings, records);
    return { lines, deadLetters, counts };
  };
  const expected = await outcomeOf(1);
  t.ok(expected.lines.length > 300 && expected.deadLetters.length > 30);
  for (const concurrency of [2, 5, 1000]) t.same(await outcomeOf(concurrency), expected);
  t.equal(seen.held, 0, 'no call outlives its chunk');
});

t.test('a module that never reads a value passes any bytes on', async (t) => {
  const { lines } = await processRecords(settingsOf('return record;', 4), ['{ "a": 1 }', 'text']);
  t.same(lines, ['{ "a": 1 }', 'text']);
});

t.test('a chunk that is cut short makes no call twice', async (t) => {
  const settings = settingsOf('return { value: String(record.offset).padEnd(2 ** 18) };', 8);
  const batches = upTo(20).map((n) => buildBatch(['1', '2', '3', '4', '5'], { baseOffset: 5 * n }));
  const { lines, outputs } = await processRecords(settings, Buffer.concat(batches));
  t.ok(outputs.length > 1);
  t.same([lines.map(Number), seen.calls], [upTo(100), upTo(100)]);
});

t.test('after a worker is lost, calls from its record on are made one at a time', async (t) => {
  const body = 'return { value: { held: seen.held } };';
  const { run } = await openPipeline(settingsOf(body, 8));
  const { lines } = await run(upTo(20).map(String), { oneByOneFrom: 10 });
  t.equal(seen.most, 8);
  t.same(lines.slice(10), Array(10).fill('{"held":0}'));
});

t.test('it is for the first module, and is no part of the hash', async (t) => {
  await t.rejects(planOf(settingsOf('', 2, [{ module: 'next.js' }])), /first module/);
  await t.rejects(planOf({ transforms: [{ remove: 'a', concurrency: 2 }] }), /`module` step/);
  t.equal((await planOf(settingsOf('', 2))).hash, (await planOf(settingsOf('', 50))).hash);
});
