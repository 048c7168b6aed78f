import { PenstockError } from '../base/errors.js';

/** For flags and arguments that cannot be followed. */
export function refuse(message: string): never {
  throw new PenstockError('usage.invalid', message);
}
