const ENCODING_BY_MARK: Partial<Record<string, string>> = { fffe: 'utf-16le', feff: 'utf-16be' };

/** Of a text file, by its byte-order mark. */
export function encodingOf(bytes: Buffer, unmarked = 'utf-8'): string {
  if (bytes.toString('hex', 0, 3) === 'efbbbf') return 'utf-8';
  return ENCODING_BY_MARK[bytes.toString('hex', 0, 2)] ?? unmarked;
}
