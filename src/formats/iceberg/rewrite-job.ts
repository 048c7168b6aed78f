import { closeSync, openSync, writeFileSync, writevSync } from 'node:fs';
import { sum } from '../../base/collections.js';
import type { BuildingContext, EncodedGroup, Grouping, RewriteJob, Rewriter } from '../format.js';
import { sourceOfDescriptor } from '../parquet/read/file.js';
import { DiskDrawer } from './keys/drawer.js';
import { type KeyTask, openKeyTasks } from './keys/tasks.js';
import { openMerge, type RewritePlan } from './rewrite.js';

/** Works in a worker, from scratch files into others. A merge's note is `Rewritten`. */
export async function openRewriter(
  grouping: Pick<Grouping, 'groupBytes'>,
  context: Pick<BuildingContext, 'compression' | 'level'>,
): Promise<Rewriter> {
  const merge = await openMerge(grouping, context);
  const runTask = await openKeyTasks(grouping, context);
  const rewrite = ({ spoolPath, outputPath, plan }: RewriteJob): EncodedGroup =>
    withDescriptor(openSync(spoolPath, 'r'), (input) =>
      withDescriptor(openSync(outputPath, 'w', 0o600), (output) => {
        const note = merge(plan as RewritePlan, sourceOfDescriptor(input), (pieces) => {
          const written = writevSync(output, pieces);
          // A full disk writes short, and says why only when it is given the rest.
          if (written === sum(pieces, ({ length }) => length)) return;
          writeFileSync(output, Buffer.concat(pieces).subarray(written));
        });
        return { pieces: [], note };
      }),
    );
  return (job) => {
    if ('plan' in job) return rewrite(job);
    const drawer = new DiskDrawer();
    try {
      return { pieces: [], note: runTask(drawer, job.task as KeyTask) };
    } finally {
      drawer.close();
    }
  };
}

function withDescriptor<T>(descriptor: number, use: (descriptor: number) => T): T {
  try {
    return use(descriptor);
  } finally {
    closeSync(descriptor);
  }
}
