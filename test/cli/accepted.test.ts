import t from 'tap';
import { Accepted } from '../../src/cli/verify/accepted.js';
import { withoutRetry } from '../../src/sink/commit/access.js';
import { MemoryStore } from '../support/memory-store.js';

const [first, second] = [0, 1].map((partition) => ({ topic: 'orders', partition }));
const missing = (key: string, place = first!) => ({ ...place, key, state: 'missing' });

t.test('of two operators who saw the same faults, only one accepts them', async (t) => {
  const access = withoutRetry(new MemoryStore());
  const [one, other] = [await Accepted.read(access), await Accepted.read(access)];
  await one.add('one', { files: [missing('a')], rows: [] });
  await t.rejects(other.add('other', { files: [missing('a')], rows: [] }), { code: 'log.moved' });
});

t.test('an acceptance goes once it is old and its logs no longer need it', async (t) => {
  const access = withoutRetry(new MemoryStore());
  for (const file of [missing('needed'), missing('pruned'), missing('unchecked', second)]) {
    await (await Accepted.read(access)).add(file.key, { files: [file], rows: [] });
  }
  const left = async (time: number) => {
    const accepted = await Accepted.read(access);
    accepted.explains(missing('needed'));
    await accepted.prune([first!], time);
    return (await Accepted.read(access)).all.map(({ name }) => name);
  };
  t.same(await left(0), ['needed', 'pruned', 'unchecked']);
  t.same(await left(Infinity), ['needed', 'unchecked']);
});
