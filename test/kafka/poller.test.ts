import t, { type Test } from 'tap';
import { PenstockError } from '../../src/base/errors.js';
import type { Client, Polled } from '../../src/kafka/librdkafka/client.js';
import { Poller } from '../../src/kafka/librdkafka/poller.js';
import type { ProbeResult, Probe } from '../../src/kafka/librdkafka/probe.js';
import type { Reading } from '../../src/ingest/source.js';
import { until } from '../support/daemon.js';
import { TestMemory } from './chunk-helpers.js';

const UNREADABLE: ProbeResult = {
  kind: 'unreadable',
  error: new PenstockError('kafka.unreadable', 'damaged'),
};
const NOTHING: Polled = { messages: [], ends: [] };

function polled(partition: number, ...offsets: number[]): Polled {
  const record = { topic: 'orders', partition, value: Buffer.from('v'), size: 1, timestamp: 1 };
  return { messages: offsets.map((offset) => ({ ...record, offset })), ends: [] };
}

/** Runs two partitions through these polls, with a probe that always finds the same. */
async function play(t: Test, polls: Polled[], finding: ProbeResult) {
  const seen = { to: [0, 0], probed: [] as number[], lost: [] as string[], polls: 0 };
  const client = {
    consumer: { incrementalAssign() {}, incrementalUnassign() {} },
    poll: async () => polls[seen.polls++] ?? NOTHING,
    close() {},
    pollSingly: () => client.poll(),
  };
  const probe = {
    async close() {},
    async look(_, offset: number) {
      seen.probed.push(offset);
      return finding;
    },
  };
  const lane = new Poller(client as unknown as Client, probe as Probe, new TestMemory(), {
    accepts: () => true,
    complained() {},
    lost(reading, { kind }) {
      lane.remove(reading);
      seen.lost.push(`${reading.partition} ${kind}`);
    },
  });
  const readings = [0, 1].map(
    (partition) =>
      ({
        topic: 'orders',
        partition,
        deliver: ({ to }) => void (seen.to[partition] = to),
        skipTo: (to) => void (seen.to[partition] = to),
        sawEnd: (offset) => void offset,
      }) as Reading,
  );
  for (const reading of readings) lane.add(reading, 0);
  void lane.run();
  t.teardown(() => lane.close());
  await until('every poll', () => seen.polls > polls.length);
  return { seen, lane, readings };
}

t.test('a gap after a poll that may have lost an error is looked into', async (t) => {
  const end: Polled = { messages: [], ends: [{ topic: 'orders', partition: 0, offset: 3 }] };
  for (const [when, later] of Object.entries({
    'at once': [polled(0, 3)],
    'after an empty poll': [NOTHING, polled(0, 3)],
    "after another partition's records": [
      { ...NOTHING, messages: [...polled(1, 0).messages, ...polled(0, 3).messages] },
    ],
    'at the end of the partition': [NOTHING, end],
  })) {
    const { seen } = await play(t, [polled(0, 0, 1), ...later], UNREADABLE);
    t.strictSame([seen.to[0], seen.probed, seen.lost], [2, [2], ['0 unreadable']], when);
  }
});

t.test('a gap that a second look confirms is passed', async (t) => {
  const { seen } = await play(t, [polled(0, 0), polled(0, 5)], { kind: 'record', offset: 5 });
  t.strictSame([seen.to[0], seen.lost], [6, []]);
});

t.test('a trickle with gaps is taken singly, so that the gaps need no look', async (t) => {
  const polls = [0, 5, 10, 15].map((offset) => polled(0, offset));
  const { seen } = await play(t, polls, { kind: 'record', offset: 10 });
  t.strictSame([seen.to[0], seen.probed], [16, [1, 6]]);
});

t.test('a gap within one poll hides no error, and costs no look', async (t) => {
  const { seen } = await play(t, [polled(0, 0, 5, 900)], UNREADABLE);
  t.strictSame([seen.to[0], seen.probed], [901, []]);
});

t.test('a partition that librdkafka no longer fetches is started again', async (t) => {
  const { seen, lane, readings } = await play(t, [polled(0, 0)], { kind: 'record', offset: 1 });
  await lane.examine(readings[0]!, 1);
  t.strictSame(seen.lost, ['0 record']);
});
