import { PenstockError } from '../../../../base/errors.js';

/** A name becomes part of a path, where some reader takes these for a pattern or an escape. */
const BAD_CHARACTER = /[/\\:*?#%[\]{}\p{Cc}\p{Surrogate}]/u;
const MAX_NAME_BYTES = 255;

export function checkName(name: string): void {
  if (BAD_CHARACTER.test(name) || Buffer.byteLength(name) > MAX_NAME_BYTES) {
    throw badName(name, `use up to ${MAX_NAME_BYTES} bytes, with none of / \\ : * ? # % [ ] { }`);
  }
}

export function badName(name: string, problem: string): PenstockError {
  const quoted = JSON.stringify(name.slice(0, MAX_NAME_BYTES + 1));
  return new PenstockError('table.bad-name', `${quoted} cannot name a table: ${problem}`);
}
