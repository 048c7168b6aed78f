import t from 'tap';
import {
  type DaemonFacts,
  diagnosePipeline,
  type PipelineFacts,
} from '../../../src/daemon/telemetry/diagnosis.js';
import type { Reported } from '../../../src/daemon/telemetry/status.js';
import type { PipelineState, Wait } from '../../../src/daemon/telemetry/watched.js';

const BEHIND = { unreadSeconds: 60, lagRecords: 1000 };

function facts(
  wait: Wait,
  { trouble, ...state }: Partial<PipelineState> & Reported,
  rest: Partial<PipelineFacts> = {},
) {
  const waits = { source: 1, transform: 1, workers: 0, seal: 0, memory: 0, sink: 1, [wait]: 7 };
  const partitions = { claiming: 0, running: 4, stopped: 0 };
  const calm = { hasJoined: true, partitions, lanes: new Map(), unreadSeconds: 0, memoryBytes: 1 };
  return {
    name: 'orders',
    state: { ...calm, lagRecords: 0, reported: { trouble }, ...state } as PipelineState,
    waits,
    workersHeld: 0.1,
    recordsPerSecond: 100,
    unreadGrowth: 0,
    ...rest,
  };
}

function judge(pipelines: PipelineFacts[], daemon: Partial<DaemonFacts> = {}) {
  const busy = { ingest: 0.1, workers: 0.1, sink: 0.1 };
  return diagnosePipeline(pipelines[0]!, { busy, workersActive: 0.1, pipelines, ...daemon });
}

t.test('a pipeline that keeps up has no bottleneck, however busy it is', async (t) => {
  const waitsForCheckpoint = { lagRecords: 9e6, lagSeconds: 590, unreadSeconds: 1 };
  t.strictSame(judge([facts('transform', waitsForCheckpoint)]), { health: 'keeping-up' });
  t.strictSame(judge([facts('source', {}, { recordsPerSecond: 0 })]), { health: 'idle' });
});

t.test('a backlog that shrinks is told from one that grows', async (t) => {
  const shrinking = { unreadGrowth: -500 };
  t.equal(judge([facts('source', BEHIND, shrinking)]).health, 'catching-up');
  t.equal(judge([facts('source', BEHIND, { unreadGrowth: 500 })]).health, 'behind');
  t.equal(judge([facts('sink', { isCommitLate: true }, shrinking)]).health, 'behind');
});

t.test('a late commit or a silent source is named at once', async (t) => {
  t.equal(judge([facts('transform', { isCommitLate: true })]).bottleneck, 'sink');
  t.equal(judge([facts('transform', { isSourceSilent: true })]).bottleneck, 'source');
  t.match(judge([facts('seal', { isCommitLate: true })]), {
    bottleneck: 'transform',
    cause: /zstd/,
  });
});

t.test('a full scratch directory is never called keeping up', async (t) => {
  const trouble = { code: 'system.scratch', message: 'no space' } as const;
  const stuck = { health: 'behind', bottleneck: 'scratch' };
  t.match(judge([facts('source', { scratch: 'failing' })]), stuck);
  t.match(judge([facts('sink', { trouble, isCommitLate: true })]), stuck);
  for (const state of [{ scratch: 'short' as const }, { trouble }]) {
    t.equal(judge([facts('source', state)]).health, 'short-of-scratch');
  }
});

t.test('a daemon with no partition is not called idle', async (t) => {
  const partitions = { claiming: 0, running: 0, stopped: 0 };
  t.equal(judge([facts('source', { partitions })]).health, 'standby');
});

t.test('a neighbour is named only if it has more of what is waited for', async (t) => {
  const hog = facts('sink', { memoryBytes: 9e6 }, { name: 'clicks', workersHeld: 2 });
  for (const wait of ['workers', 'memory'] as const) {
    t.match(judge([facts(wait, BEHIND), hog]), { bottleneck: 'neighbour', cause: /"clicks"/ });
  }
  t.equal(judge([facts('source', BEHIND), hog]).bottleneck, 'source');
  const modest = facts('source', {}, { name: 'clicks' });
  t.equal(judge([facts('workers', BEHIND), modest]).bottleneck, 'transform');
  t.equal(judge([facts('memory', BEHIND), modest]).bottleneck, 'sink');
});

t.test("a neighbour's computing is not taken for this pipeline's", async (t) => {
  const pipelines = [1, 1].map((workersHeld) => facts('transform', BEHIND, { workersHeld }));
  t.equal(judge(pipelines, { workersActive: 1 }).cause, 'The transforms are slow.');
  t.match(judge(pipelines, { workersActive: 2 }).cause, /computing\.$/);
  t.match(judge(pipelines, { workersActive: 0.1 }).cause, /awaiting/);
});

t.test("the daemon's own threads are not mistaken for the broker or the store", async (t) => {
  const busy = { ingest: 0.99, workers: 0.3, sink: 0.99 };
  const lanes = new Map([['librdkafka', 4]]);
  t.match(judge([facts('source', { ...BEHIND, lanes })], { busy }), { advice: /express lane/ });
  t.match(judge([facts('sink', BEHIND)], { busy }), { cause: /thread for writing/ });
});

t.test('a source without brokers gets advice of its own', async (t) => {
  const lanes = new Map([['file', 1]]);
  for (const state of [BEHIND, { isSourceSilent: true }]) {
    t.equal(
      judge([facts('source', { ...state, lanes })]).advice,
      'Check the file and the disk that it is on.',
    );
  }
  const busy = { ingest: 0.99, workers: 0.3, sink: 0.1 };
  t.match(judge([facts('source', { ...BEHIND, lanes })], { busy }), {
    advice: /daemon of its own/,
  });
});
