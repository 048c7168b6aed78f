import type { Table, Vector } from './table.js';

/** A vector, and where each run of rows begins in it. */
interface Cut {
  from: Vector;
  to: Vector;
  starts: Int32Array;
  children: Cut[];
}

/**
 * Gives the rows of each group as a table, in their order. Each is good until the next.
 * @param spare Has the same columns, and is written over.
 */
export function* splitRows(
  table: Table,
  groups: Int32Array,
  spare: Table,
): Generator<[group: number, rows: Table]> {
  const starts: number[] = [];
  const runs = new Map<number, number[]>();
  for (let row = 0; row < groups.length; row++) {
    const group = groups[row]!;
    if (row > 0 && group === groups[row - 1]) continue;
    if (!runs.get(group)?.push(starts.length)) runs.set(group, [starts.length]);
    starts.push(row);
  }
  if (runs.size === 1) return yield [groups[0]!, table];

  const root = cutOf(table.root, spare.root, Int32Array.from([...starts, groups.length]));
  for (const [group, own] of runs) {
    spare.clear();
    for (const run of own) copy(root, run, spare.rows - starts[run]!);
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

/** @param shift How far the run's slots in the parent have moved. */
function copy({ from, to, starts, children }: Cut, run: number, shift: number): void {
  const start = starts[run]!;
  const end = starts[run + 1]!;
  if (start === end) return;
  to.append(from, start, end, shift);
  for (const child of children) copy(child, run, to.count - end);
}
