import { randomUUID } from 'node:crypto';
import { PenstockError, toFailure } from '../base/errors.js';
import { topicsOf } from '../base/partition.js';
import { DAY } from '../base/units.js';
import { sum } from '../base/collections.js';
import { type Access, openAccess } from '../sink/commit/access.js';
import { Runtime } from './lifecycle/runtime.js';
import { type PipelineContext, openContext } from './lifecycle/context.js';
import { openPipeline } from './lifecycle/open-pipeline.js';
import { type Config, storeOf } from './settings.js';
import { OWN_FOLDER } from '../stores/keys.js';
import { proveUpload } from '../stores/probe.js';
import { writingOf } from '../formats/settings.js';
import { createLogger } from '../base/log.js';
import { counted, print, warn } from '../base/terminal.js';
import type { PipelineParts } from './lifecycle/parts.js';

/** Begin the upload, send one part, and complete it. */
const REQUESTS_PER_FILE = 3;
/** Create the entry, list to see that it is the newest, and delete it after `retention`. */
const REQUESTS_PER_ENTRY = 3;

/** Proves what each pipeline needs to run. It joins no group, and claims and commits nothing. */
export async function preflight(config: Config): Promise<void> {
  const runtime = await Runtime.start({ ...config, workers: 1 }, createLogger('warn'));
  const failures = [];
  for (const pipeline of config.pipelines) {
    await print(pipeline.name);
    try {
      for await (const line of prove(await openContext(runtime, pipeline)))
        await print(`  ${line}`);
    } catch (error) {
      if (config.pipelines.length === 1) throw error;
      failures.push(toFailure(error));
      warn(`pipelines.${pipeline.name}: ${toFailure(error).message}`);
    }
  }
  const message = `${counted(failures.length, 'pipeline')} would not run`;
  if (failures[0]) throw new PenstockError(failures[0].code, message);
}

/** Says what has been proven, step by step. */
async function* prove(context: PipelineContext): AsyncGenerator<string> {
  const { runtime, config } = context;
  const pipeline = await openPipeline(context, { drain: false, dryRun: true });
  const { source, partitions, membership, sink } = pipeline.parts;
  const groupOffsets = await Promise.all(partitions.map((one) => membership.groupOffset(one)));
  await source.proveReadable?.(partitions);
  yield `source: ${counted(partitions.length, 'partition')} of ${topicsOf(partitions).join(', ')} can be read`;

  const store = storeOf(config);
  if (store) {
    using access = await openAccess(store);
    await proveRights(access);
    // A dry run's claim only reads the log.
    const start = source.start === 'committed' ? undefined : 0;
    const writers = partitions.map((one) => sink.writer(one, { committed() {}, failed() {} }));
    await Promise.all(
      writers.map((one, at) => one.claim({ groupOffset: groupOffsets[at], start })),
    );
    yield `sink: ${store.url} can be written, listed and read, and no log stands in the way`;
    if (writingOf(store).tables) {
      const { proveTables } = await import('../sink/targets/table/rights.js');
      yield* proveTables(store, context.plan.output.path, topicsOf(partitions), access);
    }
    yield* describeCost(pipeline.parts);
  } else {
    yield 'sink: opens for reading; the right to write is proven only by a run';
  }
  await pipeline.close(runtime.config.shutdownTimeout);
}

async function* describeCost(parts: PipelineParts): AsyncGenerator<string> {
  const { source, partitions, checkpointMs } = parts;
  const { offsetAtTime, extent } = source;
  const checkpoints = DAY / checkpointMs;
  yield `a day, with every partition busy: ${costOf(partitions.length * checkpoints)}`;
  if (offsetAtTime) {
    const dayAgo = Date.now() - DAY;
    const traffic = await Promise.all(
      partitions.map(async (partition) => {
        const from = await offsetAtTime(partition, dayAgo);
        return (await extent(partition)).end - from;
      }),
    );
    const records = sum(traffic, (count) => count);
    const files = sum(traffic, (count) => Math.min(count, checkpoints));
    yield `a day, at the last day's ${counted(records, 'record')}: ${costOf(files)}`;
  }
  yield 'these count one folder for each checkpoint, and files of one part';
}

function costOf(files: number): string {
  const requests = Math.round(files) * (REQUESTS_PER_FILE + REQUESTS_PER_ENTRY);
  return `about ${counted(Math.round(files), 'file')} and ${counted(requests, 'request')}`;
}

/** Uses each right once. */
async function proveRights({ store, retry }: Access): Promise<void> {
  await retry(() => store.prepare());
  const key = `probe-${randomUUID()}`;
  await retry(() => store.head(key));
  await retry(() => store.delete(OWN_FOLDER + key));
  await retry(async () => {
    const listing = store.listUploads()[Symbol.asyncIterator]();
    await listing.next();
    await listing.return?.();
  });
  await proveUpload(store, key, retry);
}
