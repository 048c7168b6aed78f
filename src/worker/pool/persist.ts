import { type Failure, PenstockError, toFailure } from '../../base/errors.js';
import { nameOf } from '../../base/partition.js';
import { retry } from '../../base/retry.js';
import { SECOND } from '../../base/units.js';
import type { ChunkOutput, Poison } from '../contract.js';
import type { Gate, Workers } from './pool.js';
import type { ChunkRequest } from './task.js';
import { WorkerLost } from './threads.js';

/** A record is blamed the second time it costs a worker: the first may have been chance. */
const STRIKES = 2;
/** Beyond this with no record getting through, the fault is the module's rather than a record's. */
const MAX_LOST_WORKERS = 10;
const MAX_PAUSE_MS = 5 * SECOND;

/** Processes a chunk through outages and lost workers, for as long as its gate wants it. */
export async function processPersistently(
  workers: Workers,
  request: Omit<ChunkRequest, 'poisoned'>,
  gate: Gate,
  onTrouble: (failure: Failure) => void,
): Promise<ChunkOutput | undefined> {
  const poisoned: Poison[] = [];
  const losses: (number | undefined)[] = [];
  let { until } = request;
  let onNewThread = false;
  let oneByOneFrom = Infinity;

  function suspect(offset: number, { code, message, mayBeInnocent }: WorkerLost): void {
    const { from } = request;
    const isFirst = offset - from <= poisoned.length;
    if (!mayBeInnocent) {
      if (losses.filter((lostAt) => lostAt === offset).length !== STRIKES) return;
      // Good records before it are handed on, so that scattered culprits do not add up.
      if (!isFirst) until = offset + 1;
      poisoned.push({ offset, code, message });
    } else if (!isFirst) {
      // The records before it go first, and fewer of them if they were too much by themselves.
      until = until === request.until ? offset : from + Math.ceil((offset - from) / 2);
    } else if (onNewThread) poisoned.push({ offset, code, message });
    else onNewThread = true;
  }

  function shouldRetry(error: unknown): boolean {
    const failure = toFailure(error);
    if (!failure.retryable) return false;
    if (error instanceof WorkerLost) {
      const { code, offset } = error;
      failure.message += `, at offset ${offset ?? `${request.from} or after`} of ${nameOf(request)}`;
      if (losses.push(offset) > MAX_LOST_WORKERS) {
        throw new PenstockError(code, `${failure.message}; too many have, so mend the module`);
      }
      oneByOneFrom = Math.min(oneByOneFrom, offset ?? request.from);
      if (offset !== undefined) suspect(offset, error);
    }
    onTrouble(failure);
    return true;
  }

  const output = await retry(
    () => workers.process({ poisoned, ...request, until, onNewThread, oneByOneFrom }, gate),
    { maxPauseMs: MAX_PAUSE_MS, shouldRetry },
  );
  const hasRest = output && output.to >= until && until < request.until;
  return hasRest ? { ...output, consumedBytes: 0 } : output;
}
