import { isInArea, PenstockError, toFailure } from '../base/errors.js';
import { nameOf, seekCommand } from '../base/partition.js';
import { backoffMs, retry } from '../base/retry.js';
import { MINUTE, SECOND } from '../base/units.js';
import type { PartitionTap, Reading } from './batches/chunk.js';
import { ExpressLane } from './fetch/express-lane.js';
import { LibrdkafkaLane, type LibrdkafkaLaneOptions } from './librdkafka/librdkafka-lane.js';
import { mayHaveAlteredHeaders, type Message } from './librdkafka/messages.js';
import type { ProbeResult } from './librdkafka/probe.js';
import { Brokers } from './wire/brokers.js';
import { connectionOptions, whyUnsupported } from './wire/properties.js';
import { Topics } from './wire/topics.js';

type LaneName = 'express' | 'librdkafka';

/** After the express lane fails a partition, it stays away for this long. */
const BANS = { firstPauseMs: 2 * SECOND, maxPauseMs: 5 * MINUTE, jitter: false };
/** So many are sat out where headers are kept: librdkafka shows a record with over 100,000 as having none. */
const IDLE_BANS = 3;
/** No lane reads a partition while its leader is sought. */
const LOOKUP_TIMEOUT_MS = 5 * SECOND;

interface KafkaReaderOptions extends LibrdkafkaLaneOptions {
  express: boolean;
}

interface Route {
  reading: Reading;
  /** Undefined while neither reads it. */
  lane?: LaneName;
  bans: number;
  bannedUntil: number;
  sitsOutBan?: boolean;
  /** Takes the partition back to the express lane. */
  banTimer?: NodeJS.Timeout;
}

/** Reads each partition through the express lane where it can, and never past a gap that it cannot explain. */
export class KafkaReader {
  private readonly routes = new Map<PartitionTap, Route>();
  private readonly plain: LibrdkafkaLane;
  private readonly express: ExpressLane | undefined;
  private topics: Topics | undefined;
  /** False too once a broker has proved too old for the lane. */
  private hasExpress: boolean;

  private constructor(private readonly options: KafkaReaderOptions) {
    const { properties, memory, log } = options;
    this.plain = new LibrdkafkaLane(options, {
      accepts: (reading, records) => this.acceptsHeaders(reading, records),
      lost: (reading, finding) => this.lost(reading, finding),
    });
    const unsupported = whyUnsupported(properties);
    if (options.express && unsupported) log(`the express lane is off: ${unsupported}`);
    this.hasExpress = options.express && !unsupported;
    if (!this.hasExpress) return;
    const connection = connectionOptions(properties);
    const forLookups = { ...connection, timeoutMs: LOOKUP_TIMEOUT_MS };
    this.express = new ExpressLane({
      connection,
      memory,
      leaderOf: async (tap) => {
        const servers = properties['bootstrap.servers']!;
        const topics = (this.topics ??= new Topics(new Brokers(servers, forLookups, SECOND)));
        topics.forget(tap.topic);
        return topics.brokers.persist(() => topics.leaderOf(tap, 'give the leader of'));
      },
      addressOf: (brokerId) => this.topics?.brokers.known.get(brokerId),
      onFollowerFailure: (tap, { message }) =>
        log(
          `${nameOf(tap)} is read from its leader for a while, since its follower failed: ${message}`,
        ),
      onFailure: (tap, error) => this.leaveExpress(tap, error),
    });
  }

  static async connect(options: KafkaReaderOptions): Promise<KafkaReader> {
    const source = new KafkaReader(options);
    await source.plain.connect();
    return source;
  }

  laneOf(reading: Reading): LaneName {
    return this.routes.get(reading)?.lane ?? 'librdkafka';
  }

  start(reading: Reading): void {
    const route: Route = { reading, bans: 0, bannedUntil: 0 };
    this.routes.set(reading, route);
    void this.restart(route);
  }

  refetch(reading: Reading, damage: PenstockError): boolean {
    // librdkafka would unpack a batch that is too large, and with no limit.
    if (this.laneOf(reading) !== 'express' || damage.code === 'batch.too-large') return false;
    this.express?.remove(reading);
    this.leaveExpress(reading, damage);
    return true;
  }

  stop(reading: Reading): void {
    clearTimeout(this.routes.get(reading)?.banTimer);
    this.routes.delete(reading);
    this.express?.remove(reading);
    this.plain.remove(reading);
  }

  async close(): Promise<void> {
    for (const { reading } of this.routes.values()) this.stop(reading);
    this.topics?.brokers.close();
    await Promise.all([this.express?.close(), this.plain.close()]);
  }

  /** Reads on from the first offset without a result, once Kafka confirms that it has it. */
  private async restart(route: Route): Promise<void> {
    const { reading } = route;
    clearTimeout(route.banTimer);
    route.lane = route.banTimer = undefined;
    this.plain.remove(reading);
    const { from, recheck } = reading.rewind();
    const resume = async (): Promise<void> => {
      if (!this.routes.has(reading)) return;
      const [first, end] = await this.rangeHolding(reading, from);
      if (!this.routes.has(reading)) return;
      reading.sawEnd(end);
      this.enter(route, recheck !== undefined && recheck >= first ? recheck : from, end);
    };
    const shouldRetry = (error: unknown): boolean => {
      const failure = toFailure(error);
      if (failure.retryable) this.options.onTrouble(failure);
      return failure.retryable;
    };
    await retry(resume, { maxPauseMs: 5 * SECOND, shouldRetry }).catch((error: unknown) =>
      reading.fail(PenstockError.from(toFailure(error))),
    );
  }

  private async rangeHolding(reading: Reading, offset: number): Promise<[number, number]> {
    const { cluster } = this.options;
    const name = nameOf(reading);
    const { first, end } = await cluster.extent(reading);
    if (offset < first) {
      throw new PenstockError(
        'kafka.out-of-range',
        `offsets ${offset} to ${first - 1} of ${name} were deleted before they were stored; ` +
          `accept the loss with ${seekCommand(reading, 'earliest')}`,
      );
    }
    // An open transaction holds the end back, so only a fetch can tell.
    if (offset > end && (await this.plain.probe.look(reading, offset)).kind === 'out-of-range') {
      throw new PenstockError(
        'kafka.out-of-range',
        `${name} was stored up to offset ${offset} but now ends at ${end}: the topic was ` +
          `created anew or lost records. To store all that it has, run ${seekCommand(reading, 'earliest')}`,
      );
    }
    return [first, end];
  }

  private enter(route: Route, offset: number, end: number): void {
    const { reading } = route;
    const banMs = route.bannedUntil - Date.now();
    const isBanned = this.hasExpress && banMs > 0;
    if (isBanned) route.banTimer = setTimeout(() => void this.restart(route), banMs + 1).unref();
    if (isBanned && route.sitsOutBan) return;
    route.lane = this.hasExpress && !isBanned ? 'express' : 'librdkafka';
    if (route.lane === 'express') this.express?.add(reading, offset);
    else this.plain.add(reading, offset, end);
    this.options.onLane(reading, route.lane, offset);
  }

  private acceptsHeaders(reading: Reading, records: Message[]): boolean {
    if (!this.options.keepsHeaders || !records.some(mayHaveAlteredHeaders)) return true;
    const route = this.routes.get(reading);
    if (!route?.banTimer) {
      this.options.log(
        `${reading.topic} has headers that are empty, null or not UTF-8, which only the express ` +
          'lane keeps exactly; it is off, so null values are stored as empty',
      );
      return true;
    }
    // They wait for the ban's end.
    this.plain.remove(reading);
    route.lane = undefined;
    return false;
  }

  private leaveExpress(tap: PartitionTap, error: PenstockError): void {
    const route = this.routes.get(tap);
    if (!route) return;
    const now = Date.now();
    if (error.code === 'batch.old-format' && !error.retryable) {
      route.lane = undefined;
      return route.reading.fail(error);
    }
    if (error.code === 'kafka.version') {
      this.hasExpress = false;
      this.options.log(`the express lane is off: ${error.message}`);
    } else {
      if (now - route.bannedUntil > BANS.maxPauseMs) route.bans = 0;
      route.bannedUntil = now + backoffMs(++route.bans, BANS);
      // Waiting would not mend a batch.
      const mayPass = route.bans <= IDLE_BANS && !isInArea(error.code, 'batch');
      route.sitsOutBan = this.options.keepsHeaders && mayPass;
      this.topics?.brokers.doubt();
      const message = `${nameOf(tap)} leaves the express lane: ${error.message}`;
      this.options.onTrouble({ code: error.code, message, retryable: true });
    }
    void this.restart(route);
  }

  private lost(reading: Reading, finding: ProbeResult): void {
    const route = this.routes.get(reading);
    clearTimeout(route?.banTimer);
    if (finding.kind === 'unreadable') reading.fail(finding.error);
    else if (route) void this.restart(route);
  }
}
