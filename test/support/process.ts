// Runs settings over records with the real plan, processor and layouts, and gives back files.
import { mkdtempSync, readFileSync, rmSync, writeFileSync, mkdirSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import pLimit from 'p-limit';
import type { z } from 'zod';
import { fileLayout } from '../../src/formats/layout.js';
import { parseEnvelope } from '../../src/formats/envelope/parse.js';
import { hasCode } from '../../src/base/errors.js';
import type { Sealer } from '../../src/formats/seal.js';
import { outputSettings, writingOf } from '../../src/formats/settings.js';
import { type Access, withoutRetry } from '../../src/sink/commit/access.js';
import type { SchemaNews } from '../../src/sink/schema/keeper.js';
import { TopicKeeper } from '../../src/sink/schema/topic-keeper.js';
import { openSealerOf } from '../../src/worker/open-formats.js';
import type { Block, ChunkInput } from '../../src/worker/contract.js';
import { planRecords, type RecordPlan } from '../../src/worker/plan.js';
import { createProcessor } from '../../src/worker/processor.js';
import { recordSettings } from '../../src/worker/settings.js';
import { processWhole } from '../../src/worker/whole-chunk.js';
import { buildBatch } from './batches.js';
import { MemoryStore } from './memory-store.js';

/** As in a pipeline's YAML, plus the `files` that lie next to it. */
export type Settings = z.input<typeof recordSettings> & {
  sink?: z.input<typeof outputSettings>;
  files?: Record<string, string | Buffer>;
  severalTopics?: boolean;
};
type Records = Parameters<typeof buildBatch>[0];

export const NOW = Date.UTC(2025, 5, 1, 12);

/** Each one widens a type, and no test needs more. */
const MAX_REREADS = 8;

const oneAtATime = pLimit(1);
const root = mkdtempSync(join(tmpdir(), 'penstock-process-'));
process.once('exit', () => rmSync(root, { recursive: true, force: true }));

export async function planOf({ sink = {}, files = {}, severalTopics, ...records }: Settings) {
  const baseDir = mkdtempSync(join(root, 'pipeline-'));
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(baseDir, name)), { recursive: true });
    writeFileSync(join(baseDir, name), text);
  }
  const plan = await planRecords({
    records: recordSettings.parse(records),
    output: outputSettings.parse(sink),
    severalTopics: severalTopics ?? false,
    baseDir,
    scratchDir: join(baseDir, 'scratch'),
  });
  return structuredClone(plan);
}

function bytesOf({ lease }: Block) {
  return Buffer.from((lease as { bytes: Uint8Array }).bytes);
}

async function fileOf(plan: RecordPlan, blocks: Block[], seal?: Sealer, schema?: TopicKeeper) {
  const { kind, folder, folderEnd, variant } = blocks[0]!;
  const layout = fileLayout(plan, kind);
  const frame = layout.frame(variant);
  for (const block of blocks) frame.add(block);
  let bytes = Buffer.concat([frame.head, ...blocks.map(bytesOf), frame.tail()]);

  if (layout.groupBytes) {
    const job = { columns: schema!.columns, buffers: [bytes], size: bytes.length };
    bytes = await oneAtATime(async () =>
      Buffer.concat((await seal!({ ...job, isFirst: true, earlier: [] }))!.pieces),
    );
  }
  if (layout.isSpooled) {
    const directory = mkdtempSync(join(root, 'file-'));
    const [spoolPath, outputPath] = [join(directory, 'spool'), join(directory, 'sealed')];
    writeFileSync(spoolPath, bytes);
    await seal!({ spoolPath, outputPath });
    bytes = readFileSync(outputPath);
  }
  const records = blocks.reduce((sum, block) => sum + block.records, 0);
  return { kind, folder, folderEnd, variant, extension: layout.extension, records, bytes };
}

function linesOf(bytes: Buffer) {
  return bytes.toString().split('\n').slice(0, -1);
}

/** Where a sink's schema is kept. Pipelines that share one are like daemons that share a bucket. */
export function schemaStore() {
  return withoutRetry(new MemoryStore());
}

/**
 * A pipeline that can be run many times, as a worker runs it. A run is a checkpoint: of a new sink,
 * or of the one whose schema is in `store`.
 */
export async function openPipeline(settings: Settings, store?: Access) {
  const plan = await planOf(settings);
  const processor = await createProcessor(plan);
  const seal = await openSealerOf(plan);
  const { grouping } = writingOf(plan.output);
  const news: SchemaNews[] = [];

  /** Each chunk is records, or batches that are built already. One file per folder and variant. */
  async function runChunks(chunks: (Records | Buffer)[], input: Partial<ChunkInput> = {}) {
    const tell = (one: SchemaNews) => void news.push(one);
    const keeper = grouping && new TopicKeeper(store ?? schemaStore(), 'orders', grouping, tell);
    await keeper?.load();
    for (let rereads = 0; ; rereads++) {
      try {
        return { ...(await checkpoint(chunks, input, keeper)), rereads };
      } catch (error) {
        if (!hasCode(error, 'schema.changed') || rereads >= MAX_REREADS) throw error;
      }
    }
  }

  async function checkpoint(
    chunks: (Records | Buffer)[],
    input: Partial<ChunkInput>,
    keeper?: TopicKeeper,
  ) {
    const outputs: Awaited<ReturnType<typeof processWhole>> = [];
    for (const chunk of chunks) {
      const baseOffset = outputs.at(-1)?.to;
      const bytes = Buffer.isBuffer(chunk) ? chunk : buildBatch(chunk, { baseOffset });
      const defaults = { topic: 'orders', partition: 0, now: NOW, bytes };
      const schema = news.at(-1)?.schema;
      for (const output of await processWhole(processor, { ...defaults, schema, ...input })) {
        if (output.shape) keeper!.learn(structuredClone(output.shape));
        outputs.push(output);
      }
    }
    if (outputs.some(({ counts }) => counts.written > 0)) await keeper?.publish();

    const counts = { read: 0, written: 0, dropped: 0, tombstones: 0, deadLetters: 0 };
    const groups = new Map<string, Block[]>();
    for (const output of outputs) {
      for (const name of Object.keys(counts) as (keyof typeof counts)[]) {
        counts[name] += output.counts[name];
      }
      for (const block of output.blocks) {
        const key = JSON.stringify([block.kind, block.folder, block.variant]);
        groups.set(key, [...(groups.get(key) ?? []), block]);
      }
    }
    const all: Awaited<ReturnType<typeof fileOf>>[] = [];
    for (const blocks of groups.values()) all.push(await fileOf(plan, blocks, seal, keeper));

    const files = all.filter(({ kind }) => kind === 'data');
    const plain = files.map(({ bytes, extension }) =>
      extension.endsWith('.gz') ? gunzipSync(bytes) : bytes,
    );
    const deadLetters = all
      .filter(({ kind }) => kind === 'dead-letter')
      .flatMap(({ bytes }) => linesOf(bytes).map(parseEnvelope));
    return {
      outputs,
      counts,
      files,
      deadLetters,
      codes: deadLetters.map(({ code }) => code),
      /** These three suit text formats, plain or gzip. */
      bytes: Buffer.concat(plain),
      lines: plain.flatMap(linesOf),
      folders: Object.fromEntries(files.map(({ folder }, i) => [folder, linesOf(plain[i]!)])),
    };
  }

  const run = (chunk: Records | Buffer, input?: Partial<ChunkInput>) => runChunks([chunk], input);
  return { plan, processor, news, run, runChunks };
}

export async function processRecords(
  settings: Settings,
  records: Records | Buffer,
  input?: Partial<ChunkInput>,
) {
  return (await openPipeline(settings)).run(records, input);
}
