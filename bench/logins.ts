// What a Kerberos or an OAuth login costs, as a share of the speed with SASL PLAIN in the same run.
import { Option, program } from 'commander';
import { startKafka } from '../test/support/kafka.js';
import { Issuer } from '../test/support/kafka/issuer.js';
import { Kdc } from '../test/support/kafka/kdc.js';
import { penstock } from './contenders.js';
import { RealBroker } from './feeds.js';
import { rounded, table, times } from './figures.js';
import { decimal, wholeNumber } from './options.js';
import { type Figure, medianOf, perCpuSecond, ratioOf, type Row } from './results.js';
import { runScript } from './script.js';
import { Stage } from './trial.js';
import { feedOf, isTable, WORKLOAD_NAMES, type WorkloadName } from './workloads.js';

const { workload, scale, runs } = program
  .addOption(
    new Option('--workload <name>')
      .choices(WORKLOAD_NAMES.filter((name) => !isTable(name)))
      .default('B'),
  )
  .option('--scale <factor>', "of the benchmark's record count", decimal, 0.3)
  .option('--runs <count>', 'repetitions', wholeNumber, 3)
  .parse()
  .opts<{ workload: WorkloadName; scale: number; runs: number }>();

/** Start-up, and so the first logins, included. */
const overWholeRun: Figure = (run, row) => (row.records * 1000) / run.cpuMs;

await runScript('logins', async (directory) => {
  const ends: (() => unknown)[] = [];
  const ending = { teardown: (end: () => unknown) => ends.unshift(end) };
  try {
    const [kdc, issuer] = await Promise.all([Kdc.start(ending), Issuer.start(ending)]);
    const kafka = await startKafka({ secure: true, authorities: [kdc, issuer] });
    ending.teardown(() => kafka.stop());
    const { brokers, properties: plain } = kafka.listener('SASL_PLAINTEXT');
    const logins = {
      PLAIN: {},
      Kerberos: await kdc.addPrincipal('bench'),
      OAuth: issuer.properties('bench'),
    };
    const entrants = Object.entries(logins).map(([name, login]) => {
      const listener = { brokers, properties: { ...plain, ...login } };
      return { workload, contender: penstock(name, { listener, env: kdc.env }) };
    });

    const feed = feedOf(workload, scale);
    const rows = new Map<string, Row>();
    for await (const row of new Stage(new RealBroker(kafka), directory).run({
      feed,
      entrants,
      runs,
    })) {
      rows.set(row.contender, { ...row, suite: 'logins' });
    }
    const cellsOf = (row: Row) =>
      [perCpuSecond, overWholeRun].flatMap((figure) => [
        rounded(medianOf(row, figure)),
        times(ratioOf(row, rows.get('PLAIN')!, figure)),
      ]);
    console.log(
      `Records per CPU-second: ${workload}, ${rounded(feed.records)} records, median of ${runs}`,
    );
    const head = ['Login', 'Warm', 'Of PLAIN', 'Whole run', 'Of PLAIN'];
    console.log(table([head, ...[...rows].map(([name, row]) => [name, ...cellsOf(row)])]));
  } finally {
    for (const end of ends) await end();
  }
});
