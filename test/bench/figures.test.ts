import t from 'tap';
import { chartOf } from '../../bench/chart.js';
import { textReport } from '../../bench/report.js';
import { record, type Results, type Row } from '../../bench/results.js';
import { verdictsOf } from '../../bench/targets.js';
import { warmCost } from '../../bench/warm-cost.js';

t.test('the warm cost leaves out start-up, and counts work that was put off', async (t) => {
  const moments = [
    [900, 0],
    [1000, 10],
    [3000, 500],
    [3100, 1000],
    [3400, 1000],
  ] as const;
  const samples = moments.map(([ms, served]) => ({ wallMs: ms, cpuMs: 2 * ms, served }));
  const cost = warmCost({ samples, wallMs: 3500, cpuMs: 7000 });
  t.has(cost, { wallMs: 2 * 100 + 400, cpuMs: 2 * 200 + 800, firstFetchMs: 1000 });
  t.equal(warmCost({ samples: samples.slice(3), wallMs: 3500, cpuMs: 7000 }), undefined);
});

const row = (contender: string, cpuMs: number, peakRssBytes: number): Row => ({
  suite: 'main',
  variation: '',
  workload: 'A',
  contender,
  records: 1000,
  runs: [{ wallMs: cpuMs, cpuMs, peakRssBytes, outputBytes: 100 }],
});

t.test('targets are met or missed, and a later row replaces an earlier one', async (t) => {
  const results: Results = { machine: 'm', software: 's', broker: 'kafka', rows: [] };
  const met = () => verdictsOf(results).map((verdict) => verdict.met);
  record(results, row('Penstock', 100, 60));
  t.same(met(), [], 'no verdict without the peer');
  record(results, row('Flink', 400, 100));
  t.same(met(), [true, false, true]);
  record(results, row('Penstock', 125, 50));
  t.same(met(), [false, true, true]);
  t.match(textReport(results), /at least 4x +3\.20x +MISSED/);
  t.match(chartOf(results), '(3.20x)');
  record(results, { ...row('Flink', 4000, 100), reduced: true });
  t.same(met(), [], 'nor against a cold one');
});
