import t from 'tap';
import { penstock, type Contender } from '../../bench/contenders.js';
import { RealBroker } from '../../bench/feeds.js';
import { FLINK } from '../../bench/flink.js';
import { SUITES } from '../../bench/suites.js';
import { Stage, type Measured } from '../../bench/trial.js';
import { feedOf } from '../../bench/workloads.js';
import { temporaryDirectory } from '../support/daemon.js';

const broker = await RealBroker.start();
t.teardown(() => broker.stop());
const stage = new Stage(broker, temporaryDirectory(t));
const scale = 0.001;
const feed = feedOf('C', scale);

async function rowsOf(measuring: AsyncIterable<Measured>) {
  const rows: Measured[] = [];
  for await (const row of measuring) rows.push(row);
  return rows;
}

/** Penstock, with other transforms than the workload's. */
const doing = (transforms: object[]): Contender => ({
  name: 'impostor',
  prepare: ({ workload, ...job }) =>
    penstock('').prepare({
      ...job,
      workload: { ...workload, pipeline: { ...workload.pipeline, transforms } },
    }),
});

t.test('Penstock and Flink write the same records', async (t) => {
  const rows = await rowsOf(
    SUITES.main(stage, {
      workloads: ['C', 'Cmodule', 'D', 'E', 'F', 'G', 'H'],
      vary: 'C',
      scale,
      runs: 1,
    }),
  );
  t.same(
    rows.map((row) => row.contender),
    ['Penstock', ...[...'CDEFGH'].flatMap(() => ['Penstock', FLINK.name])],
  );
  for (const {
    runs: [run],
  } of rows) {
    t.ok(run!.cpuMs > 0 && run!.peakRssBytes > 0 && run!.outputBytes > 0);
  }
});

t.test('a program that writes other records gets no figure', async (t) => {
  const attempt = (contender: Contender) =>
    rowsOf(stage.run({ feed, entrants: [{ contender, workload: 'C', store: 'oss' }] }));
  await t.rejects(attempt(doing([])), { message: 'impostor wrote 9000 records of 8100' });
  await t.rejects(attempt(doing([{ filter: "status != 'test'" }])), {
    message: 'impostor wrote other records than Penstock on C',
  });
});
