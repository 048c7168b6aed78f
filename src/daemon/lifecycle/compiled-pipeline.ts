import { hash } from 'node:crypto';
import { mkdir, mkdtemp, readdir, readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { describeSource } from '../../ingest/sources/list.js';
import type { RecordPlan } from '../../worker/plan.js';
import { planPipeline } from './plan-pipeline.js';
import type { PipelineConfig } from '../settings.js';

/** librdkafka reads these files once, as a client is made. */
const FILE_PROPERTY = /^ssl\.\w+\.location$/;
const STORE_VARIABLE = /^(ALIBABA_CLOUD|OSS|AWS)_/;

/** All that a pipeline is built from, as it stood on disk at one moment. */
export interface CompiledPipeline {
  config: PipelineConfig;
  plan: RecordPlan;
  /** Holds the compiled modules. */
  scratchDir: string;
  /** Hashes of secrets that the config does not hold, which a reload must still notice. */
  secrets: { kafka: string; store: string };
}

/** Checks a pipeline's settings and compiles its modules, into a new folder of `parentDir`. */
export async function compilePipeline(
  config: PipelineConfig,
  parentDir: string,
): Promise<CompiledPipeline> {
  // A cleaner of old temporary files may have taken it, if no pipeline was using it.
  await mkdir(parentDir, { recursive: true, mode: 0o700 });
  const scratchDir = await mkdtemp(join(parentDir, 'pipeline-'));
  const plan = await planPipeline(config, scratchDir);
  const storeVariables = Object.entries(process.env).filter(([name]) => STORE_VARIABLE.test(name));
  const secrets = { kafka: hashOf(await readTlsFiles(config)), store: hashOf(storeVariables) };
  return { config, plan, scratchDir, secrets };
}

/** Removes the folders of all other pipelines, those that failed to compile included. */
export async function discardAllBut(kept: CompiledPipeline[], parentDir: string): Promise<void> {
  const used = new Set(kept.map(({ scratchDir }) => scratchDir));
  const folders = (await readdir(parentDir).catch(() => [])).map((name) => join(parentDir, name));
  const unused = folders.filter((folder) => !used.has(folder));
  // What is left goes with the daemon's whole scratch directory.
  await Promise.allSettled(unused.map((folder) => rm(folder, { recursive: true, force: true })));
}

export function areAlike(a: CompiledPipeline, b: CompiledPipeline): boolean {
  return (
    a.plan.hash === b.plan.hash && isDeepStrictEqual([a.config, a.secrets], [b.config, b.secrets])
  );
}

/** One place in the consumer group can serve both. */
export function readAlike(a: CompiledPipeline, b: CompiledPipeline): boolean {
  return a.secrets.kafka === b.secrets.kafka && isDeepStrictEqual(a.config.source, b.config.source);
}

function readTlsFiles({ source }: PipelineConfig): Promise<string[]> {
  const { properties = {} } = describeSource(source).reads?.cluster ?? {};
  const files = Object.entries(properties).filter(([name]) => FILE_PROPERTY.test(name));
  // Some name a directory, or `probe`.
  return Promise.all(files.map(([, path]) => readFile(path, 'base64').catch(() => '')));
}

function hashOf(value: unknown): string {
  return hash('sha256', JSON.stringify(value));
}
