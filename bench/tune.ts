// For work on the product: one process keeps a loaded broker, and others run builds against it.
import { mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { Argument, Option, program } from 'commander';
import { kafkaClassPath, runJavaTool } from '../test/support/kafka/java.js';
import { penstock } from './contenders.js';
import { featuresLike, feedOfFeature, workloadOf } from './features.js';
import { RealBroker, type Feed } from './feeds.js';
import { mebibytes, whole } from './figures.js';
import { measure } from './measure.js';
import { decimal, listOf, wholeNumber } from './options.js';
import { OUTPUTS } from './outputs.js';
import { warmFilesOf } from './proc.js';
import { withRegistry } from './registry.js';
import { warmCost } from './warm-cost.js';
import {
  feedOf,
  SEED,
  WORKLOAD_NAMES,
  WORKLOADS,
  type Workload,
  type WorkloadName,
} from './workloads.js';

interface Served {
  brokers: string;
  brokerPid: number;
  scale: number;
  /** By feed, as JSON. */
  topics: Record<string, string[]>;
}

interface ServeOptions {
  scale: number;
  features?: string;
}

interface RunOptions {
  features?: string;
  store: keyof typeof OUTPUTS;
  build?: string;
  runs: number;
  librdkafka?: boolean;
  node: string[];
}

const workloadArgument = new Argument('<workload>').choices(WORKLOAD_NAMES);
const featuresOption = new Option('--features <pattern>', "the rows of E's table that match");

async function serve(folder: string, names: WorkloadName[], { scale, features }: ServeOptions) {
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => process.exit());
  const broker = await RealBroker.start();
  const served: Served = { brokers: broker.brokers, brokerPid: broker.pid, scale, topics: {} };
  const feeds = [
    ...names.map((name) => feedOf(name, scale)),
    ...(features ? featuresLike(features).map((name) => feedOfFeature(name, scale)) : []),
  ];
  for (const feed of feeds) {
    served.topics[JSON.stringify(feed)] = (await broker.provide(feed)).topics;
  }
  await mkdir(folder, { recursive: true });
  await writeFile(join(folder, 'broker.json'), JSON.stringify(served));
  console.log(`Ready. End process ${process.pid} to stop the broker.`);
}

async function run(folder: string, name: WorkloadName, options: RunOptions) {
  const directory = resolve(folder);
  const served: Served = JSON.parse(await readFile(join(directory, 'broker.json'), 'utf8'));
  const contender = penstock('Penstock', {
    bin: options.build && resolve(options.build, 'dist/cli/bin.cjs'),
    fetch: options.librdkafka ? 'librdkafka' : 'auto',
    env: { PENSTOCK_KERNELS: process.env.PENSTOCK_KERNELS ?? '' },
    nodeFlags: options.node,
  });

  async function runOnce(label: string, workload: Workload, feed: Feed) {
    const each = (ms: number) => whole((ms * 1e6) / feed.records);
    const topics = served.topics[JSON.stringify(feed)];
    if (!topics) return program.error(`The broker was not loaded for ${label}`);
    warmFilesOf(served.brokerPid, topics[0]!);
    await rm(join(directory, 'output'), { recursive: true, force: true });
    const output = await OUTPUTS[options.store](join(directory, 'output'));
    const job = { workload, brokers: served.brokers, topics, output, directory };
    const usage = await withRegistry(async (registry) =>
      measure(await contender.prepare({ ...job, registry }), served),
    );
    const threads = Object.entries(usage.splits.at(-1)!.cpuMs).map(
      ([role, ms]) => `${role} ${each(ms)}`,
    );
    const bytes = (await output.dataFiles()).reduce((sum, file) => sum + file.bytes, 0);
    if (options.store !== 'file') await output.discard();
    console.log(
      `${label}: ns of CPU a record: warm ${each(warmCost(usage)?.cpuMs ?? NaN)}, ` +
        `whole run ${each(usage.cpuMs)} (${threads.join(', ')}); ` +
        `peak RSS ${mebibytes(usage.peakRssBytes)}; output ${mebibytes(bytes)}`,
    );
  }

  for (let left = options.runs; left > 0; left--) {
    if (!options.features) await runOnce(name, WORKLOADS[name], feedOf(name, served.scale));
    for (const feature of options.features ? featuresLike(options.features) : []) {
      await runOnce(feature, workloadOf(feature), feedOfFeature(feature, served.scale));
    }
  }
}

async function dump(name: WorkloadName, count: number, file: string) {
  const args = [SEED, WORKLOADS[name].size, count, file].map(String);
  await runJavaTool('java', ['-cp', await kafkaClassPath(), 'Events', ...args]);
}

program
  .command('serve')
  .description('Starts a broker, loads it, and stays until it is ended.')
  .argument('<folder>', 'where `run` finds the broker')
  .argument('<workloads>', `all, or some of ${WORKLOAD_NAMES}`, listOf(WORKLOAD_NAMES))
  .option('--scale <factor>', "of the benchmark's record counts", decimal, 0.3)
  .addOption(featuresOption)
  .action(serve);
program
  .command('run')
  .description('Runs Penstock alone, and leaves its unchecked output and config in the folder.')
  .argument('<folder>')
  .addArgument(workloadArgument)
  .addOption(featuresOption)
  .addOption(new Option('--store <kind>').choices(Object.keys(OUTPUTS)).default('file'))
  .option('--build <folder>', 'another checkout, already compiled')
  .option('--runs <count>', 'repetitions', wholeNumber, 1)
  .option('--librdkafka', 'with `fetch: librdkafka`')
  .option('--node <flags>', 'such as "--cpu-prof"', (text) => text.split(' '), [])
  .action(run);
program
  .command('dump')
  .description("Writes a workload's records to a file, one a line.")
  .addArgument(workloadArgument)
  .argument('<count>', 'records', wholeNumber)
  .argument('<file>')
  .action(dump);
await program.parseAsync();
