// A worker's two jobs for a Parquet sink, in this thread and with no timer.
import pLimit from 'p-limit';
import type { Arena } from '../../src/base/bytes/arena.js';
import type { ChunkSchema } from '../../src/formats/encoder.js';
import type { SealJob } from '../../src/formats/format.js';
import { fileLayout } from '../../src/formats/layout.js';
import { writingOf } from '../../src/formats/settings.js';
import type { Delivery } from '../../src/sink/sink.js';
import { openSealerOf } from '../../src/worker/open-formats.js';
import { createProcessor } from '../../src/worker/processor.js';
import { processWhole } from '../../src/worker/whole-chunk.js';
import { buildBatch } from './batches.js';
import { Message } from './changing-table.js';
import { planOf, type Settings } from './process.js';

const oneAtATime = pLimit(1);

export type ParquetWorker = Awaited<ReturnType<typeof openParquetWorker>>;

/** A row goes to the folder in its field `folder`, and is dropped if it has none. */
export async function openParquetWorker(sink: Settings['sink'] = {}, more: Settings = {}) {
  const plan = await planOf({
    decode: 'json',
    transforms: [{ filter: 'folder != null' }],
    sink: { format: 'parquet', compression: 'none', path: '{value.folder}', ...sink },
    ...more,
  });
  const [processor, sealer] = [await createProcessor(plan), (await openSealerOf(plan))!];
  return {
    layouts: { data: fileLayout(plan, 'data'), 'dead-letter': fileLayout(plan, 'dead-letter') },
    schemaRules: writingOf(plan.output).grouping!,

    /** `rows` are by offset. The blocks' bytes are in their leases. */
    async process(
      rows: [number, object][],
      schema: ChunkSchema | undefined,
      partition = 0,
    ): Promise<Delivery> {
      const bytes = buildBatch(
        rows.map(([offset, row]) => ({
          offset,
          ...(row instanceof Message ? row : { value: JSON.stringify(row) }),
        })),
      );
      const chunk = { topic: 'events', partition, now: 0, bytes, schema };
      const [output] = await processWhole(processor, chunk);
      return { ...output!, now: 0, caughtUp: false };
    },

    seal: (job: SealJob, arena: Arena) =>
      oneAtATime(async () => {
        const { pieces, note } = (await sealer(job))!;
        const bytes = Buffer.concat(pieces);
        const lease = arena.lease(bytes.length, 0);
        bytes.copy(arena.view(lease));
        return { lease, note };
      }),
  };
}
