import type { Row, Rows } from '../row.js';

/** Adds what becomes of `row` to `outputs`: itself, nothing or several. Only modules may wait. */
export type Step = (row: Row, outputs: Rows) => Promise<void> | void;

/** A step that changes each row where it is. */
export function inPlace(edits: readonly ((row: Row) => void)[]): Step {
  return (row, outputs) => {
    for (const edit of edits) edit(row);
    outputs.add(row);
  };
}
