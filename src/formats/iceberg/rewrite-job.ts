import { closeSync, openSync, writeFileSync, writevSync } from 'node:fs';
import { sum } from '../../base/collections.js';
import type { BuildingContext, Grouping, Rewriter } from '../format.js';
import { sourceOfDescriptor } from '../parquet/read/file.js';
import { openMerge, type RewritePlan } from './rewrite.js';

/** Merges in a worker, from one scratch file into another. A job's note is `Rewritten`. */
export async function openRewriter(
  grouping: Grouping,
  context: BuildingContext,
): Promise<Rewriter> {
  const merge = await openMerge(grouping, context);
  return ({ spoolPath, outputPath, plan }) =>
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
}

function withDescriptor<T>(descriptor: number, use: (descriptor: number) => T): T {
  try {
    return use(descriptor);
  } finally {
    closeSync(descriptor);
  }
}
