import { badCombination, type OutputSettings, writingOf } from '../../formats/settings.js';
import type { Target } from '../target.js';
import { DirectSink } from './direct-sink.js';
import { printInstead } from './dry-run.js';

/** Half of the second within which a record should show; the rest is for fetching and writing. */
const CHECKPOINT_MS = 500;

/** What direct targets have in common. `connect` should import their code, so that only users pay. */
export function describeDirect(
  output: OutputSettings,
  connect: NonNullable<Target['connect']>,
  { takesHeader = false } = {},
): Target {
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
