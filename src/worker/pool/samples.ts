import { PenstockError, toFailure } from '../../base/errors.js';
import { Arena } from '../../base/bytes/arena.js';
import type { ChunkOutput } from '../contract.js';
import type { RecordPlan } from '../plan.js';
import { createProcessor } from '../processor.js';
import { processWhole } from '../whole-chunk.js';
import { assign, type SampleChunk } from './task.js';
import { Threads } from './threads.js';

const MAX_BATCH = 256;

interface Options {
  timeoutMs: number;
  warn: Threads['warn'];
  onOutput: (output: ChunkOutput, place: string) => void;
}

/** Processes samples in order, with no daemon. Modules run under the limits of a daemon's worker. */
export async function processSamples(
  plan: RecordPlan,
  samples: SampleChunk[],
  { timeoutMs, warn, onOutput }: Options,
): Promise<void> {
  const report = (outputs: ChunkOutput[], { place }: SampleChunk): void =>
    outputs.forEach((output) => onOutput(output, place));
  if (!plan.runsUserCode) {
    const processor = await createProcessor(plan);
    for (const sample of samples) {
      const outputs = await processWhole(processor, sample).catch((cause) => failAt(sample, cause));
      report(outputs, sample);
    }
    return;
  }

  // Only another thread can end a module that hangs or outgrows its memory.
  const threads = new Threads(Arena.create(0), { min: 1, max: 1 }, warn);
  const assignment = assign(plan, timeoutMs);
  const inHand = new Int32Array(new SharedArrayBuffer(Int32Array.BYTES_PER_ELEMENT));
  try {
    await threads.run({ kind: 'load' }, assignment);
    for (let done = 0; done < samples.length;) {
      // A task costs more than a sample. But a failure loses its batch's outputs, so batches start small.
      const some = samples.slice(done, done + Math.min(MAX_BATCH, 1 + (done >> 5)));
      const results = await threads
        .run({ kind: 'samples', samples: some, inHand: inHand.fill(0) }, assignment)
        .catch((cause) => failAt(some[inHand[0]!]!, cause));
      for (const outputs of results) report(outputs, samples[done++]!);
    }
    // One more task, so that what the last one left unhandled has been heard of.
    await threads.run({ kind: 'load' }, assignment);
  } finally {
    void threads.close();
  }
}

function failAt({ place }: SampleChunk, cause: unknown): never {
  const { code, message } = toFailure(cause);
  throw new PenstockError(code, `${place}: ${message}`, { cause });
}
