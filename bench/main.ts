import { availableParallelism, cpus } from 'node:os';
import { Command, Option } from 'commander';
import { CODECS, startKafka, type Codec } from '../test/support/kafka.js';
import { formatResults, runTrial, type Trial } from './bench.js';
import { LANES, penstock, type Lane } from './contenders.js';
import { whole } from './figures.js';
import { listOf, wholeNumber } from './options.js';
import { OUTPUTS } from './outputs.js';
import { runScript } from './script.js';
import { WORKLOADS } from './workloads.js';

type Options = Pick<Trial, 'records' | 'partitions' | 'store' | 'runs'> & {
  codecs: Codec[];
  lanes: Lane[];
};

const { codecs, lanes, ...options } = new Command('npm run bench --')
  .description('Drains a backlog from a real broker, checks the output and prints what it cost.')
  .option('--records <count>', 'records in the backlog', wholeNumber, 20_000_000)
  .option('--partitions <count>', 'partitions of the topic', wholeNumber, 12)
  .option('--codecs <list>', `all, or some of ${CODECS}`, listOf(CODECS), ['lz4'])
  .option('--lanes <list>', 'values of `fetch`', listOf(LANES), [...LANES])
  .addOption(
    new Option('--store <kind>', 'local files, or the OSS emulator')
      .choices(Object.keys(OUTPUTS))
      .default('file'),
  )
  .option('--runs <count>', 'runs of each lane', wholeNumber, 3)
  .parse()
  .opts<Options>();

await runScript('bench', async (directory) => {
  console.log(`${availableParallelism()} cores of ${cpus()[0]?.model}, Node ${process.version}`);
  console.log('Figures cover the whole process, from its start to its exit.');
  const kafka = await startKafka();
  const contenders = lanes.map((lane) => penstock(lane));
  for (const workload of Object.values(WORKLOADS)) {
    for (const codec of codecs) {
      const { records, partitions, store } = options;
      console.log(
        `\n${workload.title}: ${whole(records)} records, ${partitions} partitions, ${codec}, into ${store}`,
      );
      const trial = { ...options, workload, contenders, codec, directory };
      const results = await runTrial(kafka, trial, (line) => console.log(`  ${line}`));
      console.log(`\n${formatResults(records, results)}`);
    }
  }
  await kafka.stop();
});
