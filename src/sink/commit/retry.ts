import type { Clock } from '../../base/clock.js';
import { type ErrorCode, isInArea, PenstockError } from '../../base/errors.js';
import { retry } from '../../base/retry.js';
import { SECOND } from '../../base/units.js';

const MAX_PAUSE_MS = 5 * SECOND;

/** Answers, not outages: asking again cannot change them. */
const ANSWERS: readonly ErrorCode[] = [
  'store.not-found',
  'store.upload-gone',
  'store.deleted-key',
  'store.bad-name',
  'store.versioning-changed',
];

/**
 * Runs a store call until it is answered. It never settles while an attempt is under way.
 * A `chore` can wait, and stops at a refusal: a bucket may refuse deletes for good, and retries of
 * those would hold the places that commits need.
 */
export type Retry = <T>(attempt: () => Promise<T>, kind?: 'chore') => Promise<T>;

/**
 * Even a refusal is retried, since a key or a policy can be mended while Penstock waits, and going
 * on without the write would lose records. The signal is what bounds the wait.
 */
export function retryUntilAborted(
  clock: Clock,
  signal: AbortSignal,
  onRetry: (error: PenstockError) => void,
): Retry {
  return (attempt, kind) => {
    const shouldRetry = (error: unknown): boolean => {
      if (!isOutage(error) || (kind === 'chore' && !error.retryable)) return false;
      onRetry(error);
      return true;
    };
    return retry(attempt, { clock, signal, maxPauseMs: MAX_PAUSE_MS, shouldRetry });
  };
}

/** For an answer that contradicts an earlier one. It is waited out like an outage. */
export function staleAnswer(what: string): PenstockError {
  const message = `${what} does not yet show what was written; is a cache in front of the store?`;
  return new PenstockError('store.stale', message, { retryable: true });
}

function isOutage(error: unknown): error is PenstockError {
  return (
    error instanceof PenstockError &&
    isInArea(error.code, 'store', 'catalog') &&
    !ANSWERS.includes(error.code)
  );
}
