import t from 'tap';
import { SECOND } from '../../../src/base/units.js';
import { entryKey } from '../../../src/sink/commit/entry.js';
import { PartitionLog } from '../../../src/sink/commit/partition-log.js';
import { retryUntilAborted } from '../../../src/sink/commit/retry.js';
import { nextEntry } from '../../../src/sink/commit/succession.js';
import { notFound } from '../../../src/stores/errors.js';
import type { StoredObject } from '../../../src/stores/store.js';
import { collect } from '../../support/collect.js';
import { CHECKPOINT_MS, PARTITION, records, Rig } from './rig.js';

function bucketRig() {
  const rig = new Rig();
  Object.assign(rig.store, { stampOf: undefined });
  return rig;
}

/** For the next ten seconds, listings show `objects`. */
function showListing({ store, timeline }: Rig, objects: StoredObject[]) {
  const { list } = store;
  store.list = async function* () {
    yield* objects;
  };
  timeline.after(10 * SECOND, () => (store.list = list));
}

function missNextRead({ store }: Rig) {
  const { read } = store;
  store.read = (key) => {
    store.read = read;
    throw notFound(store.url, key);
  };
}

function patientLog({ store, timeline: clock }: Rig) {
  const retry = retryUntilAborted(clock, new AbortController().signal, () => {});
  return new PartitionLog(PARTITION, { store, clock, retry });
}

for (const listing of ['older', 'empty']) {
  const lag = async (rig: Rig) =>
    showListing(rig, listing === 'older' ? await collect(rig.store.list('_penstock/')) : []);

  t.test(`an ${listing} listing fences no writer`, async (t) => {
    const rig = bucketRig();
    const { writer, offsets, failures, troubles } = await rig.claim();
    writer.append(records(0, 10));
    await lag(rig);
    await rig.settle(writer.finish());
    t.same([offsets, failures, rig.files.length], [[10], [], 1]);
    t.match(troubles, [{ code: 'store.stale' }]);
  });

  t.test(`an ${listing} listing misleads no operator and no reader`, async (t) => {
    const rig = bucketRig();
    await rig.claim();
    const author = { group: 'group', config: '', clock: rig.timeline };
    const entry = nextEntry(rig.entries[0]!, 'repair', author);
    await lag(rig);
    const decided = patientLog(rig).decideOnce(entry);
    await rig.timeline.run(SECOND);
    t.match(await rig.settle(patientLog(rig).newest()), { nonce: entry.nonce });
    t.equal(await rig.settle(decided), true);
  });
}

t.test('a stale listing does not let a writer in at a pruned key', async (t) => {
  const rig = bucketRig();
  const { writer } = await rig.claim();
  await rig.claim();
  const before = await collect(rig.store.list('_penstock/'));
  await rig.claim();
  await rig.store.delete(entryKey(PARTITION, 1));
  showListing(rig, before);
  writer.append(records(0, 10));
  await t.rejects(rig.settle(writer.finish()), { code: 'log.fenced' });
  t.same(rig.files, []);
});

t.test('an entry that cannot be read back keeps its uploads for the next claim', async (t) => {
  const rig = bucketRig();
  const { writer } = await rig.claim();
  const { create } = rig.store;
  // As when the reply to the first request was lost.
  rig.store.create = (...args) => create.apply(rig.store, args).then(() => 'exists');
  missNextRead(rig);
  writer.append(records(0, 10));
  await t.rejects(rig.settle(writer.finish()), { code: 'log.entry-missing', retryable: true });
  await rig.timeline.run(2 * CHECKPOINT_MS);
  t.match((await rig.claim()).claimed, { to: 10 });
  t.equal(rig.files.length, 1);
});

t.test('a listed entry that stays absent is an error, not an endless loop', async (t) => {
  const rig = bucketRig();
  showListing(rig, [{ key: entryKey(PARTITION, 5), size: 1, modifiedAt: 0 }]);
  let reads = 0;
  const { read } = rig.store;
  rig.store.read = (key) => {
    if (++reads > 100) throw new Error('it spins');
    return read.call(rig.store, key);
  };
  await t.rejects(rig.settle(rig.log.newest()), { code: 'log.entry-missing' });
});

t.test("a missing read does not replace another daemon's start offsets", async (t) => {
  const rig = bucketRig();
  const { sink } = await rig.claim();
  await rig.settle(sink.pinStart('events', [5]));
  missNextRead(rig);
  t.same(await rig.settle(sink.pinStart('events', [9])), [5]);
});
