import t from 'tap';
import { Masks } from '../../src/formats/iceberg/keys/delete-lists.js';
import { Lookup } from '../../src/formats/iceberg/keys/lookup.js';
import { simulateSeeds } from './simulate.js';

const SEEDS = 12;

t.test('each snapshot of a keyed table equals a plain map', async (t) => {
  const { failures, tally } = await simulateSeeds(1, SEEDS, { keyed: true });
  t.strictSame(failures, []);
  const situations = ['conflict', 'lost reply', 'engine compacted', 'snapshot: replace'];
  for (const situation of situations) t.ok(tally[situation], situation);
});

t.test('the simulation fails if replaced rows stay', async (t) => {
  t.capture(Masks.prototype, 'delete', () => true);
  const { failures } = await simulateSeeds(1, SEEDS, { keyed: true });
  t.match(failures, [{ violations: [/^(duplicate|stale)/] }]);
});

t.test('and if the earlier change wins', async (t) => {
  const { isLater } = Lookup.prototype;
  t.teardown(() => void Object.assign(Lookup.prototype, { isLater }));
  Lookup.prototype.isLater = function (a, b) {
    return isLater.call(this, b, a);
  };
  const { failures } = await simulateSeeds(1, SEEDS, { keyed: true });
  t.match(failures, [{ violations: [/^(stale|early commit)/] }]);
});
