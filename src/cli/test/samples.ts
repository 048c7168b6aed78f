import { hasCode, messageOf, PenstockError } from '../../base/errors.js';
import { MiB } from '../../base/units.js';
import { readTextFile } from '../../base/text-file.js';
import { Encoding } from '../../ingest/sources/file/encoding.js';
import { recordEnds } from '../../ingest/sources/file/record-ends.js';
import { parseEnvelope, requireWhole, type Envelope } from '../../formats/envelope/parse.js';
import type { Decoding } from '../../formats/format.js';
import { JsonDocument } from '../../base/json/document.js';
import { Kind } from '../../base/json/view.js';
import { parseJson, stringifyJson } from '../../worker/modules/exact-json.js';

const MAX_FILE_BYTES = 64 * MiB;

export interface SampleText {
  text: string;
  /** The file and line, for messages. */
  place: string;
}

interface SampleOptions {
  areEnvelopes: boolean;
  topic: string;
  now: number;
  reading?: Decoding;
}

export type Sample = Envelope & Pick<SampleText, 'place'>;

/**
 * A file's lines that are not blank. Of a `.json` file, its one value or that array's elements, and
 * of a file that is named for the pipeline's input format, the rows.
 */
export async function readEntries(path: string, reading: Decoding = {}): Promise<SampleText[]> {
  const text = await readTextFile(path, { maxBytes: MAX_FILE_BYTES, charset: reading.charset });
  const values = /\.json$/i.test(path) ? jsonValues(text, path) : undefined;
  if (values) return values.map((value, i) => ({ text: value, place: `${path}[${i}]` }));

  const bytes = Buffer.from(`${text}\n`);
  const hasRows = reading.extension && path.toLowerCase().endsWith(reading.extension);
  const ends = recordEnds(Encoding.of(bytes), hasRows ? reading.delimiter : undefined);
  const entries: SampleText[] = [];
  for (let start = 0, line = 1; start < bytes.length;) {
    const found = ends.next(bytes, start);
    const end = found < 0 ? bytes.length : found;
    const entry = bytes.toString('utf8', start, end - 1);
    if (entry.trim() !== '') entries.push({ text: entry, place: `${path}:${line}` });
    line += entry.split('\n').length;
    start = end;
  }
  return entries;
}

/** Undefined for JSON lines, which are often saved as `.json`. */
function jsonValues(text: string, path: string): string[] | undefined {
  const json = new JsonDocument();
  try {
    const root = json.parse(Buffer.from(text));
    if (json.kind(root) !== Kind.Array) return [json.text(root)];
    return Array.from({ length: json.count(root) }, (_, i) => json.text(json.valueAt(root, i)));
  } catch (cause) {
    const [first = '', second] = text.trim().split('\n', 2);
    const areLines = first === '' || (second !== undefined && /[}\]]$/.test(first.trimEnd()));
    if (hasCode(cause, 'record.invalid-json') && areLines) return undefined;
    throw new PenstockError('usage.samples', `${path}: ${messageOf(cause)}`, { cause });
  }
}

export const NEEDS_ENVELOPES =
  'binary samples need --envelopes, with a line such as {"valueBase64":"CAE="} for each';

/** Changes are JSON, unless a registry has their schemas. */
export function hasBinaryValues({ isBinary, hasChanges, registry }: Decoding = {}): boolean {
  return isBinary === true && (!hasChanges || registry !== undefined);
}

export async function readSamples(
  path: string,
  { areEnvelopes, topic, now, reading }: SampleOptions,
): Promise<Sample[]> {
  // Envelopes are UTF-8, and hold their values' own bytes.
  const entries = await readEntries(path, areEnvelopes ? {} : reading).catch((cause: unknown) => {
    if (!hasCode(cause, 'config.encoding') || !hasBinaryValues(reading)) throw cause;
    throw new PenstockError('usage.samples', `${path}: not text; ${NEEDS_ENVELOPES}`, { cause });
  });
  if (entries.length === 0) throw new PenstockError('usage.samples', `${path}: has no records`);
  return entries.map(({ text, place }, offset) => {
    const defaults = { topic, partition: 0, offset, timestamp: now, key: null, headers: [] };
    if (!areEnvelopes) return { ...defaults, value: Buffer.from(text), place };
    try {
      const given = { ...(parseJson(text) as { value?: unknown }) };
      if (typeof given.value === 'object' && given.value) given.value = stringifyJson(given.value);
      const sample = parseEnvelope(stringifyJson({ ...defaults, ...given }));
      return { ...(sample.holds === 'masked' ? sample : requireWhole(sample)), place };
    } catch (cause) {
      throw new PenstockError('usage.samples', `${place}: ${messageOf(cause)}`, { cause });
    }
  });
}
