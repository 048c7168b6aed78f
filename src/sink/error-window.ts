import { groupBy, sum } from '../base/collections.js';
import { PenstockError } from '../base/errors.js';
import { nameOf, type TopicPartition } from '../base/partition.js';
import type { Delivery } from './sink.js';

const WINDOW_RECORDS = 1000;
/** Among fewer, a few bad records are bad luck rather than a bad deploy. */
const MIN_RECORDS = 100;

export interface ErrorPolicy {
  maxErrorRatio: number;
  /** In words. */
  deadLetterPlace?: string;
}

/** Counts dead letters among a partition's recent records, to the nearest chunk. */
export class ErrorWindow {
  private readonly chunks: Pick<Delivery, 'counts' | 'reasons'>[] = [];
  private read = 0;
  private failed = 0;

  /** Adds a chunk, and throws the stop that `errors.maxRatio` asks for. */
  check({ counts, reasons, to }: Delivery, partition: TopicPartition, policy: ErrorPolicy): void {
    if (counts.read === 0) return;
    this.chunks.push({ counts, reasons });
    this.read += counts.read;
    this.failed += counts.deadLetters;
    while (this.read - this.chunks[0]!.counts.read >= WINDOW_RECORDS) {
      const oldest = this.chunks.shift()!.counts;
      this.read -= oldest.read;
      this.failed -= oldest.deadLetters;
    }
    if (this.read < MIN_RECORDS || this.failed <= policy.maxErrorRatio * this.read) return;
    const place = policy.deadLetterPlace ?? 'the sink';
    throw new PenstockError(
      'record.too-many-failures',
      `${this.failed} of the ${this.read} records before offset ${to} of ${nameOf(partition)} ` +
        `failed, which is over errors.maxRatio. ${this.example()}. Dead letters since the last ` +
        `checkpoint do not reach ${place}, but \`penstock run --dry-run\` prints them. Mend the ` +
        'pipeline or raise that setting',
    );
  }

  /** Of the commonest code. */
  private example(): string {
    const all = this.chunks.flatMap(({ reasons }) => Object.entries(reasons));
    const totals = [...groupBy(all, ([code]) => code)].map(([code, own]) => ({
      ...own.at(-1)![1],
      code,
      count: sum(own, ([, { count }]) => count),
    }));
    const { code, count, offset, reason } = totals.reduce((a, b) => (b.count > a.count ? b : a));
    return `${count} with ${code}, as at offset ${offset}: ${reason.replace(/\.$/, '')}`;
  }
}
