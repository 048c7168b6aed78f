import { errorMaker, PenstockError } from '../../base/errors.js';
import { SECOND } from '../../base/units.js';

/** For a KDC or an issuer. Less than a destination waits at its start, so that the error names the cause. */
export const AUTHORITY_TIMEOUT_MS = 7 * SECOND;

/** Sends one SASL message and gives the broker's answer. */
export type SaslRoundTrip = (message: Buffer | string) => Promise<Buffer>;

/** The client's side of a SASL mechanism. All connections of one set of properties share it. */
export interface Login {
  mechanism: string;
  /** What a refusal by the broker may mean. */
  refusal: string;
  run(step: SaslRoundTrip, broker: { host: string; timeoutMs: number }): Promise<void>;
}

export const loginFailed = errorMaker('kafka.authentication', 'SASL authentication failed: ');

/** The KDC or the token's issuer is away, and may come back. */
export function loginDelayed(why: string): PenstockError {
  return new PenstockError('kafka.connection', why, { retryable: true });
}
