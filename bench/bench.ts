import { join } from 'node:path';
import type { Codec, Kafka } from '../test/support/kafka.js';
import type { Contender } from './contenders.js';
import { mebibytes, median, seconds, table, whole } from './figures.js';
import { measure, type Usage } from './measure.js';
import { OUTPUTS } from './outputs.js';
import type { Workload } from './workloads.js';

export interface Trial {
  workload: Workload;
  contenders: Contender[];
  records: number;
  partitions: number;
  codec: Codec;
  store: keyof typeof OUTPUTS;
  runs: number;
  directory: string;
}

export interface Result {
  name: string;
  runs: Usage[];
}

/** Loads one backlog and lets the contenders drain it in turns. Wrong output is an error. */
export async function runTrial(kafka: Kafka, trial: Trial, progress: (line: string) => void) {
  const { workload, contenders, directory } = trial;
  const topic = `bench-${crypto.randomUUID()}`;
  await kafka.createTopic(topic, trial.partitions);
  const check = await workload.load(kafka, topic, { records: trial.records, codec: trial.codec });

  const results = contenders.map(({ name }): Result => ({ name, runs: [] }));
  for (let run = 1; run <= trial.runs; run++) {
    for (const [index, contender] of contenders.entries()) {
      const output = await OUTPUTS[trial.store](join(directory, 'output'));
      try {
        const group = `${topic}-${run}-${index}`;
        const job = { workload, brokers: kafka.brokers, topic, group, output, directory };
        const usage = await measure(await contender.prepare(job));
        const faults = await check(await output.dataFiles());
        if (faults.length > 0) throw new Error(`${contender.name} wrote:\n${faults.join('\n')}`);
        results[index]!.runs.push(usage);
        progress(`run ${run}, ${contender.name}: ${seconds(usage.wallMs)}, output exact`);
      } finally {
        await output.discard();
      }
    }
  }
  await kafka.deleteTopic(topic);
  return results;
}

/** Medians of time, the highest peak of memory, and the first contender against each other one. */
export function formatResults(records: number, results: Result[]) {
  const summaries = results.map(({ name, runs }) => ({
    name,
    perSecond: (records * 1000) / median(runs.map(({ wallMs }) => wallMs)),
    nanoseconds: runs.map(({ cpuMs }) => (cpuMs * 1e6) / records),
    peak: Math.max(...runs.map(({ peakRssBytes }) => peakRssBytes)),
  }));
  const rows = summaries.map(({ name, perSecond, nanoseconds, peak }) => [
    name,
    whole(perSecond),
    `${whole(median(nanoseconds))} ns`,
    `${whole(Math.min(...nanoseconds))} to ${whole(Math.max(...nanoseconds))}`,
    mebibytes(peak),
  ]);
  const first = summaries[0]!;
  const times = (ratio: number) => `${ratio.toPrecision(3)}x`;
  const ratios = summaries
    .slice(1)
    .map((other) => [
      `${first.name} / ${other.name}`,
      times(first.perSecond / other.perSecond),
      times(median(first.nanoseconds) / median(other.nanoseconds)),
      '',
      times(first.peak / other.peak),
    ]);
  return table([['', 'records/s', 'CPU per record', 'range', 'peak RSS'], ...rows, ...ratios]);
}
