import { nameOf } from '../../base/partition.js';
import { printableBytes, printableLines } from '../../base/printable.js';
import { badCombination, type OutputSettings, writingOf } from '../../formats/settings.js';
import type { Target } from '../target.js';
import type { DirectTarget } from './contract.js';
import { DirectSink } from './direct-sink.js';

/** Half of the second within which a record should show; the rest is for fetching and writing. */
const CHECKPOINT_MS = 500;

/** What direct targets have in common. `connect` should import their code, so that only users pay. */
export function describeDirect(
  output: OutputSettings,
  connect: NonNullable<Target['connect']>,
  { takesHeader = false } = {},
): Omit<Target, 'deadLetterPlace'> {
  return {
    checkpointMs: CHECKPOINT_MS,
    connect,
    plan() {
      checkFormat(output, takesHeader);
      return { output: { ...output, path: '' } };
    },
    async open(request) {
      const target = await connect(request);
      return new DirectSink(request.dryRun ? printInstead(target) : target, request);
    },
  };
}

function checkFormat(output: OutputSettings, takesHeader: boolean): void {
  const { format } = output;
  const { grouping, hasHeader } = writingOf(output);
  if (hasHeader ? !takesHeader : grouping) {
    const where = hasHeader ? '`url` or `file`' : '`url`';
    throw badCombination(`sink.format: ${format} needs a ${where} sink`);
  }
  if (grouping) {
    throw badCombination(`sink.${format}.columns: one file has one header, so list its columns`);
  }
}

/** Starts where a real run would, and prints in place of writing. */
function printInstead(target: DirectTarget): Omit<DirectTarget, 'positionOf' | 'preview'> {
  return {
    claim: async (partition) => ({
      position: await target.positionOf(partition),
      async commit(parcels) {
        for (const parcel of parcels) {
          const { place, text } = target.preview(parcel);
          process.stdout.write(printableLines(`==> ${place} (${nameOf(partition)}) <==\n`));
          await new Promise((resolve) =>
            process.stdout.write(printableBytes(Buffer.from(text)), resolve),
          );
        }
      },
    }),
    pinStart: (_, offsets) => Promise.resolve(offsets),
    close: () => target.close(),
  };
}
