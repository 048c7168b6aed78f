import { setImmediate } from 'node:timers/promises';
import { CHECKPOINT_MS, type RunOptions, Scenario, type Tally } from './scenario.js';
import { hasUploads } from './tables/lake.js';
import { World } from './world.js';

const PATIENCE_MS = 60 * CHECKPOINT_MS;

interface Report {
  failures: { seed: number; violations: string[] }[];
  tally: Tally;
}

/** Runs `count` seeds, or up to the first that fails. */
export async function simulateSeeds(
  from: number,
  count: number,
  options: RunOptions,
): Promise<Report> {
  const report: Report = { failures: [], tally: {} };
  for (let seed = from; seed < from + count && report.failures.length === 0; seed++) {
    const { violations, tally } = await simulate(seed, options);
    if (violations.length > 0) report.failures.push({ seed, violations });
    for (const name in tally) report.tally[name] = (report.tally[name] ?? 0) + tally[name]!;
  }
  return report;
}

/** One run, which depends on nothing but its seed. */
export async function simulate(seed: number, options?: RunOptions) {
  const scenario = new Scenario(seed, options);
  const onRejection = (error: unknown) => scenario.violated(`unhandled: ${String(error)}`);
  // Every fenced or abandoned writer makes errors, whose stacks are slow to take and never read.
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = 0;
  process.on('unhandledRejection', onRejection);
  try {
    await play(new World(scenario));
    // Node reports unhandled rejections only once its queues are empty.
    await setImmediate();
  } finally {
    Error.stackTraceLimit = stackTraceLimit;
    process.off('unhandledRejection', onRejection);
  }
  return scenario;
}

async function play(world: World) {
  const { scenario, bucket, checker } = world;
  const { timeline, settings } = scenario;
  const reach = async (goal: string, reached: () => boolean) => {
    const failed = () => scenario.violations.length > 0;
    if (!(await timeline.run(PATIENCE_MS, () => failed() || reached()))) {
      scenario.violated(`stuck: waiting for ${goal}`);
    }
    return !failed();
  };
  const isTidy = () =>
    !hasUploads(bucket) && bucket.history.every((log) => log.at(-1)?.files.length === 0);

  await timeline.run(settings.stormMs, () => scenario.violations.length > 0);
  scenario.stormy = false;
  scenario.trace('the faults stop');
  if (!(await reach('the end of the topic', () => isCaughtUp(world)))) return;
  checker.requireEverything();
  if (settings.endsIdle && !(await reach('idle owners to tidy up', isTidy))) return;

  const { survivors } = world;
  for (const daemon of survivors) void daemon.shutDown();
  if (!(await reach('shutdown', () => survivors.every(({ closed }) => closed)))) return;
  if (!(await reach('the last timer', () => !timeline.hasTimers))) return;

  if (!isTidy()) scenario.violated('untidy: an upload is unfinished, or a newest entry has files');
  for (const { leaks, host } of survivors) if (leaks) scenario.violated(`leak: in ${host.name}`);
  checkLogs(world);
  await world.lake?.checkEnd();
  const difference = scenario.keyed?.difference;
  if (difference) scenario.violated(`stale: the table ends as ${difference}`);
}

function isCaughtUp({ unsettled, network, daemons, holders, groupOffsets }: World) {
  return (
    unsettled === 0 &&
    network.strays === 0 &&
    daemons.every(({ host }) => host.state !== 'frozen') &&
    holders.every(({ running, part }) => running && groupOffsets[part.partition] === part.end)
  );
}

/** The entries that were in force form one chain, and count every record once. */
function checkLogs({ scenario, topic, bucket }: World) {
  for (const { partition, records } of topic) {
    const log = bucket.history[partition]!;
    const chained = log
      .slice(1)
      .every(
        ({ previous, from }, index) => previous === log[index]!.nonce && from === log[index]!.to,
      );
    const total = (name: 'read' | 'dropped') =>
      log.reduce((sum, { counts }) => sum + counts[name], 0);
    const dropped = records.filter((record) => record.dropped).length;
    if (!chained || total('read') !== records.length || total('dropped') !== dropped) {
      scenario.violated(`miscounted: the log of partition ${partition} differs from the topic`);
    }
  }
}
