import { loadAddon } from '../base/addons.js';
import { messageOf, PenstockError, shortageOf } from '../base/errors.js';
import type { EncodedGroup, SealJob } from './format.js';
import { fileLayout } from './layout.js';
import { type PlannedOutput, writingOf } from './settings.js';
import type { TimeReader } from './time/reader.js';

/** How V8, zstd and zlib say that memory ran out. */
const NO_MEMORY = /allocation (failed|error)|not enough memory|insufficient memory/i;

/** Makes a file, or its next group, for the formats whose blocks cannot simply be joined. */
export type Sealer = (job: SealJob) => Promise<EncodedGroup | undefined>;

/** To be called at start: Node never tries an import again, not even after a passing EMFILE. */
export async function openSealer(
  output: PlannedOutput,
  openTimes: () => Promise<TimeReader>,
): Promise<Sealer | undefined> {
  const { compression, compressionLevel: level } = output;
  const { grouping } = writingOf(output);
  const context = { compression, level, openTimes };
  const build = await grouping?.openBuilder(context);
  const rewrite = await grouping?.openRewriter?.(context);
  const { isSpooled } = fileLayout({ output }, 'data');
  const zstd = isSpooled ? await loadAddon(() => import('./seal-zstd.js')) : undefined;
  if (!build && !zstd) return undefined;
  return explaining(async (job) => {
    if ('plan' in job || 'task' in job) return rewrite!(job);
    return 'outputPath' in job ? void (await zstd!.sealZstd(job, level)) : build!(job);
  });
}

/** Each record was checked when it was encoded, so only the machine or a newer schema can fail it. */
function explaining(seal: Sealer): Sealer {
  return async (job) => {
    try {
      return await seal(job);
    } catch (cause) {
      if (cause instanceof PenstockError) throw cause;
      const reason = shortageOf(cause) ?? messageOf(cause);
      const isSystemError = cause instanceof Error && 'syscall' in cause;
      const file = 'outputPath' in job ? job.outputPath : 'a group of rows';
      throw new PenstockError('format.seal-failed', `cannot write ${file}: ${reason}`, {
        cause,
        retryable: isSystemError || NO_MEMORY.test(reason),
      });
    }
  };
}
