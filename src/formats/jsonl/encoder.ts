import { type ErrorCode, PenstockError } from '../../base/errors.js';
import { LF } from '../../base/json/chars.js';
import { ORDINARY_DEPTH } from '../../base/json/nodes.js';
import { Kind, type JsonNode } from '../../base/json/view.js';
import type { JsonDocument } from '../../base/json/document.js';
import { repeatedName } from '../columns/repeated-name.js';
import { writeRowJson } from '../columns/row.js';
import { excerpt } from '../columns/values.js';
import type { Encoder } from '../encoder.js';

// Local constants compile to immediates, where imported ones are loaded on every use.
const { Array: ARRAY, Object: OBJECT } = Kind;

/** pyarrow's limit. DuckDB's is 128. */
const MAX_DEPTH = 100;

/**
 * In a file, every line is an object that readers take, since one that they do not costs the whole
 * file. A Kafka message is read by itself, and may be any JSON value.
 */
export function jsonlEncoder(forMessages: boolean): Encoder {
  return {
    encode(record, out) {
      if (forMessages) record.writeJson(out);
      else checkContainer(record.json, writeRowJson(record, out), 1);
      out.byte(LF);
      return '';
    },
  };
}

function checkContainer(json: JsonDocument, container: JsonNode, depth: number): void {
  if (depth + 2 * ORDINARY_DEPTH <= MAX_DEPTH && json.isOrdinary(container)) return;
  if (depth > MAX_DEPTH)
    throw unreadable('record.too-deep', `it nests more than ${MAX_DEPTH} levels`);
  const repeated = json.kind(container) === OBJECT ? repeatedName(json, container) : undefined;
  if (repeated !== undefined) {
    throw unreadable('record.repeated-field', `the field "${excerpt(repeated)}" is there twice`);
  }
  for (let index = 0, count = json.count(container); index < count; index++) {
    const value = json.valueAt(container, index);
    if (json.kind(value) >= ARRAY) checkContainer(json, value, depth + 1);
  }
}

function unreadable(code: ErrorCode, why: string): PenstockError {
  return new PenstockError(
    code,
    `Readers would refuse a file with this record: ${why}. \`format: lines\` stores it as it is`,
  );
}
