import t from 'tap';
import { Arena } from '../../src/base/bytes/arena.js';
import { MiB } from '../../src/base/units.js';
import { Budget } from '../../src/ingest/budget.js';
import type { DirectTarget } from '../../src/sink/direct/contract.js';
import { DirectSink } from '../../src/sink/direct/direct-sink.js';
import type { Delivery } from '../../src/sink/sink.js';
import { noCounts } from '../../src/worker/contract.ts';

t.test('a backlog is committed in bounded steps, each with its own position', async (t) => {
  const commits: [parcels: number, to: number][] = [];
  const reported: [read: number, from: number][] = [];
  const target: Partial<DirectTarget> = {
    commitBytes: 20,
    claim: async () => ({
      position: { to: 0 },
      commit: async (parcels, { to }) => void commits.push([parcels.length, to]),
    }),
  };
  const share = new Budget(Arena.create(0), 16 * MiB, 1, () => {}).share();
  const policy = { owner: 'p', share, checkpointMs: 60_000, maxErrorRatio: 1 };
  const writer = new DirectSink(target as DirectTarget, policy).writer(
    { topic: 'in', partition: 0 },
    { committed: ({ counts, from }) => reported.push([counts.read, from]), failed() {} },
  );
  await writer.claim({ groupOffset: undefined, start: 0 });
  for (let to = 1; to <= 5; to++) {
    const counts = { ...noCounts(), read: 1 };
    const blocks = [{ rawBytes: 10, lease: { bytes: new Uint8Array(10) } }];
    writer.append({ to, counts, blocks } as Delivery);
  }
  await writer.finish();
  t.equal(commits.join(' '), '2,2 2,4 1,5');
  t.equal(reported.join(' '), '2,0 2,2 1,4');
  t.equal(share.moving, 0, 'their memory is given back');
});
