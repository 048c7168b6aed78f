import { sum } from '../../base/collections.js';
import type { ErrorCode, Failure } from '../../base/errors.js';
import { nameOf, type TopicPartition } from '../../base/partition.js';
import { conceal } from '../../base/secrets.js';
import { SECOND } from '../../base/units.js';
import type { CallTiming } from '../../sink/insight.js';
import type { SchemaNews } from '../../sink/schema/keeper.js';
import type { Claimed, Committed, Delivery } from '../../sink/sink.js';
import { type Logger, throttledWarnings } from '../../base/log.js';
import type { Failures } from '../../worker/contract.js';
import type { Metrics } from './metrics.js';
import type { DeadLetterExample, Reported, Trouble } from './status.js';
import { UnseenFields } from './unseen-fields.js';

const RECENT_MS = 30 * SECOND;
const MAX_LOGGED_COLUMNS = 100;

/** One pipeline's events. Each is reported here once, to the log and the metrics together. */
export class Reporter {
  recordsRead = 0;
  /** Committed since the pipeline was opened. */
  private deadLetters = 0;
  /** In words, once the sink is known. */
  deadLetterPlace: string | undefined;
  /** By topic, the newest version of the sink's schema that this daemon knows. */
  private readonly schemaVersions = new Map<string, number>();
  private readonly unseenFields = new UnseenFields();
  private readonly log: Logger;
  private readonly warn: ReturnType<typeof throttledWarnings>;
  /** By code. */
  private readonly examples = new Map<string, DeadLetterExample>();
  private lastTrouble: (Trouble & { at: number }) | undefined;

  constructor(
    readonly pipeline: string,
    log: Logger,
    readonly metrics: Metrics,
  ) {
    this.log = log.child({ pipeline });
    this.warn = throttledWarnings(this.log);
  }

  get reported(): Reported {
    const last = this.lastTrouble;
    const isRecent = last && Date.now() - last.at <= RECENT_MS;
    return {
      trouble: isRecent ? { code: last.code, message: conceal(last.message) } : undefined,
      unseenFields: this.unseenFields.all(),
      deadLetters: this.deadLetters,
      deadLetterPlace: this.deadLetterPlace && conceal(this.deadLetterPlace),
      deadLetterExamples: [...this.examples.values()].sort((a, b) => b.at.localeCompare(a.at)),
      schemaVersions: Object.fromEntries(this.schemaVersions),
    };
  }

  assigned(partitions: TopicPartition[]): void {
    this.metrics.rebalances.inc({ pipeline: this.pipeline });
    if (partitions.length > 0) this.log.info({ partitions: partitions.map(nameOf) }, 'assigned');
  }

  revoked(partitions: TopicPartition[]): void {
    this.log.info({ partitions: partitions.map(nameOf) }, 'revoked');
  }

  claimed({ topic, partition }: TopicPartition, { claim, to }: Claimed): void {
    this.log.info({ topic, partition, claim, offset: to }, 'claimed');
  }

  schema(topic: string, { table, version, changes }: Omit<SchemaNews, 'schema'>): void {
    const { added = [], retyped = [] } = changes ?? {};
    const subject = { topic, ...(table && { table }), version };
    if (version > 0) this.schemaVersions.set(table || topic, version);
    if (added.length > 0) {
      const columns = added.slice(0, MAX_LOGGED_COLUMNS);
      this.log.info({ ...subject, count: added.length, columns }, 'new columns');
    }
    if (retyped.length === 0) return;
    const columns = retyped.slice(0, MAX_LOGGED_COLUMNS);
    if (table !== undefined) return this.log.info({ ...subject, columns }, 'wider columns');
    const message = 'columns have new types; older files keep the old ones';
    this.log.warn({ ...subject, code: 'schema.retyped', columns }, message);
  }

  readonly enteredLane = (
    { topic, partition }: TopicPartition,
    lane: string,
    offset: number,
  ): void => {
    this.log.debug({ topic, partition, lane, offset }, 'fetching');
  };

  startedReading(lane: string): void {
    this.metrics.read.inc({ pipeline: this.pipeline, lane }, 0);
  }

  fetched(bytes: number): void {
    this.metrics.readBytes.inc({ pipeline: this.pipeline }, bytes);
  }

  processed(partition: TopicPartition, delivery: Delivery, lane: string): void {
    const { counts, reasons, blocks, fields } = delivery;
    const { pipeline, metrics } = this;
    if (counts.read === 0) return;
    this.unseenFields.add(fields);
    this.recordsRead += counts.read;
    metrics.read.inc({ pipeline, lane }, counts.read);
    metrics.output.inc({ pipeline }, counts.written);
    const rawBytes = sum(blocks, (block) => block.rawBytes);
    metrics.outputBytes.inc({ pipeline }, rawBytes);
    const { dropped, tombstones } = counts;
    if (dropped > 0) metrics.dropped.inc({ pipeline, reason: 'transform' }, dropped);
    if (tombstones > 0) metrics.dropped.inc({ pipeline, reason: 'tombstone' }, tombstones);
    for (const [code, failures] of Object.entries(reasons)) {
      this.failed(partition, code as ErrorCode, failures);
    }
  }

  private failed({ topic, partition }: TopicPartition, code: ErrorCode, failures: Failures): void {
    const { pipeline, deadLetterPlace = 'the sink' } = this;
    const position = { topic, partition, offset: failures.offset };
    const reason = conceal(failures.reason);
    this.metrics.deadLetters.inc({ pipeline, code }, failures.count);
    this.examples.set(code, { ...position, code, reason, at: new Date().toISOString() });
    const words = `records are becoming dead letters in ${deadLetterPlace}`;
    this.warn(code, code, words, { ...position, example: reason });
  }

  committed({ topic, partition }: TopicPartition, checkpoint: Committed): void {
    const { pipeline, metrics } = this;
    const { from, to, counts, files, durationMs } = checkpoint;
    const { written, dropped, tombstones, deadLetters } = counts;
    this.deadLetters += deadLetters;
    const outcomes = { written, dropped, tombstone: tombstones, dead_letter: deadLetters };
    for (const [outcome, count] of Object.entries(outcomes)) {
      metrics.committed.inc({ pipeline, outcome }, count);
    }
    metrics.checkpoints.observe({ pipeline }, durationMs / SECOND);

    let bytes = checkpoint.bytes ?? 0;
    const rolled: Record<string, number> = {};
    for (const { size, rolled: reason } of files) {
      bytes += size;
      rolled[reason] = (rolled[reason] ?? 0) + 1;
      metrics.files.inc({ pipeline, reason });
    }
    metrics.bytes.inc({ pipeline }, bytes);
    const summary = { topic, partition, from, to, ...counts, files: files.length, rolled, bytes };
    // A destination commits far more often than a store.
    const level = checkpoint.bytes === undefined ? 'info' : 'debug';
    this.log[level]({ ...summary, durationMs }, 'committed');
    this.tellUnseenFields();
  }

  tellUnseenFields(): void {
    for (const reason of this.unseenFields.takeNew()) {
      this.log.warn({ code: 'transform.unseen-field', reason }, 'check the spelling of a field');
    }
  }

  readonly timed = (timings: CallTiming[]): void => {
    const { pipeline, metrics } = this;
    for (const { call, seconds } of timings)
      metrics.storeCalls.observe({ pipeline, call }, seconds);
  };

  /** Something failed that will be tried again. */
  readonly trouble = ({ code, message }: Failure): void => {
    this.metrics.retries.inc({ pipeline: this.pipeline, code });
    // Inference at work, which nobody need look into.
    if (code === 'schema.changed') return this.log.info({ code, reason: message }, 'reading again');
    this.lastTrouble = { code, message, at: Date.now() };
    this.warn(code, code, message);
  };

  readonly kafkaSaid = (message: string): void => {
    this.warn(message.replace(/\d+/g, ''), 'kafka.warning', message);
  };

  stopped({ topic, partition }: TopicPartition, { code, message }: Failure): void {
    this.log.error({ topic, partition, code, reason: conceal(message) }, 'partition stopped');
  }
}
