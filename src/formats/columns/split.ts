import { NO_VALUES } from './plain.js';
import type { Table, Vector } from './table.js';

/** A vector, and where each run of rows begins among its values. */
interface Cut {
  from: Vector;
  to: Vector;
  starts: Int32Array;
  children: Cut[];
}

/**
 * Gives the rows of each group as a table, in their order. Each is good until the next, and only
 * for reading.
 * @param spare Has the same columns, and is written over.
 */
export function* splitRows(
  table: Table,
  groups: Int32Array,
  spare: Table,
): Generator<[group: number, rows: Table], void, void> {
  const starts: number[] = [];
  const runs = new Map<number, number[]>();
  for (let row = 0; row < groups.length; row++) {
    const group = groups[row]!;
    if (row > 0 && group === groups[row - 1]) continue;
    if (!runs.get(group)?.push(starts.length)) runs.set(group, [starts.length]);
    starts.push(row);
  }
  if (runs.size === 1) return yield [groups[0]!, table];

  starts.push(groups.length);
  const root = cutOf(table.root, spare.root, Int32Array.from(starts));
  for (const [group, own] of runs) {
    spare.clear();
    copy(root, own);
    yield [group, spare];
  }
}

function cutOf(from: Vector, to: Vector, starts: Int32Array): Cut {
  const children = from.children.flatMap((child, place) => {
    const { count, slots } = child;
    if (count === 0) return [];
    let index = 0;
    const firstIn = (slot: number): number => {
      while (index < count && slots[index]! < slot) index++;
      return index;
    };
    const isDense = count === from.count && !from.entry;
    return [cutOf(child, to.children[place]!, isDense ? starts : starts.map(firstIn))];
  });
  return { from, to, starts, children };
}

/** A column at a time, since runs may be single rows. */
function copy({ from, to, starts, children }: Cut, runs: number[], parent?: Int32Array): void {
  let count = 0;
  for (const run of runs) count += starts[run + 1]! - starts[run]!;
  if (count === 0) return;
  if (from.isAlike) return to.fillWith(from.values.view());
  to.reserve(count);
  to.count = count;
  // Nothing reads the slots of a vector that has a value in each.
  if (parent && parent !== starts) copySlots(from.slots, to.slots, runs, starts, parent);
  if (from.values !== NO_VALUES) {
    const { views } = from.values;
    const { values } = to;
    for (const run of runs) {
      values.append(views, from.startOf(starts[run]!), from.startOf(starts[run + 1]!));
    }
  }
  for (const child of children) copy(child, runs, starts);
}

function copySlots(
  from: Int32Array,
  to: Int32Array,
  runs: number[],
  starts: Int32Array,
  parent: Int32Array,
): void {
  let [own, parentCount] = [0, 0];
  for (const run of runs) {
    const shift = parentCount - parent[run]!;
    for (let index = starts[run]!; index < starts[run + 1]!; index++)
      to[own++] = from[index]! + shift;
    parentCount = parent[run + 1]! + shift;
  }
}
