import { refuse } from './usage.js';

/** Reads `--config`: a hash, or its first digits. Without the flag it is '', which starts every hash. */
export function parseConfigHash(text: string | undefined): string {
  if (text === undefined || /^[0-9a-f]{1,16}$/i.test(text)) return text?.toLowerCase() ?? '';
  refuse(
    '--config: expected a hash from the CONFIG column of `penstock files`; a config file needs no flag',
  );
}
