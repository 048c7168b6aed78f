import type { Scenario } from './scenario.js';
import type { TopicPart } from './topic.js';

interface Outputs {
  run: number;
  total: number;
  indexes: Set<number>;
}

interface VisibleFile {
  partition: number;
  lastOffset: number;
}

/** Judges what readers see by the topic and the files' bytes. It shares no code with the protocol. */
export class Checker {
  /** Every file that has been visible, moved or not. */
  readonly files = new Map<string, VisibleFile>();
  /** By partition, then offset. */
  private readonly outputs: Map<number, Outputs>[];

  constructor(
    readonly scenario: Pick<Scenario, 'violated'>,
    readonly topic: Pick<TopicPart, 'records'>[],
  ) {
    this.outputs = topic.map(() => new Map());
  }

  fileAppeared(key: string, text: string) {
    const [, body = '', size] = /^head\n((?:(?:\d+ ){5}\.+\n)+)tail (\d+)\n$/.exec(text) ?? [];
    if (body.length !== Number(size)) return this.scenario.violated(`torn: ${key} is not whole`);
    this.linesAppeared(key, body.trimEnd().split('\n'));
  }

  linesAppeared(key: string, lines: string[]) {
    const { scenario } = this;
    if (this.files.has(key)) scenario.violated(`changed: ${key} was written again`);
    let lastOffset = -1;
    for (const line of lines) {
      const { partition, offset } = this.lineAppeared(key, line);
      if (offset < lastOffset)
        scenario.violated(`order: ${offset} follows ${lastOffset} in ${key}`);
      lastOffset = offset;
      this.files.set(key, { partition, lastOffset });
    }
  }

  /** A table's rows come one by one, since its files are rewritten and have no order. */
  lineAppeared(key: string, line: string) {
    const { scenario } = this;
    const [partition = 0, offset = 0, run = 0, index = 0, total = 0] = line
      .split(' ', 5)
      .map(Number);
    const outputs = this.outputs[partition]!.get(offset) ?? { run, total, indexes: new Set() };
    if (outputs.run !== run || outputs.indexes.has(index)) {
      scenario.violated(`duplicate: offset ${offset} of partition ${partition} again in ${key}`);
    }
    outputs.indexes.add(index);
    this.outputs[partition]!.set(offset, outputs);
    return { partition, offset };
  }

  /** Called for every offset that an owner offers to Kafka, whether or not Kafka takes it. */
  offsetOffered(partition: number, offset: number) {
    const missing = this.firstMissing(partition);
    if (missing >= offset) return;
    this.scenario.violated(`early commit: ${offset} of partition ${partition} before ${missing}`);
  }

  requireEverything() {
    for (const partition of this.topic.keys()) {
      const missing = this.firstMissing(partition);
      if (missing < Infinity) this.scenario.violated(`loss: ${missing} of partition ${partition}`);
    }
  }

  private firstMissing(partition: number) {
    const record = this.topic[partition]!.records.find(({ offset, dropped }) => {
      const outputs = this.outputs[partition]!.get(offset);
      return !dropped && (!outputs || outputs.indexes.size < outputs.total);
    });
    return record?.offset ?? Infinity;
  }
}
