import { existsSync } from 'node:fs';
import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import type { Digest } from './digest.js';
import { COPY } from './features.js';
import { median } from './figures.js';
import type { ByRole, Times, Usage } from './measure.js';
import type { OutputFile } from './outputs.js';
import { warmCost } from './warm-cost.js';
import type { WorkloadName } from './workloads.js';

export const PENSTOCK = 'Penstock';
export const PEER = 'Flink';
export const GENERATOR_TO_FILE = 'generator to file';
/** A scan is then given up: with many equality deletes, DuckDB takes minutes and gigabytes. */
export const LONGEST_SCAN_MS = 15_000;

export interface Run extends Times {
  /** See `warmCost`. Without it, rates cover the whole process. */
  warm?: Times & { firstFetchMs: number; threadShares?: ByRole };
  peakRssBytes: number;
  outputBytes: number;
  firstFileMs?: number;
  /** DuckDB's time to read a table. */
  scanMs?: number | undefined;
}

export interface Row {
  suite: string;
  /** What sets the row's input or output apart, if anything. */
  variation: string;
  workload?: WorkloadName;
  contender: string;
  records: number;
  /** The feed set the pace, so records/s says nothing of the contender. */
  paced?: boolean;
  /** From a run below full scale, in which Flink may be cold. It counts for no target. */
  reduced?: boolean;
  digest?: Digest;
  runs: Run[];
}

export interface Results {
  /** One line each. */
  machine: string;
  software: string;
  broker: 'kafka' | 'stand-in';
  rows: Row[];
}

export function runOf(usage: Usage, files: OutputFile[]): Run {
  const { wallMs, cpuMs, peakRssBytes, startedAt } = usage;
  const outputBytes = files.reduce((sum, file) => sum + file.bytes, 0);
  const run: Run = { wallMs, cpuMs, peakRssBytes, outputBytes };
  if (files.length > 0) {
    run.firstFileMs = Math.min(...files.map((file) => file.committedAt)) - startedAt;
  }
  const warm = warmCost(usage);
  if (!warm) return run;
  const { fromMs, ...cost } = warm;
  return { ...run, warm: { ...cost, ...threadSharesSince(fromMs, usage) } };
}

function threadSharesSince(fromMs: number, { splits }: Usage) {
  const from = splits.findLast(({ wallMs }) => wallMs <= fromMs)?.cpuMs;
  const to = splits.at(-1)!.cpuMs;
  if (!from || to.workers === 0) return {};
  const spent = (Object.keys(to) as (keyof ByRole)[]).map(
    (role) => [role, to[role] - from[role]] as const,
  );
  const total = spent.reduce((sum, [, ms]) => sum + ms, 0);
  return {
    threadShares: Object.fromEntries(spent.map(([role, ms]) => [role, ms / total])) as ByRole,
  };
}

/** A figure of each run of a row. */
export type Figure = (run: Run, row: Row) => number | undefined;

export const perSecond: Figure = (run, row) => (row.records * 1000) / (run.warm ?? run).wallMs;
export const perCpuSecond: Figure = (run, row) => (row.records * 1000) / (run.warm ?? run).cpuMs;
export const peakRss: Figure = (run) => run.peakRssBytes;
export const scanTime: Figure = (run) => run.scanMs;
export const outputSize: Figure = (run) => run.outputBytes;

export const valuesOf = (row: Row, figure: Figure) =>
  row.runs.map((run) => figure(run, row) ?? NaN);
export const medianOf = (row: Row, figure: Figure) => median(valuesOf(row, figure));
export const ratioOf = (row: Row, other: Row, figure: Figure) =>
  medianOf(row, figure) / medianOf(other, figure);

export const rowsOf = ({ rows }: Results, suite: string) =>
  rows.filter((row) => row.suite === suite);

/** The tuned Flink on the same input and work. It has one job for both forms of C. */
export function peerOf(results: Results, row: Row) {
  const isVaried = row.suite === 'variations' || row.suite === 'minio';
  return rowsOf(results, isVaried ? row.suite : 'main').find(
    (other) =>
      other.contender === PEER &&
      other.workload?.[0] === row.workload?.[0] &&
      (!isVaried || other.variation === row.variation),
  );
}

export const nanosEach: Figure = (run, row) => ((run.warm ?? run).cpuMs * 1e6) / row.records;

/** A feature's CPU time, as a multiple of copying as many records unchanged. */
export function timesCopy(results: Results, row: Row) {
  const copy = rowsOf(results, 'features').find(({ variation }) => variation === COPY);
  return copy?.records === row.records ? ratioOf(row, copy, nanosEach) : NaN;
}

/** Penstock's rows of a suite, each with Flink's, where both have run. */
export function pairsOf(results: Results, suite: string) {
  return rowsOf(results, suite).flatMap((ours) => {
    const theirs = ours.contender === PENSTOCK && peerOf(results, ours);
    return theirs ? [{ ours, theirs }] : [];
  });
}

/** Puts a row in the place of an earlier measurement of the same thing, or else at the end. */
export function record({ rows }: Results, row: Row) {
  const keyOf = (of: Row) => [of.suite, of.variation, of.workload, of.contender].join();
  const index = rows.findIndex((other) => keyOf(other) === keyOf(row));
  rows[index < 0 ? rows.length : index] = row;
}

export async function readResults(path: string): Promise<Results | undefined> {
  return existsSync(path) ? JSON.parse(await readFile(path, 'utf8')) : undefined;
}

export async function writeResults(path: string, results: Results) {
  const round = (_: string, value: unknown) =>
    typeof value === 'number' && !Number.isInteger(value) ? Number(value.toPrecision(5)) : value;
  const { format } = await import('prettier');
  await mkdir(dirname(path), { recursive: true });
  await writeFile(
    path,
    await format(JSON.stringify(results, round), { parser: 'json', printWidth: 100 }),
  );
}
