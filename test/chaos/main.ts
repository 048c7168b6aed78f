import { randomInt } from 'node:crypto';
import { Command, Option } from 'commander';
import { median, seconds, table } from '../../bench/figures.js';
import { decimal, wholeNumber } from '../../bench/options.js';
import { runScript } from '../../bench/script.js';
import { MINUTE } from '../../src/base/units.js';
import { type ChaosPlan, runChaos, SINKS, total } from './chaos.js';
import { CHECKPOINT_MS } from './faults.js';
import { FORMATS } from './targets/target.js';

const options = new Command('npm run chaos --')
  .description('Runs daemons, brokers and a sink through faults, then checks every record.')
  .addOption(
    new Option('--sink <kind>', 'where records go').choices(Object.keys(SINKS)).default('oss'),
  )
  .addOption(new Option('--format <name>', "of a bucket's files").choices(FORMATS))
  .option('--minutes <number>', 'how long the faults go on', decimal, 15)
  .option('--records <count>', 'records sent meanwhile', wholeNumber, 50_000_000)
  .option('--restarts <count>', 'restarts to time before the faults', wholeNumber, 5)
  .option('--seed <number>', 'decides the faults and the data (default: random)', wholeNumber)
  .parse()
  .opts<
    Pick<ChaosPlan, 'sink' | 'format' | 'records' | 'restarts'> & { minutes: number; seed?: number }
  >();

const spread = (times: number[]) =>
  times.length === 0
    ? 'none'
    : `median ${seconds(median(times))}, longest ${seconds(Math.max(...times))}, of ${times.length}`;

await runScript('chaos', async (directory) => {
  const { minutes, seed = randomInt(1, 1e6) } = options;
  if (options.format && options.sink === 'kafka') throw new Error('--format needs a bucket');
  console.log(`Seed ${seed}. Logs are in ${directory}`);
  const { audit, faultCounts, recoveryMs } = await runChaos(
    { ...options, seed, directory, durationMs: minutes * MINUTE },
    (line) => console.log(`${new Date().toISOString().slice(11, 19)} ${line}`),
  );

  const counts = [...[...faultCounts].sort(), ['all faults', total(faultCounts)]];
  console.log(`\n${table(counts.map((row) => row.map(String)))}`);
  console.log(`\nFrom assignment to first commit, with a checkpoint of ${seconds(CHECKPOINT_MS)}:`);
  console.log(`  after kill -9 alone: ${spread(recoveryMs.calm)}`);
  console.log(`  amid other faults: ${spread(recoveryMs.amidFaults)}`);
  console.log(`\n${audit.summary}`);
  if (audit.faults.length > 0) throw new Error(`seed ${seed}\n${audit.faults.join('\n')}`);
  console.log('\nPASSED');
});
