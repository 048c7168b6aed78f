import type { Writable } from 'node:stream';
import { ByteWriter } from '../../base/bytes/byte-writer.js';
import { type ErrorCode, PenstockError } from '../../base/errors.js';
import { printable } from '../../base/printable.js';
import { withTemporaryFolder } from '../../base/temporary-folder.js';
import { appendBatches } from '../../kafka/batches/packer.js';
import { topicChoiceOf } from '../../ingest/sources/list.js';
import type { Writing } from '../../formats/format.js';
import { readingOf, writingOf } from '../../formats/settings.js';
import { planPipeline } from '../../daemon/lifecycle/plan-pipeline.js';
import type { PipelineConfig } from '../../daemon/settings.js';
import { parseEnvelope } from '../../formats/envelope/parse.js';
import { selectPipeline } from '../selection.js';
import { processSamples } from '../../worker/pool/samples.js';
import { UnseenFields } from '../../daemon/telemetry/unseen-fields.js';
import type { Block, ChunkOutput } from '../../worker/contract.js';
import { QUOTED } from '../../worker/fields/field-path.js';
import { openTimeReader } from '../../formats/time/reader.js';
import {
  hasBinaryValues,
  NEEDS_ENVELOPES,
  readEntries,
  readSamples,
  type SampleText,
} from './samples.js';
import { refuse } from '../usage.js';

export interface TestOptions {
  /** The file of expected outputs. Without it, the outputs are printed. */
  expect?: string;
  /** Needed if the config has several. */
  pipeline?: string;
  /** Samples are envelopes or dead letters, with keys and headers, and not bare values. */
  envelopes?: boolean;
  /** Each output starts with its folder. */
  folders?: boolean;
  topic?: string;
  /** The clock, and the timestamp of samples that have none, as ISO text. */
  now?: string;
}

interface Streams {
  stdout: Writable;
  stderr: Writable;
}

/** Fixed, so that a test gives the same result on any day. */
const DEFAULT_NOW = '2024-01-01T00:00:00Z';
const SHOWN_DIFFERENCES = 20;
const SPACE_OUTSIDE_STRINGS = new RegExp(String.raw`(${QUOTED})|\s+`, 'g');

/** Runs samples through a pipeline's processor. Rejects with `transform.mismatch` on a difference. */
export async function testPipeline(
  configPath: string,
  samplesPath: string,
  options: TestOptions,
  { stdout, stderr }: Streams = process,
): Promise<void> {
  const { pipeline } = await selectPipeline(configPath, { pipeline: options.pipeline });
  const expected = options.expect === undefined ? undefined : await readEntries(options.expect);
  const strays: string[] = [];
  const actual = await runSamples(pipeline, samplesPath, options, stderr, (code, reason) => {
    if (code === 'transform.stray-error') strays[0] ??= reason;
    else stderr.write(`note: ${printable(reason)}\n`);
  });
  if (!expected) stdout.write(actual.map(({ text }) => `${printable(text)}\n`).join(''));
  if (strays[0]) throw new PenstockError('transform.threw', strays[0]);
  if (!expected) return;

  // A file of expectations cannot hold a blank line.
  const lines = actual.filter(({ text }) => text.trim() !== '');
  const differences = differencesOf(expected, lines);
  if (differences.length === 0) {
    stdout.write(`ok: ${lines.length} lines as expected\n`);
    return;
  }
  stdout.write(differences.slice(0, SHOWN_DIFFERENCES).join(''));
  throw new PenstockError(
    'transform.mismatch',
    `${differences.length} of the lines differ from ${options.expect} (- expected, + actual)`,
  );
}

async function instantOf(text: string): Promise<number> {
  const bytes = Buffer.from(text);
  const times = await openTimeReader('kafka', 'UTC');
  if (times.read(bytes, 0, bytes.length)) return times.milliseconds();
  refuse(`--now: expected a time such as ${DEFAULT_NOW}`);
}

async function runSamples(
  pipeline: PipelineConfig,
  path: string,
  options: TestOptions,
  notes: Writable,
  warn: (code: ErrorCode, reason: string) => void,
): Promise<SampleText[]> {
  const { topics = [] } = topicChoiceOf(pipeline.source);
  const now = await instantOf(options.now ?? DEFAULT_NOW);
  const reading = readingOf(pipeline);
  const samples = await readSamples(path, {
    areEnvelopes: options.envelopes ?? false,
    topic: options.topic ?? topics[0] ?? pipeline.name,
    now,
    reading,
  });

  return withTemporaryFolder('test', async (scratchDir) => {
    const planned = await planPipeline(pipeline, scratchDir);
    // Bare samples became UTF-8 as their file was read.
    if (!options.envelopes) planned.records.charset = undefined;
    const plan = { ...planned, output: { ...planned.output, compression: 'none' as const } };
    const report = new TestOutput(writingOf(plan.output), options.folders ?? false, notes);
    const chunks = samples.map((sample) => {
      const { topic, partition, place } = sample;
      const batch = new ByteWriter(0);
      appendBatches([sample], batch);
      return { topic, partition, place, now, bytes: batch.view() };
    });
    await processSamples(plan, chunks, {
      timeoutMs: pipeline.errors.timeout,
      warn,
      onOutput: (output, place) => report.add(output, place),
    });
    for (const sentence of report.unseenFields.all()) notes.write(`note: ${sentence}\n`);
    if (report.hasDeadLetters && !options.envelopes && hasBinaryValues(reading)) {
      notes.write(`note: ${NEEDS_ENVELOPES}\n`);
    }
    return report.lines;
  });
}

/** The lines that are printed or compared, each with the sample that made it. */
class TestOutput {
  readonly lines: SampleText[] = [];
  readonly unseenFields = new UnseenFields();
  hasDeadLetters = false;
  private header = '';

  constructor(
    private readonly writing: Writing,
    private readonly showsFolders: boolean,
    private readonly notes: Writable,
  ) {}

  add({ blocks, counts, fields }: ChunkOutput, place: string): void {
    this.unseenFields.add(fields);
    if (counts.dropped > 0) this.notes.write(`${place}: dropped\n`);
    if (counts.tombstones > 0) this.notes.write(`${place}: a tombstone, so not written\n`);
    for (const block of blocks) {
      for (const text of this.linesOf(block, place)) this.lines.push({ text, place });
    }
  }

  private linesOf({ kind, lease, folder, variant }: Block, place: string): string[] {
    let text = Buffer.from((lease as { bytes: Uint8Array }).bytes).toString();
    if (kind === 'dead-letter') {
      const { code, reason } = parseEnvelope(text);
      this.hasDeadLetters = true;
      this.notes.write(`${place}: dead letter: ${printable(String(reason))}\n`);
      return [`dead letter: ${code}`];
    }
    if (this.writing.hasHeader && variant !== this.header)
      text = (this.header = variant).replace(/^\uFEFF/, '') + text;
    const lines = text.split('\n').slice(0, -1);
    return this.showsFolders ? lines.map((line) => `${folder}/ ${line}`) : lines;
  }
}

/** Spacing within JSON does not count. Digits, and the order of fields, do. */
function isSameLine(expected: SampleText | undefined, actual: SampleText | undefined): boolean {
  if (!expected || !actual) return false;
  const [left, right] = [expected, actual].map(({ text }) =>
    printable(text).replace(
      /^\s*(.*?\/ )?([{[].*[}\]])\s*$/s,
      (_, folder: string = '', json: string) => {
        return folder + json.replace(SPACE_OUTSIDE_STRINGS, '$1');
      },
    ),
  );
  return left === right;
}

/** Lines that agree at the end are set aside, so that one missing line is one difference. */
function differencesOf(expected: SampleText[], actual: SampleText[]): string[] {
  let tail = 0;
  while (isSameLine(expected.at(-1 - tail), actual.at(-1 - tail))) tail++;
  const wanted = expected.slice(0, expected.length - tail);
  const got = actual.slice(0, actual.length - tail);

  const show = (sign: string, entry: SampleText | undefined): string =>
    entry ? `${sign} ${printable(entry.text)}    (${entry.place})\n` : '';
  return Array.from({ length: Math.max(wanted.length, got.length) }, (_, i) =>
    isSameLine(wanted[i], got[i]) ? '' : show('-', wanted[i]) + show('+', got[i]),
  ).filter((difference) => difference !== '');
}
