import { spawnSync } from 'node:child_process';
import { readFile, writeFile } from 'node:fs/promises';
import { availableParallelism, cpus, release, totalmem } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Command, Option } from 'commander';
import { GiB } from '../src/base/units.js';
import { chartOf } from './chart.js';
import { RealBroker } from './feeds.js';
import { mebibytes, seconds, whole } from './figures.js';
import { decimal, listOf, wholeNumber } from './options.js';
import { markdownReport, textReport } from './report.js';
import { readResults, record, writeResults, type Results, type Row } from './results.js';
import { runScript } from './script.js';
import { NEED_JAVA, SUITES, type Plan, type SuiteName } from './suites.js';
import { Stage } from './trial.js';
import { feedOf, isTable, WORKLOAD_NAMES } from './workloads.js';

const SUITE_NAMES = Object.keys(SUITES) as SuiteName[];
/** The stand-in holds its records in memory, and loads them slowly. */
const STAND_IN_SCALE = 0.1;
const FIGURES = /(?<=<!-- figures: .*? -->\n).*(?=<!-- end of figures -->)/s;

type Options = Plan & { suites: SuiteName[]; java: boolean; publish?: true; render?: true };

const options = new Command('npm run bench --')
  .description('Runs Penstock and Flink on one broker, checks their outputs and reports the costs.')
  .option('--suites <list>', `all, or some of ${SUITE_NAMES}`, listOf(SUITE_NAMES), SUITE_NAMES)
  .option(
    '--workloads <list>',
    'for all suites but variations and features',
    listOf(WORKLOAD_NAMES),
    WORKLOAD_NAMES,
  )
  .addOption(new Option('--vary <workload>', 'for variations').choices(WORKLOAD_NAMES).default('C'))
  .option('--only <pattern>', 'only the variations and features whose name matches')
  .option('--runs <count>', 'of the main rows', wholeNumber, 3)
  .option('--scale <factor>', 'of the record counts; below 1, Flink may not get warm', decimal, 1)
  .option('--no-java', 'Penstock alone on a mock broker, as where there is no JDK or Maven')
  .option('--publish', 'keep the results in docs/, not .cache/, and rewrite performance.md')
  .option('--render', 'measure nothing, and report the results that are kept')
  .parse()
  .opts<Options>();

const folder = fileURLToPath(new URL(options.publish ? '../docs' : '../.cache', import.meta.url));
const resultsPath = join(folder, 'benchmark.json');
const versionOf = (tool: string) => spawnSync(tool, ['--version'], { encoding: 'utf8' }).stdout;

await runScript('bench', async (directory) => {
  if (!options.render) await measureSuites(directory);
  const results = await readResults(resultsPath);
  if (!results) throw new Error(`there are no results in ${resultsPath}`);
  await writeFile(join(folder, 'benchmark.svg'), chartOf(results));
  if (options.publish) {
    const page = join(folder, 'performance.md');
    const figures = `\n![Penstock against Flink](benchmark.svg)\n\n${markdownReport(results)}\n\n`;
    await writeFile(
      page,
      (await readFile(page, 'utf8')).replace(FIGURES, () => figures),
    );
  }
  console.log(`\n${textReport(results)}\n\nThe figures are in ${resultsPath}, beside their chart.`);
});

async function measureSuites(directory: string) {
  const java = options.java && versionOf('mvn') && versionOf('javac')?.trim();
  const broker = java
    ? await RealBroker.start()
    : await (await import('./stand-in.js')).StandIn.start();
  // The stand-in makes only the plainer records, and Java checks a table.
  const workloads = options.workloads.filter(
    (name) => java || !(feedOf(name, 1).shape ?? isTable(name)),
  );
  const plan = { ...options, workloads, scale: options.scale * (java ? 1 : STAND_IN_SCALE) };
  const results = await resultsToExtend({
    machine: `${availableParallelism()} cores of ${cpus()[0]?.model}, ${whole(totalmem() / GiB)} GiB`,
    software: `Linux ${/[\d.]+/.exec(release())}, Node ${process.versions.node}${java ? `, ${java.replace('javac', 'JDK')}` : ''}`,
    broker: broker.kind,
    rows: [],
  });
  const stage = new Stage(broker, directory);
  for (const suite of options.suites.filter((name) => java || !NEED_JAVA.includes(name))) {
    try {
      for await (const measured of SUITES[suite](stage, plan)) {
        const row = {
          suite,
          ...measured,
          ...(plan.scale < 1 && measured.records > 0 && { reduced: true }),
        };
        record(results, row);
        await writeResults(resultsPath, results);
        console.log(progressLine(row));
      }
    } catch (error) {
      // The other suites are still worth their time.
      console.error(`FAILED: ${suite}:`, error);
      process.exitCode = 1;
    }
  }
  await broker.stop();
}

/** Rows are kept from earlier runs, so long as those had the same machine and kind of broker. */
async function resultsToExtend(fresh: Results) {
  const earlier = await readResults(resultsPath);
  const isAlike = earlier?.machine === fresh.machine && earlier.broker === fresh.broker;
  return isAlike ? { ...fresh, rows: earlier.rows } : fresh;
}

function progressLine({ suite, variation, workload, contender, records, runs }: Row) {
  const run = runs.at(-1)!;
  const each = records
    ? [`${whole(((run.warm ?? run).cpuMs * 1e6) / records)} ns of CPU a record`]
    : [];
  const name = [suite, variation, workload, contender].filter(Boolean).join(', ');
  const costs = [seconds(run.wallMs), ...each, mebibytes(run.peakRssBytes)];
  return `[${seconds(performance.now())}] ${name}: ${costs.join(', ')}`;
}
