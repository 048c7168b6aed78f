import { basename } from 'node:path';
import type { Codec, Kafka } from '../test/support/kafka.js';
import { LineChecker } from '../test/support/line-checker.js';
import type { OutputFile } from './outputs.js';

/** Lists what is wrong with a run's files. */
export type Check = (files: OutputFile[]) => Promise<string[]>;

export interface Workload {
  title: string;
  /** Penstock's settings, apart from the source and the sink's place. */
  pipeline: { sink?: object; [setting: string]: unknown };
  load(kafka: Kafka, topic: string, backlog: { records: number; codec: Codec }): Promise<Check>;
}

const csvLines: Workload = {
  title: '27 B CSV lines, unchanged',
  pipeline: {},
  async load(kafka, topic, backlog) {
    const loaded = await kafka.load(topic, backlog);
    return async (files) => {
      const checker = new LineChecker(loaded.seed, 'overall');
      // A name starts with its partition and first offset, whatever folder it is in.
      const byName = (a: OutputFile, b: OutputFile) =>
        basename(a.name) < basename(b.name) ? -1 : 1;
      for (const file of files.toSorted(byName)) await checker.read(file.name, file.read());
      return checker.verdict(loaded).faults;
    };
  },
};

export const WORKLOADS = { lines: csvLines };
