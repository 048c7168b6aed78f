import type { ChildProcess } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { until } from '../test/support/daemon.js';
import type { Contender } from './contenders.js';
import { digestOf, type Digest } from './digest.js';
import { workloadOf } from './features.js';
import type { Broker, Feed } from './feeds.js';
import { readTable } from './iceberg.js';
import { measure } from './measure.js';
import { OUTPUTS, type Output } from './outputs.js';
import { warmFilesOf } from './proc.js';
import { withRegistry } from './registry.js';
import { runOf, type Row } from './results.js';
import { WORKLOADS, type Workload, type WorkloadName } from './workloads.js';

export interface Entrant {
  contender: Contender;
  workload: WorkloadName;
  /** Takes the place of the workload's own work. */
  feature?: string;
  store?: keyof typeof OUTPUTS;
}

/** One input, and those who take turns at it. */
export interface Trial {
  variation?: string;
  feed: Feed;
  entrants: Entrant[];
  runs?: number;
}

export type Measured = Omit<Row, 'suite'>;

async function contentsOf(output: Output, folder: string, reading: Workload['output']) {
  if (reading.format === 'table') return readTable(folder, reading);
  const files = await output.dataFiles();
  return { files, digest: await digestOf(files, reading), scanMs: undefined };
}

/** Where trials run. It holds every output of the same work on the same records to one digest. */
export class Stage {
  private readonly firstOutputs = new Map<string, { contender: string; digest: Digest }>();

  constructor(
    readonly broker: Broker,
    readonly directory: string,
  ) {}

  /** Yields an entrant's row after each of its runs. Wrong output is an error. */
  async *run({ variation = '', feed, entrants, runs = 1 }: Trial): AsyncIterable<Measured> {
    const rows = entrants.map(({ contender, workload }): Measured => ({
      variation,
      workload,
      contender: contender.name,
      records: feed.records,
      ...(feed.perSecond && { paced: true }),
      runs: [],
    }));
    for (let round = 0; round < runs; round++) {
      for (const [index, entrant] of entrants.entries()) {
        const { run, digest } = await withRegistry((url) => this.runOnce(entrant, feed, url));
        yield (rows[index] = { ...rows[index]!, digest, runs: [...rows[index]!.runs, run] });
      }
    }
  }

  private async runOnce(entrant: Entrant, feed: Feed, registry: string) {
    const { broker, directory } = this;
    const { contender, store = 'file' } = entrant;
    const workload = entrant.feature ? workloadOf(entrant.feature) : WORKLOADS[entrant.workload];
    const { topics, live } = await broker.provide(feed);
    if (broker.pid && !live) warmFilesOf(broker.pid, topics[0]!);
    const folder = join(directory, 'output');
    const output = await OUTPUTS[store](folder);
    try {
      const job = { workload, brokers: broker.brokers, topics, output, registry, directory };
      const command = await contender.prepare({ ...job, liveUntil: live?.ends });
      const sendLive = async (child: ChildProcess) => {
        if (!live) return;
        // A quiet broker means that all was read only if the reader had started.
        if (contender.endless) await until('the store is open', () => existsSync(folder));
        await live.send();
        if (contender.endless) child.kill('SIGTERM');
      };
      const usage = await measure(command, { brokerPid: broker.pid, beside: sendLive });
      const { files, digest, scanMs } = await contentsOf(output, folder, workload.output);
      this.check(entrant, workload, feed, digest);
      return { run: { ...runOf(usage, files), scanMs }, digest };
    } finally {
      await output.discard();
    }
  }

  private check(
    entrant: Entrant,
    { kept, addsLines, flink }: Workload,
    feed: Feed,
    digest: Digest,
  ) {
    const { contender, workload, feature } = entrant;
    const { size, records } = feed;
    const expected = Math.round(records * kept);
    if (addsLines ? digest.records <= expected : digest.records !== expected) {
      throw new Error(`${contender.name} wrote ${digest.records} records of ${expected}`);
    }
    const work = [feature ?? flink.job, size, records].join();
    const first = this.firstOutputs.get(work) ?? { contender: contender.name, digest };
    this.firstOutputs.set(work, first);
    if (first.digest.sum !== digest.sum) {
      throw new Error(
        `${contender.name} wrote other records than ${first.contender} on ${workload}`,
      );
    }
  }
}
