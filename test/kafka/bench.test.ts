import t from 'tap';
import { formatResults, runTrial } from '../../bench/bench.js';
import { LANES, penstock, type Contender } from '../../bench/contenders.js';
import { WORKLOADS } from '../../bench/workloads.js';
import { startKafka } from '../support/kafka.js';

const kafka = await startKafka();
t.teardown(() => kafka.stop());

const trial = {
  workload: WORKLOADS.lines,
  records: 50_001,
  partitions: 3,
  codec: 'lz4',
  runs: 1,
} as const;

t.test('the benchmark measures both lanes', async (t) => {
  const contenders = LANES.map((lane) => penstock(lane));
  const directory = t.testdir();
  const results = await runTrial(
    kafka,
    { ...trial, contenders, store: 'file', directory },
    () => {},
  );
  for (const { name, runs } of results) t.ok(runs[0]!.cpuMs > 0 && runs[0]!.peakRssBytes > 0, name);
  t.match(formatResults(trial.records, results), /fetch: auto \/ fetch: librdkafka +[\d.]+x/);
});

t.test('the benchmark gives no figure to a program that loses records', async (t) => {
  const idler: Contender = {
    name: 'idler',
    prepare: async () => ({ program: process.execPath, args: ['-e', ''], env: {} }),
  };
  const directory = t.testdir();
  await t.rejects(
    runTrial(kafka, { ...trial, contenders: [idler], store: 'oss', directory }, () => {}),
    { message: /partition 0 lost 16667/ },
  );
});
