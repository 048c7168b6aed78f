import t, { type Test } from 'tap';
import { ExpressLane, type ExpressLaneOptions } from '../../src/kafka/fetch/express-lane.js';
import { connectionOptions } from '../../src/kafka/wire/properties.js';
import { buildBatch } from '../support/batches.js';
import { TestMemory } from './chunk-helpers.js';
import { reportToTaps, TestTap, until } from './lane-helpers.js';
import { type Fetch, ScriptedBroker, serving } from './scripted-broker.js';

const FOLLOWER_ID = 2;
const VALUES = ['a', 'b', 'c'];
const LOG = VALUES.map((value, baseOffset) => buildBatch([value], { baseOffset }));

/** The leader has the whole log, and names the follower to whoever names a rack. */
async function setUp(t: Test, options: Partial<ExpressLaneOptions> = {}) {
  const [leader, follower] = [new ScriptedBroker(), new ScriptedBroker()];
  const addresses = await Promise.all([leader.start(), follower.start()]);
  leader.newestFetch = follower.newestFetch = 11;
  leader.script = (fetch) =>
    fetch.rack ? fetch.reply([{ end: 3, preferredReplica: FOLLOWER_ID }]) : serving([LOG])(fetch);
  follower.script = serving([LOG]);
  const memory = new TestMemory();
  const complaints: string[] = [];
  const lane = new ExpressLane({
    connection: connectionOptions({ 'client.rack': 'zone-b' }),
    memory,
    leaderOf: async () => addresses[0],
    addressOf: (id) => (id === FOLLOWER_ID ? addresses[1] : undefined),
    onFollowerFailure: (_, { code }) => complaints.push(code),
    tickMs: 5,
    pauseMs: Infinity,
    ...reportToTaps,
    ...options,
  });
  t.teardown(() => Promise.all([lane.close(), leader.stop(), follower.stop()]));
  const tap = new TestTap(memory);
  const start = () => lane.add(tap, 0);
  const all = async () => (await until(() => tap.failure ?? tap.to === 3), tap.values());
  return { leader, follower, tap, complaints, start, all };
}

const racksOf = ({ fetches }: ScriptedBroker) => fetches.map(({ rack }) => rack);

t.test('records come from the follower that the leader names', async (t) => {
  const { leader, follower, start, all } = await setUp(t);
  start();
  t.strictSame(await all(), VALUES);
  t.strictSame([racksOf(leader), racksOf(follower)[0]], [['zone-b'], 'zone-b']);
});

t.test('a broker before Kafka 2.3 is told no rack', async (t) => {
  const { leader, follower, start, all } = await setUp(t);
  leader.newestFetch = 10;
  start();
  t.strictSame([await all(), follower.fetches], [VALUES, []]);
});

const FAULTS: Record<string, [fault: (fetch: Fetch) => unknown, complaints: string[]]> = {
  'closes the connection': [({ socket }) => socket.destroy(), ['kafka.connection']],
  'lacks the offset': [({ reply }) => reply([{ end: -1, error: 1 }]), ['kafka.fetch-refused']],
  'names another': [({ reply }) => reply([{ end: 3, preferredReplica: FOLLOWER_ID }]), []],
};
for (const [what, [fault, expected]] of Object.entries(FAULTS)) {
  t.test(`when the follower ${what}, the leader goes on from there`, async (t) => {
    const { leader, follower, complaints, start, all } = await setUp(t);
    follower.script = (fetch) =>
      (follower.fetches.length > 1 ? fault : serving([LOG.slice(0, 1)]))(fetch);
    start();
    t.strictSame([await all(), complaints], [VALUES, expected]);
    t.has(leader.fetches[1], { rack: undefined, partitions: [{ offset: 1 }] });
  });
}

t.test('a follower that the cluster has not listed is passed over', async (t) => {
  const { follower, start, all } = await setUp(t, { addressOf: () => undefined });
  start();
  t.strictSame([await all(), follower.fetches], [VALUES, []]);
});

t.test("a follower's end is not taken for the partition's", async (t) => {
  const { follower, tap, start, all } = await setUp(t);
  follower.script = serving([LOG.slice(0, 1)]);
  start();
  await until(() => follower.fetches.length > 12);
  t.strictSame([tap.to, tap.end, tap.endedAt, tap.failure], [1, 3, undefined, undefined]);
  follower.script = serving([LOG]);
  t.strictSame(await all(), VALUES);
});

t.test('a follower that stays behind is left once the leader no longer names it', async (t) => {
  const { leader, follower, tap, start, all } = await setUp(t, { placeMs: 20 });
  follower.script = serving([LOG.slice(0, 1)]);
  start();
  await until(() => tap.to === 1);
  leader.script = serving([LOG]);
  t.strictSame(await all(), VALUES);
});

t.test('a follower is tried again after a failure', async (t) => {
  const { follower, start } = await setUp(t, { placeMs: 20 });
  follower.script = ({ socket }) => socket.destroy();
  start();
  t.ok(await until(() => follower.fetches.some(({ partitions }) => partitions[0]!.offset === 3)));
});
