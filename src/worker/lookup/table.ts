import type { PenstockError } from '../../base/errors.js';

/** A lookup's file, as plain data. */
export interface LookupTable {
  /** Each key's place among the rows. */
  places: Map<string, number>;
  /** A JSON object for each row, without its key. */
  rows: Uint8Array;
  /** Where each row starts, and then where the last ends. */
  starts: Uint32Array;
  /** The names in any row. */
  columns: string[];
  /** The columns that are doubles in Parquet, whichever rows are found first. */
  doubles: string[];
}

/** A row as it is read. `members` has each value as JSON. */
export interface LookupRow {
  line: number;
  key: string;
  members: [name: string, json: string][];
}

/** Makes the error for a line of the file. */
export type Refuse = (line: number, why: string) => PenstockError;
