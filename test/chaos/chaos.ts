import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { SECOND } from '../../src/base/units.js';
import { until } from './until.js';
import {
  BROKERS,
  CHECKPOINT_MS,
  DAEMONS,
  MAX_POLL_INTERVAL_MS,
  SESSION_TIMEOUT_MS,
  tracksFor,
  type Track,
} from './faults.js';
import { Random } from './random.js';
import { caughtUp, conclude, onStage, TOPIC, type Stage } from './stage.js';
import { kafkaTarget } from './targets/kafka.js';
import { ossTarget } from './targets/oss.js';
import { s3Target } from './targets/s3.js';
import type { Findings, Site, Target } from './targets/target.js';

export const SINKS = { oss: ossTarget, s3: s3Target, kafka: kafkaTarget };

export interface ChaosPlan {
  sink: keyof typeof SINKS;
  format?: Site['format'];
  durationMs: number;
  /** Sent at a steady rate while the faults go on. */
  records: number;
  seed: number;
  /** How many times to time a restart after `kill -9`, before other faults begin. */
  restarts: number;
  directory: string;
}

interface ChaosReport {
  audit: Findings;
  faultCounts: Map<string, number>;
  /** From a new daemon getting partitions to its first commit. */
  recoveryMs: { calm: number[]; amidFaults: number[] };
}

export function runChaos(plan: ChaosPlan, progress: (line: string) => void = () => {}) {
  const { durationMs, records, seed, directory, format } = plan;
  const perSecond = records / (durationMs / SECOND);
  const settings = {
    daemon: { workers: 1 },
    pipeline: { checkpoint: `${CHECKPOINT_MS}ms` },
    properties: {
      'session.timeout.ms': SESSION_TIMEOUT_MS,
      'heartbeat.interval.ms': SESSION_TIMEOUT_MS / 8,
      'max.poll.interval.ms': MAX_POLL_INTERVAL_MS,
    },
  };
  const target: (site: Site) => Promise<Target> = SINKS[plan.sink];
  const stagePlan = {
    target,
    brokers: BROKERS,
    partitions: 12,
    seed,
    directory,
    format,
    perSecond,
    ...settings,
  };

  return onStage(stagePlan, async (stage): Promise<ChaosReport> => {
    const { kafka, fleet } = stage;
    const warmUp = kafka.startLoad(TOPIC, { seed, perSecond, records: 1e9 });
    // A failure below ends the load too, which must not hide it.
    warmUp.done.catch(() => {});
    for (let count = 0; count < DAEMONS; count++) fleet.add();
    await fleet.allAssigned();
    const calm: number[] = [];
    while (calm.length < plan.restarts) calm.push(await timeRestart(stage));
    const startedCalmly = fleet.everStarted.length;

    const load = kafka.load(TOPIC, { after: await warmUp.stop(), perSecond, records });
    const [loaded, faultCounts] = await Promise.all([load, playTracks(stage, plan, progress)]);
    progress('the faults are over; waiting for a lag of 0');
    await caughtUp(stage);

    const audit = await conclude(stage, loaded);
    const amidFaults = fleet.everStarted.slice(startedCalmly).flatMap((it) => it.recoveryMs ?? []);
    return { audit, faultCounts, recoveryMs: { calm, amidFaults } };
  });
}

async function timeRestart({ fleet }: Stage) {
  await until('every daemon to commit', () => fleet.members.every((it) => it.firstCommitAt));
  await fleet.remove(fleet.members[0]!, 'SIGKILL');
  const daemon = fleet.add();
  await until(`a commit in ${daemon.logPath}`, () => daemon.recoveryMs !== undefined);
  return daemon.recoveryMs!;
}

async function playTracks(stage: Stage, plan: ChaosPlan, progress: (line: string) => void) {
  const counts = new Map<string, number>();
  const endAt = Date.now() + plan.durationMs;
  const failure = new AbortController();
  const note = (event: string) =>
    appendFileSync(join(plan.directory, 'faults.log'), `${new Date().toISOString()} ${event}\n`);

  /** Deals the track's faults like cards, so each kind comes round. The first deal is finished. */
  async function play({ faults, restMs, isReady = () => true }: Track, random: Random) {
    for (let deal = 0; ; deal++) {
      for (const [name, fault] of random.shuffled(Object.entries(faults))) {
        await until(`the time for ${name}`, () => isReady(stage) || Date.now() > endAt);
        if (failure.signal.aborted || (deal > 0 && Date.now() > endAt)) return;
        note(`begin ${name}`);
        const counted = (await fault(stage, random.fork())) !== false;
        note(`end ${name}`);
        if (counted) counts.set(name, (counts.get(name) ?? 0) + 1);
        if (counted) progress(`fault ${total(counts)}: ${name}`);
        await sleep(random.between(...restMs));
      }
    }
  }

  const random = new Random(plan.seed);
  await Promise.all(
    tracksFor(stage.target).map((track) =>
      play(track, random.fork()).catch((error) => failure.abort(error)),
    ),
  );
  failure.signal.throwIfAborted();
  return counts;
}

export function total(counts: Map<string, number>) {
  return [...counts.values()].reduce((sum, count) => sum + count, 0);
}
