import t from 'tap';
import { duration, size } from '../../src/base/quantities.js';

t.test('sizes and durations are read with their unit', async (t) => {
  t.equal(size.parse('128MiB'), 134_217_728);
  t.equal(size.parse('1.5 kb'), 1500);
  t.equal(duration.parse('30s'), 30_000);
  t.equal(duration.parse('7d'), 604_800_000);
});

t.test('a number with no unit is refused, not guessed', async (t) => {
  for (const value of [30, '30', '30 parsecs']) {
    t.match(duration.safeParse(value).error?.issues[0]?.message, /such as 30s/);
  }
});
