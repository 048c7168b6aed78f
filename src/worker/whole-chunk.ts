import type { ChunkInput, ChunkOutput, Processor } from './contract.js';

/** Processes a chunk on this thread, sending again whatever the processor stops short of. */
export async function processWhole(
  processor: Processor,
  chunk: Pick<ChunkInput, 'topic' | 'partition' | 'bytes' | 'now'> & Partial<ChunkInput>,
): Promise<ChunkOutput[]> {
  const progress = new Float64Array([-1, -1]);
  let input: ChunkInput = {
    from: 0,
    until: Infinity,
    aborted: [],
    poisoned: [],
    progress,
    ...chunk,
  };
  const outputs: ChunkOutput[] = [];
  while (input.bytes.length > 0) {
    const output = await processor.process(input, (pieces) => ({ bytes: Buffer.concat(pieces) }));
    outputs.push(output);
    input = { ...input, bytes: input.bytes.subarray(output.consumedBytes), from: output.to };
  }
  return outputs;
}
