// A pool worker's entry point. Nothing that it imports may reach node-rdkafka.
import { parentPort, threadId } from 'node:worker_threads';
import { Piscina } from 'piscina';
import { messageOf, PenstockError, shortageOf, toFailure } from '../../base/errors.js';
import { explainUnbuiltAddon } from '../../base/addons.js';
import { sum } from '../../base/collections.js';
import { SECOND } from '../../base/units.js';
import { Arena, type ArenaMemory, type Lease } from '../../base/bytes/arena.js';
import { copyShared } from '../../base/bytes/byte-writer.js';
import type { Sealer } from '../../formats/seal.js';
import type { ChunkOutput, Keep, Processor } from '../contract.js';
import { openSealerOf } from '../open-formats.js';
import type { RecordPlan } from '../plan.js';
import { createProcessor } from '../processor.js';
import { modulesSeeHidden } from '../steps/hiding.js';
import { processWhole } from '../whole-chunk.js';
import { allowWhatWasLoaded, answerMemoryProbes, keepsTooMuch } from './own-memory.js';
import {
  LOADING,
  type Outcome,
  PROGRESS,
  readPlan,
  type Result,
  type Task,
  THREAD_ID,
  type WorkerMessage,
} from './task.js';

/** Under a tick of the watchdog, which tells records apart only by their offsets. */
const SAMPLES_MS = 50;

const arena = new Arena(Piscina.workerData as ArenaMemory);
const plans = new Map<number, RecordPlan>();
const processors = new Map<number, Processor>();
const sealers = new Map<number, Sealer | undefined>();
let strayReportedAt = -Infinity;

// An error from a module's timer or forgotten promise surfaces while some other record, or another
// pipeline, has this worker. Dying of it would blame them. If it leaves its own record's promise
// unsettled, the watchdog finds that record.
process.on('uncaughtException', (error) => {
  if (performance.now() - strayReportedAt < SECOND) return;
  strayReportedAt = performance.now();
  const mayTell = [...plans.values()].some(({ records }) => modulesSeeHidden(records.transforms));
  const stray = mayTell ? 'the message may quote a hidden value' : messageOf(error);
  parentPort?.postMessage({ stray } satisfies WorkerMessage);
});

answerMemoryProbes();
parentPort?.postMessage({ started: threadId } satisfies WorkerMessage);

export default async function run(task: Task): Promise<Outcome> {
  task.cells[THREAD_ID] = threadId;
  const result = await perform(task).then(
    (output) => ({ output }),
    (error: unknown) => ({ failure: explainUnbuiltAddon(toFailure(error)) }),
  );
  // What a module printed would be lost if this were the thread's last task.
  for (const stream of [process.stdout, process.stderr]) {
    if (stream.writableLength > 0) await new Promise((resolve) => stream.write('', resolve));
  }
  return { keepsTooMuch: keepsTooMuch(), ...result };
}

/** If it fails, the cells go on saying `LOADING`. */
async function load<T>(cells: Float64Array, loading: () => Promise<T>): Promise<T> {
  cells[PROGRESS] = LOADING;
  const loaded = await allowWhatWasLoaded(loading).catch((cause: unknown) => {
    const shortage = shortageOf(cause);
    if (!shortage) throw cause;
    const message = `a worker cannot load: ${shortage}`;
    throw new PenstockError('system.shortage', message, { cause, retryable: true });
  });
  cells[PROGRESS] = -1;
  return loaded;
}

async function open(plan: RecordPlan, id: number, needsProcessor: boolean): Promise<void> {
  if (!sealers.has(id)) sealers.set(id, await openSealerOf(plan));
  if (needsProcessor) processors.set(id, await createProcessor(plan));
}

/** Copies pieces, one after another, into memory that the task owns. */
function leaseOf(pieces: Uint8Array[], task: Task): Lease {
  const lease = arena.lease(
    sum(pieces, ({ length }) => length),
    task.id,
  );
  const bytes = arena.view(lease);
  let at = 0;
  for (const piece of pieces) {
    copyShared(piece, bytes, at);
    at += piece.length;
  }
  return lease;
}

async function perform(task: Task): Promise<Result> {
  const planId = task.plan.id;
  const plan = plans.get(planId) ?? readPlan(task.plan);
  plans.set(planId, plan);
  const isSeal = task.kind === 'seal';
  if (!(isSeal ? sealers : processors).has(planId)) {
    await load(task.cells, () => open(plan, planId, !isSeal));
  }
  if (isSeal) {
    const group = await sealers.get(planId)!(task.request);
    return group && { lease: leaseOf(group.pieces, task), note: group.note };
  }

  const processor = processors.get(planId)!;
  if (task.kind === 'load') return undefined;
  if (task.kind === 'samples') {
    const outputs: ChunkOutput[][] = [];
    const endsAt = performance.now() + SAMPLES_MS;
    for (const [index, sample] of task.samples.entries()) {
      task.inHand[0] = index;
      const bytes = arena.view(sample);
      outputs.push(await processWhole(processor, { ...sample, bytes, progress: task.cells }));
      if (performance.now() > endsAt) break;
    }
    return outputs;
  }

  const keep: Keep = (pieces) => leaseOf(pieces, task);
  const { lease, ...input } = task.request;
  // Node 20 gives each object that begins with a spread a class of its own, which is slow to read.
  return processor.process({ bytes: arena.view(lease), progress: task.cells, ...input }, keep);
}
