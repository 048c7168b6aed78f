import { errorMaker, PenstockError } from '../../base/errors.js';

/** Sends one SASL message and gives the broker's answer. */
export type Step = (message: Buffer | string) => Promise<Buffer>;

/** The client's side of a SASL mechanism. All connections of one set of properties share it. */
export interface Login {
  mechanism: string;
  /** What a refusal by the broker may mean. */
  refusal: string;
  run(step: Step, broker: { host: string; timeoutMs: number }): Promise<void>;
}

export const loginFailed = errorMaker('kafka.authentication', 'SASL authentication failed: ');

/** The KDC or the token's issuer is away, and may come back. */
export function loginDelayed(why: string): PenstockError {
  return new PenstockError('kafka.connection', why, { retryable: true });
}
