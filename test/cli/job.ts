import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Test } from 'tap';
import { type Entry, entryKey, logFolder } from '../../src/sink/commit/entry.js';
import {
  type CliOptions,
  drain,
  linesOf,
  penstock,
  startDaemon,
  temporaryDirectory,
  visibleFiles,
  writeConfig,
} from '../support/daemon.js';
import { SHORT_SESSION } from '../support/mock-kafka.js';

export interface Settings {
  kafka?: object;
  sink?: object;
  [setting: string]: unknown;
}

/** One pipeline, named as its topic and its group are, into a directory unless told otherwise. */
export class Job {
  readonly config: string;

  constructor(
    readonly t: Test,
    readonly brokers: string,
    readonly topic: string,
    readonly settings: Settings = {},
    readonly env: Record<string, string> = {},
    readonly directory = temporaryDirectory(t),
  ) {
    const { kafka, sink, ...rest } = settings;
    const pipeline = {
      source: {
        kafka: { brokers, topics: [topic], group: topic, properties: SHORT_SESSION, ...kafka },
      },
      checkpoint: '200ms',
      ...rest,
      sink: { url: this.url, path: 'data', ...sink },
    };
    this.config = writeConfig(t, { workers: 1, pipelines: { [topic]: pipeline } });
  }

  get url() {
    return pathToFileURL(this.directory).href;
  }

  /** The same job after a deploy. */
  with(changes: Settings, directory = this.directory) {
    const settings = { ...this.settings, ...changes };
    return new Job(this.t, this.brokers, this.topic, settings, this.env, directory);
  }

  /** `words` are split at spaces. */
  run(words: string, options: CliOptions = {}) {
    const [command, ...flags] = words.split(' ');
    return penstock(this.t, [command!, this.config, ...flags], { env: this.env, ...options });
  }

  start() {
    return startDaemon(this.t, [this.config], { env: this.env });
  }

  async drain() {
    const daemon = await drain(this.t, [this.config], { env: this.env });
    if (daemon.exit !== 0) throw new Error(`The drain ended with ${daemon.exit}\n${daemon.stderr}`);
  }

  lines() {
    return linesIn(this.directory);
  }

  /** Oldest first. */
  entries(partition = 0): Entry[] {
    const folder = join(this.directory, logFolder({ topic: this.topic, partition }));
    const names = readdirSync(folder).sort().reverse();
    return names.map((name) => JSON.parse(readFileSync(join(folder, name), 'utf8')));
  }

  entryPath(seq: number, partition = 0) {
    return join(this.directory, entryKey({ topic: this.topic, partition }, seq));
  }

  writeEntry(entry: Entry, partition = 0) {
    writeFileSync(this.entryPath(entry.seq, partition), JSON.stringify(entry));
  }
}

export function linesIn(directory: string) {
  return linesOf(visibleFiles(directory).values()).sort();
}

/** Lines that sort as their numbers do. */
export function numbered(from: number, until: number) {
  return Array.from(
    { length: until - from },
    (_, n) => `line ${String(from + n).padStart(4, '0')}`,
  );
}

export function jsonLines(text: string) {
  return text
    .split('\n')
    .slice(0, -1)
    .map((line) => JSON.parse(line));
}
