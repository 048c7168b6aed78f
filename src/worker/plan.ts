import { hash } from 'node:crypto';
import { realpath } from 'node:fs/promises';
import { resolve } from 'node:path';
import type { Provenance } from '../formats/format.js';
import {
  badCombination,
  checkFormats,
  CONNECTION_SECTIONS,
  defaultCompression,
  outputSettings,
  type OutputSettings,
  pathOf,
  readingOf,
  writingOf,
} from '../formats/settings.js';
import { PipelineFiles } from '../formats/pipeline-files.js';
import { JsonDocument } from '../base/json/document.js';
import type { Tree } from './expressions/tree.js';
import type { CompiledModule } from './modules/load.js';
import { compileProgram, naming } from './program.js';
import { segmentsAfterTime } from './route/path-template.js';
import { recordSettings, type ProgramSettings, type RecordSettings } from './settings.js';
import { inPlace } from './steps/step.js';

/** Everything that a worker needs to process a pipeline's records. Plain data, so it clones. */
export interface RecordPlan extends ProgramSettings {
  /** By position in `records.transforms`. */
  modules: Record<number, CompiledModule>;
  /** What the input format made of the files that it names. */
  loaded: unknown;
  /** Of the settings that shape output, modules' code and other files. No secret goes into it. */
  hash: string;
  runsUserCode: boolean;
  provenance?: Provenance | undefined;
  /** How many of a folder's last names come after the last that has a time in it. */
  segmentsAfterTime: number;
  baseDir: string;
  scratchDir: string;
}

export interface PlanRequest
  extends
    Omit<ProgramSettings, 'output' | 'trees' | 'lookups'>,
    Pick<RecordPlan, 'provenance' | 'baseDir' | 'scratchDir'> {
  output: OutputSettings;
  severalTopics: boolean;
}

/** Checks a pipeline's settings together and compiles its modules, without running them. */
export async function planRecords(request: PlanRequest): Promise<RecordPlan> {
  const { messages, keepsOriginals } = request;
  const { compression } = request.output;
  const records = pick(request.records, recordSettings.shape);
  const output = {
    ...pick(request.output, outputSettings.shape),
    path: pathOf(request.output, request.severalTopics, readingOf(records).hasChanges),
    compression: compression ?? defaultCompression(request.output),
  };
  checkFormats(records, output);
  checkTime(records, output);

  // Stack traces name files by their real paths.
  const baseDir = await realpath(request.baseDir);
  const scratchDir = resolve(request.scratchDir);
  const files = new PipelineFiles(baseDir);
  const loaded = await naming([records.decode], () => readingOf(records).load?.(files));
  const modules: RecordPlan['modules'] = {};
  const lookups = await loadLookups(records, files);
  const trees = new Map<string, Tree>();
  const parts = { records, output, messages, keepsOriginals, trees, lookups };
  await compileProgram(parts, new JsonDocument(), async (index) => {
    const { compileModule } = await import('./modules/compile.js');
    modules[index] = await compileModule(records.transforms[index]!.module!, baseDir, scratchDir);
    return inPlace([]);
  });

  return {
    ...parts,
    modules,
    loaded,
    hash: hashOf(records, output, modules, files),
    runsUserCode: Object.keys(modules).length > 0,
    provenance: request.provenance,
    segmentsAfterTime: segmentsAfterTime(output.path),
    baseDir,
    scratchDir,
  };
}

async function loadLookups(
  { transforms }: RecordSettings,
  files: PipelineFiles,
): Promise<RecordPlan['lookups']> {
  const lookups: RecordPlan['lookups'] = {};
  for (const [index, { lookup }] of transforms.entries()) {
    if (!lookup) continue;
    const { loadTable } = await import('./lookup/load.js');
    lookups[index] = await naming(['transforms', index], () => loadTable(lookup, files));
  }
  return lookups;
}

/** Callers pass whole pipelines and sinks, whose other settings hold credentials. */
function pick<Settings extends object>(settings: Settings, shape: object): Settings {
  return Object.fromEntries(Object.entries(settings).filter(([name]) => name in shape)) as Settings;
}

function checkTime(records: RecordSettings, output: OutputSettings): void {
  if (typeof records.time !== 'object' || records.time.field) return;
  if (readingOf(records).readsTimes || writingOf(output).readsTimes) return;
  throw badCombination(
    'time: needs a `field`, unless `sink.schema` or `csv.columns` has times to read',
  );
}

function hashOf(
  records: RecordSettings,
  output: OutputSettings,
  modules: RecordPlan['modules'],
  files: PipelineFiles,
): string {
  const transforms = records.transforms.map((step, index) => ({
    ...step,
    module: modules[index]?.hash,
    concurrency: undefined,
    lookup: step.lookup && { ...step.lookup, file: undefined },
    hash: step.hash && { ...step.hash, secret: step.hash.secret !== undefined },
  }));
  const connections = Object.fromEntries(
    CONNECTION_SECTIONS.map((name) => [
      name,
      name === records.decode ? readingOf(records).shaping : undefined,
    ]),
  );
  const { connection } = writingOf(output);
  const shaping = JSON.stringify(
    [{ ...records, ...connections, transforms }, output, ...files.hashes],
    (_, value: unknown) =>
      typeof value === 'bigint' ? `${value}n` : value === connection ? undefined : value,
  );
  // `record:` only lifts a check, and `repair` compares this with the hashes of older logs.
  return hash('sha256', shaping.replaceAll(/(?<=["{])record:/g, '')).slice(0, 16);
}
