import { PAGE_BYTES } from '../../src/base/bytes/arena.js';
import type { Delivery } from '../../src/sink/sink.js';
import type { Block } from '../../src/worker/contract.js';
import { noCounts } from '../../src/worker/contract.ts';
import type { Message } from '../support/changing-table.js';
import type { Daemon } from './daemon.js';
import type { Scenario } from './scenario.js';

export const TOPIC = 'events';

interface SourceRecord {
  offset: number;
  arrivesAt: number;
  /** Every run of the transform drops it. All else differs from run to run. */
  dropped: boolean;
  /** Set if it is a database's change. */
  message: Message | undefined;
}

/** One partition's records, with gaps between offsets as compaction and markers leave. */
export class TopicPart {
  readonly records: SourceRecord[] = [];
  readonly start: number;
  readonly end: number;
  private runs = 0;

  constructor(
    readonly partition: number,
    readonly scenario: Scenario,
  ) {
    const { dice, settings, keyed } = scenario;
    this.start = dice.pick([0, 7]);
    let offset = this.start;
    const messages = keyed?.topic[partition];
    const count = messages?.length ?? settings.records;
    keyed?.parts.push(this);
    for (let index = 0; index < count; index++) {
      const [arrivesAt, message] = [(index / count) * settings.stormMs, messages?.[index]];
      this.records.push({ offset, arrivesAt, message, dropped: !message && scenario.chance(0.1) });
      offset += dice.pick([1, 1, 1, 2, 5]);
    }
    this.end = offset;
  }

  /** The next chunk, transformed, or undefined if no record has arrived. */
  async read(from: number, daemon: Daemon): Promise<Delivery | undefined> {
    const { dice, timeline } = this.scenario;
    const now = timeline.now();
    const ahead = this.records.filter(({ offset }) => offset >= from);
    const chunk = ahead.slice(0, dice.between(1, 5)).filter(({ arrivesAt }) => arrivesAt <= now);
    if (chunk.length === 0) return undefined;

    const output = daemon.worker ? await this.toRows(chunk, daemon) : this.toLines(chunk);
    const to = ahead[chunk.length]?.offset ?? this.end;
    return { ...output, to, now, caughtUp: to === this.end };
  }

  private toRows(chunk: SourceRecord[], { worker, schema, fields }: Daemon) {
    const { dice, settings } = this.scenario;
    const rows = chunk.map(({ offset, dropped, message }): [number, object] => {
      if (message) return [offset, message];
      const folder = dropped ? undefined : `folder-${dice.between(0, settings.folders)}`;
      const line = `${this.partition} ${offset} ${++this.runs} 0 1`;
      return [offset, { folder, line, ...fields() }];
    });
    return worker!.process(rows, schema, this.partition);
  }

  private toLines(chunk: SourceRecord[]) {
    const counts = { ...noCounts(), read: chunk.length };
    const outputs = chunk.flatMap((record) => this.transform(record, counts));
    const blocks = [...new Set(outputs.map(({ folder }) => folder))].map((folder): Block => {
      const own = outputs.filter((output) => output.folder === folder);
      const bytes = Buffer.from(own.map(({ line }) => line).join(''));
      return {
        kind: folder === '' ? 'dead-letter' : 'data',
        folder,
        variant: '',
        lease: { bytes },
        records: own.length,
        firstOffset: own[0]!.offset,
        lastOffset: own.at(-1)!.offset,
        rawBytes: bytes.length,
        crc32: 0,
      };
    });
    return { blocks, counts, reasons: {} };
  }

  /** A line says which run of the transform made it, and how many lines that run made. */
  private transform({ offset, dropped }: SourceRecord, counts: Delivery['counts']) {
    const { dice, settings } = this.scenario;
    if (dropped) {
      counts.dropped++;
      return [];
    }
    const failed = this.scenario.chance(0.07);
    const total = failed ? 1 : dice.pick([1, 1, 1, 2, 3]);
    counts[failed ? 'deadLetters' : 'written'] += total;
    const run = ++this.runs;
    const large = settings.largeRecords && this.scenario.chance(0.2);
    const padding = '.'.repeat(large ? PAGE_BYTES : dice.between(1, 30));
    return Array.from({ length: total }, (_, index) => ({
      offset,
      folder: failed ? '' : `folder-${dice.between(0, settings.folders)}`,
      line: `${this.partition} ${offset} ${run} ${index} ${total} ${padding}\n`,
    }));
  }
}
