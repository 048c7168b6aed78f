// COMMITS=1000 FILES=100 runs it at full size.
import t from 'tap';
import { groupBy, sum } from '../../../../src/base/collections.js';
import { KiB, MiB, MINUTE } from '../../../../src/base/units.js';
import { currentSnapshot } from '../../../../src/formats/iceberg/metadata.js';
import { shelfOf } from '../../../../src/sink/targets/table/snapshot-names.js';
import { readList } from '../../../../src/sink/targets/table/snapshot-store.js';
import { dayOf, FOOTER, TARGET, UpkeepRig } from './upkeep-rig.js';

const COMMITS = Number(process.env.COMMITS ?? 150);
const FILES = Number(process.env.FILES ?? 12);
const COMMITS_A_DAY = 50;
const BYTES_A_COMMIT = 10 * MiB;
const LATE_DAYS = 30;

const range = (count: number) => Array.from({ length: count }, (_, index) => index);

/** Counts requests and the bytes of metadata. A stand-in's rewrite makes none. */
function meter({ store }: UpkeepRig) {
  const total = { requests: 0, bytes: 0 };
  const [create, read, remove] = [
    store.create.bind(store),
    store.read.bind(store),
    store.delete.bind(store),
  ];
  const count = (bytes = 0) => void (total.requests++, (total.bytes += bytes));
  store.create = (key, bytes) => (count(bytes.length), create(key, bytes));
  store.read = (key) => (count(store.objects.get(key)?.bytes.length), read(key));
  store.delete = (key) => (count(), remove(key));
  return async (work: () => Promise<unknown>) => {
    const before = { ...total };
    await work();
    return { requests: total.requests - before.requests, bytes: total.bytes - before.bytes };
  };
}

t.test('with late rows, days end with few files and commits cost no more', async (t) => {
  const rig = new UpkeepRig();
  const { dice } = rig.clock;
  const { add, run } = await rig.daemon({ keep: 20, graceMs: 10 * MINUTE });
  const costOf = meter(rig);
  const costs = [];
  let rows = 0;
  for (const at of range(COMMITS)) {
    const today = LATE_DAYS + Math.floor(at / COMMITS_A_DAY);
    const size = () => Math.round(((0.5 + dice.next()) * BYTES_A_COMMIT) / FILES);
    const files = [
      ...range(FILES).map(() => rig.file(today, size(), [rows++])),
      ...range(FILES / 4).map(() => rig.file(dice.between(0, today), FOOTER + 100, [rows++])),
    ];
    rig.rewrites.length = 0;
    const [fold, upkeep] = [await costOf(() => add(...files)), await costOf(run)];
    costs.push({ fold, upkeep, rewritten: sum(rig.rewrites.flat(), (file) => file.size) });
    rig.clock.time += MINUTE;
  }
  t.same(await rig.rows(), range(rows));
  await rig.named();

  const days = [...groupBy(await rig.live(), dayOf)].sort(([a], [b]) => a - b).slice(0, -1);
  const extra = days.map(
    ([, files]) => files.length - Math.ceil(sum(files, (f) => f.size) / TARGET),
  );
  t.ok(Math.max(...extra) <= 5, `at most ${Math.max(...extra)} files more than a day needs`);

  const tenth = costs[9]!.fold;
  const [early, late] = [costs.slice(50, 100), costs.slice(-50)];
  for (const unit of ['requests', 'bytes'] as const) {
    const most = Math.max(...costs.map(({ fold }) => fold[unit]));
    t.ok(most <= 2 * tenth[unit], `a commit takes up to ${most} ${unit}, the tenth ${tenth[unit]}`);
    const [then, now] = [early, late].map((some) => sum(some, ({ upkeep }) => upkeep[unit]) / 50);
    t.ok(now! <= 1.5 * then!, `upkeep takes ${now} ${unit} a commit, and took ${then}`);
  }
  const times = sum(costs, ({ rewritten }) => rewritten) / (COMMITS * BYTES_A_COMMIT);
  t.ok(times < 4, `a byte is written again ${times.toFixed(2)} times`);

  rig.clock.time += 30 * MINUTE;
  for (let left = 3; left > 0; left--, rig.clock.time += 30 * MINUTE) await run();
  t.same(await rig.unnamed(), []);
});

t.test(
  'old partitions leave the manifests that upkeep reads, and late rows find them',
  async (t) => {
    const rig = new UpkeepRig();
    const { add, run, table } = await rig.daemon({ keep: 4 });
    for (const month of range(20)) {
      const days = range(100).map((day) => 100 * month + day);
      await add(...days.flatMap((day) => [rig.file(day, TARGET), rig.file(day, 10 * KiB)]));
      rig.clock.time += 20 * MINUTE;
      await run();
    }
    const shelves = groupBy(await readList(table, currentSnapshot(rig.metadata)), shelfOf);
    t.notOk(shelves.has('open'));
    t.ok(shelves.get('resting')!.length <= 4 && shelves.get('settled')!.length <= 4);

    const next = await rig.daemon();
    await next.run();
    await next.add(...range(3).map(() => rig.file(1234, 3000)));
    const read: string[] = [];
    const readNow = rig.store.read.bind(rig.store);
    rig.store.read = (key) => (read.push(key), readNow(key));
    await next.run();
    t.same(
      read.map((path) => shelfOf({ path })),
      ['resting'],
    );
    t.equal((await rig.live()).filter((file) => dayOf(file) === 1234).length, 2);
  },
);
