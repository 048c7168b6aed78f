import pLimit from 'p-limit';
import { PenstockError } from '../../base/errors.js';
import { nameOf, seekCommand, type TopicPartition } from '../../base/partition.js';
import { MiB, SECOND } from '../../base/units.js';
import { MAX_UNPACKED_BYTES } from '../../base/bytes/kernels.js';
import { giveBack } from '../../base/bytes/give-back.js';
import { oldFormat } from '../fetch/old-format.js';
import { Client, ERRORS, FEATURES, type KafkaLog, withDebug } from './client.js';
import { FetchLog } from './fetch-log.js';
import { modeProperties } from './fetch-modes.js';
import { buffersOf, sizeOf } from './messages.js';
import type { Properties } from '../wire/properties.js';

const PATIENCE_MS = 5 * SECOND;
const POLL_MS = 20;
const SKIPPED_RECORDS = 100;
const MAX_EMPTY_FETCHES = 5;

/** librdkafka reports a batch with one of these once, and then goes on with the next. */
const UNREADABLE = new Set([
  ERRORS.ERR__BAD_MSG,
  ERRORS.ERR__BAD_COMPRESSION,
  ERRORS.ERR__NOT_IMPLEMENTED,
]);

export type ProbeResult =
  /** The next record is at `offset`, or the partition ends there. */
  | { kind: 'record' | 'end'; offset: number }
  | { kind: 'unreadable'; error: PenstockError }
  /** A batch that librdkafka reads rightly, up to `end`. */
  | { kind: 'batch'; end: number }
  /** The broker answers, but with no record, as when it cancels a read from tiered storage. */
  | { kind: 'withheld' }
  | { kind: 'out-of-range' | 'unknown' };

type Goal = 'record' | 'batch';

/**
 * Finds out what is at one offset of one partition. In a poll for many records, an error names no
 * partition and may be lost; here, with one partition and one record, it is neither.
 */
export class Probe {
  private readonly oneAtATime = pLimit(1);
  private client: Client | undefined;
  private fetchLog: FetchLog | undefined;
  private hasMetOutlier = false;
  private closed = false;

  constructor(
    private readonly properties: Properties,
    private readonly log: KafkaLog,
    /** How long the broker may take over a fetch. */
    private readonly waitMs = POLL_MS,
  ) {}

  /** With the goal `batch`, it finds a `batch` in place of a `record`. Never rejects. */
  look(
    { topic, partition }: TopicPartition,
    offset: number,
    goal: Goal = 'record',
  ): Promise<ProbeResult> {
    return this.oneAtATime(async (): Promise<ProbeResult> => {
      if (this.closed) return { kind: 'unknown' };
      const client = await this.connect();
      // An out-of-range error outlives the assignment that met it.
      await client.poll(1);
      client.consumer.incrementalAssign([{ topic, partition, offset }]);
      try {
        return await this.firstFinding(client, { topic, partition }, offset, goal);
      } finally {
        client.consumer.incrementalUnassign([{ topic, partition }]);
        // A long fetch that is still under way would hold up the next look.
        if (this.waitMs > POLL_MS || this.hasMetOutlier) await this.disconnect();
      }
    }).catch((): ProbeResult => ({ kind: 'unknown' }));
  }

  close(): Promise<void> {
    this.closed = true;
    return this.release();
  }

  /**
   * Frees what was fetched ahead. librdkafka keeps a batch that it was unpacking when a look ended
   * until that partition is looked at again.
   */
  release(): Promise<void> {
    return this.oneAtATime(() => this.disconnect());
  }

  private async disconnect(): Promise<void> {
    await this.client?.close();
    this.client = undefined;
    this.hasMetOutlier = false;
  }

  private async connect(): Promise<Client> {
    if (this.client) return this.client;
    const properties = {
      ...modeProperties(this.waitMs > POLL_MS ? 'patient' : 'careful', this.properties),
      'max.partition.fetch.bytes': '1',
      'queued.min.messages': '1',
      'fetch.wait.max.ms': String(this.waitMs),
    };
    const client = new Client(withDebug(properties, FetchLog.DEBUG), this.log);
    client.onLog((line) => this.fetchLog?.read(line));
    return (this.client = await client.connect());
  }

  private async firstFinding(
    client: Client,
    partition: TopicPartition,
    offset: number,
    goal: Goal,
  ): Promise<ProbeResult> {
    const logged = (this.fetchLog = new FetchLog(offset));
    const deadline = performance.now() + PATIENCE_MS + this.waitMs;
    while (performance.now() < deadline && !this.closed) {
      const count = goal === 'batch' ? SKIPPED_RECORDS : 1;
      const { messages, ends, error } = await client.poll(count, goal === 'batch' ? 1 : POLL_MS);
      if (messages[0] && sizeOf(messages[0]) >= MiB) {
        buffersOf(messages[0]).forEach(giveBack);
        this.hasMetOutlier = true;
      }
      if (logged.isMisread) return { kind: 'unreadable', error: oldFormat(partition, offset) };
      if (goal === 'batch') {
        // librdkafka tells the format only when it fetches again, once its queue is empty.
        if (logged.batchEnd !== undefined) return { kind: 'batch', end: logged.batchEnd };
      } else if (messages[0]) return { kind: 'record', offset: messages[0].offset };
      else if (ends[0]) return { kind: 'end', offset: ends[0].offset };
      if (logged.fetches > MAX_EMPTY_FETCHES) return { kind: 'withheld' };
      if (!error) continue;
      if (error.code === ERRORS.ERR__AUTO_OFFSET_RESET) return { kind: 'out-of-range' };
      if (!UNREADABLE.has(error.code)) break;
      // What follows a misread record looks damaged.
      if (goal === 'batch') continue;
      return { kind: 'unreadable', error: unreadable(partition, offset, error) };
    }
    return { kind: 'unknown' };
  }
}

function unreadable(
  partition: TopicPartition,
  offset: number,
  cause: { code: number; message: string },
): PenstockError {
  const lacksZstd = cause.code === ERRORS.ERR__NOT_IMPLEMENTED && !FEATURES.includes('zstd');
  const cure = lacksZstd
    ? 'librdkafka was built without zstd: install libzstd-dev (or libzstd-devel), then run ' +
      '`npm rebuild node-rdkafka`'
    : `it is damaged or unpacks to over ${MAX_UNPACKED_BYTES / MiB} MiB. Mend the broker's copy, ` +
      `or pass it with ${seekCommand(partition, '<a later offset>')}`;
  const message = `the batch at or after offset ${offset} of ${nameOf(partition)} cannot be read (${cause.message}); ${cure}`;
  return new PenstockError('kafka.unreadable', message, { cause });
}
