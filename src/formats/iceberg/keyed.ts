// What a keyed table is, and what its stream's files say of themselves.
import type { Column, ScalarType } from '../columns/types.js';
import type { Field, Schema } from './metadata.js';

/** Of a change, in the source's log. A rough position `p` is stored as `-1 - p`. */
export const SOURCE_POSITION: Column<ScalarType> = {
  name: '_source_position',
  type: { kind: 'long' },
};

/** Of a table that several source tables may share, so that a truncate finds its own rows. */
export const SOURCE_TABLE: Column<ScalarType> = { name: '_source_table', type: { kind: 'string' } };

export function isSourceColumn(name: string): boolean {
  return name === SOURCE_POSITION.name || name === SOURCE_TABLE.name;
}

/** What a file's rows do to a keyed table. With nothing set, each replaces the row of its key. */
export interface Role {
  /** They are not for the table, but remove the rows of their keys, or all before them. */
  removes?: 'keys' | 'all' | undefined;
  /** They have only these columns, and take the others from the rows that they replace. */
  has?: string[] | undefined;
  /** They are of changed keys: the old ones if they remove, and else the new. */
  isMove?: boolean | undefined;
}

/** Whether the file is only read by the committer, and never added to the table. */
export function isPassing(role: Role | undefined): boolean {
  return Boolean(role?.removes ?? role?.has);
}

/** By id. Empty unless the table has identifier fields, all at the top level. */
export function keyOf({ fields, 'identifier-field-ids': ids = [] }: Schema): Field[] {
  const key = fields.filter(({ id }) => ids.includes(id)).sort((a, b) => a.id - b.id);
  return key.length === ids.length ? key : [];
}

export function areSameNames(a: readonly string[], b: readonly string[]): boolean {
  return a.length === b.length && a.every((name) => b.includes(name));
}
