// Daemons that stall, crash and lose replies, beside an engine that compacts, deletes and expires.
// SEEDS=1000 runs more.
import t from 'tap';
import { hasCode, PenstockError } from '../../../../src/base/errors.js';
import { HOUR, MINUTE } from '../../../../src/base/units.js';
import type { DataFile } from '../../../../src/formats/iceberg/data-file.js';
import { currentSnapshot, type Snapshot } from '../../../../src/formats/iceberg/metadata.js';
import { deletesOf } from '../../../../src/sink/targets/table/snapshot-files.js';
import { snapshotChange } from '../../../../src/sink/targets/table/snapshot.js';
import { dayOf, UpkeepRig } from './upkeep-rig.js';

const SEEDS = Number(process.env.SEEDS ?? 3);
const STEPS = 60;

async function play(seed: number) {
  const rig = new UpkeepRig({}, seed);
  const { clock, store } = rig;
  const { dice } = clock;
  const turn = () => new Promise((resolve) => setImmediate(resolve));
  /** Calls that wait to be let through. */
  const held: (() => void)[] = [];
  let isCalm = false;
  const unreliable = <Target extends object>(target: Target, names: (keyof Target)[]) => {
    const calls = names.map((name) => [
      name,
      async (...args: unknown[]) => {
        if (!isCalm) await new Promise<void>((resolve) => held.push(resolve));
        const result: unknown = await (target[name] as (...all: unknown[]) => unknown)(...args);
        if (isCalm || dice.next() > 0.05) return result;
        throw new PenstockError('store.io', 'the reply was lost', { retryable: true });
      },
    ]);
    return Object.assign(Object.create(target) as Target, Object.fromEntries(calls) as object);
  };
  const start = async () => {
    const catalog = Object.create(rig) as UpkeepRig;
    catalog.commit = unreliable({ commit: rig.commit.bind(rig) }, ['commit']).commit;
    const own = unreliable({ create: store.create.bind(store), delete: store.delete.bind(store) }, [
      'create',
      'delete',
    ]);
    catalog.storeOf = async () => Object.assign(Object.create(store) as typeof store, own);
    const daemon = await rig.daemon({ keep: dice.between(1, 5) }, catalog);
    return { ...daemon, running: undefined as Promise<unknown> | undefined };
  };

  const expected = new Set<number>();
  const failures: unknown[] = [];
  /** When each snapshot was last seen in the table. */
  const lastSeen = new Map<Snapshot, number>();
  const engine = await rig.open();
  const write = async (added: DataFile[], removed: DataFile[] = []) => {
    await engine.refresh();
    const plan = {
      operation: 'overwrite',
      added,
      removed: new Set(removed.map(({ path }) => path)),
    } as const;
    await engine.change(async (metadata) => (await snapshotChange(engine, metadata, plan)).change);
  };
  let nextRow = 0;
  const append = () => {
    const rows = Array.from({ length: dice.between(1, 6) }, () => nextRow++);
    for (const row of rows) expected.add(row);
    return write(rows.map((row) => rig.file(dice.between(0, 2), 3000, [row])));
  };
  const actions = [
    append,
    append,
    append,
    async function deleteRow() {
      const file = dice.pick((await rig.live()).filter(({ content }) => content === 'data'));
      const row = dice.pick(rig.rowsOf(file));
      expected.delete(row);
      await write([rig.deletes(dayOf(file), [row])]);
    },
    async function compact() {
      const live = await rig.live();
      const files = live.filter((one) => one.content === 'data' && dayOf(one) === 0).slice(0, 2);
      const deleted = files
        .flatMap((one) => deletesOf(one, live))
        .flatMap((one) => rig.rowsOf(one));
      const rows = files.flatMap((one) => rig.rowsOf(one)).filter((row) => !deleted.includes(row));
      if (rows.length > 0) await write([rig.file(0, 3000, rows)], files);
    },
    async function expireAndClean() {
      if (seed % 2 === 0) return;
      const [before, current] = [await rig.named(), currentSnapshot(rig.metadata)!];
      rig.metadata = {
        ...rig.metadata,
        snapshots: [current],
        refs: { main: rig.metadata.refs.main! },
      };
      await append();
      const after = await rig.named();
      for (const path of before) if (!after.has(path)) store.objects.delete(path);
      lastSeen.clear();
    },
    () => void (clock.time += dice.between(1, 50) * MINUTE),
  ];

  await append();
  const daemons = [await start(), await start(), await start()];
  for (let step = 0; step < STEPS; step++) {
    await dice.pick(actions)();
    for (const snapshot of rig.metadata.snapshots) lastSeen.set(snapshot, clock.now());
    const daemon = dice.pick(daemons);
    daemon.running ??= daemon.table
      .refresh()
      .then(daemon.run)
      .catch((error: unknown) => hasCode(error, 'table.file-missing') || failures.push(error))
      .finally(() => (daemon.running = undefined));
    // The oldest call often stays behind, as that of a frozen process does.
    for (let calls = dice.between(0, 30); calls > 0; calls--) {
      await turn();
      if (held.length > 1 || dice.next() < 0.5) held.splice(dice.between(0, 4) ? -1 : 0, 1)[0]?.();
    }
    await turn();
    const inTheirHour = [...lastSeen]
      .filter(([, at]) => clock.now() - at < HOUR)
      .map(([one]) => one);
    await rig.named([...rig.metadata.snapshots, ...inTheirHour]);
  }
  isCalm = true;
  for (const release of held) release();
  for (const { running } of daemons) await running;
  const rows = await rig.rows();

  const last = await rig.daemon({ keep: 1 });
  for (let hours = 0; hours < 12; hours++) await last.run().then(() => (clock.time += HOUR));
  // The other engine takes the lists that would have led to some files.
  const leaked =
    seed % 2 === 0 ? (await rig.unnamed()).filter((path) => path.includes('/part-')) : [];
  const found = { rows, failures, leaked, records: rig.keys(/trash/) };
  return { found, expected: { rows: [...expected], failures: [], leaked: [], records: [] }, rig };
}

t.test('no row changes, and no snapshot lacks a file until an hour after it expires', async (t) => {
  for (let seed = 1; seed <= SEEDS; seed++) {
    const { found, expected, rig } = await play(seed);
    t.same(found, expected, `seed ${seed}, with ${rig.rewrites.length} merges`);
  }
});
