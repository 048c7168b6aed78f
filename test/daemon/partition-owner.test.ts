import { setImmediate } from 'node:timers/promises';
import t, { type Test } from 'tap';
import { type Failure, PenstockError } from '../../src/base/errors.js';
import { type OwnerTools, PartitionOwner } from '../../src/daemon/lifecycle/partition-owner.js';
import { alone, type MembershipListener, NOT_OWNER } from '../../src/kafka/membership.js';
import type { Reading } from '../../src/ingest/source.js';
import type { WriterListener } from '../../src/sink/sink.js';
import { noCounts } from '../../src/worker/contract.ts';
import { until } from '../support/daemon.js';

const PARTITION = { topic: 'orders', partition: 0 };
const FENCED: Failure = { code: 'log.fenced', message: 'fenced', retryable: true };
const ignore = () => {};

/** An owner among stand-ins for the group, the log and the source, which the test steers. */
function own(t: Test, recheckMs = 1) {
  const world = {
    claims: 0,
    stillStopped: 0,
    commits: 0,
    waitsForOthers: 0,
    refusal: undefined as PenstockError | undefined,
    listener: undefined as WriterListener | undefined,
    reading: undefined as Reading | undefined,
  };
  const tools = {
    membership: {
      groupOffset: async () => 7,
      async commit() {
        world.commits++;
        if (world.refusal) throw world.refusal;
      },
    },
    sink: {
      writer: (_, listener: WriterListener) => ({
        async claim({ stoppedClaim }) {
          if (stoppedClaim === world.claims) {
            world.stillStopped++;
            throw new PenstockError('log.still-stopped', 'no seek');
          }
          world.listener = listener;
          return { claim: ++world.claims, to: 7 };
        },
        finish: async () => {},
        abandon: ignore,
      }),
    },
    reading: {
      sourceReader: {
        start: (reading: Reading) => (world.reading = reading),
        stop: ignore,
        laneOf: ignore,
      },
      workers: { wake: ignore },
    },
    bounds: { until: () => Infinity },
    reporter: {
      trouble: ignore,
      claimed: ignore,
      stopped: ignore,
      committed: ignore,
      startedReading: ignore,
    },
    recheckMs,
    onStop: ignore,
    othersRead: () => void world.waitsForOthers++,
  };
  const owner = new PartitionOwner(PARTITION, tools as unknown as OwnerTools);
  t.teardown(() => owner.release(0));
  const running = (claims: number) =>
    until(`claim ${claims}`, () => world.claims === claims && owner.state === 'running');
  return { owner, world, running };
}

t.test('a fenced owner claims again only once Kafka takes its commit', async (t) => {
  const { world, running } = own(t);
  await running(1);
  world.refusal = new PenstockError(NOT_OWNER, 'evicted', { retryable: true });
  const { commits } = world;
  world.listener!.failed(FENCED);
  await until('two refused proofs', () => world.commits >= commits + 2);
  t.equal(world.claims, 1);
  world.refusal = undefined;
  await running(2);
});

t.test('an evicted owner does not repeat its commit, and lets go', async (t) => {
  const { owner, world, running } = own(t);
  world.refusal = new PenstockError(NOT_OWNER, 'evicted', { retryable: true });
  await running(1);
  t.equal(await owner.release(60_000), true);
  t.equal(world.commits, 1);
});

t.test('a stop whose cause may pass is tried again', async (t) => {
  const { world, running } = own(t);
  await running(1);
  world.reading!.fail(new PenstockError('kafka.unreadable', 'damaged'));
  await running(2);
  t.ok(world.stillStopped > 1, 'but not at every recheck');
});

t.test('a reload has a stopped partition try again at once', async (t) => {
  const { owner, world, running } = own(t, 3_600_000);
  await running(1);
  world.reading!.fail(new PenstockError('kafka.unreadable', 'damaged'));
  await until('the stop', () => owner.stop);
  owner.retryIfStopped();
  await running(2);
  t.equal(world.stillStopped, 0);
});

t.test('lost records wait for a seek, and a release ends the wait', async (t) => {
  const { owner, world, running } = own(t);
  await running(1);
  world.reading!.fail(new PenstockError('kafka.out-of-range', 'deleted'));
  await until('many rechecks', () => world.stillStopped > 30);
  t.strictSame([world.claims, owner.state], [1, 'stopped']);
  t.equal(await owner.release(60_000), true);
});

t.test('a reader outside the group is assigned each partition once', async (t) => {
  const assigned: unknown[] = [];
  const listener = { assigned: (partitions) => void assigned.push(partitions) };
  const membership = alone(async () => undefined);
  const added = { ...PARTITION, partition: 1 };
  for (const partitions of [[PARTITION], [PARTITION], [PARTITION, added]]) {
    membership.join(partitions, listener as MembershipListener);
  }
  t.strictSame(assigned, [[PARTITION], [added]]);
});

t.test('an offset that a rebalance refused is sent again if the partition stays', async (t) => {
  const { owner, world, running } = own(t);
  await running(1);
  world.refusal = new PenstockError(NOT_OWNER, 'a stale generation', { retryable: true });
  const { commits } = world;
  world.listener!.committed({ from: 7, to: 9, counts: noCounts(), files: [], durationMs: 0 });
  await setImmediate();
  world.refusal = undefined;
  for (let rebalances = 0; rebalances < 2; rebalances++) {
    owner.kept();
    await setImmediate();
  }
  t.equal(world.commits, commits + 2);
});

t.test('an owner that fails or is released starts no watch on the other partitions', async (t) => {
  const { owner, world, running } = own(t);
  const stage = () => Object.defineProperty(owner.reader, 'fetchedTo', { value: 9 });
  await running(1);
  stage();
  world.listener!.failed(FENCED);
  await running(2);
  stage();
  await owner.release(60_000);
  t.equal(world.waitsForOthers, 0);
});
