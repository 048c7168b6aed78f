import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { whole } from '../../../bench/figures.js';
import { SECOND } from '../../../src/base/units.js';
import { CommittedReader } from '../../support/kafka/reader.js';
import { LineChecker } from '../../support/line-checker.js';
import { BROKERS, CHECKPOINT_MS, type Fault, freeze, replace } from '../faults.js';
import type { Site, Target } from './target.js';

const OUTPUT = 'mapped';
const POSITIONS = 'positions';
/** Fewer than the source has, so that several daemons' transactions mix in each. */
const OUTPUT_PARTITIONS = 5;
const MARK = 'mapped ';
const MAP = `export default ({ value, partition }) => ({ key: 'p' + partition, value: '${MARK}' + value });\n`;

/** Runs a fault while a broker hangs, which holds transactions open and delivers their requests late. */
const inTransaction =
  (fault: Fault): Fault =>
  async (stage, random) => {
    const pid = stage.kafka.brokerPid(random.between(0, BROKERS));
    if (!signal(pid, 'SIGSTOP')) return false;
    await sleep(CHECKPOINT_MS + SECOND / 2);
    const done = fault(stage, random);
    signal(pid, 'SIGCONT');
    await done;
  };

/** False if another track has just ended that broker. */
function signal(pid: number, name: NodeJS.Signals) {
  try {
    return process.kill(pid, name);
  } catch {
    return false;
  }
}

/** A map into a topic of the same cluster, which Java's consumer reads under `read_committed`. */
export async function kafkaTarget({ kafka, directory, seed }: Site): Promise<Target> {
  await writeFile(join(directory, 'map.js'), MAP);
  await kafka.createTopic(OUTPUT, OUTPUT_PARTITIONS);
  // Small segments, so that the cleaner compacts positions during the run.
  await kafka.createTopic(POSITIONS, 1, { 'cleanup.policy': 'compact', 'segment.ms': 10 * SECOND });
  const reader = await CommittedReader.start(kafka, directory);
  return {
    pipeline: {
      transforms: [{ module: './map.js' }],
      sink: { kafka: { servers: kafka.brokers, topic: OUTPUT, positionsTopic: POSITIONS } },
    },
    flags: ['--log-level', 'debug'],
    daemonFaults: {
      'kill -9 in a transaction': inTransaction(replace('SIGKILL')),
      'SIGSTOP in a transaction': inTransaction(freeze),
    },
    tracks: [
      {
        restMs: [5 * SECOND, 15 * SECOND],
        faults: {
          'output leader move': () => kafka.moveLeaders(OUTPUT),
          'positions leader move': () => kafka.moveLeaders(POSITIONS),
        },
      },
    ],
    async audit(loaded) {
      const checker = new LineChecker(seed, 'overall');
      await reader.each(OUTPUT, ({ value }) => {
        const text = String(value);
        checker.readLine(OUTPUT, text.startsWith(MARK) ? text.slice(MARK.length) : `bare ${text}`);
      });
      const verdict = checker.verdict(loaded);
      const { records, lost, repeated, reordered, foreign } = verdict;
      const summary =
        `${whole(records)} records read under read_committed\n` +
        `${lost} lost, ${repeated} repeated, ${reordered} out of order, ${foreign} altered`;
      return { ...verdict, summary };
    },
    stop: () => reader.stop(),
  };
}
