import { chmod, writeFile } from 'node:fs/promises';
import { delimiter, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { stringify } from 'yaml';
import { BIN } from '../test/support/daemon.js';
import type { Command } from './measure.js';
import type { Output } from './outputs.js';
import type { Workload } from './workloads.js';

const NAME_THREADS = fileURLToPath(new URL('name-threads.cjs', import.meta.url));

export interface Job {
  workload: Workload;
  brokers: string;
  topics: string[];
  output: Output;
  /** A Schema Registry's URL. */
  registry?: string;
  /** For the contender's own files. */
  directory: string;
  /** The topic is still filling, so the contender runs until SIGTERM or these offsets. */
  liveUntil?: number[] | undefined;
}

/** A program that reads a topic into an output and then exits. */
export interface Contender {
  name: string;
  /** On a live feed it waits for SIGTERM. */
  endless?: boolean;
  prepare(job: Job): Promise<Command>;
}

interface Launch {
  env?: Record<string, string>;
  /** The CLI of another build. */
  bin?: string | undefined;
  /** These take the place of any on the CLI's `#!` line. */
  nodeFlags?: string[];
}

export function penstock(
  name: string,
  options: Launch & {
    fetch?: 'auto' | 'librdkafka';
    /** In place of the job's own, which asks for no login. */
    listener?: { brokers: string; properties: Record<string, string> };
  } = {},
): Contender {
  const { fetch, listener } = options;
  return {
    name,
    endless: true,
    prepare({ workload: { pipeline }, brokers, topics, output, registry, directory, liveUntil }) {
      const bench = {
        source: { kafka: { brokers, topics, group: crypto.randomUUID(), fetch, ...listener } },
        ...pipeline,
        ...(pipeline.decode === 'avro' && { avro: { registry } }),
        sink: { ...pipeline.sink, ...output.sink },
      };
      const env = { ...output.env, ...options.env, NODE_OPTIONS: `--require "${NAME_THREADS}"` };
      const flags = liveUntil ? [] : ['--drain'];
      return commandFor(directory, { pipelines: { bench } }, flags, { ...options, env });
    },
  };
}

/** Saves a config and gives the command that runs the built CLI on it, with only `env` set. */
export const penstockCommand = (
  directory: string,
  config: object,
  env: Record<string, string>,
  ...flags: string[]
) => commandFor(directory, config, flags, { env });

async function commandFor(
  directory: string,
  config: object,
  flags: string[],
  launch: Launch,
): Promise<Command> {
  const { bin = BIN, nodeFlags = [], env: { NODE_OPTIONS = '', ...env } = {} } = launch;
  const file = join(directory, 'penstock.yaml');
  await writeFile(file, stringify(config));
  // It is run as users run it, by its `#!` line. npm sets this mode when it installs the package.
  await chmod(bin, 0o755);
  const cli = nodeFlags.length > 0 ? ['node', ...nodeFlags, bin] : [bin];
  return {
    // Under tap, every child would get its loaders through NODE_OPTIONS.
    program: 'env',
    args: [`NODE_OPTIONS=${NODE_OPTIONS}`, ...cli, 'run', file, '--http', '127.0.0.1:0', ...flags],
    env: { PATH: [dirname(process.execPath), process.env.PATH].join(delimiter), ...env },
  };
}
