import { penstockCommand } from '../../bench/contenders.js';
import { until } from './until.js';
import { startKafka, type Kafka, type Loaded } from '../support/kafka.js';
import { Fleet } from './fleet.js';
import type { Findings, Site, Target } from './targets/target.js';

export const TOPIC = 'events';
export const GROUP = 'events-to-sink';

interface StagePlan<Sink extends Target> {
  target: (site: Site) => Promise<Sink>;
  brokers: number;
  partitions: number;
  seed: number;
  /** For the bucket's bodies, the config and the daemons' logs. */
  directory: string;
  format?: Site['format'];
  perSecond?: number;
  /** Settings beside the defaults: of the daemon, of its one pipeline, and for librdkafka. */
  daemon?: object;
  pipeline?: object;
  properties?: Record<string, number>;
}

/** Real brokers, a sink, and daemons between them. */
export interface Stage<Sink extends Target = Target> {
  kafka: Kafka;
  target: Sink;
  fleet: Fleet;
}

/** Sets the stage up with no daemon running yet, and takes it down whatever happens. */
export async function onStage<Sink extends Target, Result>(
  plan: StagePlan<Sink>,
  play: (stage: Stage<Sink>) => Promise<Result>,
) {
  const { brokers, directory, properties } = plan;
  // A killed broker's partitions get new leaders after the session timeout, 9 s by default.
  const quickFailover = { 'broker.session.timeout.ms': 4000, 'broker.heartbeat.interval.ms': 500 };
  const kafka = await startKafka({ brokers, properties: brokers > 1 ? quickFailover : {} });
  let target: Sink | undefined;
  let fleet: Fleet | undefined;
  try {
    await kafka.createTopic(TOPIC, plan.partitions);
    target = await plan.target({ ...plan, kafka });
    const events = {
      source: { kafka: { brokers: kafka.brokers, topics: [TOPIC], group: GROUP, properties } },
      ...plan.pipeline,
      ...target.pipeline,
    };
    const config = { ...plan.daemon, pipelines: { events } };
    const { env = {}, flags = [] } = target;
    fleet = new Fleet(await penstockCommand(directory, config, env, ...flags), directory);
    return await play({ kafka, target, fleet });
  } finally {
    await fleet?.stop('SIGKILL');
    await Promise.resolve(target?.stop()).finally(() => kafka.stop());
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
export async function conclude({ fleet, target }: Stage, loaded: Loaded): Promise<Findings> {
  await fleet.allAssigned();
  const uncleanExits = await fleet.stop('SIGTERM');
  const audit = await target.audit(loaded);
  return { ...audit, faults: [...audit.faults, ...fleet.crashes(), ...uncleanExits] };
}
