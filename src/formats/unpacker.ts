import type { JsonNode } from '../base/json/view.js';
import type { SourceSchema } from './columns/types.js';
import type { OutputRecord } from './encoder.js';

/**
 * Reads a value as any number of records, straight into the pipeline's document. One per pipeline
 * and worker. Tombstones are counted and never reach it, and its errors are as a `Decoder`'s.
 */
export interface Unpacker {
  /** Returns how many records the value holds. If that is one, it is in hand. */
  unpack(record: OutputRecord): number | Promise<void>;
  /** Takes one of several in hand. The document has been reset. */
  select(index: number): void;
  /** Of the record in hand. */
  readonly schema: SourceSchema | undefined;
  /** Builds the record in hand. That is put off, since a table needs only parts of it. */
  root(): JsonNode;
}
