// Ages a table through the real worker, sink and upkeep, in one thread and on a directory, and
// fails if its days keep too many files or its commits grow dear. The clock skips each minute's wait.
import assert from 'node:assert/strict';
import { parseArgs } from 'node:util';
import { systemClock } from '../src/base/clock.js';
import { groupBy, sum } from '../src/base/collections.js';
import { PenstockError } from '../src/base/errors.js';
import { DAY, KiB, MiB, MINUTE } from '../src/base/units.js';
import type { Checkpointer } from '../src/sink/checkpointer.js';
import { deserialize } from '../src/formats/iceberg/values.js';
import type { IcebergTable } from '../src/sink/targets/table/table.js';
import { Lake } from '../test/sink/targets/table/lake.js';
import { Random } from '../test/chaos/random.js';
import { runScript } from './script.js';

const { values: flags } = parseArgs({
  options: {
    commits: { type: 'string', default: '1000' },
    partitions: { type: 'string', default: '100' },
    'no-upkeep': { type: 'boolean', default: false },
  },
});
const [COMMITS, PARTITIONS] = [Number(flags.commits), Number(flags.partitions)];
const ROWS = 50;
const LATE_SHARE = 0.005;
const COMMITS_A_DAY = 100;
/** Small, so that a day needs several files. */
const TARGET_BYTES = 4 * MiB;
const MAX_EXTRA_FILES = 5;
/** One commit's CPU time is noisy, so costs are the means of this many around it. */
const WINDOW = 10;

const REQUESTS = [
  ...['create', 'overwrite', 'read', 'head', 'stampOf', 'list', 'delete'],
  ...['beginUpload', 'uploadPart', 'completeUpload', 'abortUpload', 'listUploads'],
] as const;
const UNITS = ['cpuMs', 'requests', 'writtenKiB', 'metadataKiB'] as const;
type Cost = Record<(typeof UNITS)[number], number>;

const range = (count: number) => Array.from({ length: count }, (_, index) => index);
const costBy = (of: (unit: keyof Cost) => number) =>
  Object.fromEntries(UNITS.map((unit) => [unit, of(unit)])) as Cost;

function meter({ store }: Lake) {
  const total = costBy(() => 0);
  for (const name of REQUESTS) {
    const call = store[name].bind(store) as (...args: unknown[]) => unknown;
    const counted = (key: unknown, body?: Buffer | { size: number }) => {
      const size = (Buffer.isBuffer(body) ? body.length : (body?.size ?? 0)) / KiB;
      total.requests++;
      total.writtenKiB += size;
      if (typeof key === 'string' && key.startsWith('metadata/')) total.metadataKiB += size;
      return call(key, body);
    };
    Object.assign(store, { [name]: counted });
  }
  const read = () => {
    const { user, system } = process.cpuUsage();
    return { ...total, cpuMs: (user + system) / 1000 };
  };
  return async (work: () => Promise<unknown>) => {
    const before = read();
    await work();
    const after = read();
    return costBy((unit) => after[unit] - before[unit]);
  };
}

/** A late row is of any moment since the first. */
function rowsOf(dice: Random, commit: number) {
  return range(ROWS).map(() => {
    const moment = dice.next() < LATE_SHARE ? dice.next() * commit : commit + dice.next();
    const at = Date.UTC(2026, 0, 1) + Math.floor((moment / COMMITS_A_DAY) * DAY);
    const [user, session] = [dice.between(0, 1e6), dice.next().toString(36)];
    return JSON.stringify({ at: new Date(at), user, session, price: dice.between(1, 9999) + 0.5 });
  });
}

async function age(lake: Lake) {
  let skippedMs = 0;
  systemClock.now = () => Date.now() + skippedMs;
  const costOf = meter(lake);
  const table = { partitionBy: ['day(at)'], upkeep: !flags['no-upkeep'] };
  const { sink, feed } = await lake.daemon({ sink: { table } }, MINUTE);

  // Upkeep starts as a commit ends. It is held back until then, to be measured apart.
  const { upkeep } = sink.tables!;
  const [keepUp, due] = [upkeep.add.bind(upkeep), new Set<IcebergTable>()];
  upkeep.add = (one) => void due.add(one);

  const owners = await Promise.all(
    range(PARTITIONS).map(async (partition) => {
      let settle: { resolve(): void; reject(error: Error): void };
      const writer = sink.writer(
        { topic: 'events', partition },
        {
          committed: () => settle.resolve(),
          failed: (failure) => settle.reject(PenstockError.from(failure)),
        },
      ) as Checkpointer;
      await writer.claim({ groupOffset: undefined, start: 0 });
      const commit = () =>
        new Promise<void>((resolve, reject) => {
          settle = { resolve, reject };
          writer.commitSoon('checkpoint');
        });
      return { writer, commit };
    }),
  );

  const dice = new Random(1);
  const costs = { commit: [] as Cost[], upkeep: [] as Cost[] };
  for (const at of range(COMMITS)) {
    const startedAt = systemClock.now();
    for (const [partition, { writer }] of owners.entries()) {
      await feed(writer, partition, rowsOf(dice, at), at * ROWS);
    }
    costs.commit.push(await costOf(() => Promise.all(owners.map(({ commit }) => commit()))));
    costs.upkeep.push(await costOf(async () => (due.forEach(keepUp), upkeep.finished)));
    skippedMs += startedAt + MINUTE - systemClock.now();
    if ((at + 1) % COMMITS_A_DAY === 0) console.error(`${at + 1} commits`);
  }
  for (const { writer } of owners) writer.abandon();
  await sink.close(false);
  return costs;
}

/** Returns the most files that a finished day has beyond those that its size needs. */
async function reportDays(lake: Lake) {
  const byDay = groupBy(await lake.files(), (file) => deserialize('date', file.partition[0]!));
  const days = [...byDay]
    .sort(([a], [b]) => Number(a) - Number(b))
    .map(([, files]) => {
      const bytes = sum(files, ({ size }) => size);
      const needs = Math.ceil(bytes / TARGET_BYTES);
      return { MiB: Number((bytes / MiB).toFixed(1)), needs, files: files.length };
    });
  console.table(days);
  return Math.max(...days.slice(0, -1).map(({ files, needs }) => files - needs));
}

function meanOf(costs: Cost[]) {
  return costBy((unit) => Math.round(sum(costs, (cost) => cost[unit]) / costs.length));
}

function reportCosts(title: string, costs: Cost[]) {
  const around = (commit: number) => meanOf(costs.slice(commit - WINDOW / 2, commit + WINDOW / 2));
  const tenth = { ...costBy((unit) => Math.round(costs[9]![unit])), cpuMs: around(10).cpuMs };
  const days = range(Math.ceil(costs.length / COMMITS_A_DAY)).map((day) => {
    const [from, to] = [day * COMMITS_A_DAY, Math.min((day + 1) * COMMITS_A_DAY, costs.length)];
    return [`${from + 1} to ${to}`, meanOf(costs.slice(from, to))] as const;
  });
  const last = meanOf(costs.slice(-WINDOW));
  const dearest = costBy((unit) => Math.round(Math.max(...costs.map((cost) => cost[unit]))));
  console.log(title);
  console.table({ tenth, ...Object.fromEntries(days), [`last ${WINDOW}`]: last, dearest });
  return { tenth, last };
}

await runScript('ageing', async (directory) => {
  // The lake is made in the script's folder, and goes with it.
  process.env.TMPDIR = directory;
  const lake = new Lake({ teardown() {} }, TARGET_BYTES);
  const costs = await age(lake);
  const extra = await reportDays(lake);
  const { tenth, last } = reportCosts('A commit', costs.commit);
  reportCosts('The upkeep after it', costs.upkeep);

  const rows = String(COMMITS * PARTITIONS * ROWS);
  const counts = await lake.query('count(*), count(DISTINCT (_topic_partition, _offset))');
  assert.deepEqual(counts, [[rows, rows]], 'DuckDB does not find each row once');
  assert.deepEqual(lake.troubles, []);
  console.log(`DuckDB finds each of ${rows} rows once`);
  assert.ok(extra <= MAX_EXTRA_FILES, `a finished day has ${extra} files more than it needs`);
  for (const unit of ['cpuMs', 'requests', 'writtenKiB'] as const) {
    assert.ok(last[unit] <= 2 * tenth[unit], `${unit} of a commit has more than doubled`);
  }
});
