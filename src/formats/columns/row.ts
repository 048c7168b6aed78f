import { PenstockError } from '../../base/errors.js';
import { KEPT_BUFFER_BYTES, MAX_NESTING } from '../../base/record-limits.js';
import { ByteWriter } from '../../base/bytes/byte-writer.js';
import { JsonDocument } from '../../base/json/document.js';
import { Kind, type JsonNode } from '../../base/json/view.js';
import * as Char from '../../base/json/chars.js';
import type { OutputRecord } from '../encoder.js';
import { repeatedName } from './repeated-name.js';
import { excerpt } from './values.js';

const { BACKSLASH, LOWER_CASE, LOWER_U, hexValue } = Char;
const LOWER_D = 0x64;
const PAIR = /^\\u[dD][89abAB]..\\u[dD][c-fC-F]/;
const PAIR_BYTES = 12;

const scratch = new ByteWriter();
const rereader = new JsonDocument();

/**
 * Appends the record as JSON and returns its root, if it can be a table's row: an object whose
 * text is all Unicode. One string that is not makes readers refuse the whole file.
 */
export function writeRowJson(record: OutputRecord, out: ByteWriter): JsonNode {
  const root = record.root();
  if (record.json.kind(root) !== Kind.Object) {
    throw new PenstockError(
      'record.not-object',
      'a row needs a JSON object, whose fields are its columns; `format: lines` takes any value',
    );
  }
  const start = out.length;
  record.writeJson(out);

  if (record.json.hasSurrogates()) refuseHalfCharacters(out.buffer, start, out.length);
  return root;
}

/** The record's root, if it can be a table's row. */
export function rowOf(record: OutputRecord): JsonNode {
  const { json } = record;
  const root = record.root();
  if (json.isObject(root) && json.isSurelyUtf8() && !json.hasSurrogates()) return root;
  scratch.reset(KEPT_BUFFER_BYTES);
  return writeRowJson(record, scratch);
}

/** Appends a row that the scanner will read again. Steps can build one past its limits. */
export function writeRereadable(record: OutputRecord, out: ByteWriter): void {
  const start = out.length;
  record.json.write(record.root(), out);
  if (!record.edited || out.length - start <= 2 * MAX_NESTING) return;
  try {
    rereader.parse(out.buffer, start, out.length);
  } finally {
    rereader.trim();
  }
}

/** The bytes are valid JSON. */
export function refuseHalfCharacters(bytes: Buffer, start: number, end: number): void {
  for (let at = start; at < end; at++) {
    if (bytes[at] !== BACKSLASH || bytes[++at] !== LOWER_U) continue;
    if ((bytes[at + 1]! | LOWER_CASE) !== LOWER_D || hexValue(bytes[at + 2]!) < 8) continue;
    const text = bytes.toString('latin1', at - 1, Math.min(end, at + PAIR_BYTES - 1));
    if (!PAIR.test(text)) {
      throw new PenstockError(
        'record.not-utf8',
        `${text.slice(0, 6)} is half of a character, which readers refuse. \`lines\` and \`envelope\` keep it`,
      );
    }
    at += PAIR_BYTES - 2;
  }
}

export function refuseRepeats(json: JsonDocument, object: JsonNode, prefix = ''): void {
  const repeated = repeatedName(json, object);
  if (repeated !== undefined) throw repeatedField(prefix + repeated);
}

export function repeatedField(path: string): PenstockError {
  return new PenstockError(
    'record.repeated-field',
    `the field "${excerpt(path)}" is there twice, and a column holds one value`,
  );
}

export function unknownField(path: string, cure: string): PenstockError {
  return new PenstockError(
    'record.unknown-field',
    `the field "${excerpt(path)}" has no column: ${cure}, or remove it with a transform`,
  );
}
