import { createReadStream, readFileSync, statSync } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { Charset } from './charset.js';
import { encodingOf } from './encoding.js';
import { PenstockError, systemReasonOf } from './errors.js';
import { MiB } from './units.js';

const MAX_SECRET_BYTES = MiB;

export interface TextOptions {
  maxBytes?: number;
  /** Of a file with no byte-order mark, as `TextDecoder` names it. */
  charset?: string | undefined;
}

/** A file or pipe of UTF-8, or of UTF-16 with its byte-order mark. Every line break becomes `\n`. */
export async function readTextFile(path: string, options: TextOptions = {}): Promise<string> {
  const { maxBytes = 4 * MiB, charset } = options;
  const bytes = await buffer(createReadStream(path, { end: maxBytes })).catch((error: unknown) => {
    throw unreadable(path, error);
  });
  if (bytes.length > maxBytes) throw tooLarge(path, maxBytes);
  return decode(path, bytes, charset);
}

/** The text of a file that holds one secret, without the line break that editors add. */
export function readSecretFile(path: string): string {
  try {
    const stats = statSync(path);
    if (!stats.isFile()) throw new Error('not a regular file');
    if (stats.size > MAX_SECRET_BYTES) throw tooLarge(path, MAX_SECRET_BYTES);
    return decode(path, readFileSync(path)).replace(/\n+$/, '');
  } catch (error) {
    throw error instanceof PenstockError ? error : unreadable(path, error);
  }
}

function tooLarge(path: string, maxBytes: number): PenstockError {
  return new PenstockError('config.too-large', `${path}: larger than ${maxBytes / MiB} MiB`);
}

function decode(path: string, bytes: Buffer, charset?: string): string {
  try {
    const encoding = encodingOf(bytes, charset);
    return new Charset(encoding).decode(bytes).replace(/\r\n?/g, '\n');
  } catch (cause) {
    const why = charset
      ? `not ${charset} text; check \`charset\``
      : 'not UTF-8 or UTF-16 text; save it as UTF-8';
    throw new PenstockError('config.encoding', `${path}: ${why}`, { cause });
  }
}

export function unreadable(path: string, cause: unknown): PenstockError {
  const reason = systemReasonOf(cause);
  return new PenstockError('config.unreadable', `${path}: cannot be read: ${reason}`, { cause });
}
