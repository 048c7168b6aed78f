import { PenstockError } from '../../base/errors.js';

export function schemaChanged(): PenstockError {
  return new PenstockError(
    'schema.changed',
    'a new column got another type than staged records have, so they are read again',
    { retryable: true },
  );
}
