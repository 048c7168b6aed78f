import { readFile, stat } from 'node:fs/promises';
import { resolve } from 'node:path';
import { messageOf, PenstockError } from '../../../base/errors.js';
import { sum } from '../../../base/collections.js';
import { MiB } from '../../../base/units.js';
import type { Collection, FieldType, GeneratedOperation } from './settings.js';

/** An update holds it twice, as base64, and must stay under the limit for a record. */
const MAX_PAYLOAD_FILE_BYTES = 16 * MiB;
/** A time in RFC 3339 is the longest thing that fills a slot. */
const MAX_SLOT_BYTES = 32;

/** What differs between records. `encode` turns all since the last `mark` into base64. */
type Slot = FieldType | 'position' | 'key' | 'now' | 'mark' | 'encode' | 'end';

/** Fixed text, as words that are padded to a whole number, and the slot after it. */
export interface TemplatePiece {
  words: Int32Array;
  length: number;
  slot: Slot;
}

/** The OpenCDC JSON of one collection and operation. */
export interface Template {
  steps: TemplatePiece[];
  maxBytes: number;
}

type Part = string | { slot: Slot };

/** One template for each of the collection's operations. */
export async function templatesOf(collection: Collection, baseDir: string): Promise<Template[]> {
  const data = await dataOf(collection.format, baseDir);
  return collection.operations.map((operation) => compile(recordOf(collection, operation, data)));
}

function recordOf({ name }: Collection, operation: GeneratedOperation, data: Part[]): Part[] {
  const hasBefore = operation === 'update' || operation === 'delete';
  return [
    '{"position":"',
    { slot: 'position' },
    `","operation":"${operation}","metadata":{`,
    name && `"opencdc.collection":${JSON.stringify(name)},`,
    '"opencdc.createdAt":"',
    { slot: 'now' },
    '","opencdc.readAt":"',
    { slot: 'now' },
    '"},"key":"',
    { slot: 'key' },
    '","payload":{"before":',
    ...(hasBefore ? data : ['null']),
    ',"after":',
    ...(operation === 'delete' ? ['null'] : data),
    '}}',
    { slot: 'end' },
  ];
}

async function dataOf(format: Collection['format'], baseDir: string): Promise<Part[]> {
  if (format.type === 'file') {
    return [`"${(await readPayload(resolve(baseDir, format.path))).toString('base64')}"`];
  }
  // Conduit writes the fields of structured data in the order of their names.
  const fields = format.fields.toSorted(([a], [b]) => (a < b ? -1 : 1));
  const members = fields.flatMap(([name, slot], index): Part[] => {
    const quote = slot === 'string' || slot === 'time' ? '"' : '';
    return [`${index > 0 ? ',' : ''}${JSON.stringify(name)}:${quote}`, { slot }, quote];
  });
  const object = ['{', ...members, '}'];
  if (format.type === 'structured') return object;
  return ['"', { slot: 'mark' }, ...object, { slot: 'encode' }, '"'];
}

async function readPayload(path: string): Promise<Buffer> {
  try {
    const stats = await stat(path);
    if (stats.isFile() && stats.size <= MAX_PAYLOAD_FILE_BYTES) return await readFile(path);
    throw new Error(`expected a file of at most ${MAX_PAYLOAD_FILE_BYTES / MiB} MiB`);
  } catch (cause) {
    const message = `format.options.path: cannot use ${path}: ${messageOf(cause)}`;
    throw new PenstockError('config.unreadable', message, { cause });
  }
}

function compile(parts: Part[]): Template {
  const steps: TemplatePiece[] = [];
  let text = '';
  for (const part of parts) {
    if (typeof part === 'string') {
      text += part;
      continue;
    }
    const length = Buffer.byteLength(text);
    const padded = Buffer.from(text + '   ');
    const words = Int32Array.from({ length: Math.ceil(length / 4) }, (_, index) =>
      padded.readInt32LE(4 * index),
    );
    steps.push({ words, length, slot: part.slot });
    text = '';
  }
  const bytes = sum(steps, ({ length }) => length + MAX_SLOT_BYTES);
  // Base64 adds a third.
  return { steps, maxBytes: Math.ceil((bytes * 4) / 3) };
}
