import { setImmediate as settle } from 'node:timers/promises';
import fc from 'fast-check';
import t from 'tap';
import { PenstockError } from '../../src/base/errors.js';
import { KiB, MiB } from '../../src/base/units.js';
import { Arena, lengthOf } from '../../src/base/bytes/arena.js';
import { Budget } from '../../src/ingest/budget.js';
import { PartitionReader } from '../../src/ingest/partition-reader.js';
import type { SourceReader } from '../../src/ingest/source.js';
import { noCounts } from '../../src/worker/contract.ts';
import { Pool } from '../../src/worker/pool/pool.js';
import type { ChunkRequest } from '../../src/worker/pool/task.js';
import type { Threads } from '../../src/worker/pool/threads.js';
import type { Block, ChunkOutput } from '../../src/worker/contract.js';
import type { RecordPlan } from '../../src/worker/plan.js';

const MEMORY = 16 * MiB;
const RECORD_BYTES = 16 * KiB;

interface Running {
  request: ChunkRequest;
  resolve: (output: ChunkOutput) => void;
  reject: (error: Error) => void;
}

/** The real reader, budget and pool, between a source and threads that the test drives. */
function rig(until: number, { workers = 3, canRefetch = false } = {}) {
  const arena = Arena.create(MEMORY);
  const running: Running[] = [];
  const run = ({ request }) =>
    new Promise((resolve, reject) => running.push({ request, resolve, reject }));
  const pool = new Pool({ hasFreeThread: true, run } as unknown as Threads, workers);
  const share = new Budget(arena, MEMORY, workers, () => pool.wake()).share();
  const source = {
    start() {},
    stop() {},
    refetch: (reading) => canRefetch && Boolean(reading.rewind()),
  } as unknown as SourceReader;
  const tools = {
    sourceReader: source,
    share,
    workers: pool.join({} as RecordPlan, 1000),
    onTrouble() {},
  };

  const offsets: number[] = [];
  const partition = { topic: 'events', partition: 0 };
  const reader = new PartitionReader(partition, { from: 0, until }, tools, ({ blocks }) => {
    for (const { firstOffset, records } of blocks) offsets.push(...range(records, firstOffset));
    share.discard(blocks);
  });

  function deliver(...sizes: number[]) {
    for (const records of sizes) {
      const { lease, release } = share.borrow(records * RECORD_BYTES);
      reader.deliver({ lease, release, aborted: [], to: reader.fetchedTo + records });
    }
  }

  /** Ends a running task, after at most `most` records. */
  function finish(index: number, most = Infinity, blockBytes = RECORD_BYTES) {
    const [{ request, resolve }] = running.splice(index, 1) as [Running];
    const records = Math.min(most, lengthOf(request.lease) / RECORD_BYTES);
    const block = {
      firstOffset: request.from,
      records,
      lease: arena.lease(blockBytes, 1),
    } as Block;
    const done = { to: request.from + records, consumedBytes: records * RECORD_BYTES };
    resolve({ ...done, blocks: [block], counts: noCounts(), reasons: {} });
    return settle();
  }

  function fail(index: number, code: PenstockError['code']) {
    running.splice(index, 1)[0]!.reject(new PenstockError(code, 'a fault'));
    return settle();
  }

  const isAllFreed = () => share.chunks + share.moving === 0 && 'start' in arena.lease(MEMORY, 1);
  return { reader, running, offsets, deliver, finish, fail, isAllFreed };
}

function range(count: number, from = 0) {
  return Array.from({ length: count }, (_, index) => from + index);
}

await t.test('results come in order, whichever worker ends first and however large', async (t) => {
  const sizes = fc.array(fc.integer({ min: 1, max: 4 }), { minLength: 1, maxLength: 12 });
  const move = fc.tuple(fc.nat(2), fc.integer({ min: 1, max: 4 }), fc.boolean());
  const property = fc.asyncProperty(sizes, fc.infiniteStream(move), async (sizes, moves) => {
    const total = sizes.reduce((a, b) => a + b);
    const { reader, running, offsets, deliver, finish, isAllFreed } = rig(total);
    deliver(...sizes);
    for (const [pick, most, overBudget] of moves) {
      if (running.length === 0) break;
      await finish(pick % running.length, most, overBudget ? 5 * MiB : RECORD_BYTES);
    }
    if (offsets.join() !== range(total).join()) return false;
    await reader.done;
    return isAllFreed();
  });
  await t.resolves(fc.assert(property, { seed: 1, numRuns: 60 }));
});

await t.test('the rest of a chunk that stopped early goes before later chunks', async (t) => {
  const { running, deliver, finish } = rig(Infinity, { workers: 1 });
  deliver(3, 1, 1, 1);
  await finish(0, 1);
  // The next chunk may have started before the rest was sent again.
  if (running[0]!.request.from === 3) await finish(0);
  t.equal(running[0]!.request.from, 1);
});

await t.test('a stop drops all that waits, and frees what workers still hold', async (t) => {
  const { reader, running, offsets, deliver, finish, isAllFreed } = rig(Infinity);
  deliver(1, 1, 1, 1, 1, 1);
  await finish(1);
  reader.stop();
  while (running.length > 0) await finish(0);
  t.same(offsets, []);
  t.ok(isAllFreed());
});

await t.test('a failure comes after the chunks before it, and ends those after', async (t) => {
  const { reader, offsets, deliver, finish, fail, isAllFreed } = rig(Infinity);
  const rejected = t.rejects(reader.done, { code: 'batch.corrupt' });
  deliver(2, 2, 2);
  await finish(2);
  await fail(1, 'batch.corrupt');
  await finish(0);
  await rejected;
  t.same(offsets, [0, 1]);
  t.ok(isAllFreed());
});

await t.test('a damaged chunk is fetched again, with no record lost or repeated', async (t) => {
  const { reader, running, offsets, deliver, finish, fail, isAllFreed } = rig(6, {
    canRefetch: true,
  });
  deliver(2, 2, 2);
  await finish(0);
  await fail(0, 'batch.corrupt');
  t.equal(reader.fetchedTo, 2);
  deliver(3, 1);
  while (running.length > 0) await finish(0);
  await reader.done;
  t.same(offsets, range(6));
  t.ok(isAllFreed());
});
