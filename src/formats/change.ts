// What an input format tells a table of a change to a database's row.
import type { OutputRecord } from './encoder.js';

export type ChangeOperation = 'create' | 'update' | 'delete' | 'snapshot' | 'truncate';

export const NO_POSITION = -1;

/** The parts of a source table's name, which a template has as `{source:table}`. */
export interface SourceTable {
  readonly namespace: string;
  readonly table: string;
}

/** The object and its rows are reused, so keep nothing of them but `source` and `keyNames()`. */
export interface Change {
  /** The same object for as long as the table is the same. */
  readonly source: SourceTable;
  readonly operation: ChangeOperation;
  /** Its place in the source's log, as a safe integer, or `NO_POSITION`. Offsets break ties. */
  readonly position: number;
  /**
   * The position orders it only against other partitions, and offsets decide within its own. A
   * transaction that was open during a snapshot has earlier positions, and yet is newer.
   */
  readonly isRough: boolean;
  /** The source left out values that did not change: a missing member is one, and a null is not. */
  readonly isPartial: boolean;
  /** It deletes the old key of a row that got a new one, and may lie in the new key's partition. */
  readonly isOfOldKey?: boolean | undefined;
  /**
   * The members of `row()` that are its key: none if the source table has no key, and for a
   * truncate. It is the same array for as long as the names are the same.
   */
  keyNames(): readonly string[];
  /**
   * The new row, as a record whose root is an object and whose schema has the source's types. For
   * a delete it is the key, with whatever the source tells of the old row; for a truncate, `{}`.
   */
  row(): OutputRecord;
  /** Set if the key was changed. It has the old one, whose row this change also replaces. */
  oldKey(): OutputRecord | undefined;
}

/** Reads one output of the transforms. Any of these calls may throw a `record.*` error. */
export type ChangeReader = (record: OutputRecord) => Change;
