import type { ByteWriter } from '../base/bytes/byte-writer.js';
import { hasCode } from '../base/errors.js';
import { MISSING, type JsonNode } from '../base/json/view.js';
import type { Table, ValueReader } from './columns/table.js';
import type { SourceSchema } from './columns/types.js';

/**
 * - A schema: one JSON value was appended to `out`.
 * - `'skip'`: the value is no data (a CSV header row), and counts as dropped.
 * - A promise: something must be fetched first. It is awaited and the same value is offered again.
 */
export type Decoded = SourceSchema | 'skip' | Promise<void>;

/**
 * Turns values into JSON bytes, the form that transforms and encoders work on. One per pipeline
 * and worker. Tombstones never reach it.
 *
 * A `record.*` PenstockError, thrown or as the promise's rejection, makes a dead letter. Any
 * other error fails the chunk, which is sent again if the error is retryable.
 */
export interface Decoder {
  decode(bytes: Buffer, start: number, end: number, out: ByteWriter): Decoded;
  /**
   * Appends the row that `tree` would make of the value's JSON, without making that. It may give
   * up at any point, by returning false; the value then goes to `decode`.
   */
  fill?(bytes: Buffer, start: number, end: number, table: Table, tree: ValueReader): boolean;
}

/** MISSING if what has to be parsed is not JSON. */
export function ifJson<From>(read: (from: From) => JsonNode, from: From): JsonNode {
  try {
    return read(from);
  } catch (error) {
    if (hasCode(error, 'record.invalid-json')) return MISSING;
    throw error;
  }
}
