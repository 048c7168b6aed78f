import { setTimeout as delay } from 'node:timers/promises';
import type { Message } from 'node-rdkafka';
import { messageOf } from '../../base/errors.js';
import { MiB, SECOND } from '../../base/units.js';
import type { ReaderOptions, Reading } from '../batches/chunk.js';
import type { Properties } from '../wire/properties.js';
import { Client, withDebug } from './client.js';
import type { Cluster } from './cluster.js';
import { type FetchMode, inflatedSize, modeProperties, PATIENT_WAIT_MS } from './fetch-modes.js';
import { Poller, type PollerEvents } from './poller.js';
import { type ProbeResult, Probe } from './probe.js';

/** A partition goes wide after this many ordinary records in a row, with as many waiting. */
const WIDE_RECORDS = 100;
const TICK_MS = SECOND / 2;
/** Between two rounds of asking where each partition ends. */
const ROUND_TICKS = 20;
/** Each costs a fetch, and many partitions stand still only because memory is short. */
const MAX_EXAMINED = 8;
/** From any ID but the zero one, which a topic has until its first metadata. */
const NEW_TOPIC_ID = /Topic (\S+) changed id from (?!A+ )/;

export interface LibrdkafkaLaneOptions extends ReaderOptions {
  properties: Properties;
  cluster: Cluster;
}

/** One partition's time with one poller. */
class Stay {
  ordinaryRecords = 0;
  ticks = 0;
  /** Where it was at the last tick, and for how many it has been there. */
  offset = -1;
  stillTicks = 0;

  constructor(
    readonly reading: Reading,
    readonly mode: FetchMode,
    readonly poller: Poller,
    /** As it was last asked. */
    public end: number,
  ) {}
}

/** Keeps each partition that librdkafka reads with the client whose fetch mode suits it. */
export class LibrdkafkaLane {
  private readonly stays = new Map<Reading, Stay>();
  /** Each is connected when it is first needed. */
  private readonly pollers = new Map<FetchMode, Promise<Poller>>();
  /** Lost because the quick probe could not look into a gap, so they come back as patient. */
  private readonly withheld = new WeakSet<Reading>();
  private retiring: Promise<unknown> = Promise.resolve();
  private careful!: Poller;
  private ticksToRound = ROUND_TICKS;
  private isAlarmed = false;

  constructor(
    private readonly options: LibrdkafkaLaneOptions,
    private readonly events: Omit<PollerEvents, 'complained'>,
    readonly probe = new Probe(options.properties, options.log),
  ) {}

  async connect(): Promise<void> {
    this.careful = await this.poller('careful');
    this.watch().catch(this.options.onFatal);
  }

  add(reading: Reading, offset: number, end: number): void {
    this.stays.set(reading, new Stay(reading, 'careful', this.careful, end));
    this.careful.add(reading, offset);
    if (this.withheld.delete(reading)) void this.shift(reading, 'patient');
  }

  remove(reading: Reading): void {
    const stay = this.stays.get(reading);
    stay?.poller.remove(reading);
    this.stays.delete(reading);
    // Its last fetch may wait for minutes at the partition's end, and hold up the next to come.
    if (stay?.mode === 'patient' && stay.poller.isEmpty) this.retire('patient');
  }

  async close(): Promise<void> {
    this.stays.clear();
    for (const mode of [...this.pollers.keys()]) this.retire(mode);
    await this.retiring;
  }

  /**
   * librdkafka stops fetching a partition whose offset is out of range, and the one error that says
   * so may be lost. So partitions that stand still short of their end are looked into, and so are
   * those that crawl, as they do through tiered storage in small fetches.
   */
  private async watch(): Promise<void> {
    while (this.pollers.has('careful')) {
      await delay(TICK_MS, undefined, { ref: false });
      const stays = [...this.stays.values()];
      for (const stay of stays) {
        const offset = stay.poller.positionOf(stay.reading) ?? stay.offset;
        stay.stillTicks = offset === stay.offset ? stay.stillTicks + 1 : 0;
        stay.offset = offset;
        stay.ticks++;
      }
      if (--this.ticksToRound <= 0) await this.round(stays);
      else await this.examine(stays.filter(isStuckEarly), () => 'early');
    }
  }

  private async round(stays: Stay[]): Promise<void> {
    const leastTicks = this.isAlarmed ? 1 : ROUND_TICKS;
    const isStill = (stay: Stay): boolean => stay.stillTicks >= leastTicks;
    this.isAlarmed = false;
    this.ticksToRound = ROUND_TICKS;
    const lagging: Stay[] = [];
    await Promise.allSettled(
      stays.map(async (stay) => {
        const { reading, offset, end: endBefore } = stay;
        reading.sawEnd((stay.end = await this.options.cluster.endOffset(reading)));
        if (isStill(stay) && stay.end === offset) void this.shift(reading, 'careful');
        else if (isStill(stay) || offset < endBefore) lagging.push(stay);
      }),
    );
    await this.examine(lagging, (stay) => (isStill(stay) ? 'still' : 'slow'));
  }

  /** Finds out why some of these lag, picking them at random. */
  private async examine(
    stays: Stay[],
    lagOf: (stay: Stay) => 'early' | 'still' | 'slow',
  ): Promise<void> {
    for (let examined = 0; examined < MAX_EXAMINED && stays.length > 0;) {
      const stay = stays.splice(Math.floor(Math.random() * stays.length), 1)[0]!;
      const { reading, offset, mode, poller } = stay;
      if (this.stays.get(reading) !== stay) continue;
      const { kind } = await (lagOf(stay) === 'slow' || mode === 'patient'
        ? this.probe.look(reading, offset)
        : poller.examine(reading, offset, lagOf(stay) === 'early'));
      if (kind === 'record') await this.probe.release();
      if (kind === 'withheld') await this.shift(reading, 'patient');
      else if (kind !== 'unknown' && mode === 'patient') await this.shift(reading, 'careful');
      // A look that found nothing cost no batch.
      if (kind !== 'withheld') examined++;
    }
  }

  private retire(mode: FetchMode): void {
    const closing = this.pollers.get(mode)?.then((poller) => poller.close());
    this.pollers.delete(mode);
    this.retiring = Promise.allSettled([this.retiring, closing]).then(() => {});
  }

  private poller(mode: FetchMode): Promise<Poller> {
    let opening = this.pollers.get(mode);
    if (!opening) {
      this.pollers.set(mode, (opening = this.open(mode)));
      opening.catch(() => this.pollers.delete(mode));
    }
    return opening;
  }

  private async open(mode: FetchMode): Promise<Poller> {
    const { properties, prefetchBytes, memory, log, onFatal } = this.options;
    const own = withDebug(modeProperties(mode, properties, prefetchBytes), 'metadata');
    const client = await new Client(own, log).connect();
    // librdkafka reads on in a topic that was created anew, from the old offsets, and says so only
    // in its debug log, before its first fetch.
    client.onLog((line) => {
      const topic = NEW_TOPIC_ID.exec(line)?.[1];
      if (!topic) return;
      const affected = [...this.stays.keys()].filter((reading) => reading.topic === topic);
      for (const reading of affected) this.lose(reading, { kind: 'unknown' });
    });
    const probe = mode === 'patient' ? new Probe(properties, log, PATIENT_WAIT_MS) : this.probe;
    const poller = new Poller(client, probe, memory, {
      accepts: (reading, records) => this.accepts(reading, records),
      lost: (reading, finding) => this.lose(reading, finding),
      complained: (message) => {
        log(message);
        this.isAlarmed = true;
        this.ticksToRound = Math.min(this.ticksToRound, 2);
      },
    });
    poller.run().catch(onFatal);
    return poller;
  }

  private accepts(reading: Reading, records: Message[]): boolean {
    const stay = this.stays.get(reading);
    if (!stay || !this.events.accepts(reading, records)) return false;
    const inflated = inflatedSize(records);
    stay.ordinaryRecords = inflated > 0 ? 0 : stay.ordinaryRecords + records.length;
    const waiting = (): number =>
      stay.poller.client.highWatermark(reading) - records.at(-1)!.offset - 1;
    const isOutgrown = {
      careful: () => stay.ordinaryRecords >= WIDE_RECORDS && waiting() >= WIDE_RECORDS,
      wide: () => inflated >= MiB,
      patient: () => waiting() <= 0,
    }[stay.mode]();
    if (isOutgrown) void this.shift(reading, stay.mode === 'careful' ? 'wide' : 'careful');
    return true;
  }

  /** The partition is read as before until the mode's client is there. Never rejects. */
  private async shift(reading: Reading, mode: FetchMode): Promise<void> {
    const stay = this.stays.get(reading);
    if (!stay || stay.mode === mode) return;
    try {
      const opening = this.poller(mode);
      const poller = await opening;
      if (this.pollers.get(mode) !== opening) return await this.shift(reading, mode);
      const offset = stay.poller.positionOf(reading);
      if (this.stays.get(reading) !== stay || offset === undefined) return;
      this.remove(reading);
      poller.add(reading, offset);
      this.stays.set(reading, new Stay(reading, mode, poller, stay.end));
    } catch (error) {
      this.options.log(messageOf(error));
    }
  }

  private lose(reading: Reading, finding: ProbeResult): void {
    if (finding.kind === 'withheld') this.withheld.add(reading);
    this.remove(reading);
    this.events.lost(reading, finding);
  }
}

/** A backlog that stands still in its first seconds is looked into before the next round. */
function isStuckEarly({ mode, ticks, stillTicks, offset, end, poller }: Stay): boolean {
  // Unless the poller is starved, a partition may only be waiting for its turn, or for memory.
  const isStarved = performance.now() - poller.starvedAt < SECOND;
  return mode === 'careful' && ticks < ROUND_TICKS && stillTicks > 1 && offset < end && isStarved;
}
