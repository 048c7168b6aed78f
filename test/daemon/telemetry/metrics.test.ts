import { setImmediate as tick } from 'node:timers/promises';
import t from 'tap';
import { Metrics } from '../../../src/daemon/telemetry/metrics.js';
import type { WatchedPipeline } from '../../../src/daemon/telemetry/watched.js';

const state = {
  reported: {},
  hasJoined: true,
  partitions: { claiming: 0, running: 1, stopped: 0 },
  lanes: new Map([['express', 1]]),
  headroom: { records: 0, ratio: 1 },
  ...{ lagRecords: 0, lagSeconds: 0, checkpointAgeSeconds: 0, checkpointSeconds: 30 },
  commitAgeSeconds: 0,
  memoryBytes: 0,
};
const runtime = {
  workers: 1,
  threads: 1,
  memory: { usedBytes: 0, limitBytes: 0 },
  seconds: { wall: 0, ingest: 0, workers: 0, sink: 0 },
};
const watched = { state, sample: () => ({}), tables: () => [] } as unknown as WatchedPipeline;

t.test("a reload keeps a changed pipeline's counts, and drops a removed one's", async (t) => {
  const metrics = new Metrics(() => runtime);
  for (const pipeline of ['changed', 'removed']) {
    metrics.watchPipeline(pipeline, watched);
    metrics.retries.inc({ pipeline, code: 'store.denied' }, 3);
    metrics.storeCalls.observe({ pipeline, call: 'create' }, 0.5);
  }
  t.match(await metrics.scrape(), 'pipeline="removed"');
  metrics.watchPipeline('changed', watched);
  metrics.forget('removed');
  await tick();
  const text = await metrics.scrape();
  t.notMatch(text, 'pipeline="removed"');
  t.match(text, 'penstock_retries_total{pipeline="changed",code="store.denied"} 3');
  t.match(
    text,
    'penstock_store_request_duration_seconds_count{pipeline="changed",call="create"} 1',
  );
});

t.test('files that end for a new schema are counted from 0', async (t) => {
  const metrics = new Metrics(() => runtime);
  metrics.watchPipeline('a', watched);
  const text = await metrics.scrape();
  t.match(text, 'penstock_files_total{pipeline="a",reason="schema"} 0');
  t.match(text, /^# HELP penstock_files_total .*`schema`/m);
});

t.test('a failed reload shows until a good one', async (t) => {
  const metrics = new Metrics(() => runtime);
  metrics.reloaded({ ok: false, reason: 'a typing mistake' });
  t.match(await metrics.scrape(), /^penstock_config_last_reload_successful 0$/m);
  t.match(await metrics.monitor.status('running'), { lastReload: { reason: 'a typing mistake' } });
  metrics.reloaded({ ok: true });
  t.match(await metrics.scrape(), /^penstock_config_last_reload_successful 1$/m);
  t.match(await metrics.scrape(), 'penstock_config_reloads_total{result="failed"} 1');
});
