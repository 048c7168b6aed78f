// Runs a job's file to learn what it describes. Whatever else the file starts ends with the thread.
import { parentPort, workerData } from 'node:worker_threads';
import { messageOf, PenstockError, toFailure, type Failure } from '../base/errors.js';
import { knownSecrets } from '../base/secrets.js';
import { answerMemoryProbes } from '../worker/pool/own-memory.js';
import { importDefault, type CompiledModule } from '../worker/modules/load.js';
import { Job, JobStart, Stream } from './job.js';
import type { JobDescription } from './types.js';

export interface DescribeRequest {
  module: CompiledModule;
  baseDir: string;
}
export type DescribeReply =
  { description: JobDescription; secrets: ReturnType<typeof knownSecrets> } | { failure: Failure };

async function describe({ module, baseDir }: DescribeRequest): Promise<JobDescription> {
  const refuse = (why: string): PenstockError =>
    new PenstockError('config.job', `${module.name}: ${why}`);
  const exported = await importDefault(module, baseDir);
  if (exported instanceof JobStart) throw refuse('the job has no .source(...)');
  if (exported instanceof Stream) throw refuse('the job has no .sink(...)');
  if (!(exported instanceof Job)) {
    throw refuse("the default export is no job. Write `export default job('app').source(...)...`");
  }
  try {
    return structuredClone(exported.description);
  } catch (error) {
    throw refuse(`settings must be plain data: ${messageOf(error)}`);
  }
}

// Only this thread knows what `env` has read, so an error must be put into words here.
process.on('uncaughtException', (error) => {
  throw new Error(messageOf(error));
});

answerMemoryProbes();
const answer: DescribeReply = await describe(workerData as DescribeRequest).then(
  (description) => ({ description, secrets: knownSecrets() }),
  (error: unknown) => ({ failure: toFailure(error) }),
);
parentPort!.postMessage(answer);
