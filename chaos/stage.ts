import { penstockCommand } from '../bench/contenders.js';
import { SECOND } from '../src/base/units.js';
import { OssEmulator } from '../src/local/oss-emulator/index.js';
import { until } from '../test/support/daemon.js';
import { startKafka, type Kafka, type Loaded } from '../test/support/kafka.js';
import { Auditor, type Audit } from './auditor.js';
import { Fleet } from './fleet.js';

export const TOPIC = 'events';
const GROUP = 'events-to-oss';

export interface StagePlan {
  brokers: number;
  partitions: number;
  seed: number;
  /** For the bucket's bodies, the config and the daemons' logs. */
  directory: string;
  /** Settings beside the defaults: of the daemon, of its one pipeline, and for librdkafka. */
  daemon?: object;
  pipeline?: object;
  properties?: Record<string, number>;
}

/** Real brokers, the emulator, daemons between them and an auditor that watches. */
export interface Stage {
  kafka: Kafka;
  oss: OssEmulator;
  fleet: Fleet;
  auditor: Auditor;
}

/** Sets the stage up with no daemon running yet, and takes it down whatever happens. */
export async function onStage<Result>(plan: StagePlan, play: (stage: Stage) => Promise<Result>) {
  const { brokers, directory, seed, properties } = plan;
  // A killed broker's partitions get new leaders after the session timeout, 9 s by default.
  const quickFailover = { 'broker.session.timeout.ms': 4000, 'broker.heartbeat.interval.ms': 500 };
  const kafka = await startKafka({ brokers, properties: brokers > 1 ? quickFailover : {} });
  const oss = await OssEmulator.start({ directory });
  const events = {
    source: { kafka: { brokers: kafka.brokers, topics: [TOPIC], group: GROUP, properties } },
    sink: oss.settings(TOPIC),
    ...plan.pipeline,
  };
  const config = { ...plan.daemon, pipelines: { events } };
  const fleet = new Fleet(await penstockCommand(directory, config, oss.env), directory);
  const auditor = new Auditor({ kafka, oss, topic: TOPIC, group: GROUP, seed });
  try {
    await kafka.createTopic(TOPIC, plan.partitions);
    auditor.watch(plan.partitions > 100 ? 5 * SECOND : SECOND / 2);
    return await play({ kafka, oss, fleet, auditor });
  } finally {
    await auditor.stopWatching();
    await fleet.stop('SIGKILL');
    await Promise.all([oss.stop(), kafka.stop()]);
  }
}

/** Waits for a lag of 0, for as long as the lag keeps falling. */
export async function caughtUp({ kafka }: Stage) {
  let lag = await kafka.lag(GROUP, TOPIC);
  while (lag > 0) {
    const before = lag;
    await until(
      `a lag of ${before} to fall`,
      async () => (lag = await kafka.lag(GROUP, TOPIC)) < before,
    );
  }
}

/** Stops the daemons in good order and judges the whole run. */
export async function conclude({ fleet, auditor }: Stage, loaded: Loaded): Promise<Audit> {
  await fleet.allAssigned();
  const uncleanExits = await fleet.stop('SIGTERM');
  const audit = await auditor.finish(loaded);
  return { ...audit, faults: [...audit.faults, ...fleet.crashes(), ...uncleanExits] };
}
