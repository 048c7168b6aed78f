import { realpath } from 'node:fs/promises';
import { basename, dirname } from 'node:path';
import { Worker } from 'node:worker_threads';
import { within } from '../base/clock.js';
import { messageOf, PenstockError } from '../base/errors.js';
import { keepSecret, keepVariableUnlessOrdinary } from '../base/secrets.js';
import { withTemporaryFolder } from '../base/temporary-folder.js';
import { SECOND } from '../base/units.js';
import { unreadable } from '../base/text-file.js';
import { defaultScratchParent } from '../daemon/lifecycle/scratch-directory.js';
import { endThread } from '../worker/pool/ending.js';
import { OUT_OF_MEMORY, V8_LIMITS } from '../worker/pool/limits.js';
import { watchMemory } from '../worker/pool/memory-watch.js';
import { compileModule } from '../worker/modules/compile.js';
import type { DescribeReply, DescribeRequest } from './describe-thread.js';
import { planJob, type JobPlan } from './plan.js';
import type { JobDescription } from './types.js';

const LOAD_TIMEOUT_MS = 30 * SECOND;

/** Reads the file afresh at each call, and connects to nothing. */
export async function loadJobPlan(path: string): Promise<JobPlan> {
  const file = await realpath(path).catch((error: unknown) => {
    throw unreadable(path, error);
  });
  const baseDir = dirname(file);
  const plan = async (scratchDir: string): Promise<JobPlan> => {
    const module = await compileModule(basename(file), baseDir, scratchDir);
    return planJob(await describe({ module, baseDir }), file);
  };
  return withTemporaryFolder('job', plan, defaultScratchParent());
}

async function describe(question: DescribeRequest): Promise<JobDescription> {
  const { name, variables } = question.module;
  variables.forEach(keepVariableUnlessOrdinary);
  const thread = new Worker(new URL('./describe-thread.js', import.meta.url), {
    workerData: question,
    resourceLimits: V8_LIMITS,
  });
  const refusal = (why: string): Error => new PenstockError('config.job', `${name}: ${why}`);
  const answered = new Promise<DescribeReply>((resolve, reject) => {
    const refuse = (why: string): void => reject(refusal(why));
    watchMemory(thread, () => refuse(`it ${OUT_OF_MEMORY}, while loading`));
    thread
      .once('message', resolve)
      .on('error', (error) => refuse(`${messageOf(error)}, while loading`))
      .once('exit', () => refuse('it exits, or waits for nothing, while loading'));
  });
  const late = (): Error => refusal(`still loading after ${LOAD_TIMEOUT_MS / SECOND}s`);
  const answer = await within(LOAD_TIMEOUT_MS, answered, late).finally(
    () => void endThread(thread),
  );
  if ('failure' in answer) throw PenstockError.from(answer.failure);
  for (const [value, label] of answer.secrets) keepSecret(value, label);
  return answer.description;
}
