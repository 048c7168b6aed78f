import { setTimeout as sleep } from 'node:timers/promises';
import { Command } from 'commander';
import { mebibytes, median, table } from '../../bench/figures.js';
import { memoryOf } from '../../bench/measure.js';
import { decimal, wholeNumber } from '../../bench/options.js';
import { runScript } from '../../bench/script.js';
import { MiB, MINUTE, SECOND } from '../../src/base/units.js';
import type { Daemon } from './daemon.js';
import { trendOf } from './flatness.js';
import { caughtUp, conclude, onStage, TOPIC, type Stage } from './stage.js';
import { UNAVAILABLE } from './targets/server-faults.js';
import { ossTarget } from './targets/oss.js';

const PEAK_LIMIT = 600 * MiB;
const SEED = 1;

const program = new Command('npm run soak --')
  .description("Watches one daemon's memory under steady load and through a store outage.")
  .option('--minutes <number>', 'length of the run', decimal, 15)
  .option('--outage <minutes>', 'length of the outage in its middle', decimal, 5)
  .option('--partitions <count>', 'partitions of the topic', wholeNumber, 1000)
  .option('--rate <count>', 'records a second', wholeNumber, 50_000)
  .parse();
const { minutes, outage, partitions, rate } =
  program.opts<Record<'minutes' | 'outage' | 'partitions' | 'rate', number>>();
if (outage >= minutes) program.error('error: --outage must be shorter than --minutes');

function memoryOrFail(daemon: Daemon) {
  const memory = memoryOf(daemon.pid);
  if (!memory) throw new Error(`the daemon ended; see ${daemon.logPath}`);
  return memory;
}

/** Samples RSS each second, and prints a line each minute. */
async function watch(daemon: Daemon, period: string, lengthMs: number) {
  const samples: number[] = [];
  const endAt = Date.now() + lengthMs;
  for (let minute = 1; Date.now() < endAt; minute++) {
    const first = samples.length;
    const minuteEndsAt = Math.min(endAt, Date.now() + MINUTE);
    do {
      await sleep(SECOND);
      samples.push(memoryOrFail(daemon).now);
    } while (Date.now() < minuteEndsAt);
    const [typical, highest] = [median(samples.slice(first)), Math.max(...samples.slice(first))];
    console.log(
      `${period}, minute ${minute}: median ${mebibytes(typical)}, highest ${mebibytes(highest)}`,
    );
  }
  return { period, ...trendOf(samples) };
}

async function soak(stage: Stage<Awaited<ReturnType<typeof ossTarget>>>) {
  const daemon = stage.fleet.add();
  await stage.fleet.allAssigned();
  const load = stage.kafka.startLoad(TOPIC, {
    seed: SEED,
    perSecond: rate,
    records: partitions * 1e8,
  });

  const calmMs = ((minutes - outage) / 2) * MINUTE;
  const trends = [await watch(daemon, outage > 0 ? 'before the outage' : 'first half', calmMs)];
  if (outage > 0) {
    const injection = stage.target.oss.inject(UNAVAILABLE);
    trends.push(await watch(daemon, 'during the outage', outage * MINUTE));
    injection.clear();
  }
  trends.push(await watch(daemon, outage > 0 ? 'after the outage' : 'second half', calmMs));

  const loaded = await load.stop();
  await caughtUp(stage);
  const { peak } = memoryOrFail(daemon);
  return { trends, peak, audit: await conclude(stage, loaded) };
}

await runScript('soak', async (directory) => {
  console.log(`${partitions} partitions, ${rate} records a second. Logs are in ${directory}`);
  const plan = { target: ossTarget, brokers: 1, partitions, seed: SEED, directory };
  const { trends, peak, audit } = await onStage(plan, soak);

  const rows = trends.map(({ period, earlier, later, isFlat }) => [
    period,
    mebibytes(earlier),
    mebibytes(later),
    isFlat ? 'flat' : 'growing',
  ]);
  console.log(`\n${table([['median RSS', 'middle third', 'last third', ''], ...rows])}`);
  console.log(`\nPeak RSS: ${mebibytes(peak)}\n\n${audit.summary}`);

  const faults = [
    ...audit.faults,
    ...trends.filter(({ isFlat }) => !isFlat).map(({ period }) => `RSS was growing: ${period}`),
    ...(peak < PEAK_LIMIT ? [] : [`peak RSS was over ${mebibytes(PEAK_LIMIT)}`]),
  ];
  if (faults.length > 0) throw new Error(faults.join('\n'));
  console.log('\nPASSED');
});
