import { isUtf8 } from 'node:buffer';
import { messageOf, PenstockError } from '../../../base/errors.js';
import { MiB } from '../../../base/units.js';
import { type Access, resuming } from '../../../sink/commit/access.js';
import { type Envelope, parseEnvelope } from '../../../formats/envelope/parse.js';
import { LF } from '../../../base/json/chars.js';
import { readDecompressed } from '../../../stores/read-decompressed.js';
import type { ReadyItems, Runs } from './runs.js';

/** Four times the largest record, and half of the longest string. */
const MAX_LINE_BYTES = 256 * MiB;

export interface EnvelopeLine {
  envelope: Envelope;
  text: string;
  url: string;
  lineNumber: number;
}

export function damaged(
  place: Pick<EnvelopeLine, 'url' | 'lineNumber'>,
  why: string,
): PenstockError {
  return new PenstockError('format.bad-envelope', `${place.url}, line ${place.lineNumber}: ${why}`);
}

/** A stored file's lines. A read that breaks off, as one that waits long may, is begun again. */
export async function* storedEnvelopes(access: Access, key: string): Runs<EnvelopeLine> {
  const url = `${access.store.url}/${key}`;
  let done = 0;
  const parseUnread = (bytes: Buffer, lineNumber: number): EnvelopeLine | undefined => {
    const line = lineNumber > done ? parseLine(bytes, url, lineNumber) : undefined;
    if (line) done = lineNumber;
    return line;
  };
  yield* resuming(access, () => linesIn(readDecompressed(access.store, key), url, parseUnread));
  if (done === 0) throw damaged({ url, lineNumber: 1 }, 'the file is empty');
}

/** What `parse` makes of the lines. `readline` would also split at U+2028, which JSON may hold. */
export async function* linesIn<Line>(
  pieces: AsyncIterable<Buffer>,
  url: string,
  parse: (bytes: Buffer, lineNumber: number) => Line | undefined,
): Runs<Line> {
  let lineNumber = 1;
  const begun: Buffer[] = [];
  let begunBytes = 0;
  function* linesEndingIn(piece: Buffer): ReadyItems<Line> {
    let start = 0;
    for (let end; (end = piece.indexOf(LF, start)) >= 0; start = end + 1, lineNumber++) {
      let bytes = piece.subarray(start, end);
      if (begun.length > 0) bytes = Buffer.concat([...begun.splice(0), bytes]);
      begunBytes = 0;
      const line = bytes.length > 0 ? parse(bytes, lineNumber) : undefined;
      if (line) yield line;
    }
    begun.push(piece.subarray(start));
    begunBytes += piece.length - start;
    if (begunBytes <= MAX_LINE_BYTES) return;
    throw damaged({ url, lineNumber }, `it is longer than ${MAX_LINE_BYTES / MiB} MiB`);
  }
  for await (const piece of pieces) yield linesEndingIn(piece);
  yield linesEndingIn(Buffer.of(LF));
}

/** Undefined for a blank line. */
function parseLine(bytes: Buffer, url: string, lineNumber: number): EnvelopeLine | undefined {
  if (!isUtf8(bytes)) throw damaged({ url, lineNumber }, 'it is not UTF-8');
  // This also drops a byte-order mark.
  const text = bytes.toString().trim();
  try {
    return text === '' ? undefined : { envelope: parseEnvelope(text), text, url, lineNumber };
  } catch (error) {
    throw damaged({ url, lineNumber }, messageOf(error));
  }
}
