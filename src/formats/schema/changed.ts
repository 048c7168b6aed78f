import { PenstockError } from '../../base/errors.js';

export function schemaChanged(): PenstockError {
  return new PenstockError(
    'schema.changed',
    'columns got other names, types or places than staged records have, so these are read again',
    { retryable: true },
  );
}
