// Deletes that come while files are being merged must follow their rows into the new file.
import { sum } from '../../../base/collections.js';
import { bitsFor, hasBit, rowsOf, setBit } from '../row-bits.js';
import { type DeleteList, Masks, type DeleteTarget } from './delete-lists.js';
import type { Drawer } from './drawer.js';

export interface Merging {
  /** In the new file's order, each with the rows that were left out of it. */
  inputs: (DeleteTarget & { mask: Uint8Array })[];
}

/**
 * The rows of the new file that `lists` delete by now. Undefined if a row that was left out is no
 * longer deleted, as after a rollback.
 */
export function carry(
  drawer: Drawer,
  lists: DeleteList[],
  { inputs }: Merging,
): Uint32Array | undefined {
  const { bits } = new Masks(drawer, inputs, lists);
  const deleted = bitsFor(sum(inputs, ({ records }) => records));
  let next = 0;
  for (const [place, { records, mask }] of inputs.entries()) {
    const now = bits[place]!;
    if (rowsOf(mask, now).length > 0) return undefined;
    for (let row = 0; row < records; row++) {
      if (hasBit(mask, row)) continue;
      if (hasBit(now, row)) setBit(deleted, next);
      next++;
    }
  }
  return rowsOf(deleted);
}
