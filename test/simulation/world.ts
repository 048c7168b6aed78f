import { Bucket } from './bucket.js';
import { Checker } from './checker.js';
import { Daemon } from './daemon.js';
import { Network } from './network.js';
import { CHECKPOINT_MS, type Scenario } from './scenario.js';
import { CatalogLake } from './tables/catalog-lake.js';
import { FolderLake } from './tables/folder-lake.js';
import type { Lake } from './tables/lake.js';
import { type Encoders, encodersOf } from './tables/rows.js';
import type { Tenure } from './tenure.js';
import { TopicPart } from './topic.js';

const SESSION_TIMEOUT_MS = 300;
const RUNNING_DAEMONS = 2;

/** A topic, a bucket, some daemons, and the consumer group that deals partitions out to them. */
export class World {
  readonly topic: TopicPart[];
  readonly checker: Checker;
  readonly bucket: Bucket;
  readonly network: Network;
  /** Set if the sink is Iceberg. */
  readonly lake: Lake | undefined;
  readonly encoders: Encoders | undefined;
  readonly daemons: Daemon[] = [];
  /** By partition. */
  readonly holders: Tenure[] = [];
  readonly groupOffsets: (number | undefined)[] = [];
  /** Rebalances that have begun, and members that have yet to hear of one. */
  unsettled = 0;

  constructor(readonly scenario: Scenario) {
    const length = scenario.settings.partitions;
    this.topic = Array.from({ length }, (_, partition) => new TopicPart(partition, scenario));
    this.checker = new Checker(scenario, this.topic);
    this.network = new Network(scenario);
    if (scenario.tables) {
      this.encoders = encodersOf(scenario.tables, scenario.settings.groupBytes!);
      this.lake = scenario.tables.hasCatalog
        ? new CatalogLake(scenario, this.checker, this.encoders)
        : new FolderLake(this.network, this.checker, this.encoders);
    }
    this.bucket = this.lake?.bucket ?? new Bucket(scenario, this.checker);
    for (const part of this.topic) this.assign(part);
    this.stir();
  }

  get survivors() {
    return this.daemons.filter(({ host }) => host.state !== 'dead');
  }

  holds(tenure: Tenure) {
    return this.holders[tenure.part.partition] === tenure;
  }

  /** Kafka refuses the offsets of a member that it has dropped. */
  commit(tenure: Tenure, offset: number) {
    const { scenario } = this;
    const { partition } = tenure.part;
    if (!this.holds(tenure)) return scenario.saw('offset refused', tenure.daemon.host.name);
    scenario.trace(`group offset of partition ${partition} is ${offset}`);
    this.groupOffsets[partition] = offset;
    if (scenario.settings.readersMoveFiles) this.bucket.moveFilesBelow(partition, offset);
  }

  missHeartbeats(daemon: Daemon) {
    this.later(SESSION_TIMEOUT_MS, () => {
      if (daemon.host.state === 'running') return;
      for (const tenure of this.holders) if (tenure.daemon === daemon) this.evict(tenure);
    });
  }

  private stir() {
    const { scenario, network } = this;
    const { dice, timeline } = scenario;
    if (!scenario.stormy) return;
    const tenure = dice.pick(this.holders);
    if (scenario.strikes('outage')) {
      network.downUntil = timeline.now() + dice.between(1, 3 * CHECKPOINT_MS);
    }
    if (scenario.strikes('rival')) this.evict(tenure);
    else if (scenario.strikes('handover')) this.handOver(tenure);
    timeline.after(dice.between(1, CHECKPOINT_MS), () => this.stir());
  }

  private handOver(tenure: Tenure) {
    const passOn = () => this.holds(tenure) && this.evict(tenure);
    tenure.daemon.host.after(0, () => tenure.finish(passOn));
    this.later(CHECKPOINT_MS, passOn);
  }

  /** The member goes on as if the partition were its own, until the news reaches it. */
  private evict(tenure: Tenure) {
    const { host } = tenure.daemon;
    this.assign(tenure.part, tenure.daemon);
    const tell = () => {
      if (host.state === 'running') tenure.drop();
      else if (host.state === 'frozen') this.later(2 * CHECKPOINT_MS, tell);
    };
    this.later(this.scenario.dice.between(1, 2 * CHECKPOINT_MS), tell);
  }

  private assign(part: TopicPart, except?: Daemon) {
    const running = this.daemons.filter(({ host }) => host.state === 'running');
    const others = running.filter((daemon) => daemon !== except);
    const daemon =
      others.length > 0 && (running.length >= RUNNING_DAEMONS || this.scenario.chance(0.5))
        ? this.scenario.dice.pick(others)
        : this.startDaemon();
    this.scenario.trace(`${daemon.host.name} is given partition ${part.partition}`);
    this.holders[part.partition] = daemon.own(part);
  }

  private startDaemon() {
    const daemon = new Daemon(`daemon-${this.daemons.length}`, this);
    this.daemons.push(daemon);
    return daemon;
  }

  private later(ms: number, action: () => void) {
    this.unsettled++;
    this.scenario.timeline.after(ms, () => {
      this.unsettled--;
      action();
    });
  }
}
