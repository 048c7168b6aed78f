import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { BIN } from '../test/support/daemon.js';
import type { Command } from './measure.js';
import type { Output } from './outputs.js';
import type { Workload } from './workloads.js';

export const LANES = ['auto', 'librdkafka'] as const;
export type Lane = (typeof LANES)[number];

export interface Job {
  workload: Workload;
  brokers: string;
  topic: string;
  group: string;
  output: Output;
  /** For the contender's own files. */
  directory: string;
}

/** A program that drains a topic into an output and then exits. */
export interface Contender {
  name: string;
  prepare(job: Job): Promise<Command>;
}

export function penstock(fetch: Lane): Contender {
  return {
    name: `fetch: ${fetch}`,
    async prepare({ workload: { pipeline }, brokers, topic, group, output, directory }) {
      const bench = {
        ...pipeline,
        source: { kafka: { brokers, topics: [topic], group, fetch } },
        sink: { ...pipeline.sink, ...output.sink },
      };
      return penstockCommand(directory, { pipelines: { bench } }, output.env, '--drain');
    },
  };
}

/** Saves a config and gives the command that runs the built CLI on it, with only `env` set. */
export async function penstockCommand(
  directory: string,
  config: object,
  env: Record<string, string>,
  ...flags: string[]
): Promise<Command> {
  const file = join(directory, 'penstock.yaml');
  await writeFile(file, stringify(config));
  return {
    // Under tap, every child would get its loaders through NODE_OPTIONS.
    program: 'env',
    args: [
      '-u',
      'NODE_OPTIONS',
      process.execPath,
      BIN,
      'run',
      file,
      '--http',
      '127.0.0.1:0',
      ...flags,
    ],
    env: { PATH: process.env.PATH, ...env },
  };
}
