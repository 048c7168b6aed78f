import t from 'tap';
import { planOf, processRecords } from '../support/process.js';

const unwrap = { set: { value: { from: 'after' } } };
const values = ['{"after":{"id":1}}', '{"before":{"id":1},"after":null}', '{"before":{"id":1}}'];

t.test('the whole value is never set from a field that is null or missing', async (t) => {
  for (const format of ['lines', 'jsonl', 'envelope'] as const) {
    const settings = { decode: 'json' as const, transforms: [unwrap], sink: { format } };
    const { lines, codes } = await processRecords(settings, values);
    t.equal(lines.length, 1);
    t.same(codes, ['record.missing-field', 'record.missing-field']);
  }
  for (const value of [null, { literal: null }]) {
    await t.rejects(planOf({ decode: 'json', transforms: [{ set: { value } }] }), /set to null/);
  }
});

t.test('a filter drops such records, and a tombstone passes', async (t) => {
  const transforms = [{ filter: 'after != null' }, unwrap];
  const filtered = await processRecords({ decode: 'json', transforms }, values);
  t.same([filtered.lines, filtered.codes], [['{"id":1}'], []]);

  const { lines, codes } = await processRecords(
    { decode: 'json', transforms: [unwrap], sink: { format: 'envelope' } },
    [{ value: null }],
  );
  t.same([JSON.parse(lines[0]!).value, codes], [null, []]);
});

t.test('a dotted name is still found once its bytes are known', async (t) => {
  const transforms = [{ set: { c: { from: 'a.b' } } }, { set: { 'a.b': 2 } }];
  const values = Array.from({ length: 20 }, (_, at) => (at % 2 ? '{"a.b":1}' : '{"a\\u002eb":1}'));
  const { lines } = await processRecords({ decode: 'json', transforms }, values);
  t.strictSame(
    lines.map((line) => JSON.parse(line)),
    values.map(() => ({ 'a.b': 2, c: 1 })),
  );
});
